//! Iterative refinement against X, for a λ at which the Gram's rounding shows in the coefficients.

use super::sample::Sample;
use crate::Result;
use faer::{Col, ColMut, ColRef, MatRef};
use gramlin_linalg_gpu::internal::{Doubled, Model, Observed, Sharded};

/// A system that magnifies its rounding by more than this has fewer than eight digits to give.
pub(super) const ROUGH: f64 = 1e8;
const MAX_PASSES: usize = 40;
/// After a correction that is so small a share of the fit, the next would be lost in rounding.
const SETTLED: f64 = 1e-11;

/// One target at one λ. The system's unknown k is the coefficient of column `kept[k].0` over its
/// scale `kept[k].1`, and its inverse is B·diag(`filter`)·Bᵀ.
pub(super) struct Refinement<'a> {
    pub(super) sample: &'a Sample<'a>,
    pub(super) target: usize,
    pub(super) lambda: f64,
    pub(super) kept: &'a [(usize, f64)],
    /// The roots of the system's diagonal.
    pub(super) norms: &'a [f64],
    pub(super) basis: MatRef<'a, f64>,
    pub(super) filter: ColRef<'a, f64>,
}

impl Refinement<'_> {
    /// Whether the corrections to `beta` settled. It is collective.
    pub(super) fn run(&self, design: Sharded, mut beta: ColMut<f64>) -> Result<bool> {
        let Self { sample, kept, .. } = *self;
        let (y, p) = (sample.y.col_as_slice(self.target), beta.nrows());
        let observed = Observed { y, weights: &sample.weights.values, given: None };
        let shift = sample.x.shift().map_or_else(|| vec![0.0; p], <[f64]>::to_vec);
        let size = |unknown: &dyn Fn(usize) -> f64| {
            (0..kept.len()).map(|k| (unknown(k) * self.norms[k]).abs()).fold(0.0, f64::max)
        };
        let mut last = f64::INFINITY;
        for _ in 0..MAX_PASSES {
            let coefficients: &Vec<f64> = &beta.as_ref().iter().copied().collect();
            let model = Model { intercept: -Doubled::dot(&shift, coefficients), coefficients };
            let sums = design.over(&*sample.x).gradient(observed, model)?;
            let entry = |k: usize| {
                let (j, scale) = kept[k];
                let pull = Doubled::product(self.lambda / scale / scale, coefficients[j]);
                (sums[j] - sums[p] * shift[j] - pull).rounded() * scale
            };
            let changes = design.broadcast(|| {
                let mut inner = self.basis.transpose() * Col::from_fn(kept.len(), entry);
                inner
                    .iter_mut()
                    .zip(self.filter.iter())
                    .for_each(|(entry, filter)| *entry *= filter);
                Ok((self.basis * inner).iter().copied().collect())
            })?;
            let change = size(&|k| changes[k]);
            let fit = size(&|k| coefficients[kept[k].0] / kept[k].1) + sums[p + 1].rounded().sqrt();
            if !changes.iter().all(|change| change.is_finite()) || change > 0.7 * last {
                break;
            }
            kept.iter().zip(&changes).for_each(|(&(j, scale), change)| beta[j] += change * scale);
            if change <= SETTLED * fit {
                return Ok(true);
            }
            last = change;
        }
        Ok(false)
    }
}
