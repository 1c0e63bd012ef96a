//! One solve at one pair of ridges, as a route reports it.

use crate::ladder::mending_ridge;
use crate::outcome::Summary;
use crate::packed::Packed;
use crate::{Outcome, Result, Solution, Stop};

#[derive(Debug)]
pub(crate) enum Attempt {
    /// `t` is in the packed order of the rows.
    Finished {
        t: Vec<f64>,
        beta: Vec<f64>,
        summary: Summary,
    },
    /// The lowest `Row::original` whose block is not positive definite.
    RowFailed(usize),
    SchurFailed,
}

impl Attempt {
    pub fn into_outcome(self, packed: &Packed) -> Result<Outcome> {
        Ok(match self {
            Self::Finished { t, beta, summary } => {
                let (t, row_starts, beta) = packed.gradients.restore(&packed.pattern, &t, beta)?;
                let solution = Solution { t, row_starts, beta, summary };
                match summary {
                    Summary::Pcg(run) if run.stop != Stop::Converged => {
                        Outcome::Unconverged(solution)
                    }
                    _ => Outcome::Solved(solution),
                }
            }
            Self::RowFailed(row) => {
                let (block, order) = packed.row_block(row);
                Outcome::RowNotPositiveDefinite { row, mending_ridge: mending_ridge(block, order) }
            }
            Self::SchurFailed => Outcome::SchurNotPositiveDefinite,
        })
    }
}
