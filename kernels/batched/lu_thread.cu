// ptx: crates/batched-lu/ptx/lu_1_f64.ptx for sm_80 -DReal=double -DORDER=1
// ptx: crates/batched-lu/ptx/lu_1_f32.ptx for sm_80 -DReal=float -DORDER=1
// ptx: crates/batched-lu/ptx/lu_2_f64.ptx for sm_80 -DReal=double -DORDER=2 -DBLOCKS=24
// ptx: crates/batched-lu/ptx/lu_2_f32.ptx for sm_80 -DReal=float -DORDER=2
// ptx: crates/batched-lu/ptx/lu_3_f64.ptx for sm_80 -DReal=double -DORDER=3 -DBLOCKS=20
// ptx: crates/batched-lu/ptx/lu_3_f32.ptx for sm_80 -DReal=float -DORDER=3
// ptx: crates/batched-lu/ptx/lu_4_f64.ptx for sm_80 -DReal=double -DORDER=4 -DBLOCKS=14
// ptx: crates/batched-lu/ptx/lu_4_f32.ptx for sm_80 -DReal=float -DORDER=4
// ptx: crates/batched-lu/ptx/lu_5_f64.ptx for sm_80 -DReal=double -DORDER=5
// ptx: crates/batched-lu/ptx/lu_5_f32.ptx for sm_80 -DReal=float -DORDER=5
// ptx: crates/batched-lu/ptx/lu_6_f64.ptx for sm_80 -DReal=double -DORDER=6 -DBLOCKS=8
// ptx: crates/batched-lu/ptx/lu_6_f32.ptx for sm_80 -DReal=float -DORDER=6
// ptx: crates/batched-lu/ptx/lu_7_f64.ptx for sm_80 -DReal=double -DORDER=7
// ptx: crates/batched-lu/ptx/lu_7_f32.ptx for sm_80 -DReal=float -DORDER=7
// ptx: crates/batched-lu/ptx/lu_8_f64.ptx for sm_80 -DReal=double -DORDER=8
// ptx: crates/batched-lu/ptx/lu_8_f32.ptx for sm_80 -DReal=float -DORDER=8
// ptx: crates/batched-lu/ptx/lu_9_f64.ptx for sm_80 -DReal=double -DORDER=9
// ptx: crates/batched-lu/ptx/lu_9_f32.ptx for sm_80 -DReal=float -DORDER=9
//
// LU with one thread to a system, which holds the whole matrix in registers. Where BLOCKS is given,
// so many blocks are to fit on a multiprocessor, which caps the registers.
//
// A warp moves the operands of its 32 systems through shared memory, so that global accesses are
// coalesced for packed and interleaved batches alike, and pivots can index the vectors.

#include "batched/lu/batch.cuh"
#include "common/intrinsics.cuh"

#ifndef BLOCKS
#define BLOCKS 0
#endif

constexpr int N = ORDER, Threads = 64;

// Each call of these two computes anew, so that no register keeps what follows from them.
__device__ __forceinline__ unsigned own_lane() {
    return opaque(threadIdx.x) & 31;
}
__device__ __forceinline__ long long first_of_warp() {
    return (long long)opaque(blockIdx.x) * Threads + (opaque(threadIdx.x) & -32);
}

// `Count` elements for each system of a warp. The odd pitch avoids bank conflicts.
template <class E, int Count>
struct Stage {
    static constexpr int Pitch = Count | 1;

    E elements[32 * Pitch];

    __device__ __forceinline__ E* own() {
        return elements + threadIdx.x % 32 * Pitch;
    }

    // Calls `move(staged, global)` on the elements from `offset` on, of the warp's active systems.
    template <class G, class Move>
    __device__ __forceinline__ void for_each(const Array<G>& array, long long first_system,
                                             long long offset, unsigned active, Move move) {
        const unsigned lane = own_lane();
        G* const start = array.of(first_system, offset).data;
        if (array.element_stride == 1 && array.system_stride == Count && active == AllLanes) {
#pragma unroll 16
            for (unsigned round = 0; round < Count; ++round) {
                const unsigned e = 32 * round + lane;
                move(elements[Count % 2 ? e : e + e / Count], (start + lane)[32 * round]);
            }
        } else if (array.element_stride == 1) {
#pragma unroll 3
            for (unsigned round = 0; round < Count; ++round) {
                const unsigned system = (32 * round + lane) / Count,
                               e = (32 * round + lane) % Count;
                if (active >> system & 1)
                    move(elements[system * Pitch + e], start[system * array.system_stride + e]);
            }
        } else if (active >> lane & 1) {
            const Strided<G> global = array.of(first_system + lane, offset);
#pragma unroll 4
            for (int e = 0; e < Count; ++e) move(own()[e], global[e]);
        }
    }

