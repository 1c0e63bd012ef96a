// ptx: crates/linalg-gpu/ptx/gram_narrow_sm90.ptx for sm_90
// ptx: crates/linalg-gpu/ptx/gram_narrow_shifted_sm90.ptx for sm_90 -DSHIFTED
// ptx: crates/linalg-gpu/ptx/gram_narrow_sm80.ptx for sm_80
// ptx: crates/linalg-gpu/ptx/gram_narrow_shifted_sm80.ptx for sm_80 -DSHIFTED
// hot: gram_
//
// A tile on the diagonal of up to 64 columns: the whole Gram of a narrow design, or the last corner
// of a wide one. Memory sets the pace here, so X goes straight into registers, `Unroll` loads deep.

#include "gram/square.cuh"

constexpr int Threads = 256, Warps = Threads / 32;

// Past the last row a thread reads that row again, with weight zero.
__device__ __forceinline__ int clamp_row(const Pass& pass, int row) {
    return min(row, pass.rows - 1);
}

__device__ __forceinline__ double weight_of(const Pass& pass, int row) {
    return row < pass.rows ? pass.weights[row] : 0.0;
}

// The place of (i, j), with j <= i, in a packed lower triangle.
__device__ constexpr int packed(int i, int j) {
    return i * (i + 1) / 2 + j;
}

// Each warp keeps the whole triangle of squares, and takes eight rows at a time.
template <int Edge, int Unroll>
__device__ __forceinline__ void narrow(const Pass& pass) {
    constexpr int Side = Edge / 16, Count = packed(Side, 0);
    __shared__ __align__(16) double relay[Count * Square::Entries];
    __shared__ double2 shift[Edge / 2];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int origin = TileEdge * pass.first_tile.row;
    if (Shifted) {
        if (threadIdx.x < Edge / 2)
            shift[threadIdx.x] = load_pair(pass.shift + pass.clamp_pair(origin + 2 * threadIdx.x));
        __syncthreads();
    }

    Square squares[Count] = {};
    constexpr int Run = 8 * Unroll, Round = Warps * Run; // the rows of a warp, and of the block
#pragma unroll 1
    for (int first = Round * blockIdx.y + Run * warp; first < pass.rows;
         first += Round * gridDim.y) {
        // A weight to a lane, which takes few registers and crosses the bus in whole lines.
        double run_weights[(Run + 31) / 32];
#pragma unroll
        for (int k = 0; k < Run; k += 32)
            run_weights[k / 32] = weight_of(pass, first + k + min(lane, Run - k - 1));
        // Only the last fragment can reach past the last column.
        const int column = origin + lane_column(opaque(threadIdx.x));
        const int to_last = pass.clamp_pair(column + Edge - 16) - column;
        const auto read = [&](int row, int j) {
            return load_pair(pass.at(clamp_row(pass, row), column) +
                             (j < Side - 1 ? 16 * j : to_last));
        };
        Fragment x[Unroll][Side];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            const int row = first + 8 * u + lane_row();
#pragma unroll
            for (int j = 0; j < Side; ++j) x[u][j] = {read(row, j), read(row + 4, j)};
        }
        __syncwarp(); // or the assembler sinks loads among the products, and fewer are in flight
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            const int holder = 8 * u % 32 + lane_row();
            const Weights weights = {__shfl_sync(~0u, run_weights[u / 4], holder),
                                     __shfl_sync(~0u, run_weights[u / 4], holder + 4)};
            if (Shifted) {
#pragma unroll
                for (int j = 0; j < Side; ++j) {
                    const double2 by = reload_shared(shift + 8 * j + lane_column() / 2);
                    x[u][j] = {x[u][j].low - by, x[u][j].high - by};
                }
            }
#pragma unroll
            for (int j = 0; j < Side; ++j) {
                const Fragment weighted = weigh(x[u][j], weights);
#pragma unroll
                for (int i = j; i < Side; ++i) squares[packed(i, j)].add_product(x[u][i], weighted);
            }
        }
    }

    if (!sum_in_turns<Warps>(squares, relay, warp)) return;
#pragma unroll
    for (int i = 0; i < Side; ++i)
#pragma unroll
        for (int j = 0; j <= i; ++j)
            squares[packed(i, j)].store(pass.partial(Edge * Edge), Edge, i, j);
}

template <int Width>
__device__ __forceinline__ void read_row(double (&row)[Width], const double* from) {
    if constexpr (Width == 1) {
        row[0] = *from;
    } else {
#pragma unroll
        for (int j = 0; j < Width; j += 2) {
            const double2 pair = load_pair(from + j);
            row[j] = pair.x;
            row[j + 1] = pair.y;
        }
    }
}

// So few columns would leave a square nearly empty. Each thread keeps the whole triangle and takes
// a row at a time, without the tensor cores. The partial tile is 8 x 8.
template <int Width, int Unroll>
__device__ __forceinline__ void slim(const Pass& pass) {
    constexpr int Count = packed(Width, 0), Edge = 8;
    __shared__ double warp_sums[Count][Warps];
    const int origin = TileEdge * pass.first_tile.row;
    double shift[Width];
    if (Shifted) read_row(shift, pass.shift + origin);

    double sums[Count] = {};
    constexpr int Round = Unroll * Threads;
#pragma unroll 1
    for (int first = Round * blockIdx.y + threadIdx.x; first < pass.rows;
         first += Round * gridDim.y) {
        double x[Unroll][Width], weights[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            weights[u] = weight_of(pass, first + u * Threads);
            read_row(x[u], pass.at(clamp_row(pass, first + u * Threads), origin));
        }
#pragma unroll
        for (int u = 0; u < Unroll; ++u)
#pragma unroll
            for (int i = 0; i < Width; ++i) {
                if (Shifted) x[u][i] -= shift[i];
                const double weighted = x[u][i] * weights[u];
#pragma unroll
                for (int j = 0; j <= i; ++j)
                    sums[packed(i, j)] = fma(weighted, x[u][j], sums[packed(i, j)]);
            }
    }

#pragma unroll
    for (int e = 0; e < Count; ++e) {
#pragma unroll
        for (int distance = 16; distance > 0; distance /= 2)
            sums[e] += __shfl_xor_sync(~0u, sums[e], distance);
        if (threadIdx.x % 32 == 0) warp_sums[e][threadIdx.x / 32] = sums[e];
    }
    __syncthreads();
    const int i = threadIdx.x / Edge, j = threadIdx.x % Edge;
    if (i >= Width || j > i) return;
    double sum = 0;
#pragma unroll
    for (int warp = 0; warp < Warps; ++warp) sum += warp_sums[packed(i, j)][warp];
    pass.partial(Edge * Edge)[threadIdx.x] = sum;
}

// `resident` blocks fit a multiprocessor; gram/gpu/plan.rs sizes the grid by the same numbers.
#define KERNEL(shape, size, unroll, resident)                                                      \
    extern "C" __global__ __launch_bounds__(Threads,                                               \
                                            resident) void gram_##shape##_##size(Pass pass) {      \
        shape<size, unroll>(pass);                                                                 \
    }

KERNEL(slim, 1, 8, 2)
KERNEL(slim, 2, 8, 2)
KERNEL(slim, 4, 4, 2)
KERNEL(slim, 6, 4, 2)
KERNEL(narrow, 16, 8, 2)
KERNEL(narrow, 32, 3, 2)
KERNEL(narrow, 48, 2, 1)
KERNEL(narrow, 64, (__CUDA_ARCH__ >= 900 ? 2 : 1), 1) // sm_80 is bound by its tensor cores here
