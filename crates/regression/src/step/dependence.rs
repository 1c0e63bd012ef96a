//! The columns that the others reproduce, under weights that do not depend on the parameters.

use super::basis::Basis;
use super::conditioning::{MAX_ROUNDS, Rounds};
use super::frame::{Frame, Penalties};
use super::system::Evaluation;
use crate::data::elimination::Order;
use crate::data::penalty::entry;
use crate::data::rank::uncertainty;
use crate::data::rows::{LEAST_NORM, too_small, uneven};
use crate::{Penalty, Result};
use gramlin_core::internal::{non_finite, rank_deficient};
use gramlin_linalg_gpu::internal::{Hessian, RowMap, Scalars, Sharded, SweepRoom, Wants, Weights};
use std::ops::Range;

/// A frame in which the columns are well conditioned, but for the `dependent` ones. Those are 0
/// but for rounding, so their columns of T span the null space, with any levels that have no pivot.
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
        (mut penalties, strength): (Penalties<'a>, Strength),
        map: Fixed,
    ) -> Result<Self> {
        if strength == Strength::Decisive {
            penalties.levels = penalties
                .levels
                .iter()
                .map(|&level| if level > 0.0 { f64::INFINITY } else { 0.0 })
                .collect();
        }
        let (penalty, p) = (penalties.columns, design.local().ncols());
        let (origin, overflow) =
            (&vec![0.0; p + penalties.levels.len() + 1], || non_finite("the Gram matrix", None));
        let (mut frame, mut room) =
            (Frame::new(design, has_intercept, penalties)?, SweepRoom::default());
        let mut evaluate =
            |frame: &Frame| frame.evaluate(&map, [origin, origin], Wants::Gram, &mut room);
        let first = evaluate(&frame)?;
        let Evaluation { hessian: Hessian::Gram(gram), absorbed, .. } = &first else {
            return Err(overflow());
        };
        let removed = |j: usize| absorbed.as_ref().map_or(0.0, |absorbed| absorbed.removed[j]);
        let information: Vec<f64> = (0..p).map(|j| gram[(j, j)] + removed(j)).collect();
        let empty = empty_columns(design, map.weights, |j| {
            information[j] == 0.0 && entry(&penalty, j, j) == 0.0
        })?;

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
        let (shift, mut first) = (frame.shift(), Some(first).filter(|_| frame.basis.is_none()));
        let of_column = |j: usize| {
            let offset = if entry(&penalty, j, j) == 0.0 { shift[j].abs() } else { 0.0 };
            uncertainty(
                map.weights.count + p,
                information[j].sqrt(),
                offset * map.weights.sum.sqrt(),
            )
        };
        let uncertainties: Vec<f64> = (0..p).map(of_column).collect();

        let (mut dependent, mut rounds) = (empty.clone(), Rounds::default());
        for round in 1.. {
            let mut evaluation = first.take().map_or_else(|| evaluate(&frame), Ok)?;
            let system = evaluation.system(&frame, &origin[1..])?.ok_or_else(overflow)?.to_mat()?;
            if let Some(basis) = &frame.basis {
                // Half the bound of least squares, so that no design that it takes is refused here.
                let is_noise = |&j: &usize| {
                    let terms = basis.vector(j).iter().zip(&uncertainties);
                    4.0 * system[(j, j)] <= terms.map(|(t, bound)| (t * bound).powi(2)).sum()
                };
                dependent = basis
                    .exact()
                    .iter()
                    .copied()
                    .filter(is_noise)
                    .chain(empty.iter().copied())
                    .collect();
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
    pub(super) fn check_rank(&self, weights: &Weights, order: &Order) -> Result<()> {
        self.check_not_faint(weights, order)?;
        let (q, mut others) = (self.frame.columns(), self.dependent.clone());
        if let Some(absorbed) = &self.evaluation.absorbed {
            others.extend(absorbed.free.iter().map(|level| q + level));
            if others.is_empty()
                && self.frame.has_intercept
                && !self.evaluation.fixes_intercept(&self.frame)
            {
                others.extend((q..q + order.count).rfind(|&at| order.column(at).is_some()));
            }
        }
        others
            .into_iter()
            .filter_map(|at| order.column(at))
            .min()
            .map_or(Ok(()), |column| Err(rank_deficient(column)))
    }

    /// An error for a column that only seems dependent, because its squares underflow.
    pub(super) fn check_not_faint(&self, weights: &Weights, order: &Order) -> Result<()> {
        let Hessian::Solved(system, _) = &self.evaluation.hessian else { return Ok(()) };
        let system = system.to_mat()?;
        for j in 0..system.nrows() {
            let is_dependent = self.dependent.contains(&j);
            let is_faint = match self.frame.exact_column(j) {
                None => !is_dependent && system[(j, j)] < LEAST_NORM * LEAST_NORM,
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
                return Err(too_small(&format!(
                    "column {} of the design",
                    order.column(j).unwrap_or(j)
                )));
            }
        }
        Ok(())
    }
}

/// Those of the columns that `may_be` all zeros in the rows of positive weight, and are.
fn empty_columns(
    design: Sharded,
    weights: &Weights,
    may_be: impl Fn(usize) -> bool,
) -> Result<Vec<usize>> {
    let mut columns: Vec<usize> = (0..design.local().ncols()).filter(|&j| may_be(j)).collect();
    if !columns.is_empty() {
        let sums = design.transpose_mul(&uneven(weights)?)?;
        columns.retain(|&j| sums[j] == 0.0);
    }
    Ok(columns)
}
