// Barriers, and what the threads of a group decide together through one.
#pragma once

#include "arithmetic.cuh"

namespace gramlin {

// The barrier of a group of one.
struct NoSync {
    GRAMLIN_INLINE void operator()() const {}
};

// The barrier of a group whose threads are consecutive lanes of one warp, in order of rank.
class WarpSync {
  public:
    GRAMLIN_INLINE WarpSync([[maybe_unused]] int rank, [[maybe_unused]] int threads) {
#ifdef __CUDA_ARCH__
        const int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
        const int first = thread % 32 - rank;
        if (first >= 0 && threads >= 1 && first + threads <= 32)
            lanes = ~0u >> (32 - threads) << first;
#endif
    }

    // False on the host, and for a group that does not lie within a warp.
    GRAMLIN_INLINE bool is_valid() const {
        return lanes != 0;
    }

    GRAMLIN_INLINE void operator()() const {
#ifdef __CUDA_ARCH__
        if (lanes & (lanes - 1)) __syncwarp(lanes);
#endif
    }

  private:
    unsigned lanes = 0;
};

namespace detail {

// Stands for a barrier that the caller left out.
struct Deduced {};

GRAMLIN_INLINE constexpr int team_workspace(int n, int threads) {
    return n + (n > 2 * threads + 2 ? n : 2 * threads + 2);
}

// A group that has only a barrier, and so exchanges everything through its workspace. The solvers
// take any type with these members; the batched kernels bring ones that use a warp's shuffles.
template <class T, class Sync>
struct BarrierTeam {
    // The workspace is aligned for accesses of this many elements.
    static constexpr int PackSize = 1;
    // Other groups may wait at the same barrier, so the data must not decide how often it is met.
    static constexpr bool SharesBarrier = true;

    int rank, size;
    T* work;    // 2n elements for the solver.
    T* ballots; // 2 size + 1 elements. They overlap `work` from its element n + 1 on.
    Sync& barrier;

    GRAMLIN_INLINE BarrierTeam(int n, int own_rank, int threads, T* workspace, Sync& sync)
        : rank(own_rank), size(threads), work(workspace), ballots(workspace + n + 1),
          barrier(sync) {}

    // The caller's barrier may exist only on the host, or only on the device.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
    GRAMLIN_INLINE void sync() const {
        barrier();
    }

    // Room for n + 1 elements. One row is enough, because `choose` has a barrier.
    GRAMLIN_INLINE T* pivot_row(int) const {
        return work;
    }

    // The pivot's position. A barrier must come between two calls.
    GRAMLIN_INLINE int choose(Candidate<T> own, int step, const LUConfig<T>& config) const {
        ballots[2 * rank] = same_bits<T>(own.largest);
        ballots[2 * rank + 1] = T(own.position);
        if (own.holds_place) ballots[2 * size] = own.in_place;
        sync();
        for (int other = 0; other < size; ++other)
            own.offer(magnitude(ballots[2 * other]), int(ballots[2 * other + 1]));
        own.in_place = ballots[2 * size];
        return own.winner(step, config);
    }

    GRAMLIN_INLINE int least(int value) const {
        if (size == 1) return value;
        sync();
        ballots[rank] = T(value);
        sync();
        for (int other = 0; other < size; ++other) value = lesser(value, int(ballots[other]));
        sync();
        return value;
    }

    // True if it holds for a thread of the group. It is also a barrier.
    GRAMLIN_INLINE bool any(bool holds) const {
        return least(!holds) == 0;
    }
};

// One thread with every row in its registers, which needs no workspace.
struct Alone {
    static constexpr int rank = 0, size = 1;

    GRAMLIN_INLINE void sync() const {}
    GRAMLIN_INLINE int least(int value) const {
        return value;
    }
};

template <class Team>
GRAMLIN_INLINE bool all_agree(const Team& team, bool holds) {
    return team.least(holds) != 0;
}

} // namespace detail
} // namespace gramlin
