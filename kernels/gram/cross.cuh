// What the kernels of transpose(X) * diag(w) * Y have in common.
//
// The product is cut into tiles as a Gram is. A region is a rectangle of tiles of one shape, and a
// pass is one launch over some of them (grid.x), with the rows split among blocks (grid.y). The
// host puts on the left whichever of X and Y has the longer side of the tile.
#pragma once

#include "gram/pass.cuh"

// A matrix as `Pass` has it, but whether it is shifted is known only at run time.
struct Source {
    const double* x;
    const double* shift; // or null
    int stride;
    int first_column; // of the region

    __device__ int clamp_pair(int column) const {
        return min(column, stride - 2);
    }

    __device__ const double* at(unsigned row, int column) const {
        const size_t offset = static_cast<size_t>(row) * (8u * stride);
        return reinterpret_cast<const double*>(reinterpret_cast<const char*>(x + column) + offset);
    }
};

// The tiles of a pass, which are counted column by column through their region.
struct Tiles {
    unsigned first, in_column;

    __device__ Tile operator[](unsigned index) const {
        const unsigned place = first + index;
        return {static_cast<int>(place % in_column), static_cast<int>(place / in_column)};
    }
};

struct CrossPass {
    Source left, right;
    const double* weights;
    double* partials;
    int rows;
    int height; // the columns on the left that a tile spans
    Tiles tiles;

    // Where this block's tile begins in the left matrix (0) or the right one (1).
    __device__ int origin(int strip) const {
        const Tile tile = tiles[blockIdx.x];
        return (strip ? right : left).first_column + TileEdge * (strip ? tile.column : tile.row);
    }

    // This block's partial tile, which has `entries` entries in row-major order.
    __device__ double* partial(int entries) const {
        return partials + (blockIdx.y * gridDim.x + blockIdx.x) * entries;
    }
};
