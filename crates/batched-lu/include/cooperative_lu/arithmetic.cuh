// The rounding and the pivot rule, which every solver shares so that all give the same bits.
// Nothing adds outside `subtract_product`, so a compiler finds nothing more to fuse.
#pragma once

#include "types.cuh"

#include <cmath>
#include <cstring>

namespace gramlin::detail {

// Above every position and status code, and exact as a float: workspaces hold integers as scalars.
constexpr int Nowhere = 1 << 24;
constexpr int MaxOrder = Nowhere >> LUStatus::KindBits;

template <class T>
using Bits = std::conditional_t<sizeof(T) == sizeof(unsigned), unsigned, unsigned long long>;

template <class To, class From>
GRAMLIN_INLINE To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T>
constexpr Bits<T> InfinityBits =
    Bits<T>(sizeof(T) == sizeof(float) ? 0xffull << 23 : 0x7ffull << 52);

// Ordered as the absolute values are, with NaN above infinity.
template <class T>
GRAMLIN_INLINE Bits<T> magnitude(T value) {
    return same_bits<Bits<T>>(value) & ~Bits<T>(0) >> 1;
}

template <class T>
GRAMLIN_INLINE bool is_finite(T value) {
    return magnitude(value) < InfinityBits<T>;
}

template <class T>
GRAMLIN_INLINE T not_a_number() {
    return same_bits<T>(Bits<T>(InfinityBits<T> | InfinityBits<T> >> 1));
}

template <class T>
GRAMLIN_INLINE T reciprocal(T value) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) == sizeof(float))
        return __frcp_rn(value);
    else
        return __drcp_rn(value);
#else
    return 1 / value;
#endif
}

// from - a * b, rounded once.
template <class T>
GRAMLIN_INLINE T subtract_product(T from, T a, T b) {
    if constexpr (sizeof(T) == sizeof(float))
        return ::fmaf(-a, b, from);
    else
        return ::fma(-a, b, from);
}

template <class T>
GRAMLIN_INLINE T absolute(T value) {
    if constexpr (sizeof(T) == sizeof(float))
        return ::fabsf(value);
    else
        return ::fabs(value);
}

// The share of what was subtracted from a pivot that rounding may have left in it.
template <class T>
GRAMLIN_INLINE constexpr T noise_tolerance(int n) {
    return T(n) * (sizeof(T) == sizeof(float) ? T(4 * FLT_EPSILON) : T(4 * DBL_EPSILON));
}

// The magnitudes that elimination subtracted from one pivot, added in the order of its steps.
template <class T>
struct Subtracted {
    T sum = 0;

    GRAMLIN_INLINE void add(T l, T u) {
        sum = subtract_product(sum, -absolute(l), absolute(u));
    }

    // A sum that overflowed counts as the largest number, so a noise pivot is always finite.
    GRAMLIN_INLINE bool drowns(T pivot, int n) const {
        constexpr T Largest = sizeof(T) == sizeof(float) ? T(FLT_MAX) : T(DBL_MAX);
        return absolute(pivot) <= noise_tolerance<T>(n) * (sum < Largest ? sum : Largest);
    }
};

// The best pivot among the rows seen so far.
template <class T>
struct Candidate {
    Bits<T> largest = 0;
    int position = Nowhere;
    bool holds_place = false; // Whether the row in place was among them.
    T in_place = 0;

    GRAMLIN_INLINE void offer(Bits<T> size, int at) {
        const bool wins = (size > largest) | ((size == largest) & (at < position));
        largest = wins ? size : largest;
        position = wins ? at : position;
    }

    // Rows before position `step` are finished, and do not count.
    GRAMLIN_INLINE void consider(T entry, int at, int step) {
        offer(at >= step ? magnitude(entry) : 0, at >= step ? at : Nowhere);
        if (at == step) holds_place = true, in_place = entry;
    }

    GRAMLIN_INLINE bool keeps_place(const LUConfig<T>& config) const {
        const T size = same_bits<T>(magnitude(in_place));
        return size >= config.relative_pivot_threshold * same_bits<T>(largest) &&
               size >= config.singular_floor;
    }

    // The pivot's position, once every live row has been seen.
    GRAMLIN_INLINE int winner(int step, const LUConfig<T>& config) const {
        return keeps_place(config) ? step : position;
    }
};

// The least of a system's faults belongs to its first bad column.
template <class T>
GRAMLIN_INLINE int diagonal_fault(T pivot, int column, const LUConfig<T>& config) {
    const int place = column << LUStatus::KindBits;
    if (!is_finite(pivot)) return place | LUStatus::NonFiniteMatrix;
    return magnitude(pivot) < magnitude(config.singular_floor) ? place | LUStatus::Singular
                                                               : Nowhere;
}

GRAMLIN_INLINE LUStatus status_of(int fault) {
    return {fault == Nowhere ? 0u : unsigned(fault)};
}

GRAMLIN_INLINE constexpr int lesser(int a, int b) {
    return a < b ? a : b;
}

} // namespace gramlin::detail
