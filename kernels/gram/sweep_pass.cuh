// What the kernels of a sweep have in common. They take a Map, which supplies these:
//
//     struct Row;                                      a row's entries of the map's vectors
//     static Row load(vectors, row);
//     double2 apply(Row, double2 products, scalars);   from (xβ, x·step) to (score, weight)
#pragma once

#include "common/intrinsics.cuh"
#include "common/reduce.cuh"
#include "gram/totals.cuh"

// `shift` and any of the map's `vectors` may be null.
struct SweepPass {
    const double *x, *shift, *coefficients, *step, *vectors[3];
    // For sweep.cuh, `scores` may be given. It and `weights` then come in as the products of other
    // columns with their coefficients and their step.
    double *scores, *weights, *partials;
    int rows, columns;
    // For sweep.cuh: the threads that share a row to read it, and to add up its products.
    int width, team;

    // This block's totals.
    __device__ __forceinline__ double* partial() const {
        return partials + size_t(blockIdx.x) * (SCALARS + 2 * columns);
    }
};

// Entries 2·pair and 2·pair + 1. What is missing reads as zero.
__device__ __forceinline__ double2 pair_of(const double* vector, int len, int pair) {
    const auto entry = [&](int at) { return vector && at < len ? __ldg(vector + at) : 0.0; };
    return {entry(2 * pair), entry(2 * pair + 1)};
}

__device__ __forceinline__ void store_pair(double* vector, int len, int pair, double2 value) {
    if (2 * pair < len) vector[2 * pair] = value.x;
    if (2 * pair + 1 < len) vector[2 * pair + 1] = value.y;
}

// `sums` plus the products of a pair of entries with the coefficients and with the step.
__device__ __forceinline__ double2 add_dots(double2 x, double2 beta, double2 step, double2 sums) {
    return {fma(x.y, beta.y, fma(x.x, beta.x, sums.x)), fma(x.y, step.y, fma(x.x, step.x, sums.y))};
}

// A pair of columns' entries of Xᵀs and Xᵀw.
struct Moments {
    double2 gradient, border;

    // `factor` is the row's score and weight.
    __device__ __forceinline__ void add(double2 x, double2 factor) {
        gradient = {fma(x.x, factor.x, gradient.x), fma(x.y, factor.x, gradient.y)};
        border = {fma(x.x, factor.y, border.x), fma(x.y, factor.y, border.y)};
    }

    __device__ __forceinline__ void store(const SweepPass& pass, int pair) const {
        store_pair(pass.partial() + SCALARS, pass.columns, pair, gradient);
        store_pair(pass.partial() + SCALARS + pass.columns, pass.columns, pair, border);
    }

    // Stores the sums down a table of threads. The whole block calls it, with `room` for four
    // doubles a thread that nobody is using.
    __device__ __forceinline__ void store_sums(const SweepPass& pass, double* room, int height,
                                               int width) const {
        const auto sum = [&](double value, int table) {
            return sum_columns(value, room + table * blockDim.x, height, width);
        };
        const Moments sums = {{sum(gradient.x, 0), sum(gradient.y, 1)},
                              {sum(border.x, 2), sum(border.y, 3)}};
        if (threadIdx.x < width) sums.store(pass, threadIdx.x);
    }
};

// The whole block calls it.
template <int MostWarps>
__device__ __forceinline__ void store_scalars(const SweepPass& pass,
                                              const double (&scalars)[SCALARS]) {
    __shared__ double of_warp[MostWarps][SCALARS];
#pragma unroll
    for (int entry = 0; entry < SCALARS; ++entry) {
        double value = scalars[entry];
#pragma unroll 1
        for (int distance = WARP_SIZE / 2; distance > 0; distance /= 2)
            value = combine(entry, value, __shfl_xor_sync(WHOLE_WARP, value, distance));
        if (threadIdx.x % WARP_SIZE == 0) of_warp[threadIdx.x / WARP_SIZE][entry] = value;
    }
    __syncthreads();
    if (threadIdx.x >= SCALARS) return;
    double value = 0.0;
#pragma unroll 1
    for (int warp = 0; warp < blockDim.x / WARP_SIZE; ++warp)
        value = combine(threadIdx.x, value, of_warp[warp][threadIdx.x]);
    pass.partial()[threadIdx.x] = value;
}

extern __shared__ __align__(16) double2 sweep_memory[];
