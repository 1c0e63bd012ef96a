//! When columns count as dependent, in every fit.

use super::penalty::entry;
use crate::{Error, Penalty, Result};
use gramlin_core::internal::rank_deficient;
use gramlin_linalg_gpu::internal::Sharded;

/// Refuses more unpenalised columns than `rows` of positive weight can determine.
pub(crate) fn check_shape(
    rows: usize,
    columns: usize,
    has_intercept: bool,
    penalty: &Penalty,
) -> Result<()> {
    let mut unpenalised = (0..columns).filter(|&j| entry(penalty, j, j) == 0.0);
    let one_too_many = unpenalised.nth(rows.saturating_sub(has_intercept.into()));
    one_too_many.map_or(Ok(()), |column| Err(rank_deficient(column)))
}

/// Words an error for a dependent column in the design's names. It is collective then.
pub(crate) fn explain(design: Sharded, weights: &[f64], error: Error) -> Error {
    let Some(schema) = design.local().schema() else { return error };
    schema.explain(error, || {
        let present = Vec::from_iter(weights.iter().map(|&weight| f64::from(weight > 0.0)));
        let mut counts = design.local().with_shift(None)?.transpose_mul(&present)?;
        counts.push(present.iter().sum());
        design.sum(counts)
    })
}

/// How far rounding may have moved a column of this `norm`: that of sums of so many `terms`, and that
/// of its own entries, since a large mean leaves few digits for what varies. `offset` is the norm of
/// the constant that centring took off it.
pub(crate) fn uncertainty(terms: usize, norm: f64, offset: f64) -> f64 {
    f64::EPSILON * (4.0 * (terms as f64).sqrt() * norm + offset)
}
