// What a sweep adds up: `Totals` in sweep/totals.rs.
#pragma once

// The totals are these scalars, then the gradient, then the border. SUMS and MAXIMA are the first
// of the map's own.
enum Scalar { SUMS, SCORE = SUMS + 2, WEIGHT, MAXIMA, SCALARS = MAXIMA + 3 };

__device__ __forceinline__ double combine(int entry, double a, double b) {
    return entry >= MAXIMA && entry < SCALARS ? fmax(a, b) : a + b;
}
