// ptx: crates/linalg-gpu/ptx/cholesky.ptx for sm_70
//
// The steps around cuSOLVER's factorization, and around the solves of every order.
// All matrices are packed and column-major.

#include "cholesky/cholesky.cuh"
#include "common/reduce.cuh"

constexpr int THREADS = 256;

// Writes the lower triangle of `matrix` plus `penalty` to `sum`, and its diagonal to `diagonal`.
// `sum` may be either matrix. Takes a block for each column.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_add_penalty(const double* matrix, Penalty penalty, int order, double* sum,
                         double* diagonal, Outcome* outcome) {
    const int column = blockIdx.x;
    bool finite = true;
    for (int row = column + threadIdx.x; row < order; row += THREADS) {
        const size_t index = size_t(column) * order + row;
        double value = matrix[index];
        if (penalty.matrix) value += penalty.matrix[index];
        if (row == column) {
            value += penalty.diagonal ? penalty.diagonal[row] : penalty.ridge;
            diagonal[row] = value;
        }
        sum[index] = value;
        finite &= isfinite(value);
    }
    if (!finite) outcome->overflowed = 1;
}

// Finds the first pivot that is at most `tolerance` times its entry of `diagonal`, which may come
// before the one where potrf stopped, and takes the log determinant. Takes one block.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_check_pivots(const double* __restrict__ factor, const double* __restrict__ diagonal,
                          int order, double tolerance, const int* __restrict__ potrf_info,
                          Outcome* outcome) {
    __shared__ int failures[THREADS];
    __shared__ double logs[THREADS];

    const bool stopped = *potrf_info > 0;
    const int accepted = stopped ? min(*potrf_info - 1, order) : order;
    int first_failure = accepted;
    double log_det = 0.0;
    for (int j = threadIdx.x; j < accepted; j += THREADS) {
        const double root = factor[size_t(j) * order + j];
        // After a stop potrf may leave NaN in the factor, which says nothing about that pivot.
        const bool failed = isfinite(root) ? root * root <= tolerance * diagonal[j] : !stopped;
        if (failed) first_failure = min(first_failure, j);
        log_det += 2.0 * log(root);
    }
    first_failure =
        reduce_columns(first_failure, failures, THREADS, 1, [](int a, int b) { return min(a, b); });
    log_det = sum_columns(log_det, logs, THREADS, 1);
    if (threadIdx.x == 0) {
        outcome->log_det = log_det;
        outcome->failed_pivot = first_failure < order ? first_failure + 1 : 0;
    }
}

// Writes L with zeros above it, from a factor that potrf left or, if `is_compact`, from one in the
// layout of cholesky_small.cu. Takes a block for each column.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_unpack(const double* __restrict__ factor, int order, int is_compact, double* lower) {
    const int column = blockIdx.x;
    for (int row = threadIdx.x; row < order; row += THREADS) {
        const size_t index = size_t(column) * order + row;
        double value = 0.0;
        if (row >= column && !is_compact) value = factor[index];
        if (row > column && is_compact) value = factor[row * (row - 1) / 2 + column];
        if (row == column && is_compact) value = 1.0 / factor[order * (order - 1) / 2 + row];
        lower[index] = value;
    }
}

// Writes the identity's columns from `first_column` on. Takes a block for each.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_fill_identity(double* columns, int order, int first_column) {
    for (int row = threadIdx.x; row < order; row += THREADS) {
        columns[size_t(blockIdx.x) * order + row] = row == first_column + blockIdx.x ? 1.0 : 0.0;
    }
}

// Sums the diagonal entries of `count` columns of a square matrix, the first of which is
// `first_column`. Takes one block.
extern "C" __global__ void __launch_bounds__(THREADS)
    cholesky_sum_diagonal(const double* __restrict__ columns, int order, int first_column,
                          int count, double* total) {
    __shared__ double sums[THREADS];
    double sum = 0.0;
    for (int j = threadIdx.x; j < count; j += THREADS) {
        sum += columns[size_t(j) * order + first_column + j];
    }
    sum = sum_columns(sum, sums, THREADS, 1);
    if (threadIdx.x == 0) *total = sum;
}
