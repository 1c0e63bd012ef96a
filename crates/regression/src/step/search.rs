//! How far to go along a Newton direction.

use super::map::{Curvature, Measures};
use super::walker::{Point, Walker};
use crate::Result;
use gramlin_linalg_gpu::internal::Totals;

// These are changes in η, relative to unit + |η|. A test on the deviance would not do: under
// separation it settles while the coefficients run away.
/// The quadratic model holds for so short a step, and the deviance's rounding may drown its gain.
pub(super) const SHORT: f64 = 1e-4;
/// So short a step may be nothing but rounding.
pub(super) const NOISE: f64 = 1e-8;

/// A trial that overflows is far too long, so it is halved at least this often at once.
const HALVINGS_AFTER_OVERFLOW: u32 = 4;
/// In units of η, a move that no link's range has room for.
const ABSURD: f64 = 4096.0;
/// In an exponential tail a Newton step moves η by 1, however far the optimum is.
const MAX_DOUBLINGS: u32 = 5;

/// A direction δ, and where it starts.
pub(super) struct Line {
    from: Vec<f64>,
    direction: Vec<f64>,
    objective: f64,
    /// δᵀHδ, the square of Newton's decrement.
    pub(super) decrement: f64,
    /// The decrement that the rounding of η alone gives.
    noise: f64,
}

impl Line {
    pub(super) fn new(walker: &Walker, direction: Vec<f64>) -> Self {
        let (point, totals) = (&walker.point, &walker.here.totals);
        Self {
            from: point.parameters.clone(),
            objective: point.objective(totals),
            decrement: point.descent(totals, &direction).abs(),
            noise: 1e-26 * totals.scalars().weight.abs() * walker.problem.unit.powi(2),
            direction,
        }
    }

    /// Takes the `walker` along, halving the step until it lowers the penalised deviance. It returns
    /// how often it did. If no step does, `None`, and the walker has no Hessian.
    pub(super) fn follow(&self, walker: &mut Walker) -> Result<Option<u32>> {
        let origin = walker.point.clone();
        walker.stand_at(self.point(walker, 1.0), Curvature::Observed)?;
        let (mut point, mut totals, mut halvings) =
            (walker.point.clone(), walker.here.totals.clone(), 0);
        loop {
            let Measures { change, longest, .. } = Measures::of(&totals);
            if !point.is_finite(&totals) {
                let excess = (longest / (ABSURD * walker.problem.unit)).clamp(1.0, 1e300);
                halvings +=
                    HALVINGS_AFTER_OVERFLOW + (excess.to_bits() >> 52).saturating_sub(1023) as u32;
            } else if change <= NOISE && halvings > 0 {
                break;
            } else if self.is_lower(&point, &totals) {
                if halvings > 0 {
                    walker.stand_at(point, Curvature::Observed)?;
                }
                return Ok(Some(halvings));
            } else {
                halvings += 1;
            }
            let length = 0.5_f64.powi(halvings as i32);
            if length == 0.0 {
                break;
            }
            point = self.point(walker, length);
            totals = walker.look_at(&point)?;
        }
        walker.point = origin;
        Ok(None)
    }

    /// After a full step, doubles it for as long as that gains. With `is_blind` it need only not
    /// lose, since rows far out in a tail weigh less than the others' rounding.
    pub(super) fn lengthen(&self, walker: &mut Walker, is_blind: bool) -> Result<()> {
        let is_steep =
            walker.point.descent(&walker.here.totals, &self.direction) > 0.25 * self.decrement;
        if !is_steep && !is_blind {
            return Ok(());
        }
        let (mut best, mut lowest) = (None, walker.point.objective(&walker.here.totals));
        for doublings in 1..=MAX_DOUBLINGS {
            let point = self.point(walker, f64::from(1 << doublings));
            let totals = walker.look_at(&point)?;
            let leeway = if is_blind { self.noise } else { 0.0 };
            let gains = point.is_finite(&totals)
                && self.is_within_rounding(point.objective(&totals), lowest)
                && point.descent(&totals, &self.direction) >= -leeway;
            if !gains {
                break;
            }
            (lowest, best) = (point.objective(&totals), Some(point));
        }
        // The weights of the latest sweep are those of a point that was only looked at.
        walker.stand_at(best.unwrap_or_else(|| walker.point.clone()), Curvature::Observed)
    }

    pub(super) fn is_only_noise(&self) -> bool {
        self.decrement <= 1e3 * self.noise
    }

    fn point(&self, walker: &Walker, length: f64) -> Point {
        Point::new(
            &walker.frame,
            &self.from,
            self.direction.iter().map(|entry| length * entry).collect(),
        )
    }

    fn is_lower(&self, point: &Point, totals: &Totals) -> bool {
        let (change, objective) = (Measures::of(totals).change, point.objective(totals));
        // On a parabola the slopes at both ends tell, and they keep their digits.
        let slopes_tell = change <= SHORT || self.is_within_rounding(objective, self.objective);
        let has_not_overshot =
            point.descent(totals, &self.direction) >= -0.5 * self.decrement - self.noise;
        change <= NOISE || objective <= self.objective || (slopes_tell && has_not_overshot)
    }

    fn is_within_rounding(&self, objective: f64, bound: f64) -> bool {
        objective <= bound + 1e-13 * bound.abs() + self.noise
    }
}
