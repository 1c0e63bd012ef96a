// What a generalised linear model makes of each row. It mirrors crates/regression/src/step/map.rs.
#pragma once

#include "gram/totals.cuh"
#include "regression/distributions.cuh"

// A distribution joined to a link.
struct Pair {
    double parameter;
    Distribution distribution;
    Link link;

    // θ at η.
    __device__ __forceinline__ Curve on_scale(Link scale, double eta) const {
        Curve inner = {eta, 1.0, 0.0};
        if (link == Link::Probit) inner = LinkOf<Link::Probit>::log_odds(eta);
        if (link == Link::CLogLog) inner = LinkOf<Link::CLogLog>::log_odds(eta);
        const Link outer = link == Link::Probit || link == Link::CLogLog ? Link::Logit : link;
        if (outer == scale) return inner;
        const Curve mean = compose(
            with_link(outer, [=](auto named) { return LinkOf<named.value>::mean(inner.value); }),
            inner);
        if (scale == Link::Identity) return mean;
        return compose(scale == Link::Log ? LinkOf<Link::Log>::eta(mean.value)
                                          : LinkOf<Link::Logit>::eta(mean.value),
                       mean);
    }

    __device__ __forceinline__ Terms terms(double y, double eta) const {
        const Link scale = with_distribution(
            distribution, [](auto named) { return DistributionOf<named.value>::SCALE; });
        Curve theta = {eta, 1.0, 0.0};
        if (link != scale) theta = on_scale(scale, eta);
        const Terms terms = with_distribution(distribution, [&](auto named) {
            return DistributionOf<named.value>::terms(parameter, y, theta.value);
        });
        if (link == scale) return terms;
        const double square = theta.slope * theta.slope;
        return {terms.deviance, terms.pearson, terms.score * theta.slope,
                terms.observed * square - terms.score * theta.bend, terms.expected * square};
    }

    __device__ __forceinline__ double edge(double y) const {
        return with_link(link, [=](auto named) { return LinkOf<named.value>::edge(y); });
    }
};

struct GlmMap {
    enum { DEVIANCE = SUMS, PEARSON, CHANGE = MAXIMA, LONGEST, AGAINST };

    double intercept, intercept_step, unit;
    Pair pair;
    long long is_observed;

    struct Row {
        double y, prior, offset;
    };

    static __device__ __forceinline__ Row load(const double* const (&vectors)[3], int row) {
        return {__ldg(vectors[0] + row), vectors[1] ? __ldg(vectors[1] + row) : 1.0,
                vectors[2] ? __ldg(vectors[2] + row) : 0.0};
    }

    __device__ __forceinline__ double2 apply(Row row, double2 products,
                                             double (&scalars)[SCALARS]) const {
        if (!(row.prior > 0.0)) return {0.0, 0.0};
        const double eta = products.x + intercept + row.offset;
        const double moved = products.y + intercept_step, length = fabs(moved);
        const Terms terms = pair.terms(row.y, eta);
        const double2 factor = {row.prior * terms.score,
                                row.prior * (is_observed ? terms.observed : terms.expected)};
        scalars[DEVIANCE] += row.prior * terms.deviance;
        scalars[PEARSON] += row.prior * terms.pearson;
        scalars[SCORE] += factor.x;
        scalars[WEIGHT] += factor.y;
        scalars[CHANGE] = fmax(scalars[CHANGE], length / (unit + fabs(eta)));
        scalars[LONGEST] = fmax(scalars[LONGEST], length);
        if (!(pair.edge(row.y) * moved > 0.0)) scalars[AGAINST] = fmax(scalars[AGAINST], length);
        return factor;
    }
};
