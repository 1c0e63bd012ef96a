// ptx: crates/batched-lu/ptx/lu_shared_f64.ptx for sm_80 -DReal=double
// ptx: crates/batched-lu/ptx/lu_shared_f32.ptx for sm_80 -DReal=float
//
// LU of one matrix to a block, in shared memory, with a thread for each row.

#include "batched/lu/substitute_all.cuh"
#include "batched/lu/teams.cuh"
#include "batched/lu/tile.cuh"

// The matrix, by rows of odd pitch so that neither direction has bank conflicts, then a workspace.
extern __shared__ Real shared[];

extern "C" __global__ __launch_bounds__(256) void lu_shared(const Batch batch) {
    const int n = batch.order, row = threadIdx.x;
    const Matrix<Real> tile{shared, n | 1, 1};
    const BlockSync sync;
    const BlockTeam team(n, n, shared + n * (n | 1), sync);
    const long long system = blockIdx.x;
    if (!batch.is_active(system)) {
        if (row == 0) batch.skip(system);
        return;
    }
    const Matrix<Real> global = square(batch.matrices.of(system), n);
    if (row < n) fetch_row(tile, global, row, n);
    wait_for_all_copies();
    team.sync();

    // Rows that really move keep the live ones together, in few warps and in different banks.
    LUConfig<Real> config = batch.config();
    if (batch.task != Task::Substitute) config.row_interchange = RowInterchange::Physical;
    MemorySolver<Real, BlockTeam, 8> solver(n, config, team);
    const LUStatus status = batch.task == Task::Substitute
                                ? solver.adopt(tile.read_only(), batch.pivots.of(system))
                                : solver.eliminate(tile);
    if (batch.task == Task::Factorize) {
        if (row < n) write_pivot(batch.pivots.of(system), row, solver.origin(row), batch.config());
        team.sync();
        const bool logical = batch.interchange == RowInterchange::Logical;
        if (row < n) write_row(global, row, tile, logical ? batch.pivots.of(system)[row] : row, n);
    }
    substitute_all(batch, system, solver, team, status);
}
