// ptx: crates/batched-lu/ptx/batched_factors.ptx for sm_70
//
// What an object that keeps a batch's factors needs beside the solvers.

#include "common/fraction.cuh"
#include "common/items.cuh"

namespace {

template <class T>
__device__ void pack(T* packed, const T* source, size_t system_stride, size_t element_stride,
                     size_t elements, size_t systems) {
    // A thread's item advances by a fixed step, so it divides only once.
    const size_t system_step = item_step() / elements, element_step = item_step() % elements;
    size_t system = first_item() / elements, element = first_item() % elements;
    while (system < systems) {
        packed[system * elements + element] =
            source[system * system_stride + element * element_stride];
        system += system_step;
        element += element_step;
        if (element >= elements) {
            element -= elements;
            ++system;
        }
    }
}

// From packed LU factors in pivoted order, each determinant as a fraction and a power of two.
template <class T>
__device__ void determinant(T* results, const T* factors, const int* pivots, int order,
                            size_t systems) {
    for (size_t system = first_item(); system < systems; system += item_step()) {
        const T* matrix = factors + system * order * order;
        const int* rows = pivots + system * order;
        double fraction = 1;
        int exponent = 0;
#pragma unroll 1
        for (int i = 0; i < order; ++i) {
            fraction =
                split(__dmul_rn(fraction, split(matrix[i * (order + 1)], exponent)), exponent);
            // Each pair of rows that is out of order changes the sign.
#pragma unroll 1
            for (int earlier = 0; earlier < i; ++earlier) {
                fraction = rows[earlier] > rows[i] ? -fraction : fraction;
            }
        }
        results[2 * system] = T(fraction);
        results[2 * system + 1] = T(exponent);
    }
}

} // namespace

#define KERNELS(T, SUFFIX)                                                                         \
    extern "C" __global__ void pack_##SUFFIX(T* packed, const T* source, size_t system_stride,     \
                                             size_t element_stride, size_t elements,               \
                                             size_t systems) {                                     \
        pack(packed, source, system_stride, element_stride, elements, systems);                    \
    }                                                                                              \
    extern "C" __global__ void determinant_##SUFFIX(                                               \
        T* results, const T* factors, const int* pivots, int order, size_t systems) {              \
        determinant(results, factors, pivots, order, systems);                                     \
    }

KERNELS(float, f32);
KERNELS(double, f64);
