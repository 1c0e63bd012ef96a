//! The Newton system A of an evaluation, its solution, and whether its factor can be trusted.
//!
//! With G the Gram, h its border and t the sum of the weights, eliminating the intercept leaves
//! A = G − hhᵀ/t + S, of order p.

use super::frame::{Evaluation, Frame};
use crate::data::penalty::dot;
use crate::inference::condition::weakest_direction;
use crate::inference::triangle::{column_norms, pack_upper, unpack_upper};
use crate::{CholeskyFactor, Error, Penalty, Result};
use faer::Mat;
use gramlin_linalg_gpu::ResidentGram;
use gramlin_linalg_gpu::internal::{Hessian, NewtonTerms, gram_on_host, zeros};

/// A's factor, the same on every process.
pub(super) struct Factored {
    /// R with RᵀR = A.
    pub(super) upper: Mat<f64>,
    /// The roots of [`Evaluation::sizes`].
    pub(super) norms: Vec<f64>,
    /// How far A⁻¹ may magnify the rounding of A, whatever the columns' units.
    pub(super) amplification: f64,
    pub(super) log_det: f64,
    /// The factor where it was made, on the first process.
    pub(super) resident: Option<CholeskyFactor>,
}

impl Evaluation {
    /// Turns a Gram into A, and solves for the `pull` of the penalty.
    fn reduce(&mut self, frame: &Frame, pull: &[f64]) -> Result<()> {
        let Hessian::Gram(gram) = &mut self.hessian else { return Ok(()) };
        let terms =
            NewtonTerms { penalty: frame.penalty(), pull, has_intercept: frame.has_intercept };
        let rhs = self.totals.reduce(terms, gram);
        let system = std::mem::replace(gram, Mat::new());
        self.hessian = Hessian::Unformed;
        if system.is_all_finite() {
            let system = gram_on_host(frame.design.local().executor(), system);
            let solution = frame.design.broadcast(|| {
                let solved = system.factor(&Penalty::None).and_then(|factor| factor.solve(&rhs));
                Ok(unless_singular(solved)?.unwrap_or_default())
            })?;
            self.hessian =
                Hessian::Solved(system, Some(solution).filter(|step| step.len() == rhs.len()));
        }
        Ok(())
    }

    /// A, unless it is known not to be finite.
    pub(super) fn system(&mut self, frame: &Frame, pull: &[f64]) -> Result<Option<&ResidentGram>> {
        self.reduce(frame, pull)?;
        Ok(if let Hessian::Solved(system, _) = &self.hessian { Some(system) } else { None })
    }

    /// The Newton step, unless the Hessian is singular.
    pub(super) fn step(&mut self, frame: &Frame, pull: &[f64]) -> Result<Option<Vec<f64>>> {
        self.reduce(frame, pull)?;
        let (Hessian::Solved(_, Some(step)), scalars) = (&self.hessian, self.totals.scalars())
        else {
            return Ok(None);
        };
        let intercept = match frame.has_intercept {
            true if scalars.weight > 0.0 => {
                (scalars.score - dot(self.totals.border(), step)) / scalars.weight
            }
            true => return Ok(None),
            false => 0.0,
        };
        Ok(intercept.is_finite().then(|| [step, &[intercept][..]].concat()))
    }

    /// What A's `diagonal` would be if nothing had cancelled. Its rounding goes by this.
    pub(super) fn sizes(&self, frame: &Frame, diagonal: impl Fn(usize) -> f64) -> Vec<f64> {
        let centre = self.totals.centre(frame.has_intercept);
        let size = |j: usize| {
            let size = diagonal(j) + (self.totals.border()[j] * centre[j]).abs();
            self.uncancelled.get(j).map_or(size, |other| other.max(size))
        };
        (0..centre.len()).map(size).collect()
    }

    /// `None` if A is singular or not finite.
    pub(super) fn factor(&mut self, frame: &Frame, pull: &[f64]) -> Result<Option<Factored>> {
        self.reduce(frame, pull)?;
        let Hessian::Solved(system, Some(_)) = &self.hessian else { return Ok(None) };
        let (p, mut resident) = (system.order(), None);
        let packed = frame.design.broadcast(|| {
            let Some(factor) = unless_singular(system.factor(&Penalty::None))? else {
                return Ok(Vec::new());
            };
            let mut upper = zeros(p, p)?;
            factor.lower_into(upper.as_mut().transpose_mut())?;
            let norms = column_norms(upper.as_ref());
            let norms: Vec<f64> =
                self.sizes(frame, |j| norms[j] * norms[j]).into_iter().map(f64::sqrt).collect();
            let head =
                [weakest_direction(upper.as_ref(), &norms).0, resident.insert(factor).log_det()];
            Ok([&head[..], &norms, &pack_upper(upper.as_ref())?].concat())
        })?;
        let [amplification, log_det, ref rest @ ..] = packed[..] else { return Ok(None) };
        let (norms, upper) = (rest[..p].to_vec(), unpack_upper(&rest[p..], p)?);
        Ok(Some(Factored { upper, norms, amplification, log_det, resident }))
    }
}

/// `None` if the numbers were at fault, and not the machine.
fn unless_singular<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::NotPositiveDefinite { .. } | Error::NonFinite { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}
