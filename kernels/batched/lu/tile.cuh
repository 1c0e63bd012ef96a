// Copies of a matrix between global and shared memory, by the threads of its group.
#pragma once

#include "batched/lu/batch.cuh"
#include "common/intrinsics.cuh"

// Starts copying one row. The threads of a group take neighbouring rows.
__device__ __forceinline__ void fetch_row(Matrix<Real> tile, Matrix<Real> global, int row, int n) {
#pragma unroll 4
    for (int j = 0; j < n; ++j) copy_element_async(&tile(row, j), &global(row, j));
}

__device__ __forceinline__ void write_row(Matrix<Real> global, int to, Matrix<Real> tile, int from,
                                          int n) {
#pragma unroll 4
    for (int j = 0; j < n; ++j) global(to, j) = tile(from, j);
}