    __device__ __forceinline__ void fetch(const Array<const E>& array, long long first_system,
                                          long long offset, unsigned active) {
        for_each(array, first_system, offset, active,
                 [](E& staged, const E& global) { copy_element_async(&staged, &global); });
    }

    __device__ __forceinline__ void write(const Array<E>& array, long long first_system,
                                          long long offset, unsigned active) {
        __syncwarp();
        for_each(array, first_system, offset, active, [](E staged, E& global) { global = staged; });
        __syncwarp();
    }
};

template <class E>
__device__ __forceinline__ Array<const E> read_only(const Array<E>& array) {
    return {array.address, array.system_stride, array.element_stride};
}

struct Stages {
    Stage<Real, N * N> matrices;
    Stage<Real, N> vectors;
    Stage<int, N> pivots;
};

// Half as many blocks of twice the size cap the registers alike, and stay within sm_86's 16 blocks.
constexpr int BoundThreads = BLOCKS ? 2 * Threads : Threads, BoundBlocks = BLOCKS / 2;

extern "C" __global__ __launch_bounds__(BoundThreads,
                                        BoundBlocks) void lu_thread(const Batch batch) {
    __shared__ Stages of_warp[Threads / 32];
    auto& [matrices, vectors, pivots] = of_warp[threadIdx.x / 32];
    const long long first = first_of_warp(), system = first + threadIdx.x % 32;
    const bool is_active = batch.is_active(system);
    const unsigned active = __ballot_sync(AllLanes, is_active);
    if (!is_active) batch.skip(system);
    if (active == 0) return;

    const bool is_given = batch.rhs.address != nullptr;
    matrices.fetch(read_only(batch.matrices), first, 0, active);
    if (batch.task == Task::Substitute) pivots.fetch(read_only(batch.pivots), first, 0, active);
    if (is_given) vectors.fetch(batch.rhs, first, 0, active);
    wait_for_all_copies();
    __syncwarp();

    const Alone team;
    RegisterSolver<Real, N, N, Alone> solver(N, batch.config(), team);
    const Matrix<Real> tile{matrices.own(), 1, N};
    const bool transposes = batch.layout == Layout::RowMajor && batch.rhs_count > 0;
    LUStatus status;
    Real y[N] = {};
    if (batch.task != Task::Substitute) {
        solver.load(tile.read_only());
        status = solver.rows.eliminate<false>(team, batch.config(), 0, y);
        if (batch.task == Task::Factorize || transposes) solver.store(tile, pivots.own());
        if (batch.task == Task::Factorize) {
            matrices.write(batch.matrices, first_of_warp(), 0, active);
            pivots.write(batch.pivots, first_of_warp(), 0, active);
        }
    }
    if (batch.task == Task::Substitute || transposes)
        status = solver.adopt(tile.read_only(), pivots.own());

    bool finite = true;
#pragma unroll 1
    for (long long c = 0; c < batch.rhs_count; ++c) {
        // Or every address made from a pivot would be hoisted out of the loop, into a register.
#pragma unroll
        for (int k = 0; k < N; ++k) solver.rows.origin[k] = opaque(solver.rows.origin[k]);
        if (is_given && c > 0) {
            vectors.fetch(batch.rhs, first_of_warp(), c * N, active);
            wait_for_all_copies();
            __syncwarp();
        }
        const RightHandSide b{vectors.own(), is_given, batch.first_canonical + int(c)};
        finite &= solver.substitute(b, vectors.own());
        vectors.write(batch.solutions, first_of_warp(), c * N, active);
    }
    const unsigned lane = own_lane();
    if (active >> lane & 1)
        batch.report(first_of_warp() + lane, solution_status(team, status, finite), 0, 1);
}
