// The links. These mirror crates/regression/src/family/link.rs.
#pragma once

#include "regression/listed.cuh"

// A function's value and its first two derivatives.
struct Curve {
    double value, slope, bend;
};

// The chain rule, where `outer` is taken at the value of `inner`.
__device__ __forceinline__ Curve compose(Curve outer, Curve inner) {
    return {outer.value, outer.slope * inner.slope,
            outer.bend * inner.slope * inner.slope + outer.slope * inner.bend};
}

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

// `edge` is the sign of the infinite η that would fit y best, or 0 if a finite one does. `eta` is
// needed only of a link that a distribution is written in.
template <>
struct LinkOf<Link::Identity> {
    static __device__ __forceinline__ Curve mean(double eta) {
        return {eta, 1.0, 0.0};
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
        return y <= 0.0 ? -1.0 : 0.0;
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
        return y <= 0.0 ? -1.0 : y >= 1.0 ? 1.0 : 0.0;
    }
};

// These two have the logit's mean at their log odds, which keep the digits of both tails.
template <>
struct LinkOf<Link::Probit> : LinkOf<Link::Logit> {
    static __device__ __forceinline__ Curve log_odds(double eta) {
        const double t = fabs(eta), scaled = 0.5 * erfcx(t * 0.7071067811865476);
        const double tail = scaled * exp(-0.5 * t * t), hazard = 0.3989422804014327 / scaled;
        const double rest = hazard * tail / (1.0 - tail), sign = eta < 0.0 ? -1.0 : 1.0;
        return {sign * (0.5 * t * t + log((1.0 - tail) / scaled)), rest + hazard,
                sign * (hazard * (hazard - t) - rest * (t + rest))};
    }
};

template <>
struct LinkOf<Link::CLogLog> : LinkOf<Link::Logit> {
    static __device__ __forceinline__ Curve log_odds(double eta) {
        const double rate = exp(eta), mean = -expm1(-rate), slope = rate == 0.0 ? 1.0 : rate / mean;
        return {eta - log(slope) + rate, slope, slope * (1.0 - slope * (1.0 - mean))};
    }
};

template <>
struct LinkOf<Link::Inverse> {
    static __device__ __forceinline__ Curve mean(double eta) {
        const double mean = 1.0 / eta;
        return {mean, -mean * mean, 2.0 * mean * mean * mean};
    }
    static __device__ __forceinline__ double edge(double y) {
        return y == 0.0 ? 1.0 : 0.0;
    }
};

template <>
struct LinkOf<Link::Sqrt> {
    static __device__ __forceinline__ Curve mean(double eta) {
        return {eta < 0.0 ? nan("") : eta * eta, 2.0 * eta, 2.0};
    }
    static __device__ __forceinline__ double edge(double) {
        return 0.0;
    }
};
