//! When columns count as dependent, in every fit.

use super::penalty::entry;
use crate::{Penalty, Result};
use gramlin_core::internal::rank_deficient;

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

/// How far rounding may have moved a column of this `norm`: that of sums of so many `terms`, and that
/// of its own entries, since a large mean leaves few digits for what varies. `offset` is the norm of
/// the constant that centring took off it.
pub(crate) fn uncertainty(terms: usize, norm: f64, offset: f64) -> f64 {
    f64::EPSILON * (4.0 * (terms as f64).sqrt() * norm + offset)
}
