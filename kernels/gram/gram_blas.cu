// ptx: crates/linalg-gpu/ptx/gram_blas.ptx for sm_70
//
// The steps before and after cuBLAS, on cards without FP64 tensor cores.

#include "gram/output.cuh"

// Copies whole rows of X, `entries` entries in all, less the shift.
extern "C" __global__ void gram_shift_rows(const double* __restrict__ x,
                                           const double* __restrict__ shift, unsigned entries,
                                           unsigned stride, double* __restrict__ shifted) {
    const unsigned entry = blockIdx.x * blockDim.x + threadIdx.x;
    if (entry < entries) shifted[entry] = x[entry] - shift[entry % stride];
}

// A general product rounds its two triangles differently. This keeps the lower one.
extern "C" __global__ void gram_mirror(Output output) {
    const int i = blockIdx.y * blockDim.y + threadIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
    if (output.in_lower_triangle(i, j)) output.write_both(i, j, output.at(i, j));
}
