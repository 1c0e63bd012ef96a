//! What each term of a penalty does to a fit.
//!
//! Everything is a sum of squares in the fit's own coordinates. There a heavy term's null space has
//! columns of its own, so no result is a small difference of large ones.

use super::optimum::Optimum;
use super::root::Root;
use crate::Result;
use faer::ColRef;

/// One [`PenaltyTerm`](crate::PenaltyTerm) λ·S at a fit's optimum. No figure is ever negative.
///
/// The trace and βᵀSβ are sums of squares, and keep their digits at any λ. The edf is the number of
/// columns less λ·trace, so its error is about 10⁻¹⁵.
#[derive(Clone, Copy, Debug)]
pub struct TermFit {
    edf: f64,
    trace: f64,
    size: f64,
    rank: usize,
}

impl TermFit {
    /// The effective degrees of freedom of its columns. Terms on the same columns have the same.
    pub fn edf(&self) -> f64 {
        self.edf
    }

    /// trace(H⁻¹S), without λ.
    pub fn trace(&self) -> f64 {
        self.trace
    }

    /// βᵀSβ, without λ.
    pub fn size(&self) -> f64 {
        self.size
    }

    /// The rank of S.
    pub fn rank(&self) -> usize {
        self.rank
    }
}

impl Optimum {
    /// The `held` columns were kept at 0.
    pub(crate) fn term_fits(&self, terms: &[Root], held: &[usize]) -> Result<Vec<TermFit>> {
        let (chart, (directions, _), errors) =
            (self.chart(), self.inverse_root()?, self.standard_errors(1.0)?);
        let of_term = |term: &Root| {
            let mut rows = term.tied_rows(&chart.order)?;
            if let Some(basis) = &chart.basis {
                rows = basis.root_in(&rows);
            }
            let of_tied = |vector: &Vec<f64>| {
                (&rows * ColRef::from_slice(&vector[..rows.ncols()])).squared_norm_l2()
            };
            let of_alone = |values: &[f64]| -> f64 {
                term.diagonal
                    .iter()
                    .zip(&values[term.columns.clone()])
                    .map(|(entry, value)| entry * value * value)
                    .sum()
            };
            let trace = of_alone(&errors) + directions.iter().map(of_tied).sum::<f64>();
            let size = of_alone(&self.parameters) + of_tied(&self.point.0);
            Ok(TermFit { edf: 0.0, trace, size, rank: term.rank() })
        };
        let fits: Vec<TermFit> = terms.iter().map(of_term).collect::<Result<_>>()?;
        let with_edf = |(term, fit): (&Root, &TermFit)| {
            let free = term.columns.len()
                - held.iter().filter(|column| term.columns.contains(column)).count();
            let alike = terms.iter().zip(&fits).filter(|(other, _)| other.columns == term.columns);
            let shrinkage: f64 = alike.map(|(other, fit)| other.lambda * fit.trace).sum();
            TermFit { edf: (free as f64 - shrinkage).max(0.0), ..*fit }
        };
        Ok(terms.iter().zip(&fits).map(with_edf).collect())
    }
}
