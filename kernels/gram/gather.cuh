// Adding up partial tiles in a fixed order. A block takes block.z patches of one tile, and block.y
// strands share the splits of each patch.
#pragma once

// A warp writes a patch of 4 x 8 entries, so that its transpose fills whole sectors too.
constexpr int PatchHeight = 4, PatchWidth = 8;

// This strand's share of one entry.
__device__ __forceinline__ double sum_own_splits(const double* entry, int splits, int split_size) {
    double sum = 0;
    // Eight loads at a time, or their latencies would add up.
#pragma unroll 1
    for (int first = threadIdx.y; first < splits; first += 8 * blockDim.y) {
        double terms[8];
#pragma unroll
        for (int k = 0; k < 8; ++k) {
            const int split = first + k * blockDim.y;
            terms[k] = split < splits ? entry[split * split_size] : 0.0;
        }
#pragma unroll
        for (int k = 0; k < 8; ++k) sum += terms[k];
    }
    return sum;
}
