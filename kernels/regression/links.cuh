// The links. These mirror crates/regression/src/family/link.rs.
#pragma once

#include "regression/listed.cuh"

// A function's value and its first two derivatives.
struct Curve {
    double value, slope, bend;
};

// μ, 1 − μ and the odds of the less likely outcome. Taking 1 − μ by subtraction would round to 0,
// and separation would look like a solution.
struct Logistic {
    double mean, rest, odds;

    __device__ __forceinline__ explicit Logistic(double eta) : odds(exp(-fabs(eta))) {
        const double likely = 1.0 / (1.0 + odds), unlikely = odds * likely;
        mean = eta < 0.0 ? unlikely : likely;
        rest = eta < 0.0 ? likely : unlikely;
    }
};

// `edge` is the sign of the infinite η that would fit y exactly, or 0 if a finite one does.
template <>
struct LinkOf<Link::Identity> {
    static __device__ __forceinline__ Curve mean(double eta) {
        return {eta, 1.0, 0.0};
    }
    static __device__ __forceinline__ Curve eta(double mean) {
        return {mean, 1.0, 0.0};
    }
    static __device__ __forceinline__ double edge(double) {
        return 0.0;
    }
};

template <>
struct LinkOf<Link::Log> {
    static __device__ __forceinline__ Curve mean(double eta) {
        const double mean = exp(eta);
        return {mean, mean, mean};
    }
    static __device__ __forceinline__ Curve eta(double mean) {
        const double slope = 1.0 / mean;
        return {log(mean), slope, -slope * slope};
    }
    static __device__ __forceinline__ double edge(double y) {
        return y == 0.0 ? -1.0 : 0.0;
    }
};

template <>
struct LinkOf<Link::Logit> {
    static __device__ __forceinline__ Curve mean(double eta) {
        const Logistic at(eta);
        return {at.mean, at.mean * at.rest, at.mean * at.rest * (at.rest - at.mean)};
    }
    static __device__ __forceinline__ Curve eta(double mean) {
        const double slope = 1.0 / (mean * (1.0 - mean));
        return {log(mean) - log1p(-mean), slope, (2.0 * mean - 1.0) * slope * slope};
    }
    static __device__ __forceinline__ double edge(double y) {
        return y == 0.0 ? -1.0 : y == 1.0 ? 1.0 : 0.0;
    }
};
