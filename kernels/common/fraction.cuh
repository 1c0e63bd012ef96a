// Products of any magnitude, kept as a fraction and a power of two.
#pragma once

// The fraction, of magnitude in [1, 2), of a finite value that is not 0. Its exponent is added to
// `exponent`. The host does the same, step for step.
__device__ __forceinline__ double split(double value, int& exponent) {
    constexpr int FRACTION_BITS = 52, BIAS = 1023;
    constexpr long long FIELD = 0x7ffLL << FRACTION_BITS;
    if ((__double_as_longlong(value) & FIELD) == 0) {
        value = __dmul_rn(value, 0x1p64);
        exponent -= 64;
    }
    const long long bits = __double_as_longlong(value);
    exponent += int((bits & FIELD) >> FRACTION_BITS) - BIAS;
    return __longlong_as_double((bits & ~FIELD) | (static_cast<long long>(BIAS) << FRACTION_BITS));
}
