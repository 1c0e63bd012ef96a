// What each family makes of one row. These mirror crates/regression/src/glm/formulas.rs.
#pragma once

enum class Formula : int { Gaussian, Binomial, Poisson, GammaObserved, GammaExpected };

// For a prior weight of 1. The score and the weight are the first two derivatives in η of half the
// deviance, the score with its sign changed.
struct Terms {
    double deviance, pearson, score, weight;
};

// b·(r − 1 − ln r) for r = a / b, which cancels no digits of a large b when r is near 1.
template <typename LogRatio>
__device__ __forceinline__ double scaled_divergence(double a, double b, LogRatio log_ratio) {
    const double ratio = a / b;
    if (ratio > 1e-300 && ratio < 1e300) return b * (ratio - 1.0 - log(ratio));
    return a - b - b * log_ratio();
}

__device__ __forceinline__ Terms binomial_terms(double y, double eta) {
    // Taking 1 − μ by subtraction would round to 0, and separation would look like a solution.
    const double odds = exp(-fabs(eta));
    const double likely = 1.0 / (1.0 + odds), unlikely = odds * likely;
    const double mean = eta < 0.0 ? unlikely : likely, rest = eta < 0.0 ? likely : unlikely;
    const double score = y * rest - (1.0 - y) * mean, weight = mean * rest;
    double loss = (eta < 0.0 ? -y : 1.0 - y) * eta + log1p(odds);
    if (y > 0.0 && y < 1.0) loss += y * log(y) + (1.0 - y) * log1p(-y);
    return {2.0 * loss, score == 0.0 ? 0.0 : score * (score / weight), score, weight};
}

__device__ __forceinline__ Terms poisson_terms(double y, double eta) {
    const double mean = exp(eta), score = y - mean;
    if (y == 0.0) return {2.0 * mean, mean, score, mean};
    const double loss = scaled_divergence(mean, y, [=] { return eta - log(y); });
    return {2.0 * loss, score * (score / mean), score, mean};
}

__device__ __forceinline__ Terms gamma_terms(double y, double eta, bool is_observed) {
    const double ratio = y * exp(-eta), score = ratio - 1.0;
    const double loss = scaled_divergence(ratio, 1.0, [=] { return log(y) - eta; });
    return {2.0 * loss, score * score, score, is_observed ? ratio : 1.0};
}

__device__ __forceinline__ Terms terms_of(Formula formula, double y, double eta) {
    switch (formula) {
    case Formula::Gaussian:
        return {(y - eta) * (y - eta), (y - eta) * (y - eta), y - eta, 1.0};
    case Formula::Binomial:
        return binomial_terms(y, eta);
    case Formula::Poisson:
        return poisson_terms(y, eta);
    default:
        return gamma_terms(y, eta, formula == Formula::GammaObserved);
    }
}

// The sign of the infinite η that would fit `y` exactly, or 0 if a finite one does.
__device__ __forceinline__ double edge_of(Formula formula, double y) {
    if (formula == Formula::Gaussian) return 0.0;
    return y == 0.0 ? -1.0 : formula == Formula::Binomial && y == 1.0 ? 1.0 : 0.0;
}
