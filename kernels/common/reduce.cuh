// Reductions in a fixed order, so that results repeat bit for bit.
#pragma once

constexpr int WARP_SIZE = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

// Gives every lane the sum over its aligned group of `lanes`, a power of two up to 32.
__device__ __forceinline__ double sum_in_warp(double value, int lanes = WARP_SIZE) {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    }
    return value;
}

// Takes the block's first `height * width` threads as a row-major table, and combines the values
// down each column. Thread c < width gets column c's result. The whole block must call it, and
// `table` is shared memory with a slot for each thread.
template <typename T, typename Combine>
__device__ __forceinline__ T reduce_columns(T value, T* table, int height, int width,
                                            Combine combine) {
    const int thread = threadIdx.x;
    table[thread] = value;
    while (height > 1) {
        const int kept = (height + 1) / 2;
        __syncthreads();
        if (thread < (height - kept) * width) {
            value = combine(value, table[thread + kept * width]);
            table[thread] = value;
        }
        height = kept;
    }
    return value;
}

__device__ __forceinline__ double sum_columns(double value, double* table, int height, int width) {
    return reduce_columns(value, table, height, width, [](double a, double b) { return a + b; });
}
