//! Proof that a fit has no optimum.
//!
//! The proof is a direction that costs no penalty, takes some rows towards the edge that their
//! responses lie at, and leaves all others where they are. A step only suggests which rows those are,
//! since a far outlier also moves alone.

use super::dependence::{Dependence, Fixed, Strength};
use super::frame::{Frame, centred};
use super::map::Measures;
use super::problem::Problem;
use crate::Result;
use crate::data::penalty::dot;
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::Weights;

/// A step is suspect if what speaks against separation is so small a share of it.
const SUSPECT: f64 = 1e-4;
/// Each attempt holds still the rows that the last one took the wrong way.
const MAX_ATTEMPTS: usize = 6;

/// A step that may lie along a separating direction.
pub(super) struct Suspect {
    pub(super) direction: Vec<f64>,
    /// Rows that it moves less far than this may be meant to stay.
    least_move: f64,
}

impl Suspect {
    pub(super) fn of(
        step: &[f64],
        Measures { against, longest, .. }: Measures,
        unit: f64,
    ) -> Option<Self> {
        let least_move = (1e3 * against).min(0.01 * unit);
        (against <= SUSPECT * longest).then(|| Self { direction: step.to_vec(), least_move })
    }

    /// The local rows that a direction near this one is proved to separate.
    pub(super) fn separated_rows(
        &self,
        problem: &Problem,
        frame: &Frame,
    ) -> Result<Option<Vec<usize>>> {
        let prior = &*problem.data.prior.values;
        let towards_edge = |row: usize, moved: f64| match problem.data.row(row) {
            (y, prior, _) if prior > 0.0 => problem.formula.edge(y) * moved,
            _ => 0.0,
        };
        let suggested = frame.predictors(&self.direction)?;
        let mut held = zeroed_vec(prior.len())?;
        for (row, held) in held.iter_mut().enumerate() {
            *held =
                if towards_edge(row, suggested[row]) > self.least_move { 0.0 } else { prior[row] };
        }
        for _ in 0..MAX_ATTEMPTS {
            let weights = Weights::new(frame.design, (&*held).into())?;
            if weights.count == problem.data.prior.count {
                break;
            }
            if weights.count == 0 && problem.penalties.are_zero(problem.columns()) {
                return Ok(Some((0..prior.len()).filter(|&row| held[row] != prior[row]).collect()));
            }
            let Some(moved) = self.holding_still(problem, frame, &weights)? else { break };
            let mut strays = 0.0;
            for (row, held) in
                held.iter_mut().enumerate().filter(|(row, held)| **held != prior[*row])
            {
                if towards_edge(row, moved[row]) <= 1e-3 * towards_edge(row, suggested[row]) {
                    (*held, strays) = (prior[row], strays + 1.0);
                }
            }
            if frame.design.sum(vec![strays])?[0] == 0.0 {
                return Ok(Some((0..prior.len()).filter(|&row| held[row] != prior[row]).collect()));
            }
        }
        Ok(None)
    }

    /// How each row moves along the part of the direction that costs no penalty and does not move the
    /// rows that have `weights`. `None` if there is no such part.
    fn holding_still(
        &self,
        problem: &Problem,
        frame: &Frame,
        weights: &Weights,
    ) -> Result<Option<Vec<f64>>> {
        let (p, fixes_intercept) = (problem.columns(), frame.has_intercept && weights.count > 0);
        let rows = match fixes_intercept {
            true => centred(frame.design, weights)?,
            false => frame.design.local().with_shift(Some(&frame.shift()))?,
        };
        let (penalty, map) =
            ((problem.penalties.clone(), Strength::Decisive), Fixed { weights, response: None });
        let found = Dependence::find(frame.design.over(&*rows), fixes_intercept, penalty, map)?;
        let (mut whole, mut part) = (frame.plain(&self.direction), vec![0.0; p]);
        let last = whole.len() - 1;
        whole[last] += dot(&found.frame.shift(), &whole) - dot(&frame.shift(), &whole);
        if let Some(basis) = &found.frame.basis {
            whole = basis.parameters_in(&whole);
        }
        found.dependent.iter().for_each(|&j| part[j] = whole[j]);
        let against: Vec<f64> = part.iter().map(|entry| -entry).collect();
        found.frame.basis.as_ref().inspect(|basis| basis.add_lifts(&against, &mut whole[p..]));
        part.extend(found.evaluation.answer(&found.frame, &part, Some(&whole[p..]))?);
        part.iter().any(|&entry| entry != 0.0).then(|| found.frame.predictors(&part)).transpose()
    }
}
