// ptx: crates/linalg-gpu/ptx/chosen_rows.ptx for sm_70
//
// The steps between the cuBLAS products of chosen rows. A block of X has fewer than 2³¹ entries.

#include "common/reduce.cuh"

constexpr int THREADS = 128;

// Packs the listed rows of a panel into a row-major block, as (x − shift)·scale. `x`, `shift` and
// `scale` start at the block's first column, and the last two may be null.
extern "C" __global__ void __launch_bounds__(THREADS)
    rows_gather(const double* __restrict__ x, unsigned stride, const unsigned* __restrict__ rows,
                unsigned columns, unsigned entries, const double* __restrict__ shift,
                const double* __restrict__ scale, double* __restrict__ block) {
    for (unsigned at = blockIdx.x * THREADS + threadIdx.x; at < entries;
         at += gridDim.x * THREADS) {
        const unsigned column = at % columns;
        const double entry = x[size_t(rows[at / columns]) * stride + column];
        block[at] = (entry - (shift ? shift[column] : 0.0)) * (scale ? scale[column] : 1.0);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) rows_square(double* block, unsigned entries) {
    for (unsigned at = blockIdx.x * THREADS + threadIdx.x; at < entries;
         at += gridDim.x * THREADS) {
        block[at] *= block[at];
    }
}

// Adds a run of rows to the weighted sums of squared residuals and of squared leave-one-out
// residuals. All matrices are packed by columns. `fitted` has `targets` columns for each λ, and
// `leverages`, which may be null, has one. `observed` holds the weights and then the targets.
//
// Block (c, s) takes column c of `fitted` and every gridDim.y-th group of rows, and it alone adds
// to its pair in `sums`. A row whose 1 − h is within the tolerance of 0 makes the second sum NaN.
extern "C" __global__ void __launch_bounds__(THREADS)
    rows_add_squares(const double* __restrict__ fitted, const double* __restrict__ leverages,
                     const double* __restrict__ observed, unsigned rows, unsigned targets,
                     double intercept_leverage, const double* __restrict__ tolerances,
                     double* sums) {
    __shared__ double tables[2][THREADS];
    const unsigned lambda = blockIdx.x / targets;
    const double* response = observed + size_t(1 + blockIdx.x % targets) * rows;
    const double tolerance = leverages ? tolerances[lambda] : 0.0;
    fitted += size_t(blockIdx.x) * rows;

    double plain = 0.0, left_out = 0.0;
    for (unsigned row = blockIdx.y * THREADS + threadIdx.x; row < rows;
         row += gridDim.y * THREADS) {
        const double weight = observed[row], residual = response[row] - fitted[row];
        plain = fma(weight * residual, residual, plain);
        if (leverages) {
            const double leverage = leverages[size_t(lambda) * rows + row] + intercept_leverage;
            const double rest = fma(-weight, leverage, 1.0);
            const double inflated = rest > tolerance ? residual / rest : nan("");
            left_out = fma(weight * inflated, inflated, left_out);
        }
    }
    plain = sum_columns(plain, tables[0], THREADS, 1);
    left_out = sum_columns(left_out, tables[1], THREADS, 1);
    if (threadIdx.x == 0) {
        double* pair = sums + 2 * (size_t(blockIdx.y) * gridDim.x + blockIdx.x);
        pair[0] += plain;
        pair[1] += left_out;
    }
}
