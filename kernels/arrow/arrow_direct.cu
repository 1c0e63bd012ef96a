// ptx: crates/arrow-schur/ptx/arrow_direct.ptx for sm_70
//
// Lays out an arrow system's packed operands as the dense matrices of the direct route. A matrix
// here has fewer than 2^31 entries.

#include "arrow/system.cuh"
#include "common/reduce.cuh"

constexpr int THREADS = 128;

// Adds C to `square`, which is packed by columns. A column of the grid takes one output tile. One
// thread meets an entry in all the blocks that add to it, so their order is fixed.
extern "C" __global__ void __launch_bounds__(THREADS)
    direct_border(const Tile* __restrict__ tiles, const unsigned* __restrict__ block_starts,
                  const Block* __restrict__ blocks, const double* __restrict__ couplings,
                  const double* __restrict__ frames, double* square, unsigned order) {
    const Tile output = tiles[blockIdx.x];
    const unsigned height = output.basis * output.channels;
    for (unsigned index = block_starts[blockIdx.x]; index < block_starts[blockIdx.x + 1]; ++index) {
        const Block block = blocks[index];
        const Tile input = tiles[block.input];
        const unsigned entries = height * input.basis * input.channels;
        for (unsigned at = blockIdx.y * THREADS + threadIdx.x; at < entries;
             at += gridDim.y * THREADS) {
            const unsigned i = at % height, j = at / height;
            const unsigned to = i % output.channels, from = j % input.channels;
            if (block.frame == IDENTITY && to != from) continue;
            const double frame =
                block.frame == IDENTITY ? 1.0 : frames[block.frame + to * input.channels + from];
            const double coupling =
                couplings[block.coupling + i / output.channels * input.basis + j / input.channels];
            double& sum = square[(input.start + j) * order + output.start + i];
            sum = fma(coupling, frame, sum);
        }
    }
}

// Consecutive rows of one order, and the shape of their part of Y.
struct Run {
    unsigned first_row;
    unsigned order;
    unsigned lines;
    unsigned channels; // 0 in the framed lane
    unsigned beta_dim;
    unsigned stride;
};

// Writes each row's [B g] over the zeros in `y`, its D + ridge * I to `ridged`, and a weight of -1
// for each line, so that their Gram is subtracted. Takes a warp for each line.
extern "C" __global__ void __launch_bounds__(THREADS)
    direct_lay_out(const Tile* __restrict__ tiles, const Row* __restrict__ rows,
                   const unsigned* __restrict__ term_starts, const Term* __restrict__ terms,
                   const double* __restrict__ row_blocks, const double* __restrict__ jacobians,
                   const double* __restrict__ term_values, const double* __restrict__ gradients,
                   Run run, double ridge, double* __restrict__ y, double* __restrict__ ridged,
                   double* __restrict__ weights) {
    const unsigned line = (blockIdx.x * THREADS + threadIdx.x) / WARP_SIZE;
    const unsigned lane = threadIdx.x % WARP_SIZE;
    if (line >= run.lines) return;
    const unsigned index = run.first_row + line / run.order, i = line % run.order;
    const Row row = rows[index];
    y += line * run.stride;
    if (lane == 0) {
        y[run.beta_dim] = gradients[row.start + i];
        weights[line] = -1.0;
    }
    for (unsigned j = lane; j < run.order; j += WARP_SIZE) {
        ridged[line * run.order + j] =
            row_blocks[row.block + i * run.order + j] + (i == j ? ridge : 0.0);
    }
    const double* jacobian = jacobians + size_t{row.start + i} * run.channels;
    for (unsigned at = term_starts[index]; at < term_starts[index + 1]; ++at) {
        const Term term = terms[at];
        const Tile tile = tiles[term.tile];
        const unsigned width = tile.basis * tile.channels;
        const double* values = term_values + term.values;
        for (unsigned j = lane; j < width; j += WARP_SIZE) {
            y[tile.start + j] = run.channels ? values[j / run.channels] * jacobian[j % run.channels]
                                             : values[i * width + j];
        }
    }
}

// Fills `to` with pieces of `len` entries, which lie `stride` apart in `from`.
extern "C" __global__ void __launch_bounds__(THREADS)
    direct_pack(const double* __restrict__ from, unsigned stride, unsigned len,
                double* __restrict__ to, unsigned count) {
    const unsigned at = blockIdx.x * THREADS + threadIdx.x;
    if (at < count) to[at] = from[at / len * stride + at % len];
}
