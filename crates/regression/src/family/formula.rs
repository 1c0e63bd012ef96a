//! A family as the steps use it: a distribution joined to a link, or the user's formulas.

use super::custom::{CustomFamily, RowTerms};
use super::distribution::{Distribution, Terms};
use super::link::{Curve, Link};
use super::math::Math;

/// `Pair` in kernels/regression/glm_map.cuh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pair {
    pub(crate) distribution: Distribution,
    /// For a distribution that has one, such as a power or a size.
    pub(crate) parameter: f64,
    pub(crate) link: Link,
}

#[derive(Clone, Copy)]
pub(crate) enum Formula<'a> {
    BuiltIn(Pair),
    Custom(&'a dyn CustomFamily),
}

impl Pair {
    /// With the link that the distribution is written in.
    #[inline(always)]
    pub(crate) fn of(distribution: Distribution) -> Self {
        Self { distribution, parameter: 0.0, link: distribution.traits().scale }
    }

    #[inline(always)]
    pub(crate) fn terms(self, math: Math, y: f64, eta: f64) -> Terms {
        let Self { distribution, parameter, link } = self;
        let scale = distribution.traits().scale;
        let at = |theta: f64| {
            let theta = (theta, distribution.exponential(math, parameter, theta));
            distribution.terms(math, parameter, (y, false), theta)
        };
        if link == scale {
            return at(eta);
        }
        let Curve { value, slope, bend } = link.on_scale(math, scale, eta);
        let terms = at(value);
        Terms {
            score: terms.score * slope,
            observed: terms.observed * slope * slope - terms.score * bend,
            expected: terms.expected * slope * slope,
            ..terms
        }
    }

    #[inline(always)]
    pub(crate) fn edge(self, y: f64) -> f64 {
        let [low, high] = self.link.limits();
        match self.link {
            // A Gaussian mean may tend to 0 from either side.
            Link::Inverse => f64::from(y == 0.0 && self.distribution != Distribution::Gaussian),
            _ => f64::from(y >= high) - f64::from(y <= low),
        }
    }

    /// The finite η at which an optimum's mean may reach an end of its range.
    pub(crate) fn bounds(self) -> &'static [f64] {
        match (self.distribution, self.link) {
            // A gamma's deviance is infinite at either end.
            (Distribution::Gamma, _) | (_, Link::Logit | Link::Probit | Link::CLogLog) => &[],
            (Distribution::Binomial, Link::Identity | Link::Sqrt) => &[0.0, 1.0],
            (Distribution::Binomial, Link::Inverse) => &[1.0],
            (Distribution::Binomial, Link::Log) | (_, Link::Sqrt) => &[0.0],
            (Distribution::Gaussian, _) | (_, Link::Log) => &[],
            (_, Link::Identity | Link::Inverse) => &[0.0],
        }
    }
}

