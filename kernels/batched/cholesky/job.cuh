// What the batched Cholesky kernels share. The structs mirror those in cholesky/gpu/job.rs, and
// cholesky/mod.rs spells out the arithmetic.
#pragma once

#include "cooperative_lu/arithmetic.cuh"

using gramlin::detail::not_a_number;

// Entry (row, column) of a system is at the sum of the three strides' multiples.
template <class T>
struct Operand {
    T* address;
    size_t system_stride;
    size_t row_stride;
    size_t column_stride;

    __device__ T& operator()(size_t system, size_t row, size_t column) const {
        return address[system * system_stride + row * row_stride + column * column_stride];
    }
};

enum Step : unsigned { FACTOR = 1, KEEP_FACTOR = 2, FORWARD = 4, BACKWARD = 8 };

enum Kind : unsigned {
    SOLVED = 0,
    NON_FINITE_MATRIX = gramlin::LUStatus::NonFiniteMatrix,
    NON_FINITE_SOLUTION = gramlin::LUStatus::NonFiniteSolution,
    NOT_POSITIVE_DEFINITE = 5,
};
constexpr int KIND_BITS = gramlin::LUStatus::KindBits;

template <class T>
struct Job {
    Operand<T> matrices;
    Operand<T> rhs;
    Operand<T> solutions;
    const unsigned char* active;
    unsigned* codes;
    unsigned* any_failed;
    size_t systems;
    size_t columns;
    int order;
    unsigned steps;
    T pivot_tolerance; // A pivot must exceed this share of its diagonal entry.

    __device__ bool is_live(size_t system) const {
        return system < systems && (!active || active[system]);
    }

    __device__ void report(size_t system, unsigned code) const {
        codes[system] = code;
        if (code != SOLVED) *any_failed = 1;
    }
};

// A pivot that does not exceed `noise` leaves a zero on the diagonal, where a later solve finds it,
// or a NaN if it is not finite.
template <class T>
__device__ __forceinline__ T diagonal_from(T pivot, T noise) {
    const T root = sqrt(pivot > noise ? pivot : T(1));
    return pivot > noise ? root : pivot * 0;
}

// The code of the first entry of a factor's diagonal that is not positive and finite.
template <class Diagonal>
__device__ __forceinline__ unsigned check_diagonal(int order, Diagonal diagonal) {
#pragma unroll 1
    for (int i = 0; i < order; ++i) {
        const auto entry = diagonal(i);
        if (!isfinite(entry)) return NON_FINITE_MATRIX | i << KIND_BITS;
        if (entry <= 0) return NOT_POSITIVE_DEFINITE | i << KIND_BITS;
    }
    return SOLVED;
}

// A lower triangle, packed column after column.
template <class T>
struct Triangle {
    T* entries;
    int order;

    __device__ T& operator()(int row, int column) const {
        return entries[(column * (2 * order - 1 - column) >> 1) + row];
    }
};
