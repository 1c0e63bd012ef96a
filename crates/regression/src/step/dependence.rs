//! The columns that the others reproduce, under weights that do not depend on the parameters.

use super::basis::Basis;
use super::conditioning::{MAX_ROUNDS, Rounds};
use super::frame::{Evaluation, Frame};
use crate::data::penalty::entry;
use crate::data::rank::uncertainty;
use crate::data::rows::{LEAST_NORM, too_small};
use crate::{Penalty, Result};
use gramlin_core::internal::{non_finite, rank_deficient};
use gramlin_linalg_gpu::internal::{Hessian, RowMap, Scalars, Sharded, SweepRoom, Wants, Weights};
use std::ops::Range;

/// A frame in which the columns are well conditioned, but for the `dependent` ones. Those are exact
/// columns that are 0 but for rounding, so their columns of T span the null space.
pub(super) struct Dependence<'a> {
    pub(super) frame: Frame<'a>,
    pub(super) dependent: Vec<usize>,
    /// The last evaluation, at parameters of 0.
    pub(super) evaluation: Evaluation,
}

/// Weighted least squares at parameters of 0.
#[derive(Clone, Copy)]
pub(super) struct Fixed<'a> {
    pub(super) weights: &'a Weights<'a>,
    pub(super) response: Option<&'a [f64]>,
}

/// How much a penalty counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strength {
    AsGiven,
    /// At least as much as the data, however light it is.
    Decisive,
}

impl RowMap for Fixed<'_> {
    fn apply(&self, rows: Range<usize>, [scores, weights]: [&mut [f64]; 2], scalars: &mut Scalars) {
        for (row, (score, weight)) in rows.zip(scores.iter_mut().zip(weights)) {
            *weight = self.weights.values[row];
            *score = self.response.map_or(0.0, |response| *weight * response[row]);
            scalars.score += *score;
            scalars.weight += *weight;
        }
    }
}

impl<'a> Dependence<'a> {
    /// With an intercept, `design` must be centred under these weights.
    pub(super) fn find(
        design: Sharded<'a>,
        has_intercept: bool,
        (penalty, strength): (Penalty<'a>, Strength),
        map: Fixed,
    ) -> Result<Self> {
        let (mut frame, mut room) =
            (Frame::new(design, has_intercept, penalty)?, SweepRoom::default());
        let (p, overflow) = (design.local().ncols(), || non_finite("the Gram matrix", None));
        let origin = &vec![0.0; p + 1];
        let mut evaluate =
            |frame: &Frame| frame.evaluate(&map, [origin, origin], Wants::Gram, &mut room);
        let Hessian::Gram(gram) = evaluate(&frame)?.hessian else { return Err(overflow()) };
        let information: Vec<f64> = (0..p).map(|j| gram[(j, j)]).collect();
        drop(gram);

        let penalised = (0..p).filter(|&j| entry(&penalty, j, j) > 0.0);
        let factor = match strength {
            Strength::AsGiven => 1.0,
            Strength::Decisive => {
                let needed = penalised
                    .clone()
                    .map(|j| information[j] / entry(&penalty, j, j))
                    .fold(1.0, f64::max);
                let affordable =
                    penalised.map(|j| 1e300 / entry(&penalty, j, j)).fold(1e300, f64::min);
                needed.min(affordable.max(1.0))
            }
        };
        if factor > 1.0 || matches!(penalty, Penalty::Matrix(_)) {
            frame.basis = Some(Basis::for_penalty(&penalty, factor, &information)?);
        }
        let shift = frame.shift();
        let of_column = |j: usize| {
            let offset = if entry(&penalty, j, j) == 0.0 { shift[j].abs() } else { 0.0 };
            uncertainty(
                map.weights.count + p,
                information[j].sqrt(),
                offset * map.weights.sum.sqrt(),
            )
        };
        let uncertainties: Vec<f64> = (0..p).map(of_column).collect();

        let (mut dependent, mut rounds) = (Vec::new(), Rounds::default());
        for round in 1.. {
            let mut evaluation = evaluate(&frame)?;
            let system = evaluation.system(&frame, &origin[..p])?.ok_or_else(overflow)?.to_mat()?;
            if let Some(basis) = &frame.basis {
                // Half the bound of least squares, so that no design that it takes is refused here.
                let is_noise = |&j: &usize| {
                    let terms = basis.vector(j).iter().zip(&uncertainties);
                    4.0 * system[(j, j)] <= terms.map(|(t, bound)| (t * bound).powi(2)).sum()
                };
                dependent = basis.exact().iter().copied().filter(is_noise).collect();
            }
            if round == MAX_ROUNDS
                || !rounds.improve(
                    &mut frame,
                    (&evaluation, system.as_ref()),
                    &dependent,
                    &mut [],
                )?
            {
                return Ok(Self { frame, dependent, evaluation });
            }
        }
        unreachable!("the rounds are bounded")
    }

    /// An error that names the first column which neither the data nor the penalty determines.
    pub(super) fn check_rank(&self, weights: &Weights) -> Result<()> {
        let Hessian::Solved(system, _) = &self.evaluation.hessian else { return Ok(()) };
        let system = system.to_mat()?;
        for j in 0..system.nrows() {
            let is_dependent = self.dependent.contains(&j);
            let is_faint = match self.frame.exact_column(j) {
                None => system[(j, j)] < LEAST_NORM * LEAST_NORM,
                // Its squares are 0 as well if they underflow.
                Some(column) if is_dependent => {
                    let rows = column.iter().zip(&*weights.values);
                    let is_tiny = |(entry, weight): (&f64, &f64)| {
                        *weight > 0.0 && *entry != 0.0 && entry * weight * entry == 0.0
                    };
                    let own = f64::from(rows.into_iter().any(is_tiny));
                    self.frame.design.sum(vec![own])?[0] > 0.0 && system[(j, j)] == 0.0
                }
                Some(_) => false,
            };
            if is_faint {
                return Err(too_small(&format!("column {j} of the design")));
            }
            if is_dependent {
                return Err(rank_deficient(j));
            }
        }
        Ok(())
    }
}
