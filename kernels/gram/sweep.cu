// ptx: crates/linalg-gpu/ptx/sweep.ptx for sm_70
//
// What follows a sweep's pass, whatever its map.

#include "common/reduce.cuh"
#include "gram/totals.cuh"

constexpr int THREADS = 128;

// Combines the blocks' rows of `partials` into `totals`, or onto it. A block takes eight entries.
extern "C" __global__ void __launch_bounds__(THREADS)
    sweep_gather(const double* __restrict__ partials, int blocks, int len, int accumulate,
                 double* totals) {
    constexpr int WIDTH = 8;
    constexpr int HEIGHT = THREADS / WIDTH;
    __shared__ double table[THREADS];
    const int level = threadIdx.x / WIDTH;
    const int entry = blockIdx.x * WIDTH + threadIdx.x % WIDTH;
    const auto join = [=](double a, double b) { return combine(entry, a, b); };

    double value = 0.0;
    if (entry < len) {
#pragma unroll 4
        for (int block = level; block < blocks; block += HEIGHT)
            value = join(value, partials[size_t(block) * len + entry]);
    }
    value = reduce_columns(value, table, HEIGHT, WIDTH, join);
    if (level == 0 && entry < len) totals[entry] = accumulate ? join(totals[entry], value) : value;
}

// Turns the Gram into the Newton system of the coefficients, as `Totals::reduce` does:
// eliminates any intercept and adds the penalty, which is `diagonal` plus `matrix` unless that is
// null. `pull` is the penalty times the coefficients. A block takes a column.
extern "C" __global__ void __launch_bounds__(THREADS)
    sweep_reduce(const double* __restrict__ totals, int columns, int has_intercept,
                 const double* __restrict__ diagonal, const double* __restrict__ matrix,
                 const double* __restrict__ pull, double* gram, double* rhs) {
    const double *gradient = totals + SCALARS, *border = gradient + columns;
    const int j = blockIdx.x;
    const auto centre = [&](int k) { return has_intercept ? border[k] / totals[WEIGHT] : 0.0; };
    for (int i = threadIdx.x; i < columns; i += THREADS) {
        const size_t at = size_t(j) * columns + i;
        // In this order the result is exactly symmetric.
        double entry = fma(-border[max(i, j)], centre(min(i, j)), gram[at]);
        if (matrix) entry += matrix[at];
        gram[at] = i == j ? entry + diagonal[j] : entry;
    }
    if (threadIdx.x == 0) rhs[j] = fma(-totals[SCORE], centre(j), gradient[j]) - pull[j];
}
