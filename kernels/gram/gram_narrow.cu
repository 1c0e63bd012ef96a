// ptx: crates/linalg-gpu/ptx/gram_narrow_sm90.ptx for sm_90
// ptx: crates/linalg-gpu/ptx/gram_narrow_shifted_sm90.ptx for sm_90 -DSHIFTED
// ptx: crates/linalg-gpu/ptx/gram_narrow_sm80.ptx for sm_80
// ptx: crates/linalg-gpu/ptx/gram_narrow_shifted_sm80.ptx for sm_80 -DSHIFTED
//
// A tile on the diagonal of up to 72 columns: the whole Gram of a narrow design, or the last corner
// of a wide one. Memory sets the pace here, so X goes straight into registers, `Unroll` loads deep.

#include "gram/triangle.cuh"

constexpr int Threads = 256, Warps = Threads / 32;

// Past the last row a thread reads that row again, with weight zero.
__device__ __forceinline__ int clamp_row(const Pass& pass, int row) {
    return min(row, pass.rows - 1);
}

__device__ __forceinline__ double weight_of(const Pass& pass, int row) {
    return row < pass.rows ? pass.weights[row] : 0.0;
}

// Each warp keeps the whole triangle, and takes eight rows at a time.
template <int Edge, int Unroll>
__device__ __forceinline__ void narrow(const Pass& pass) {
    constexpr int Whole = Band<Edge>::Whole;
    constexpr bool HasRest = Band<Edge>::HasRest;
    __shared__ __align__(16) double relay[Triangle<Edge>::Entries];
    __shared__ double2 shift[Edge / 2];
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int origin = TileEdge * pass.first_tile.row;
    if (Shifted) {
        if (threadIdx.x < Edge / 2)
            shift[threadIdx.x] = load_pair(pass.shift + pass.clamp_pair(origin + 2 * threadIdx.x));
        __syncthreads();
    }

    Triangle<Edge> sums = {};
    constexpr int Run = 8 * Unroll, Round = Warps * Run; // the rows of a warp, and of the block
#pragma unroll 1
    for (int first = Round * blockIdx.y + Run * warp; first < pass.rows;
         first += Round * gridDim.y) {
        // A weight to a lane, which takes few registers and crosses the bus in whole lines.
        double run_weights[(Run + 31) / 32];
#pragma unroll
        for (int k = 0; k < Run; k += 32)
            run_weights[k / 32] = weight_of(pass, first + k + min(lane, Run - k - 1));
        // Only the last eight or sixteen columns can reach past the design's.
        const int column = origin + lane_column(opaque(threadIdx.x));
        const int last = HasRest ? min((column + origin) / 2 + Edge - 8, pass.stride - 1)
                                 : pass.clamp_pair(column + Edge - 16);
        const auto at = [&](int row, int j) {
            return pass.at(clamp_row(pass, row), column) +
                   (16 * j + 16 < Edge ? 16 * j : last - column);
        };
        Band<Edge> x[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            const int row = first + 8 * u + lane_row();
#pragma unroll
            for (int j = 0; j < Whole; ++j)
                x[u].whole[j] = {load_pair(at(row, j)), load_pair(at(row + 4, j))};
            if (HasRest) x[u].rest_low = *at(row, Whole), x[u].rest_high = *at(row + 4, Whole);
        }
        __syncwarp(); // or the assembler sinks loads among the products, and fewer are in flight
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            const int holder = 8 * u % 32 + lane_row();
            const Weights weights = {__shfl_sync(~0u, run_weights[u / 4], holder),
                                     __shfl_sync(~0u, run_weights[u / 4], holder + 4)};
            if (Shifted) {
#pragma unroll
                for (int j = 0; j < Whole; ++j) {
                    const double2 by = reload_shared(shift + 8 * j + lane_column() / 2);
                    x[u].whole[j] = {x[u].whole[j].low - by, x[u].whole[j].high - by};
                }
                if (HasRest) {
                    const double2 pair = reload_shared(shift + 8 * Whole + lane_column() / 4);
                    const double by = lane_column() % 4 ? pair.y : pair.x;
                    x[u].rest_low -= by, x[u].rest_high -= by;
                }
            }
            sums.add(x[u], weights);
        }
    }

    if (sum_in_turns<Warps>(sums.parts, relay, warp)) sums.store(pass.partial(Edge * Edge));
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
#if __CUDA_ARCH__ < 900
KERNEL(narrow, 8, 12, 2)
KERNEL(narrow, 24, 4, 2)
KERNEL(narrow, 40, 3, 1)
KERNEL(narrow, 56, 2, 1)
KERNEL(narrow, 72, 1, 1)
#endif
