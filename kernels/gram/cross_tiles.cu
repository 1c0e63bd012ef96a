// ptx: crates/linalg-gpu/ptx/cross_tiles_sm90.ptx for sm_90
// ptx: crates/linalg-gpu/ptx/cross_tiles_sm80.ptx for sm_80
//
// Tiles of transpose(X) * diag(w) * Y on the tensor cores. A strip of each matrix flows through the
// ring, and the right one is weighted in registers.

#include "gram/cross.cuh"
#include "gram/ring.cuh"

constexpr int Threads = 256, Warps = Threads / 32;

// What a ring asks of its pass.
__device__ __forceinline__ const Source& source(const CrossPass& pass, int strip) {
    return strip ? pass.right : pass.left;
}
__device__ __forceinline__ bool is_shifted(const CrossPass& pass) {
    return pass.left.shift || pass.right.shift;
}
__device__ __forceinline__ double2 shift_pair(const Source& source, int column) {
    return source.shift ? load_pair(source.shift + column) : double2{};
}

// The threads must cover whole rows of a strip.
__device__ constexpr int strip_width(int columns) {
    return columns == 96 ? 128 : columns;
}

// Runs the ring to its end, and adds transpose(left) * weights * right to a warp's squares. The
// warp takes `Steps` times eight rows of each stage from `first_row`; its columns begin at
// `left_column` and `right_column`. One set of fragments loads while the other multiplies, across
// the barrier too.
// This is the loop of the Gram's `rectangle`, whose tuned schedule changes if it is shared.
template <int Steps, class Ring, int Down, int Across>
__device__ __forceinline__ void multiply_strips(Ring& ring, Square (&squares)[Down][Across],
                                                int first_row, int left_column, int right_column) {
    static_assert(Steps == 1 || Steps == 2);
    Fragment left[2][Down], right[2][Across];
    const double* left_place = ring.place(first_row, left_column);
    const double* right_place = ring.place(first_row, right_column);
    const auto look_ahead = [&](int set) {
        const int down = 8 * (set % Steps);
        const Weights weights = ring.weights(ring.place_of_weights(first_row), down);
#pragma unroll
        for (int j = 0; j < Across; ++j)
            right[set][j] = weigh(ring.fragment(right_place, down, 16 * j), weights);
#pragma unroll
        for (int i = 0; i < Down; ++i) left[set][i] = ring.fragment(left_place, down, 16 * i);
    };

    ring.start();
    look_ahead(0);
#pragma unroll 1
    for (bool more = true; more;) {
#pragma unroll
        for (int set = 0; set < 2; ++set) {
            if (Steps == 1) {
                if (!more) break;
                ring.fetch();
            }
            if (Steps == 1 || set == 1) more = ring.advance();
            look_ahead(1 - set);
#pragma unroll
            for (int i = 0; i < Down; ++i) {
#pragma unroll
                for (int j = 0; j < Across; ++j)
                    squares[i][j].add_product(left[set][i], right[set][j]);
                if (Steps == 2 && set == 0 && i == 0) ring.fetch();
            }
        }
    }
}

// A warp keeps `Down` x `Across` squares. Where fewer than eight warps cover the tile, several such
// teams share the rows of each stage.
template <int Height, int Width, int Down, int Across>
__device__ __forceinline__ void tile(const CrossPass& pass) {
    constexpr int WarpsDown = Height / 16 / Down, Members = WarpsDown * (Width / 16 / Across);
    constexpr int Teams = Warps / Members, Steps = Teams == 1 ? 2 : 1, Count = Down * Across;
    constexpr int Left = strip_width(Height);
    const int warp = threadIdx.x / 32, member = warp % Members;
    const int team = Teams == 1 ? 0 : warp / Members;
    const int first_i = member % WarpsDown * Down, first_j = member / WarpsDown * Across;

    Ring<Threads, 8 * Steps * Teams, Left, strip_width(Width), CrossPass> ring(
        pass, {pass.origin(0), pass.origin(1)});
    Square squares[Down][Across] = {};
    multiply_strips<Steps>(ring, squares, 8 * team, 16 * first_i, Left + 16 * first_j);

    Square sums[Count];
#pragma unroll
    for (int k = 0; k < Count; ++k) sums[k] = squares[k / Across][k % Across];
    if constexpr (Teams > 1) {
        static_assert(Height * Width * sizeof(double) <= RingBytes);
        if (!sum_in_turns<Teams>(sums, ring_memory + member * Count * Square::Entries, team))
            return;
    }
    double* partial = pass.partial(Height * Width);
#pragma unroll
    for (int k = 0; k < Count; ++k)
        sums[k].store(partial, Width, first_i + k / Across, first_j + k % Across);
}

#define KERNEL(height, width, down, across)                                                        \
    extern "C" __global__ __launch_bounds__(Threads, 1) void cross_tile_##height##_##width(        \
        CrossPass pass) {                                                                          \
        tile<height, width, down, across>(pass);                                                   \
    }

KERNEL(16, 16, 1, 1)
KERNEL(32, 32, 2, 1)
KERNEL(64, 32, 2, 2)
KERNEL(128, 32, 2, 2)
KERNEL(64, 64, 2, 2)
KERNEL(128, 64, 2, 2)
KERNEL(128, 96, 2, 3)
KERNEL(128, 128, 4, 2)
