// A warp's copy of the whole lower triangle of a narrow Gram, in registers.
#pragma once

#include "gram/square.cuh"

// The place of (i, j), with j <= i, in a packed lower triangle.
__device__ constexpr int packed(int i, int j) {
    return i * (i + 1) / 2 + j;
}

// Eight rows of `Edge` columns: whole fragments, and then eight more columns if any are left. Of
// those a lane holds column `lane_column() / 2`, in the same two rows.
template <int Edge>
struct Band {
    static constexpr int Whole = Edge / 16;
    static constexpr bool HasRest = Edge % 16 != 0;

    Fragment whole[Whole ? Whole : 1];
    double rest_low, rest_high;
};

#if __CUDA_ARCH__ >= 900

// In squares of 16 x 16.
template <int Edge>
struct Triangle {
    static constexpr int Side = Edge / 16, Count = packed(Side, 0);
    static constexpr int Entries = Count * Square::Entries;
    static_assert(Edge % 16 == 0);

    Square parts[Count];

    __device__ __forceinline__ void add(const Band<Edge>& x, Weights weights) {
#pragma unroll
        for (int j = 0; j < Side; ++j) {
            const Fragment weighted = weigh(x.whole[j], weights);
#pragma unroll
            for (int i = j; i < Side; ++i) parts[packed(i, j)].add_product(x.whole[i], weighted);
        }
    }

    __device__ __forceinline__ void store(double* tile) const {
#pragma unroll
        for (int i = 0; i < Side; ++i)
#pragma unroll
            for (int j = 0; j <= i; ++j) parts[packed(i, j)].store(tile, Edge, i, j);
    }
};

#else

// A lane's two entries of an 8 x 8 block.
struct Eighth {
    static constexpr int Pairs = 1;

    double first, second;

    __device__ __forceinline__ double& left(int) {
        return first;
    }
    __device__ __forceinline__ double& right(int) {
        return second;
    }
};

// In blocks of 8 x 8, one for each instruction: most cards that run this build are slow in FP64,
// and pay for every padded entry. A fragment's even columns are one group of eight, and its odd
// ones the next.
template <int Edge>
struct Triangle {
    static constexpr int Side = Edge / 8, Count = packed(Side, 0), Whole = Band<Edge>::Whole;
    static constexpr int Entries = Count * 64;

    Eighth parts[Count];

    __device__ __forceinline__ static double entry(const Band<Edge>& x, int group, bool is_high) {
        if (group == 2 * Whole) return is_high ? x.rest_high : x.rest_low;
        const double2 pair = is_high ? x.whole[group / 2].high : x.whole[group / 2].low;
        return group % 2 ? pair.y : pair.x;
    }

    __device__ static int column_of(int group, int member) {
        return group == 2 * Whole ? 8 * group + member : group / 2 * 16 + 2 * member + group % 2;
    }

    __device__ __forceinline__ void add(const Band<Edge>& x, Weights weights) {
#pragma unroll
        for (int is_high = 0; is_high < 2; ++is_high)
#pragma unroll
            for (int j = 0; j < Side; ++j) {
                const double weighted =
                    entry(x, j, is_high) * (is_high ? weights.high : weights.low);
#pragma unroll
                for (int i = j; i < Side; ++i) {
                    Eighth& part = parts[packed(i, j)];
                    mma_m8n8k4(part.first, part.second, entry(x, i, is_high), weighted);
                }
            }
    }

    // Writes the lower triangle of a row-major tile.
    __device__ __forceinline__ void store(double* tile) const {
#pragma unroll
        for (int i = 0; i < Side; ++i)
#pragma unroll
            for (int j = 0; j <= i; ++j)
#pragma unroll
                for (int e = 0; e < 2; ++e) {
                    const int a = column_of(i, lane_column() / 2);
                    const int b = column_of(j, 2 * lane_row() + e);
                    const Eighth& part = parts[packed(i, j)];
                    if (i > j || a >= b)
                        tile[max(a, b) * Edge + min(a, b)] = e ? part.second : part.first;
                }
    }
};

#endif
