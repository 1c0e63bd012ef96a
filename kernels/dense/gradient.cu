// ptx: crates/linalg-gpu/ptx/gradient.ptx for sm_70
//
// The residuals r = y − b − Xβ of a row-major panel, and from them XᵀWr, Σ wr and Σ wr², all in
// twice the precision of a double. The launch shapes come from gradient/plan.rs.

#include "common/reduce.cuh"

constexpr int THREADS = 256;
// A block finds this many residuals, then reads the same rows again from the cache.
constexpr int STAGE_ROWS = 256;

// The number high + low. The intrinsics keep the compiler from fusing what must be rounded.
struct Doubled {
    double high, low;
};

// Knuth's two-sum.
__device__ __forceinline__ Doubled add(Doubled a, Doubled b) {
    const double high = __dadd_rn(a.high, b.high);
    const double taken = __dsub_rn(high, a.high);
    const double lost =
        __dadd_rn(__dsub_rn(a.high, __dsub_rn(high, taken)), __dsub_rn(b.high, taken));
    return {high, __dadd_rn(a.low, __dadd_rn(lost, b.low))};
}

__device__ __forceinline__ Doubled product(double a, double b) {
    const double high = __dmul_rn(a, b);
    return {high, fma(a, b, -high)};
}

__device__ __forceinline__ Doubled product(Doubled a, double b) {
    const Doubled leading = product(a.high, b);
    return {leading.high, fma(a.low, b, leading.low)};
}

// Gives every lane the product of a row and β, which an aligned group of `lanes` shares.
__device__ __forceinline__ Doubled dot_in_warp(const double* __restrict__ row,
                                               const double* __restrict__ beta, int columns,
                                               int lanes) {
    Doubled sum = {};
#pragma unroll 4
    for (int column = threadIdx.x & (lanes - 1); column < columns; column += lanes) {
        sum = add(sum, product(row[column], beta[column]));
    }
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        sum = add(sum, {__shfl_xor_sync(WHOLE_WARP, sum.high, distance),
                        __shfl_xor_sync(WHOLE_WARP, sum.low, distance)});
    }
    return sum;
}

// Sums the block's values down a table `width` wide, and adds column c's sum to totals[c].
__device__ __forceinline__ void add_columns(Doubled value, int width, Doubled* totals) {
    __shared__ Doubled table[THREADS];
    __syncthreads();
    value = reduce_columns(value, table, THREADS / width, width,
                           [](Doubled a, Doubled b) { return add(a, b); });
    if (threadIdx.x < width) totals[threadIdx.x] = add(totals[threadIdx.x], value);
}

// Block s adds the sums over its slab of rows to row s of `partial`, which has columns + 2 entries.
// `model` is β followed by both halves of b. Null `weights` are all 1.
extern "C" __global__ void __launch_bounds__(THREADS)
    gradient_of_panel(const double* __restrict__ x, int rows, int columns, int stride,
                      const double* __restrict__ y, const double* __restrict__ weights,
                      const double* __restrict__ model, int lanes, int slab_rows,
                      Doubled* partial) {
    __shared__ Doubled staged[STAGE_ROWS];
    const int thread = threadIdx.x;
    const int end = min(rows, int(blockIdx.x + 1) * slab_rows);
    const Doubled intercept = {model[columns], model[columns + 1]};
    Doubled* const totals = partial + size_t(blockIdx.x) * (columns + 2);
    Doubled sum = {}, squares = {};

    for (int first = blockIdx.x * slab_rows; first < end; first += STAGE_ROWS) {
        const int count = min(STAGE_ROWS, end - first);
        const double* const stage = x + size_t(first) * stride;
        const double response = thread < count ? y[first + thread] : 0.0;
        const double weight = thread >= count ? 0.0 : weights ? weights[first + thread] : 1.0;

        for (int start = 0; start < count; start += THREADS / lanes) {
            // Past the end the last row is read again, so that whole warps reach the shuffles.
            const int row = start + thread / lanes;
            const double* const entries = stage + size_t(min(row, count - 1)) * stride;
            const Doubled fitted = dot_in_warp(entries, model, columns, lanes);
            if (row < count && (thread & (lanes - 1)) == 0) staged[row] = fitted;
        }
        __syncthreads();

        Doubled weighted = {};
        if (weight > 0.0) {
            const Doubled fitted = add(staged[thread], intercept);
            const Doubled rough = add({response, 0.0}, {-fitted.high, -fitted.low});
            const Doubled residual = add({rough.high, 0.0}, {rough.low, 0.0});
            weighted = product(residual, weight);
            sum = add(sum, weighted);
            squares = add(squares, product(weighted, residual.high));
        }
        staged[thread] = weighted;
        __syncthreads();

        for (int left = 0; left < columns; left += THREADS) {
            const int width = min(THREADS, columns - left);
            const int height = THREADS / width;
            const double* const column = stage + left + thread % width;
            Doubled value = {};
#pragma unroll 4
            for (int row = thread < height * width ? thread / width : count; row < count;
                 row += height) {
                value = add(value, product(staged[row], column[size_t(row) * stride]));
            }
            add_columns(value, width, totals + left);
        }
    }
    add_columns(sum, 1, totals + columns);
    add_columns(squares, 1, totals + columns + 1);
}

// Adds the other rows of `partial` to its first, which has `width` entries.
extern "C" __global__ void __launch_bounds__(THREADS)
    gradient_sum_slabs(Doubled* partial, int slabs, int width) {
    const int column = blockIdx.x * THREADS + threadIdx.x;
    if (column >= width) return;
    Doubled sum = {};
#pragma unroll 8
    for (int slab = 0; slab < slabs; ++slab) sum = add(sum, partial[size_t(slab) * width + column]);
    partial[column] = sum;
}