impl Formula<'_> {
    /// What a response must be, if the finite `y` is not that.
    #[inline]
    pub(crate) fn refusal(self, y: f64) -> Option<&'static str> {
        match self {
            Self::BuiltIn(pair) => pair.distribution.refusal(pair.parameter, y),
            Self::Custom(family) => (!family.allows(y)).then_some("one that the family allows"),
        }
    }

    pub(crate) fn link(self, mean: f64) -> f64 {
        match self {
            Self::BuiltIn(pair) => pair.link.eta(mean),
            Self::Custom(family) => family.link(mean),
        }
    }

    pub(crate) fn mean(self, eta: f64) -> f64 {
        match self {
            Self::BuiltIn(pair) => pair.link.mean(Math::PLAIN, eta).value,
            Self::Custom(family) => family.mean(eta),
        }
    }

    /// [`Self::mean`], or NaN if that is outside the distribution's range.
    pub(crate) fn mean_in_range(self, eta: f64) -> f64 {
        let mean = self.mean(eta);
        let Self::BuiltIn(Pair { distribution, .. }) = self else { return mean };
        let is_outside = match distribution {
            Distribution::Gaussian => false,
            Distribution::Binomial => !(0.0..=1.0).contains(&mean),
            _ => mean < 0.0,
        };
        if is_outside { f64::NAN } else { mean }
    }

    /// The mean that a separated row with the response `y` tends to.
    pub(crate) fn limit(self, y: f64) -> f64 {
        let Self::BuiltIn(pair) = self else { return y };
        y.max(0.0).min(pair.link.limits()[1])
    }

    /// dμ/dη.
    pub(crate) fn slope(self, eta: f64) -> f64 {
        let Self::BuiltIn(pair) = self else {
            let reach = 1e-5 * eta.abs().max(1e-3);
            return (self.mean(eta + reach) - self.mean(eta - reach)) / (2.0 * reach);
        };
        pair.link.mean(Math::PLAIN, eta).slope
    }

    /// Whether it is a distribution in the link that that is written in. Then every η is allowed.
    pub(crate) fn has_own_link(self) -> bool {
        matches!(self, Self::BuiltIn(pair) if pair.link == pair.distribution.traits().scale)
    }

    /// Whether Newton's weights are known never to be negative.
    pub(crate) fn is_convex(self) -> bool {
        let Self::BuiltIn(Pair { distribution, parameter, link }) = self else { return false };
        match distribution {
            Distribution::Binomial => matches!(link, Link::Logit | Link::Probit | Link::CLogLog),
            Distribution::Tweedie if parameter > 2.0 => false,
            _ => self.has_own_link(),
        }
    }

    /// Whether Newton's weights are Fisher's.
    pub(crate) fn is_canonical(self) -> bool {
        let Self::BuiltIn(Pair { distribution, link, .. }) = self else { return false };
        distribution.traits().is_canonical && link == distribution.traits().scale
    }

    /// Whether η may have the units of the response.
    pub(crate) fn has_units(self) -> bool {
        let Self::BuiltIn(pair) = self else { return true };
        match pair.link {
            Link::Identity | Link::Inverse | Link::Sqrt => true,
            Link::Log | Link::Logit | Link::Probit | Link::CLogLog => false,
        }
    }

    /// Whether it is `distribution` with the link that that is written in.
    pub(crate) fn is(self, distribution: Distribution) -> bool {
        matches!(self, Self::BuiltIn(pair) if pair == Pair::of(distribution))
    }

    /// Numbers that are equal for equal families, as far as can be told.
    pub(crate) fn digest(self) -> [f64; 3] {
        let Self::BuiltIn(Pair { distribution, parameter, link }) = self else { return [0.0; 3] };
        [f64::from(distribution as u8), parameter, f64::from(link as u8)]
    }

    /// [`Self::terms`], where a custom family's observed curvature comes from a difference of its
    /// scores. `unit` is the size of a notable change in η.
    #[inline(always)]
    pub(crate) fn observed_terms(self, y: f64, eta: f64, unit: f64) -> Terms {
        let terms = self.terms(y, eta);
        let Self::Custom(family) = self else { return terms };
        let reach = eta.abs().clamp(1e-3 * unit, unit).max(1e-5 * eta.abs());
        let beside = eta + 1e-7 * reach;
        let observed = (terms.score - family.terms(y, beside).score) / (beside - eta);
        // Below this the difference is rounding, which must not pass for curvature.
        let noise = 8.0 * f64::EPSILON * terms.score.abs() / (beside - eta);
        let is_known = observed.is_finite() && (observed - terms.expected).abs() > noise;
        Terms { observed: if is_known { observed } else { terms.expected }, ..terms }
    }

    /// A custom family's observed curvature is given as Fisher's.
    #[inline(always)]
    pub(crate) fn terms(self, y: f64, eta: f64) -> Terms {
        match self {
            Self::BuiltIn(pair) => pair.terms(Math::PLAIN, y, eta),
            Self::Custom(family) => {
                let RowTerms { deviance, score, weight } = family.terms(y, eta);
                Terms::canonical(if weight < 0.0 { f64::NAN } else { deviance }, score, weight)
            }
        }
    }

    /// The sign of the infinite η that would fit `y` exactly, or 0 if a finite one does.
    #[inline(always)]
    pub(crate) fn edge(self, y: f64) -> f64 {
        match self {
            Self::BuiltIn(pair) => pair.edge(y),
            Self::Custom(family) => {
                Some(family.link(y)).filter(|eta| eta.is_infinite()).map_or(0.0, f64::signum)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A central difference is off by h²/6 times the third derivative, and by ε/h of the function.
    #[test]
    fn every_pair_has_the_derivatives_of_its_deviance() {
        const H: f64 = 1e-6;
        for (&distribution, &link) in
            Distribution::ALL.iter().flat_map(|each| Link::ALL.iter().map(move |link| (each, link)))
        {
            let pair = Pair { link, distribution, parameter: 1.4 };
            for y in [0.0, 0.25, 1.0, 7.0]
                .into_iter()
                .filter(|&y| distribution.refusal(1.4, y).is_none())
            {
                for mean in [0.1, 0.5, 0.8] {
                    let (formula, eta) = (Formula::BuiltIn(pair), link.eta(mean));
                    let [below, at, above] = [-H, 0.0, H].map(|h| formula.terms(y, eta + h));
                    let score = (below.deviance - above.deviance) / (4.0 * H);
                    let observed = (below.score - above.score) / (2.0 * H);
                    let expected = formula.terms(mean, eta).observed;
                    for (found, slope) in
                        [(at.score, score), (at.observed, observed), (at.expected, expected)]
                    {
                        assert!(
                            (found - slope).abs() < 1e-7 * (1.0 + slope.abs()),
                            "{pair:?} at y = {y}, μ = {mean}"
                        );
                    }
                }
            }
        }
    }
}
