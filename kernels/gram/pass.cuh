// What the Gram kernels have in common.
//
// The Gram is cut into tiles of 128 x 128, and only those on or below the diagonal are computed.
// A pass is one launch over some tiles of one shape (grid.x), with the rows of X split among
// blocks (grid.y). Each block writes a partial tile, and `gram_gather` adds those in a fixed order.
#pragma once

constexpr int TileEdge = 128;

// Built with -DSHIFTED, a module subtracts `shift` from each row of X before multiplying.
#ifdef SHIFTED
constexpr bool Shifted = true;
#else
constexpr bool Shifted = false;
#endif

// A place in the grid of tiles.
struct Tile {
    int row, column;

    // The tile `count` places later along the diagonal, or else row by row below the diagonal.
    __device__ Tile after(int count, bool on_diagonal) const {
        if (on_diagonal) return {row + count, column + count};
        Tile tile = {row, column + count};
        while (tile.column >= tile.row) tile.column -= tile.row++;
        return tile;
    }
};

struct Pass {
    const double* x; // row-major, `stride` apart; the stride is even unless there is one column
    const double* shift;
    const double* weights;
    double* partials;
    int rows, stride;
    Tile first_tile;

    // Past the last column a thread reads the last pair again, so that ragged designs cost the
    // loops nothing. What it computes from that lies outside the Gram, and is never gathered.
    __device__ int clamp_pair(int column) const {
        return min(column, stride - 2);
    }

    // Counted in bytes, so that the address of a row is one widening multiply-add.
    __device__ const double* at(unsigned row, int column) const {
        const size_t offset = static_cast<size_t>(row) * (8u * stride);
        return reinterpret_cast<const double*>(reinterpret_cast<const char*>(x + column) + offset);
    }

    // This block's partial tile, which has `entries` entries in row-major order.
    __device__ double* partial(int entries) const {
        return partials + (blockIdx.y * gridDim.x + blockIdx.x) * entries;
    }
};

__device__ __forceinline__ double2 load_pair(const double* from) {
    return *reinterpret_cast<const double2*>(from);
}

__device__ __forceinline__ void store_pair(double* to, double2 pair) {
    *reinterpret_cast<double2*>(to) = pair;
}

__device__ __forceinline__ double2 operator-(double2 a, double2 b) {
    return {a.x - b.x, a.y - b.y};
}
