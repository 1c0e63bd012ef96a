// ptx: crates/linalg-gpu/ptx/gram_gather.ptx for sm_70
//
// Adds the partial tiles of one pass into the Gram, in a fixed order, and mirrors them.

#include "gram/gather.cuh"
#include "gram/output.cuh"
#include "gram/pass.cuh"

// grid.y counts the tiles.
extern "C" __global__ __launch_bounds__(1024) void gram_gather(const double* __restrict__ partials,
                                                               int splits, int height, int width,
                                                               Tile first_tile, Output output) {
    __shared__ double strands[32][32];
    const Tile tile = first_tile.after(blockIdx.y, first_tile.row == first_tile.column);
    const unsigned patch = blockIdx.x * blockDim.z + threadIdx.z, across = width / PatchWidth;
    const int row = patch / across * PatchHeight + threadIdx.x / PatchWidth;
    const int column = patch % across * PatchWidth + threadIdx.x % PatchWidth;
    const int i = TileEdge * tile.row + row, j = TileEdge * tile.column + column;
    const bool wanted = row < height && output.in_lower_triangle(i, j);

    double sum = 0;
    if (wanted) {
        const double* entry = partials + (blockIdx.y * height + row) * width + column;
        const int split_size = gridDim.y * height * width;
        sum = sum_own_splits(entry, splits, split_size);
    }
    const int strand = threadIdx.z * blockDim.y + threadIdx.y;
    strands[strand][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || !wanted) return;
    for (int other = 1; other < blockDim.y; ++other) sum += strands[strand + other][threadIdx.x];
    output.write_both(i, j, output.accumulate ? output.at(i, j) + sum : sum);
}
