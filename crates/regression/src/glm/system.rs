//! The Newton system at a point, over the rows of all processes.
//!
//! With G the Gram, h its border and t the sum of the weights, eliminating the intercept leaves
//! A = G − hhᵀ/t + S, of order p. The columns are centred already, so this cancels few digits.

use super::pass::{Hessian, Passes, Scalars, Sequel, Totals, Trial};
use super::penalty::dot;
use super::problem::Problem;
use crate::{DesignMatrix, Error, Penalty, Result, penalty};
use faer::{Mat, MatRef};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{gram_on_host, mirror_lower, zeros};
use gramlin_linalg_gpu::{CholeskyFactor, ResidentGram};

/// Past this variance inflation a Gram's rounding cannot be told from exact dependence.
const MAX_INFLATION: f64 = 1e12;

pub(super) struct Evaluator<'a, D> {
    pub(super) design: &'a D,
    pub(super) problem: &'a Problem<'a>,
    pub(super) passes: Passes<'a>,
}

/// What the latest pass found.
pub(super) struct Evaluation {
    pub(super) totals: Totals,
    hessian: Hessian,
}

/// A and what comes of it.
pub(super) struct Factored {
    pub(super) factor: CholeskyFactor,
    pub(super) log_det: f64,
    pub(super) inverse: Mat<f64>,
    pub(super) inflation: Vec<f64>,
}

/// Why A has no factor that can be trusted.
#[derive(Clone, Copy)]
pub(super) enum Defect {
    Overflow,
    Dependent { column: usize },
}

impl<'a, D: DesignMatrix> Evaluator<'a, D> {
    pub(super) fn new(design: &'a D, problem: &'a Problem<'a>) -> Self {
        Self { design, problem, passes: Passes::new(problem) }
    }

    pub(super) fn evaluate(&mut self, trial: Trial) -> Result<Evaluation> {
        let sequel = if self.design.is_whole() { Sequel::Solve } else { Sequel::DownloadGram };
        let (totals, hessian) = self.passes.run(trial, sequel)?;
        Ok(Evaluation { totals: totals.across(self.design)?, hessian })
    }

    /// The Newton step from the latest `evaluation`, unless its Hessian is singular.
    pub(super) fn solve(
        &self,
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

    /// Factors and inverts A at `trial`, whose `evaluation` is the latest.
    pub(super) fn factor(
        &mut self,
        trial: Trial,
        Evaluation { totals, hessian }: Evaluation,
    ) -> Result<Result<Factored, Defect>> {
        let outcome = self.factor_from(&totals, hessian);
        if !self.design.is_whole() {
            return outcome;
        }
        self.problem.design.executor().or_on_cpu(outcome, || {
            let (totals, hessian) = self.passes.run(trial, Sequel::DownloadGramAndWeights)?;
            self.factor_from(&totals, hessian)
        })
    }

    fn factor_from(&self, totals: &Totals, hessian: Hessian) -> Result<Result<Factored, Defect>> {
        const SOUND: f64 = -1.0;
        const OVERFLOWED: f64 = -2.0;
        let Some(system) = self.system(totals, hessian)? else { return Ok(Err(Defect::Overflow)) };
        let (p, mut kept) = (system.order(), None);
        // A verdict or a dependent column, then the log determinant, the inflations and the inverse.
        let found = self.design.broadcast(|| {
            let inverted = system.factor(&Penalty::None).and_then(|a| Ok((a.inverse()?, a)));
            let (inverse, factor) = match inverted {
                Err(Error::NotPositiveDefinite { pivot, .. }) => return Ok(vec![pivot as f64]),
                Err(Error::NonFinite { .. }) => return Ok(vec![OVERFLOWED]),
                outcome => outcome?,
            };
            let (reduced, centre) = (system.to_mat()?, self.centre(totals));
            let inflation =
                |j| (reduced[(j, j)] + totals.border()[j] * centre[j]) * inverse[(j, j)];
            if let Some(column) = (0..p).rfind(|&j| inflation(j) > MAX_INFLATION) {
                return Ok(vec![column as f64]);
            }
            let head = [SOUND, factor.log_det()].into_iter().chain((0..p).map(inflation));
            kept = Some(factor);
            packed(head.collect(), inverse.as_ref())
        })?;
        Ok(match found[0] {
            SOUND => Ok(Factored {
                factor: kept.map_or_else(|| system.factor(&Penalty::None), Ok)?,
                log_det: found[1],
                inflation: found[2..][..p].to_vec(),
                inverse: unpacked(&found[2 + p..], p)?,
            }),
            OVERFLOWED => Err(Defect::Overflow),
            column => Err(Defect::Dependent { column: column as usize }),
        })
    }

    /// A, unless it is known not to be finite.
    fn system(&self, totals: &Totals, hessian: Hessian) -> Result<Option<ResidentGram>> {
        let p = totals.border().len();
        let mut gram = match hessian {
            Hessian::Solved(system, _) => return Ok(Some(system)),
            Hessian::Gram(gram) => gram,
            // The other processes must hear of an overflow through the sum.
            Hessian::Unformed => match self.passes.gram() {
                Err(Error::NonFinite { .. }) => zeros(p, p).map(|mut gram| {
                    gram.fill(f64::NAN);
                    gram
                })?,
                gram => gram?,
            },
        };
        gram = self.design.sum_gram(gram)?;
        self.reduce(totals, &mut gram);
        Ok(gram.is_all_finite().then(|| gram_on_host(self.executor(), gram)))
    }

    /// Turns G into A, as `glm_reduce` does on the device.
    fn reduce(&self, totals: &Totals, gram: &mut Mat<f64>) {
        for (j, centre) in self.centre(totals).into_iter().enumerate() {
            for (i, border) in totals.border().iter().enumerate().skip(j) {
                gram[(i, j)] =
                    gram[(i, j)] - border * centre + penalty::entry(&self.problem.penalty, i, j);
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

    fn executor(&self) -> &crate::Executor {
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
fn packed(head: Vec<f64>, matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let mut values = zeroed_vec(head.len() + matrix.nrows() * matrix.ncols())?;
    let entries = head.iter().chain(matrix.col_iter().flat_map(|column| column.iter()));
    values.iter_mut().zip(entries).for_each(|(value, entry)| *value = *entry);
    Ok(values)
}

fn unpacked(values: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut matrix = zeros(order, order)?;
    matrix.copy_from(MatRef::from_column_major_slice(values, order, order));
    Ok(matrix)
}
