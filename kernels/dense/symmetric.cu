// ptx: crates/linalg-gpu/ptx/symmetric.ptx for sm_70
//
// Checking and scaling a matrix that should be symmetric. Without strides, it is packed by columns.

#include "common/reduce.cuh"

constexpr int TILE = 16;
constexpr int THREADS = TILE * TILE;

// Sets `is_faulty` if an entry is not finite, or differs from its mirror image by more than
// `tolerance` times the roots of their diagonal entries. The arithmetic is that of the host's
// check, which then names the entry. Takes a block for each tile, so that both sides read whole
// sectors.
extern "C" __global__ void __launch_bounds__(THREADS)
    symmetric_inspect(const double* __restrict__ matrix, int order, size_t row_stride,
                      size_t column_stride, double tolerance, unsigned* is_faulty) {
    const int row = blockIdx.x * TILE + threadIdx.x % TILE;
    const int column = blockIdx.y * TILE + threadIdx.x / TILE;
    if (row >= order || column > row) return;
    const auto entry = [&](int i, int j) { return matrix[i * row_stride + j * column_stride]; };
    const double below = entry(row, column), above = entry(column, row);
    bool faulty = !isfinite(below) || !isfinite(above);
    if (!faulty && below != above) {
        const auto root = [&](int i) { return sqrt(fabs(entry(i, i))); };
        faulty = fabs(below - above) > tolerance * root(row) * root(column);
    }
    if (faulty) *is_faulty = 1;
}

// Finds the largest magnitude in each column of the lower triangle. Takes a block for each.
extern "C" __global__ void __launch_bounds__(THREADS)
    symmetric_magnitudes(const double* __restrict__ matrix, int order, double* magnitudes) {
    __shared__ double table[THREADS];
    const int column = blockIdx.x;
    double largest = 0.0;
    for (int row = column + threadIdx.x; row < order; row += THREADS) {
        largest = fmax(largest, fabs(matrix[size_t(column) * order + row]));
    }
    largest =
        reduce_columns(largest, table, THREADS, 1, [](double a, double b) { return fmax(a, b); });
    if (threadIdx.x == 0) magnitudes[column] = largest;
}

// Multiplies the lower triangle by `scale`. Takes a block for each column.
extern "C" __global__ void __launch_bounds__(THREADS)
    symmetric_scale(double* matrix, int order, double scale) {
    const int column = blockIdx.x;
    for (int row = column + threadIdx.x; row < order; row += THREADS) {
        matrix[size_t(column) * order + row] *= scale;
    }
}
