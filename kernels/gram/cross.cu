// ptx: crates/linalg-gpu/ptx/cross.ptx for sm_70
//
// The parts of transpose(X) * diag(w) * Y and of the joint Hessian that need no tensor cores.

#include "gram/cross.cuh"
#include "gram/gather.cuh"

constexpr int Threads = 256;

// Some adjacent columns of a source, as one thread reads them.
template <int Count>
struct Columns {
    int first;
    double shift[Count];

    __device__ __forceinline__ Columns(const Source& source, int first) : first(first), shift() {
        if (source.shift) read(source, source.shift, shift);
    }

    __device__ __forceinline__ void read(const Source& source, const double* row,
                                         double (&to)[Count]) const {
        if constexpr (Count == 1) {
            to[0] = row[first];
        } else {
#pragma unroll
            for (int j = 0; j < Count; j += 2) {
                const double2 pair = load_pair(row + source.clamp_pair(first + j));
                to[j] = pair.x;
                to[j + 1] = pair.y;
            }
        }
    }
};

// So few columns on the right would leave a square nearly empty. A thread keeps the sums of `Own`
// columns on the left, and as many threads as span the tile share a row. The partial tile is
// 128 x 8.
template <int Own, int Width, int Unroll>
__device__ __forceinline__ void thin(const CrossPass& pass) {
    __shared__ double relay[Own * Width][Threads / 2];
    const unsigned spread = 32 - __clz((pass.height - 1) / Own), in_row = 1 << spread;
    const int sweep = Threads >> spread, own_column = threadIdx.x % in_row * Own;
    const Columns<Own> left(pass.left, pass.origin(0) + own_column);
    const Columns<Width> right(pass.right, pass.origin(1));

    double sums[Own][Width] = {};
#pragma unroll 1
    for (int first = Unroll * sweep * blockIdx.y + (threadIdx.x >> spread); first < pass.rows;
         first += Unroll * sweep * gridDim.y) {
        double x[Unroll][Own], y[Unroll][Width], weights[Unroll];
#pragma unroll
        for (int u = 0; u < Unroll; ++u) {
            // Past the last row a thread reads that row again, with weight zero.
            const int row = first + u * sweep, clamped = min(row, pass.rows - 1);
            left.read(pass.left, pass.left.at(clamped, 0), x[u]);
            right.read(pass.right, pass.right.at(clamped, 0), y[u]);
            weights[u] = row < pass.rows ? pass.weights[row] : 0.0;
        }
#pragma unroll
        for (int u = 0; u < Unroll; ++u)
#pragma unroll
            for (int j = 0; j < Width; ++j) {
                const double weighted = (y[u][j] - right.shift[j]) * weights[u];
#pragma unroll
                for (int i = 0; i < Own; ++i)
                    sums[i][j] = fma(x[u][i] - left.shift[i], weighted, sums[i][j]);
            }
    }

    const auto for_sums = [&](auto visit) {
#pragma unroll
        for (int e = 0; e < Own * Width; ++e) visit(e, sums[e / Width][e % Width]);
    };
#pragma unroll 1
    for (unsigned half = Threads / 2; half >= in_row; half /= 2) {
        if (half <= threadIdx.x && threadIdx.x < 2 * half)
            for_sums([&](int e, double sum) { relay[e][threadIdx.x - half] = sum; });
        __syncthreads();
        if (threadIdx.x < half) for_sums([&](int e, double& sum) { sum += relay[e][threadIdx.x]; });
        __syncthreads();
    }
    if (threadIdx.x >= in_row) return;
    double* partial = pass.partial(TileEdge * PatchWidth) + own_column * PatchWidth;
    for_sums([&](int e, double sum) { partial[e / Width * PatchWidth + e % Width] = sum; });
}

// Two blocks fit a multiprocessor; gram/gpu/cross/plan.rs sizes the grid by that.
#define KERNEL(own, width, unroll)                                                                 \
    extern "C" __global__ __launch_bounds__(Threads,                                               \
                                            2) void cross_thin_##own##_##width(CrossPass pass) {   \
        thin<own, width, unroll>(pass);                                                            \
    }

KERNEL(1, 1, 8)
KERNEL(2, 1, 8)
KERNEL(2, 2, 6)
KERNEL(2, 4, 4)

// A region of the product, whose rows stand for the left matrix's columns.
struct Region {
    double* corner;
    unsigned* non_finite;
    int rows, columns;
    int row_stride, column_stride;
};

// Adds the partial tiles of one pass into their region. grid.y counts the tiles.
extern "C" __global__ __launch_bounds__(1024) void cross_gather(const double* __restrict__ partials,
                                                                int splits, int height, int width,
                                                                Tiles tiles, Region region,
                                                                int accumulate) {
    __shared__ double strands[32][32];
    const Tile tile = tiles[blockIdx.y];
    const unsigned patch = blockIdx.x * blockDim.z + threadIdx.z, across = width / PatchWidth;
    const int row = patch / across * PatchHeight + threadIdx.x / PatchWidth;
    const int column = patch % across * PatchWidth + threadIdx.x % PatchWidth;
    const int i = TileEdge * tile.row + row, j = TileEdge * tile.column + column;
    const bool wanted = row < height && i < region.rows && j < region.columns;

    const double* entry = partials + (blockIdx.y * height + row) * width + column;
    double sum = wanted ? sum_own_splits(entry, splits, gridDim.y * height * width) : 0.0;
    const int strand = threadIdx.z * blockDim.y + threadIdx.y;
    strands[strand][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || !wanted) return;
    for (int other = 1; other < blockDim.y; ++other) sum += strands[strand + other][threadIdx.x];
    double& total = region.corner[i * region.row_stride + j * region.column_stride];
    if (accumulate) sum += total;
    total = sum;
    if (!isfinite(sum)) *region.non_finite = 1;
}

// Puts the packed, column-major blocks of a joint Hessian in their places. `ab` is `pa` x `pb`.
extern "C" __global__ void cross_join(const double* __restrict__ aa, const double* __restrict__ ab,
                                      const double* __restrict__ bb, unsigned pa, unsigned pb,
                                      double* __restrict__ joint) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned j = blockIdx.y * blockDim.y + threadIdx.y;
    if (max(i, j) >= pa + pb) return;
    joint[i + j * (pa + pb)] = max(i, j) < pa    ? aa[i + j * pa]
                               : min(i, j) >= pa ? bb[i - pa + (j - pa) * pb]
                                                 : ab[min(i, j) + (max(i, j) - pa) * pa];
}
