// ptx: crates/batched-lu/ptx/lu_12_f64.ptx for sm_80 -DReal=double -DORDER=12 -DGROUP=4 -DBLOCKS=8
// ptx: crates/batched-lu/ptx/lu_12_f32.ptx for sm_80 -DReal=float -DORDER=12 -DGROUP=4 -DBLOCKS=10
// ptx: crates/batched-lu/ptx/lu_16_f64.ptx for sm_80 -DReal=double -DORDER=16 -DGROUP=8 -DBLOCKS=8
// ptx: crates/batched-lu/ptx/lu_16_f32.ptx for sm_80 -DReal=float -DORDER=16 -DGROUP=8 -DBLOCKS=12
// ptx: crates/batched-lu/ptx/lu_24_f64.ptx for sm_80 -DReal=double -DORDER=24 -DGROUP=8 -DBLOCKS=4
// ptx: crates/batched-lu/ptx/lu_24_f32.ptx for sm_80 -DReal=float -DORDER=24 -DGROUP=8 -DBLOCKS=6
// ptx: crates/batched-lu/ptx/lu_32_f64.ptx for sm_80 -DReal=double -DORDER=32 -DGROUP=32 -DBLOCKS=8
// ptx: crates/batched-lu/ptx/lu_32_f32.ptx for sm_80 -DReal=float -DORDER=32 -DGROUP=32 -DBLOCKS=10
// ptx: crates/batched-lu/ptx/lu_40_f64.ptx for sm_80 -DReal=double -DORDER=40 -DGROUP=32 -DBLOCKS=4
// ptx: crates/batched-lu/ptx/lu_40_f32.ptx for sm_80 -DReal=float -DORDER=40 -DGROUP=32 -DBLOCKS=6
// ptx: crates/batched-lu/ptx/lu_48_f64.ptx for sm_80 -DReal=double -DORDER=48 -DGROUP=32 -DBLOCKS=4
// ptx: crates/batched-lu/ptx/lu_48_f32.ptx for sm_80 -DReal=float -DORDER=48 -DGROUP=32 -DBLOCKS=4
//
// LU of orders up to ORDER, with GROUP lanes to a system and its rows in their registers.
// BLOCKS blocks are to fit on a multiprocessor, which caps the registers.
//
// A matrix is loaded straight into registers. Factors go through a tile in shared memory, which
// coalesces the stores of permuted rows and transposes for the RowMajor layout.

#include "batched/lu/teams.cuh"
#include "batched/lu/tile.cuh"

constexpr int N = ORDER, Threads = 64, Slots = (N + GROUP - 1) / GROUP, TilePitch = N | 1;
using Team = LaneTeam<GROUP, N>;

// For each group, `tile_size` elements: a column for the pivots, then the matrix. A ColMajor
// SolveOnce has none.
extern __shared__ Real tiles[];

// Each call computes it anew, so that no register keeps it during the elimination.
__device__ __forceinline__ long long own_system() {
    const unsigned thread = opaque(threadIdx.x);
    return (long long)opaque(blockIdx.x) * (Threads / GROUP) + thread / GROUP;
}

extern "C" __global__ __launch_bounds__(Threads, BLOCKS) void lu_group(const Batch batch,
                                                                       int tile_size) {
    __shared__ __align__(16) Real workspaces[Threads / GROUP][Team::WorkspaceSize];
    const int n = batch.order, group = threadIdx.x / GROUP;
    long long system = own_system();
    const bool is_active = batch.is_active(system);
    if (!is_active && threadIdx.x % GROUP == 0) batch.skip(system);
    if (!__any_sync(AllLanes, is_active)) return;

    // An idle group keeps step with its warp, but owns no row.
    const Team team{is_active ? int(threadIdx.x % GROUP) : N, workspaces[group],
                    batch.threshold < 1};
    RegisterSolver<Real, N, Slots, Team> solver(n, batch.config(), team);
    const Matrix<Real> global = square(batch.matrices.of(system), n);
    const Matrix<Real> tile{tiles + group * tile_size + TilePitch, 1, TilePitch};
    int* const pivots = reinterpret_cast<int*>(tiles + group * tile_size);
    const bool transposes = batch.layout == Layout::RowMajor && batch.rhs_count > 0;
    const bool adopts = batch.task == Task::Substitute || transposes;

    LUStatus status;
    Real y[Slots] = {};
    if (batch.task == Task::Substitute) {
#pragma unroll 1
        for (int row = team.rank; row < n; row += GROUP) {
            copy_element_async(&pivots[row], &batch.pivots.of(system)[row]);
            fetch_row(tile, global, row, n);
            if (batch.rhs.address) prefetch(&batch.rhs.of(system)[row]);
        }
        wait_for_all_copies();
    } else {
        solver.load(global.read_only());
        if (batch.rhs_count > 0) solver.gather(batch.right_hand_side(system, 0), y);
        status = solver.rows.eliminate<true>(team, batch.config(), solver.first(), y);
        if (batch.task == Task::Factorize || transposes) solver.store(tile, pivots);
    }
    team.sync();
    system = own_system();
    if (batch.task == Task::Factorize) {
        // Rows of doubles leave no register to keep the address in.
        const Matrix<Real> factors =
            sizeof(Real) == 8 ? square(batch.matrices.of(system), n) : global;
#pragma unroll 1
        for (int row = team.rank; row < n; row += GROUP) {
            batch.pivots.of(system)[row] = pivots[row];
            write_row(factors, row, tile, row, n);
        }
    }
    if (adopts) status = solver.adopt(tile.read_only(), pivots);

    bool finite = true;
#pragma unroll 1
    for (long long c = 0; c < batch.rhs_count; ++c) {
        // Or every comparison with a position would be hoisted out of the loop, into a register.
#pragma unroll
        for (int k = 0; k < Slots; ++k) solver.rows.position[k] = opaque(solver.rows.position[k]);
        if (adopts || c > 0) solver.forward(batch.right_hand_side(system, c), y);
        finite &= solver.backward(y, batch.solution(system, c));
    }
    team.sync();
    status = solution_status(team, status, finite);
    // The rank tells an idle group as well as `is_active`, which would take one more register.
    static_assert(GROUP <= N);
    if (team.rank < GROUP) batch.report(system, status, team.rank, GROUP);
}
