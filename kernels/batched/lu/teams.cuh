// Groups that decide by shuffles. The members are those of the header's BarrierTeam.
#pragma once

#include "batched/lu/batch.cuh"

// Over each `Width` consecutive lanes. The whole warp calls it.
template <int Width>
__device__ __forceinline__ unsigned lanes_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (Width == 32)
        return __reduce_max_sync(AllLanes, value);
    else
#endif
    {
#pragma unroll
        for (int distance = Width / 2; distance > 0; distance /= 2)
            value = max(value, __shfl_xor_sync(AllLanes, value, distance));
        return value;
    }
}

template <int Width>
__device__ __forceinline__ int lanes_min(int value) {
    return ~lanes_max<Width>(~value);
}

__device__ __forceinline__ unsigned high_word(Bits<Real> bits) {
    return bits >> (8 * sizeof(Real) - 32);
}

// The largest of the lanes' magnitudes, given the largest of their high words.
template <int Width>
__device__ __forceinline__ Bits<Real> lanes_largest(Bits<Real> own, unsigned high) {
    if (sizeof(Real) == sizeof(unsigned)) return high;
    return (unsigned long long)high << 32 | lanes_max<Width>(high_word(own) == high ? own : 0);
}

// A power of two of lanes, for orders up to N. All the groups of a warp run in step.
template <int Width, int N>
struct LaneTeam {
    static constexpr int size = Width, PackSize = 16 / sizeof(Real);
    static constexpr bool SharesBarrier = false;
    static constexpr int RowPacks = N / PackSize + 1;
    // Two pivot rows. An odd count of packs puts the groups of a warp in different banks.
    static constexpr int WorkspaceSize = (2 * RowPacks + 1) * PackSize;

    int rank;
    Real* work;
    bool has_threshold;

    __device__ __forceinline__ void sync() const {
        __syncwarp();
    }

    __device__ __forceinline__ Real* pivot_row(int step) const {
        return work + step % 2 * RowPacks * PackSize;
    }

    __device__ __forceinline__ int least(int value) const {
        return lanes_min<Width>(value);
    }

    // Over the whole warp, which keeps its groups in step.
    __device__ __forceinline__ bool any(bool holds) const {
        sync();
        return __any_sync(AllLanes, holds);
    }

    // The high words nearly always decide, unless there is a threshold.
    template <int Slots>
    __device__ __forceinline__ int choose(const Column<Real, Slots>& column, int step,
                                          const LUConfig<Real>& config) const {
        constexpr unsigned Live = 1u << 31; // In place of the sign.
        unsigned keys[Slots], own_key = 0;
#pragma unroll
        for (int k = 0; k < Slots; ++k) {
            const unsigned word = high_word(same_bits<Bits<Real>>(column.entry[k]));
            keys[k] = column.position[k] >= step ? word | Live : 0;
            own_key = max(own_key, keys[k]);
        }
        const unsigned key = max(lanes_max<Width>(own_key), Live), high = key & ~Live;
        int leading = 0, position = Nowhere;
#pragma unroll
        for (int k = 0; k < Slots; ++k)
            if (keys[k] == key) ++leading, position = column.position[k];
        const unsigned lanes = AllLanes >> (32 - Width) << threadIdx.x % 32 / Width * Width;
        const unsigned leaders = __ballot_sync(AllLanes, own_key == key) & lanes;
        const bool unclear = (leading > 1) | ((leaders & (leaders - 1)) != 0) | has_threshold;
        if (!__any_sync(AllLanes, unclear))
            return __shfl_sync(AllLanes, position, 31 - __clz(leaders));

        Candidate<Real> own = column;
        const Bits<Real> largest = lanes_largest<Width>(own.largest, high);
        if (own.largest != largest) own.largest = largest, own.position = Nowhere;
        return least(own.winner(step, config));
    }
};

struct BlockSync {
    __device__ __forceinline__ void operator()() const {
        __syncthreads();
    }
};

// The first `threads` threads of a block of whole warps. The rest own no row, and only take part in
// the decisions, which each warp first makes for itself.
struct BlockTeam {
    int rank, size;
    Real* work;
    BarrierTeam<Real, const BlockSync> warps;

    __device__ __forceinline__ BlockTeam(int n, int threads, Real* workspace, const BlockSync& sync)
        : rank(threadIdx.x < threads ? threadIdx.x : n), size(threads), work(workspace),
          warps(n, threadIdx.x / 32, blockDim.x / 32, workspace, sync) {}

    __device__ __forceinline__ void sync() const {
        warps.sync();
    }

    __device__ __forceinline__ int least(int value) const {
        return warps.least(lanes_min<32>(value));
    }

    __device__ __forceinline__ int choose(Candidate<Real> own, int step,
                                          const LUConfig<Real>& config) const {
        const Bits<Real> largest =
            lanes_largest<32>(own.largest, lanes_max<32>(high_word(own.largest)));
        own.position = lanes_min<32>(own.largest == largest ? own.position : Nowhere);
        own.largest = largest;
        return warps.choose(own, step, config);
    }
};
