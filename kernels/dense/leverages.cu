// ptx: crates/linalg-gpu/ptx/leverages.ptx for sm_70
//
// ‖L⁻¹(x − shift)‖² for each row x of a row-major panel. `shift` may be null. L is the lower
// triangle of a packed column-major matrix.

#include "common/reduce.cuh"

constexpr int THREADS = 128;

__device__ __forceinline__ void store_leverage(double* to, double value, unsigned* non_finite) {
    *to = value;
    if (!isfinite(value)) *non_finite = 1;
}

// A block stages THREADS rows in shared memory, and each thread then solves for one in registers.
// L and the rows are padded to LIMIT with zeros, so the substitution has no branch.
template <int LIMIT>
__device__ __forceinline__ void narrow(const double* __restrict__ x, int rows, int columns,
                                       int stride, const double* __restrict__ shift,
                                       const double* __restrict__ lower, double* out,
                                       unsigned* non_finite) {
    // By columns, with the diagonal's reciprocals.
    __shared__ double factor[LIMIT][LIMIT];
    // An odd pitch spreads the rows over the banks.
    __shared__ double staged[THREADS][LIMIT + 1];
    const int across = threadIdx.x % LIMIT, down = threadIdx.x / LIMIT;
    const int first_row = blockIdx.x * THREADS;

#pragma unroll 1
    for (int j = down; j < LIMIT; j += THREADS / LIMIT) {
        const double entry = across >= j && across < columns ? lower[j * columns + across] : 0.0;
        factor[j][across] = across == j && j < columns ? 1.0 / entry : entry;
    }
    const double offset = shift && across < columns ? shift[across] : 0.0;
#pragma unroll 8
    for (int step = 0; step < LIMIT; ++step) {
        const int r = step * (THREADS / LIMIT) + down;
        const bool inside = first_row + r < rows && across < columns;
        staged[r][across] = inside ? x[size_t(first_row + r) * stride + across] - offset : 0.0;
    }
    __syncthreads();

    double z[LIMIT], sum = 0.0;
#pragma unroll
    for (int j = 0; j < LIMIT; ++j) z[j] = staged[threadIdx.x][j];
#pragma unroll
    for (int j = 0; j < LIMIT; ++j) {
        const double solved = z[j] * factor[j][j];
        sum = fma(solved, solved, sum);
#pragma unroll
        for (int i = j + 1; i < LIMIT; ++i) z[i] = fma(factor[j][i], -solved, z[i]);
    }
    const int row = first_row + threadIdx.x;
    if (row < rows) store_leverage(out + row, sum, non_finite);
}

#define LEVERAGES_NARROW(LIMIT)                                                                    \
    extern "C" __global__ void __launch_bounds__(THREADS) leverages_narrow_##LIMIT(                \
        const double* __restrict__ x, int rows, int columns, int stride,                           \
        const double* __restrict__ shift, const double* __restrict__ lower, double* out,           \
        unsigned* non_finite) {                                                                    \
        narrow<LIMIT>(x, rows, columns, stride, shift, lower, out, non_finite);                    \
    }

LEVERAGES_NARROW(8)
LEVERAGES_NARROW(16)
LEVERAGES_NARROW(32)

// The two kernels around cuBLAS's triangular solve of wider rows. Each takes a warp for a row.
__device__ __forceinline__ int row_of_warp() {
    return blockIdx.x * (THREADS / WARP_SIZE) + threadIdx.x / WARP_SIZE;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    leverages_shift(const double* __restrict__ x, int rows, int columns, int stride,
                    const double* __restrict__ shift, double* __restrict__ shifted) {
    if (row_of_warp() >= rows) return;
    const size_t start = size_t(row_of_warp()) * stride;
    for (int j = threadIdx.x % WARP_SIZE; j < columns; j += WARP_SIZE) {
        shifted[start + j] = x[start + j] - (shift ? shift[j] : 0.0);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
    leverages_sum_squares(const double* __restrict__ solved, int rows, int columns, int stride,
                          double* out, unsigned* non_finite) {
    const int row = row_of_warp(), lane = threadIdx.x % WARP_SIZE;
    if (row >= rows) return;
    double sum = 0.0;
    for (int j = lane; j < columns; j += WARP_SIZE) {
        const double entry = solved[size_t(row) * stride + j];
        sum = fma(entry, entry, sum);
    }
    sum = sum_in_warp(sum);
    if (lane == 0) store_leverage(out + row, sum, non_finite);
}
