//! Rows of weight 0 that hold something which 0 times does not make 0.

use super::Operations;
use crate::{Design, Error, Result};
use gramlin_core::internal::zeroed_vec;

/// Times a tame number, it stays finite, and times any other it does not.
const PROBE: f64 = 1e158;

/// Whether `value` is NaN, or so large that products of it may overflow.
#[inline(always)]
pub fn is_wild(value: f64) -> bool {
    !(value * PROBE).is_finite()
}

/// A copy of a design in which the wild rows of weight 0 are zeros.
pub struct Cleared<'a> {
    /// The copy.
    pub design: Design<'a>,
    /// Those rows, ascending.
    pub rows: Vec<usize>,
}

impl<'d> Cleared<'d> {
    /// `None` if there are no such rows. If any weight is 0, that takes a product to find out.
    pub fn if_needed(design: &'d dyn Operations, weights: &[f64]) -> Result<Option<Self>> {
        if !weights.contains(&0.0) {
            return Ok(None);
        }
        let mut probe = zeroed_vec(weights.len())?;
        probe
            .iter_mut()
            .zip(weights)
            .for_each(|(to, &weight)| *to = if weight == 0.0 { PROBE } else { 0.0 });
        match design.transpose_mul(&probe) {
            Err(Error::NonFinite { .. }) => drop(probe),
            outcome => return outcome.map(|_| None),
        }
        design.cleared(weights)
    }

    /// The copy if there is one, and otherwise `design`.
    pub fn or<'a>(cleared: &'a Option<Self>, design: &'a dyn Operations) -> &'a dyn Operations {
        cleared.as_ref().map_or(design, |cleared| &cleared.design)
    }
}
