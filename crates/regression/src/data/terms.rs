//! A penalty that is a sum of terms.

use super::penalty::{OwnedPenalty, check_semidefinite, entry};
use crate::{Penalty, Place, Result};
use gramlin_core::internal::{invalid_entry, zeroed_vec};
use gramlin_linalg_gpu::internal::{Sharded, check_order, check_penalty, zeros};
use std::ops::Range;

/// One term λ·S of a penalty, on a range of columns, for [`Glm::penalty_terms`](crate::Glm::penalty_terms).
///
/// # Example
/// ```
/// use gramlin_regression::{Block, Design, Executor, Family, Glm, Penalty, PenaltyTerm};
///
/// // A random effect for each of three groups.
/// let design = Design::from_blocks(&Executor::auto()?, [Block::factor(&[0, 0, 1, 1, 2, 2], 3)])?;
/// let terms = [PenaltyTerm::new(2.0, 0..3, Penalty::Ridge(1.0))];
/// let glm = Glm::new(Family::Gaussian).penalty_terms(&terms);
/// let fit = glm.fit(&design, &[1.0, 2.0, 4.0, 3.0, 7.0, 9.0])?;
/// assert!((fit.penalty_terms()?[0].edf() - 1.0).abs() < 1e-12);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PenaltyTerm<'a> {
    pub(crate) lambda: f64,
    pub(crate) columns: Range<usize>,
    pub(crate) shape: Penalty<'a>,
}

impl<'a> PenaltyTerm<'a> {
    /// The `shape` S has the order of the range. `Penalty::Ridge(1.0)` is the identity, as a random
    /// effect has.
    pub fn new(lambda: f64, columns: Range<usize>, shape: Penalty<'a>) -> Self {
        Self { lambda, columns, shape }
    }

    fn check(&self, design: Sharded, earlier: &[Self]) -> Result<()> {
        let (Self { lambda, columns, shape }, p) = (self, design.local().ncols());
        let overlaps = |other: &Self| {
            other.columns != *columns
                && other.columns.start < columns.end
                && columns.start < other.columns.end
        };
        let reason = if !(0.0..f64::INFINITY).contains(lambda) {
            format!("λ is {lambda:?}; it must be finite and not negative")
        } else if columns.start > columns.end || columns.end > p {
            format!("its columns are {columns:?}, and the design has {p}")
        } else if earlier.iter().any(overlaps) {
            "its columns must be the same as another term's, or apart from them; pad S with zeros"
                .to_owned()
        } else {
            let checked = check_penalty(shape, columns.len())
                .and_then(|()| check_semidefinite(Sharded::alone(design.local()), shape));
            let Err(error) = checked else { return Ok(()) };
            error.to_string()
        };
        Err(invalid_entry("penalty term", Place::Index(earlier.len()), reason))
    }
}

/// Σ λⱼSⱼ, once the `terms` have been checked. It is diagonal if they all are.
pub(crate) fn sum(design: Sharded, terms: &[PenaltyTerm]) -> Result<OwnedPenalty> {
    terms.iter().enumerate().try_for_each(|(at, term)| term.check(design, &terms[..at]))?;
    let p = design.local().ncols();
    if !terms.iter().any(|term| matches!(term.shape, Penalty::Matrix(_))) {
        let mut diagonal = zeroed_vec(p)?;
        for PenaltyTerm { lambda, columns, shape } in terms {
            diagonal[columns.clone()]
                .iter_mut()
                .enumerate()
                .for_each(|(j, sum)| *sum += lambda * entry(shape, j, j));
        }
        return Ok(OwnedPenalty::Diagonal(diagonal));
    }
    check_order("the order of a matrix penalty", p)?;
    let mut matrix = zeros(p, p)?;
    for PenaltyTerm { lambda, columns, shape } in terms {
        for (i, j) in (0..columns.len()).flat_map(|j| (0..columns.len()).map(move |i| (i, j))) {
            matrix[(columns.start + i, columns.start + j)] += lambda * entry(shape, i, j);
        }
    }
    Ok(OwnedPenalty::Matrix(matrix))
}
