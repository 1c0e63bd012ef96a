//! The pass for a design on a GPU and a family that only the host knows.

use super::{Scalars, Totals, Trial};
use crate::glm::problem::Problem;
use crate::{Error, Result};
use gramlin_core::internal::zeroed_vec;

pub(super) fn pass(problem: &Problem, trial: Trial, weights: &mut [f64]) -> Result<Totals> {
    let (design, p) = (&problem.design, trial.columns());
    let mut compose = || {
        let mut scores = design.mul(&trial.parameters[..p])?;
        weights.copy_from_slice(&design.mul(&trial.step[..p])?);
        let scalars = trial.weigh(problem, 0..design.nrows(), [&mut scores, weights], || ());
        Ok(Totals::new(scalars, &design.transpose_mul(&scores)?, &design.transpose_mul(&*weights)?))
    };
    match compose() {
        Err(Error::NonFinite { .. }) => {
            let (overflowed, zeros) =
                (Scalars { deviance: f64::NAN, ..Scalars::default() }, zeroed_vec(p)?);
            Ok(Totals::new(overflowed, &zeros, &zeros))
        }
        outcome => outcome,
    }
}
