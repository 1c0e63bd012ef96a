// How the solvers see matrices, pivots and right-hand sides.
#pragma once

#include "team.cuh"

namespace gramlin::detail {

template <class T>
struct Matrix {
    T* data;
    std::ptrdiff_t row_step, column_step;

    GRAMLIN_INLINE T& operator()(int row, int column) const {
        return data[row * row_step + column * column_step];
    }

    GRAMLIN_INLINE Matrix<const T> read_only() const {
        return {data, row_step, column_step};
    }
};

template <class T>
GRAMLIN_INLINE Matrix<T> square(Strided<T> elements, int n) {
    return {elements.data, elements.stride, n * elements.stride};
}

// A column of the identity.
template <class T>
struct Canonical {
    int column;

    GRAMLIN_INLINE T operator[](int row) const {
        return row == column ? 1 : 0;
    }
};

// Where `value` is among the pivots, or -1. They are a permutation if all of 0..n are found.
GRAMLIN_INLINE int find_pivot(Strided<const int> pivots, int n, int value) {
    int found = -1;
    for (int index = 0; index < n; ++index)
        if (pivots[index] == value) found = index;
    return found;
}

template <class T>
GRAMLIN_INLINE void write_pivot(Strided<int> pivots, int position, int origin,
                                const LUConfig<T>& config) {
    if (config.row_interchange == RowInterchange::Logical)
        pivots[origin] = position;
    else
        pivots[position] = origin;
}

// The outcome of a solve, from that of its factors and each thread's view of its own unknowns.
template <class Team>
GRAMLIN_INLINE LUStatus solution_status(const Team& team, LUStatus factors, bool finite) {
    const bool all_finite = all_agree(team, finite);
    return factors.ok() && !all_finite ? LUStatus{LUStatus::NonFiniteSolution} : factors;
}

} // namespace gramlin::detail
