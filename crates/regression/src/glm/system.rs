//! The Newton system at a point, over the rows of all processes.
//!
//! With G the Gram, h its border and t the sum of the weights, eliminating the intercept leaves
//! A = G − hhᵀ/t + S, of order p. The columns are centred already, so this cancels few digits.
//! Once there is a [`Basis`], totals, steps and A are all in its coordinates.

use super::basis::Basis;
use super::pass::{Hessian, Passes, Scalars, Sequel, Totals, Trial};
use super::penalty::dot;
use super::problem::Problem;
use crate::{DesignMatrix, Error, Penalty, Result, penalty};
use faer::{Mat, MatRef};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_linalg_gpu::ResidentGram;
use gramlin_linalg_gpu::internal::{gram_on_host, mirror_lower, zeros};

pub(super) struct Evaluator<'a, D> {
    pub(super) design: &'a D,
    pub(super) problem: &'a Problem<'a>,
    pub(super) passes: Passes<'a>,
    pub(super) basis: Option<Basis>,
    /// [`Basis::uncancelled`] of the latest system, or empty.
    pub(super) uncancelled: Vec<f64>,
    /// A matrix penalty has yet to be compared with a Gram, on the host.
    pub(super) may_need_basis: bool,
}

/// What the latest pass found.
pub(super) struct Evaluation {
    pub(super) totals: Totals,
    pub(super) hessian: Hessian,
}

impl<'a, D: DesignMatrix> Evaluator<'a, D> {
    pub(super) fn new(design: &'a D, problem: &'a Problem<'a>) -> Self {
        Self {
            design,
            problem,
            passes: Passes::new(problem),
            basis: None,
            uncancelled: Vec::new(),
            may_need_basis: matches!(problem.penalty, Penalty::Matrix(_)),
        }
    }

    pub(super) fn evaluate(&mut self, trial: Trial) -> Result<Evaluation> {
        let stays = self.design.is_whole() && self.basis.is_none() && !self.may_need_basis;
        let sequel = if stays { Sequel::Solve } else { Sequel::DownloadGram };
        let (totals, hessian) = self.passes.run(trial, sequel)?;
        let mut totals = totals.across(self.design)?;
        if let Some(basis) = &self.basis {
            totals = totals.mapped(|sum| basis.row_in(sum));
        }
        Ok(Evaluation { totals, hessian })
    }

    pub(super) fn penalty(&self) -> Penalty<'_> {
        self.basis.as_ref().map_or(self.problem.penalty, Basis::penalty)
    }

    /// `parameters` in the coordinates of the design's columns.
    pub(super) fn of_columns(&self, parameters: &[f64]) -> Vec<f64> {
        self.basis
            .as_ref()
            .map_or_else(|| parameters.to_vec(), |basis| basis.parameters_out(parameters))
    }

    /// The Newton step from the latest `evaluation`, unless its Hessian is singular.
    pub(super) fn solve(
        &mut self,
        evaluation: &mut Evaluation,
        pull: &[f64],
    ) -> Result<Option<Vec<f64>>> {
        let Evaluation { totals, hessian } = evaluation;
        if !matches!(hessian, Hessian::Solved(..)) {
            let Some(system) =
                self.system(totals, std::mem::replace(hessian, Hessian::Unformed))?
            else {
                return Ok(None);
            };
            let (score, centre) = (totals.scalars().score, self.centre(totals));
            let entry = |j: usize| totals.gradient()[j] - score * centre[j] - pull[j];
            let rhs: Vec<f64> = (0..pull.len()).map(entry).collect();
            let solution = self.design.broadcast(|| {
                let solved = system.factor(&Penalty::None).and_then(|factor| factor.solve(&rhs));
                Ok(unless_singular(solved)?.unwrap_or_default())
            })?;
            *hessian =
                Hessian::Solved(system, Some(solution).filter(|step| step.len() == rhs.len()));
        }
        let Hessian::Solved(_, Some(step)) = hessian else { return Ok(None) };
        let Scalars { score, weight, .. } = totals.scalars();
        let intercept = match self.problem.has_intercept {
            true => (score - dot(totals.border(), step)) / weight,
            false => 0.0,
        };
        Ok(intercept.is_finite().then(|| [step, &[intercept][..]].concat()))
    }

    /// A, unless it is known not to be finite.
    pub(super) fn system(
        &mut self,
        totals: &Totals,
        hessian: Hessian,
    ) -> Result<Option<ResidentGram>> {
        let mut gram = match hessian {
            Hessian::Solved(system, _) => return Ok(Some(system)),
            Hessian::Gram(gram) => gram,
            Hessian::Unformed => self.local_gram()?,
        };
        gram = self.design.sum_gram(gram)?;
        if let Some(basis) = &self.basis {
            self.uncancelled = basis.uncancelled(gram.as_ref());
            gram = basis.gram_in(gram.as_ref())?;
        }
        self.reduce(totals, &mut gram);
        Ok(gram.is_all_finite().then(|| gram_on_host(self.executor(), gram)))
    }

    /// The Gram that the latest pass left unformed. An overflow makes it NaN, for the other
    /// processes to hear of through the sum.
    pub(super) fn local_gram(&self) -> Result<Mat<f64>> {
        let p = self.problem.means.len();
        match self.passes.gram() {
            Err(Error::NonFinite { .. }) => zeros(p, p).map(|mut gram| {
                gram.fill(f64::NAN);
                gram
            }),
            gram => gram,
        }
    }

    /// Turns G into A, as `glm_reduce` does on the device.
    fn reduce(&self, totals: &Totals, gram: &mut Mat<f64>) {
        let penalty = self.penalty();
        for (j, centre) in self.centre(totals).into_iter().enumerate() {
            for (i, border) in totals.border().iter().enumerate().skip(j) {
                gram[(i, j)] = gram[(i, j)] - border * centre + penalty::entry(&penalty, i, j);
            }
        }
        mirror_lower(gram.as_mut());
    }

    /// h/t: the means of the centred columns under the working weights. Zeros with no intercept.
    pub(super) fn centre(&self, totals: &Totals) -> Vec<f64> {
        let weight = totals.scalars().weight;
        let mean = |border: &f64| if self.problem.has_intercept { border / weight } else { 0.0 };
        totals.border().iter().map(mean).collect()
    }

    pub(super) fn executor(&self) -> &crate::Executor {
        self.problem.design.executor()
    }

    /// The error for totals that are not finite at the start.
    pub(super) fn blame_start(&self) -> Error {
        // A product names a NaN or an infinity in X.
        let product = self.problem.design.mul(&vec![0.0; self.problem.means.len()]);
        product
            .err()
            .unwrap_or_else(|| non_finite("the deviance or its gradient at the start", None))
    }
}

/// `None` if the numbers were at fault, and not the machine.
pub(super) fn unless_singular(solution: Result<Vec<f64>>) -> Result<Option<Vec<f64>>> {
    match solution {
        Err(Error::NotPositiveDefinite { .. } | Error::NonFinite { .. }) => Ok(None),
        solution => solution.map(Some),
    }
}

/// `head`, then the columns of the square `matrix`.
pub(super) fn packed(head: Vec<f64>, matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let mut values = zeroed_vec(head.len() + matrix.nrows() * matrix.ncols())?;
    let entries = head.iter().chain(matrix.col_iter().flat_map(|column| column.iter()));
    values.iter_mut().zip(entries).for_each(|(value, entry)| *value = *entry);
    Ok(values)
}

pub(super) fn unpacked(values: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut matrix = zeros(order, order)?;
    matrix.copy_from(MatRef::from_column_major_slice(values, order, order));
    Ok(matrix)
}
