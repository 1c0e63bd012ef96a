// The distributions, each in terms of θ, its mean under the link SCALE. These mirror
// crates/regression/src/family/distribution.rs.
#pragma once

#include "regression/links.cuh"

struct Terms {
    double deviance, pearson, score, observed, expected;
};

__device__ __forceinline__ Terms canonical(double deviance, double score, double weight) {
    return {deviance, score == 0.0 ? 0.0 : score * (score / weight), score, weight, weight};
}

// b·(r − 1 − ln r) for r = a / b, which cancels no digits of a large b when r is near 1.
template <typename LogRatio>
__device__ __forceinline__ double scaled_divergence(double a, double b, LogRatio log_ratio) {
    const double ratio = a / b;
    if (ratio > 1e-300 && ratio < 1e300) return b * (ratio - 1.0 - log(ratio));
    return a - b - b * log_ratio();
}

template <>
struct DistributionOf<Distribution::Gaussian> {
    static constexpr Link SCALE = Link::Identity;

    static __device__ __forceinline__ Terms terms(double, double y, double theta) {
        const double square = (y - theta) * (y - theta);
        return {square, square, y - theta, 1.0, 1.0};
    }
};

template <>
struct DistributionOf<Distribution::Binomial> {
    static constexpr Link SCALE = Link::Logit;

    static __device__ __forceinline__ Terms terms(double, double y, double theta) {
        const Logistic at(theta);
        double loss = (theta < 0.0 ? -y : 1.0 - y) * theta + log1p(at.odds);
        if (y > 0.0 && y < 1.0) loss += y * log(y) + (1.0 - y) * log1p(-y);
        return canonical(2.0 * loss, y * at.rest - (1.0 - y) * at.mean, at.mean * at.rest);
    }
};

template <>
struct DistributionOf<Distribution::Poisson> {
    static constexpr Link SCALE = Link::Log;

    static __device__ __forceinline__ Terms terms(double, double y, double theta) {
        const double mean = exp(theta);
        const auto log_ratio = [=] { return theta - log(y); };
        const double loss = y == 0.0 ? mean : scaled_divergence(mean, y, log_ratio);
        return canonical(2.0 * loss, y - mean, mean);
    }
};

template <>
struct DistributionOf<Distribution::Gamma> {
    static constexpr Link SCALE = Link::Log;

    static __device__ __forceinline__ Terms terms(double, double y, double theta) {
        const double ratio = y * exp(-theta), score = ratio - 1.0;
        const double loss = scaled_divergence(ratio, 1.0, [=] { return log(y) - theta; });
        return {2.0 * loss, score * score, score, ratio, 1.0};
    }
};

template <>
struct DistributionOf<Distribution::Tweedie> {
    static constexpr Link SCALE = Link::Log;

    static __device__ __forceinline__ Terms terms(double power, double y, double theta) {
        // Adding 0·x makes one value wait for another. Otherwise ptxas hoists the constants and
        // overlaps the exponentials, and spills.
        power = fma(0.0, theta, power);
        const double rest = 2.0 - power, less = 1.0 - power;
        double pull = 0.0, loss = 0.0;
        if (y != 0.0) {
            loss = exp(rest * log(y)) / rest;
            pull = y * exp(fma(0.0, loss, less) * theta);
            loss = (loss - pull) / less;
        }
        const double weight = exp(rest * theta);
        loss += weight / rest;
        Terms terms = canonical(loss < 0.0 ? 0.0 : 2.0 * loss, pull - weight, weight);
        terms.observed = rest * weight - less * pull;
        return terms;
    }
};

template <>
struct DistributionOf<Distribution::NegativeBinomial> {
    static constexpr Link SCALE = Link::Log;

    static __device__ __forceinline__ Terms terms(double size, double y, double theta) {
        const double mean = exp(theta), inverse = 1.0 / (mean + size), share = size * inverse;
        const double ratio = (y + size) * inverse;
        const double lost = ratio > 0.5 ? ((y - mean) * inverse - (ratio - 1.0)) / ratio : 0.0;
        const double loss = (y == 0.0 ? 0.0 : y * log(y / mean)) - (y + size) * (log(ratio) + lost);
        Terms terms = canonical(loss < 0.0 ? 0.0 : 2.0 * loss, (y - mean) * share, mean * share);
        terms.observed = mean * share * ratio;
        return terms;
    }
};
