//! The Newton system A of an evaluation, its solution, and whether its factor can be trusted.
//!
//! With G the Gram, h its border and t the sum of the weights, eliminating the intercept leaves
//! A = G − hhᵀ/t + S, of order p.

use super::absorbed::Absorbed;
use super::frame::Frame;
use crate::data::penalty::dot;
use crate::inference::condition::weakest_direction;
use crate::inference::triangle::{column_norms, pack_upper, unpack_upper};
use crate::{CholeskyFactor, Error, Penalty, Result};
use faer::Mat;
use gramlin_linalg_gpu::ResidentGram;
use gramlin_linalg_gpu::internal::{Hessian, NewtonTerms, Totals, gram_on_host, zeros};

/// A sweep's results in a frame's coordinates.
pub(super) struct Evaluation {
    pub(super) totals: Totals,
    /// With any levels eliminated.
    pub(super) hessian: Hessian,
    pub(super) absorbed: Option<Absorbed>,
    /// What that leaves of the totals, once the system has been formed.
    pub(super) reduced: Option<Totals>,
    /// The means of X − shift under the sweep's weights. Zeros without an intercept.
    pub(super) drift: Vec<f64>,
    /// These three are known only if the Gram came to the host.
    pub(super) is_off_centre: bool,
    /// [`super::basis::Basis::uncancelled`], or empty.
    pub(super) uncancelled: Vec<f64>,
    /// The weighted squares of X about those means.
    pub(super) spreads: Vec<f64>,
}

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
    /// The totals that go with A.
    fn left(&self) -> &Totals {
        self.reduced.as_ref().unwrap_or(&self.totals)
    }

    /// Whether there is an intercept that the levels do not reproduce.
    pub(super) fn fixes_intercept(&self, frame: &Frame) -> bool {
        frame.has_intercept
            && self.absorbed.as_ref().is_none_or(|absorbed| absorbed.weight >= f64::MIN_POSITIVE)
    }

    /// Whether the intercept and every level have a positive pivot.
    fn has_pivots(&self, frame: &Frame) -> bool {
        self.absorbed.as_ref().is_none_or(|absorbed| {
            absorbed.free.is_empty() && self.fixes_intercept(frame) == frame.has_intercept
        })
    }

    /// Turns a Gram into A, and solves for the `pull` of the penalty.
    fn reduce(&mut self, frame: &Frame, pull: &[f64]) -> Result<()> {
        let (has_intercept, (pull, level_pulls)) =
            (self.fixes_intercept(frame), pull.split_at(frame.columns()));
        let Hessian::Gram(gram) = &mut self.hessian else { return Ok(()) };
        if let Some(absorbed) = &self.absorbed {
            self.reduced = unless_singular(absorbed.reduce(
                frame.setting(),
                (self.totals.gradient(), 0.0),
                level_pulls,
            ))?;
            if self.reduced.is_none() {
                self.hessian = Hessian::Unformed;
                return Ok(());
            }
        }
        let terms = NewtonTerms { penalty: frame.penalty(), pull, has_intercept };
        let rhs = self.reduced.as_ref().unwrap_or(&self.totals).reduce(terms, gram);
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
        let (Hessian::Solved(_, Some(step)), scalars) = (&self.hessian, self.left().scalars())
        else {
            return Ok(None);
        };
        let intercept = match frame.has_intercept {
            true if scalars.weight > 0.0 => {
                (scalars.score - dot(self.left().border(), step)) / scalars.weight
            }
            true => return Ok(None),
            false => 0.0,
        };
        if !intercept.is_finite() || !self.has_pivots(frame) {
            return Ok(None);
        }
        let mut moves = Vec::new();
        if let Some(absorbed) = &self.absorbed {
            moves = absorbed.moves(&self.totals.gradient()[step.len()..], &pull[step.len()..]);
            let answered =
                unless_singular(absorbed.answer(frame.setting(), (step, intercept), &mut moves))?;
            if answered.is_none() || !moves.iter().all(|moved| moved.is_finite()) {
                return Ok(None);
            }
        }
        Ok(Some([step, &moves, &[intercept][..]].concat()))
    }

    /// The levels and the intercept that best make up for `gamma`. Any that nothing determines is 0, or
    /// its entry of `otherwise`. The system has been formed.
    pub(super) fn answer(
        &self,
        frame: &Frame,
        gamma: &[f64],
        otherwise: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        let count = self.totals.border().len() - gamma.len();
        let (mut tail, free) =
            (vec![0.0; count + 1], |at: usize| otherwise.map_or(0.0, |tail| tail[at]));
        let intercept = if self.fixes_intercept(frame) {
            -dot(&self.left().centre(true), gamma)
        } else {
            free(count)
        };
        tail[count] = intercept;
        if let Some(absorbed) = &self.absorbed {
            absorbed.answer(frame.setting(), (gamma, intercept), &mut tail)?;
            absorbed.free.iter().for_each(|&level| tail[level] = free(level));
        }
        Ok(tail)
    }

    /// What A's `diagonal` would be if nothing had cancelled. Its rounding goes by this.
    pub(super) fn sizes(&self, frame: &Frame, diagonal: impl Fn(usize) -> f64) -> Vec<f64> {
        let centre = self.left().centre(self.fixes_intercept(frame));
        let size = |j: usize| {
            let removed = self.absorbed.as_ref().map_or(0.0, |absorbed| absorbed.removed[j]);
            let size = diagonal(j) + (self.left().border()[j] * centre[j]).abs() + removed;
            self.uncancelled.get(j).map_or(size, |other| other.max(size))
        };
        (0..centre.len()).map(size).collect()
    }

    /// `None` if A is singular or not finite.
    pub(super) fn factor(&mut self, frame: &Frame, pull: &[f64]) -> Result<Option<Factored>> {
        self.reduce(frame, pull)?;
        let Hessian::Solved(system, Some(_)) = &self.hessian else { return Ok(None) };
        if !self.has_pivots(frame) {
            return Ok(None);
        }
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
