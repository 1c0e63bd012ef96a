// ptx: crates/batched-lu/ptx/lu_global_f64.ptx for sm_70 -DReal=double
// ptx: crates/batched-lu/ptx/lu_global_f32.ptx for sm_70 -DReal=float
//
// LU of any order and with any number of threads to a system, on matrices in global memory.

#include "batched/lu/substitute_all.cuh"
#include "batched/lu/teams.cuh"
#include "common/intrinsics.cuh"

extern __shared__ Real workspaces[];

// Group `group` of `groups` takes every groups-th system. SolveOnce factors a copy in `scratch`,
// where each group has room for one matrix.
template <class Team>
__device__ __forceinline__ void solve_systems(const Batch& batch, const Team& team, Real* scratch,
                                              long long group, long long groups) {
    const int n = batch.order;
    // Opaque, or the compiler counts the rounds as well, in registers that it then spills.
    for (long long system = group; system < batch.systems; system = opaque_wide(system + groups)) {
        if (!batch.is_active(system)) {
            if (team.rank == 0) batch.skip(system);
            continue;
        }
        Strided<Real> elements = batch.matrices.of(system);
        if (batch.task == Task::SolveOnce) {
            const Strided<Real> copy = scratch + group * n * n;
            if (team.rank < team.size) {
#pragma unroll 1
                for (int e = team.rank; e < n * n; e += team.size) copy[e] = elements[e];
            }
            elements = copy;
            team.sync();
        }
        const Matrix<Real> s = square(elements, n);
        MemorySolver<Real, Team, 4, 8> solver(n, batch.config(), team);
        const LUStatus status = batch.task == Task::Substitute
                                    ? solver.adopt(s.read_only(), batch.pivots.of(system))
                                    : solver.eliminate(s);
        if (batch.task == Task::Factorize) solver.write_pivots(batch.pivots.of(system));
        substitute_all(batch, system, solver, team, status);
    }
}

// For groups within a warp. A block is one warp with blockDim.x / threads of them.
extern "C" __global__ __launch_bounds__(32, 16) void lu_warp(const Batch batch, int threads,
                                                             Real* scratch) {
    const int groups = blockDim.x / threads, group = threadIdx.x / threads;
    const int rank = threadIdx.x % threads;
    const WarpSync sync(rank, threads);
    Real* workspace = workspaces + group * team_workspace(batch.order, threads);
    const BarrierTeam<Real, const WarpSync> team(batch.order, rank, threads, workspace, sync);
    solve_systems(batch, team, scratch, (long long)blockIdx.x * groups + group,
                  (long long)gridDim.x * groups);
}

// For larger groups, one to a block.
extern "C" __global__ __launch_bounds__(1024) void lu_block(const Batch batch, int threads,
                                                            Real* scratch) {
    const BlockSync sync;
    const BlockTeam team(batch.order, threads, workspaces, sync);
    solve_systems(batch, team, scratch, blockIdx.x, gridDim.x);
}

// For orders whose workspace outgrows shared memory. `scratch` starts with one for each block.
extern "C" __global__ __launch_bounds__(512, 1) void lu_large(const Batch batch, int threads,
                                                              Real* scratch) {
    const long long size = team_workspace(batch.order, threads);
    const BlockSync sync;
    const BlockTeam team(batch.order, threads, scratch + blockIdx.x * size, sync);
    solve_systems(batch, team, scratch + gridDim.x * size, blockIdx.x, gridDim.x);
}
