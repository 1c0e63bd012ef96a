// ptx: crates/linalg-gpu/ptx/gram_tiles_sm90.ptx for sm_90
// ptx: crates/linalg-gpu/ptx/gram_tiles_shifted_sm90.ptx for sm_90 -DSHIFTED
// ptx: crates/linalg-gpu/ptx/gram_tiles_sm80.ptx for sm_80
// ptx: crates/linalg-gpu/ptx/gram_tiles_shifted_sm80.ptx for sm_80 -DSHIFTED
//
// The tiles of a Gram of more than 64 columns, staged through shared memory. Both kernels load
// their next operands while they multiply, across the barrier too, and need nearly every register
// to do so: one block runs on a multiprocessor, and a spill costs much of the gain.

#include "gram/ring.cuh"

// A tile below the diagonal, `Height` x 128. The eight warps stand in two rows of four.
template <int Height>
__device__ __forceinline__ void rectangle(const Pass& pass) {
    constexpr int Down = Height / 32, Across = 2;     // the squares of one warp
    constexpr int Left = Height == 96 ? 128 : Height; // 256 threads must cover whole rows
    const Tile tile = pass.first_tile.after(blockIdx.x, false);
    const int warp = threadIdx.x / 32, first_i = warp % 2 * Down, first_j = warp / 2 * Across;

    Ring<256, 16, Left, TileEdge> ring(pass, {TileEdge * tile.row, TileEdge * tile.column});
    Square squares[Down][Across] = {};
    Fragment left[2][Down], right[2][Across]; // for each half of a stage's rows
    const double* left_place = ring.place(0, 16 * first_i);
    const double* right_place = ring.place(0, Left + 16 * first_j);
    const auto look_ahead = [&](int half) {
        const Weights weights = ring.weights(ring.place_of_weights(0), 8 * half);
#pragma unroll
        for (int j = 0; j < Across; ++j)
            right[half][j] = weigh(ring.fragment(right_place, 8 * half, 16 * j), weights);
#pragma unroll
        for (int i = 0; i < Down; ++i) left[half][i] = ring.fragment(left_place, 8 * half, 16 * i);
    };

    ring.start();
    look_ahead(0);
#pragma unroll 1
    for (bool more = true; more;) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            if (half == 1) more = ring.advance();
            look_ahead(1 - half);
#pragma unroll
            for (int i = 0; i < Down; ++i) {
#pragma unroll
                for (int j = 0; j < Across; ++j)
                    squares[i][j].add_product(left[half][i], right[half][j]);
                if (half == 0 && i == 0) ring.fetch();
            }
        }
    }

    double* partial = pass.partial(Height * TileEdge);
#pragma unroll
    for (int i = 0; i < Down; ++i)
#pragma unroll
        for (int j = 0; j < Across; ++j)
            squares[i][j].store(partial, TileEdge, first_i + i, first_j + j);
}

// A tile on the diagonal, `Edge` x `Edge`, whose columns make a circle of 2 * Half fragments. Warp
// q of a team pairs fragments q and q + Half with each other, and each with the half circle that
// starts at it. That meets every unordered pair once, and all warps run the same code. Two teams
// share the rows of each stage. One half circle loads while the other multiplies.
template <int Edge>
__device__ __forceinline__ void triangle(const Pass& pass) {
    constexpr int Half = Edge / 32, Teams = 2, Count = 2 * Half + 1;
    constexpr int Steps = __CUDA_ARCH__ >= 900 ? 2 : 1; // of eight rows, for each team and stage
    const Tile tile = pass.first_tile.after(blockIdx.x, true);
    const int q = threadIdx.x / 32 % Half, team = threadIdx.x / 32 / Half;
    const auto around = [&](int d) { return q + d < 2 * Half ? q + d : q + d - 2 * Half; };
    const int first_row = 8 * Steps * team;

    Ring<32 * Half * Teams, 8 * Steps * Teams, Edge> ring(pass, {TileEdge * tile.row});
    Square squares[Count] = {};
    Fragment near[Half], far[Half];
    Weights weights;
    const auto fragment = [&](int step, int d) {
        if (d <= Half) return ring.fragment(ring.place(first_row, 16 * q), 8 * step, 16 * d);
        return ring.fragment(ring.place(first_row, 16 * around(d)), 8 * step, 0);
    };
    const auto look_ahead = [&](int step) {
        weights = ring.weights(ring.place_of_weights(first_row), 8 * step);
#pragma unroll
        for (int d = 0; d < Half; ++d) near[d] = fragment(step, d);
    };

    ring.start();
    look_ahead(0);
#pragma unroll 1
    for (bool more = true; more;) {
#pragma unroll
        for (int step = 0; step < Steps; ++step) {
            const Fragment near_weighted = weigh(near[0], weights);
#pragma unroll
            for (int d = 0; d < Half; ++d) far[d] = fragment(step, Half + d);
#pragma unroll
            for (int d = 0; d < Half; ++d) {
                squares[d].add_product(near[d], near_weighted);
                if (step == 0 && d == 0) ring.fetch();
            }
            const Fragment far_weighted = weigh(far[0], weights);
            if (step == Steps - 1) more = ring.advance();
            look_ahead((step + 1) % Steps);
            squares[2 * Half].add_product(far[0], near_weighted);
#pragma unroll
            for (int d = 0; d < Half; ++d) squares[Half + d].add_product(far[d], far_weighted);
        }
    }

    static_assert(Half * Count * Square::Entries * sizeof(double) <= RingBytes);
    if (!sum_in_turns<Teams>(squares, ring_memory + q * Count * Square::Entries, team)) return;
    double* partial = pass.partial(Edge * Edge);
    squares[2 * Half].store(partial, Edge, q + Half, q);
#pragma unroll
    for (int d = 0; d < 2 * Half; ++d) {
        const int i = around(d), j = d < Half ? q : q + Half;
        if (i >= j) {
            squares[d].store(partial, Edge, i, j);
        } else {
            squares[d].store_mirrored(partial, Edge, i, j);
        }
    }
}

#define KERNEL(shape, size, threads)                                                               \
    extern "C" __global__ __launch_bounds__(threads, 1) void gram_##shape##_##size(Pass pass) {    \
        shape<size>(pass);                                                                         \
    }

KERNEL(rectangle, 32, 256)
KERNEL(rectangle, 64, 256)
KERNEL(rectangle, 96, 256)
KERNEL(rectangle, 128, 256)
KERNEL(triangle, 96, 192)
KERNEL(triangle, 128, 256)
