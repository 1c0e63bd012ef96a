//! One solve at one damping, as a route reports it.

use crate::damping::{Shifts, damped};
use crate::ladder::mending_ridge;
use crate::outcome::{Summary, row_error};
use crate::packed::{Gradients, Packed, Pattern};
use crate::{Error, Outcome, Result, Ridges, Solution, Stop};

#[derive(Debug)]
pub(crate) enum Attempt {
    Finished(Step),
    /// The lowest `Row::original` whose block is not positive definite.
    RowFailed(usize),
    SchurFailed,
}

/// t and β, in packed order and for the scaled gradients.
#[derive(Debug)]
pub(crate) struct Step {
    pub t: Vec<f64>,
    pub beta: Vec<f64>,
    /// βᵀ(b − Sβ).
    pub shortfall: f64,
    pub summary: Summary,
}

impl Attempt {
    pub fn into_outcome(self, packed: &Packed, shifts: &Shifts, ridges: Ridges) -> Result<Outcome> {
        Ok(match self {
            Self::Finished(step) => {
                let solution =
                    step.into_solution(&packed.pattern, &packed.gradients, shifts, ridges)?;
                match solution.convergence() {
                    Some(run) if run.stop != Stop::Converged => Outcome::Unconverged(solution),
                    _ => Outcome::Solved(solution),
                }
            }
            Self::RowFailed(row) => {
                let (block, order) = packed.row_block(row, &shifts.rows)?;
                Outcome::RowNotPositiveDefinite { row, mending_ridge: mending_ridge(&block, order) }
            }
            Self::SchurFailed => Outcome::SchurNotPositiveDefinite,
        })
    }

    /// The error for a row whose block is not positive definite.
    pub fn row_error(packed: &Packed, shifts: &Shifts, row: usize) -> Error {
        match packed.row_block(row, &shifts.rows) {
            Ok((block, order)) => row_error(row, mending_ridge(&block, order)),
            Err(error) => error,
        }
    }
}

impl Step {
    pub fn into_solution(
        self,
        pattern: &Pattern,
        gradients: &Gradients,
        shifts: &Shifts,
        ridges: Ridges,
    ) -> Result<Solution> {
        // The step x solves (H + Λ)x = −g up to S's residual, so xᵀHx needs no product with H.
        let twice_decrease = self.shortfall
            + gain(&self.t, &gradients.rows, &shifts.rows, ridges.t)
            + gain(&self.beta, &gradients.beta, &shifts.beta, ridges.beta);
        let predicted_decrease = 0.5 * twice_decrease * gradients.scale * gradients.scale;
        let [t, beta] = gradients.restore(pattern, &self.t, &self.beta)?;
        let row_starts = pattern.numbering.row_starts.clone();
        Ok(Solution { t, row_starts, beta, predicted_decrease, summary: self.summary })
    }
}

/// xᵀ(Λx − g).
fn gain(x: &[f64], gradient: &[f64], shifts: &[f64], ridge: f64) -> f64 {
    let term =
        |(index, (x, g)): (usize, (&f64, &f64))| x * (damped(0.0, shifts, index, ridge) * x - g);
    x.iter().zip(gradient).enumerate().map(term).sum()
}
