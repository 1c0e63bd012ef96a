// Entries of C.
#pragma once

#include "arrow/system.cuh"

// The first of the blocks of C that take tile `input` to tile `output`, or where it would be.
__device__ __forceinline__ unsigned first_block_between(const System& system, unsigned output,
                                                        unsigned input) {
    unsigned low = system.block_starts[output], high = system.block_starts[output + 1];
    while (low < high) {
        const unsigned middle = low + (high - low) / 2;
        if (system.blocks[middle].input < input)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The part of C that takes one tile to another.
struct BorderPart {
    unsigned first, end, input;

    __device__ BorderPart(const System& system, unsigned output, unsigned input)
        : first(first_block_between(system, output, input)), end(system.block_starts[output + 1]),
          input(input) {}

    // Its entry between place i of the output tile and place j of the input tile.
    __device__ double entry(const System& system, Tile to, unsigned i, Tile from,
                            unsigned j) const {
        const unsigned row = i % to.channels, column = j % from.channels;
        const unsigned coupling = i / to.channels * from.basis + j / from.channels;
        double sum = 0.0;
#pragma unroll 1
        for (unsigned b = first; b < end; ++b) {
            const Block block = system.blocks[b];
            if (block.input != input) break;
            const double frame = block.frame == IDENTITY
                                     ? double(row == column)
                                     : system.frames[block.frame + row * from.channels + column];
            sum = fma(system.couplings[block.coupling + coupling], frame, sum);
        }
        return sum;
    }
};
