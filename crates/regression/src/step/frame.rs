//! The coordinates that a fit is solved in: η = b + (X − shift)·Tγ, plus the effect a of a row's level if
//! a factor is eliminated. Vectors of parameters are γ, a and then b, which is 0 without an intercept.
//!
//! A column of (X − shift)·T that is a small difference of large terms is made once, in doubled
//! precision, and stands beside X as a column of its own. Factors and sparse columns are never shifted,
//! so beside those an exact column also has a *lift*: a constant for each level, and one for all rows.

use super::absorbed::{self, Absorbed, Setting};
use super::basis::Basis;
use super::system::Evaluation;
use crate::data::penalty::{self, dot};
use crate::{Error, Penalty, Result};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::{
    Doubled, Extended, Hessian, Operations, RowMap, RowRun, Sharded, Sweep, SweepRoom, Swept,
    Totals, Wants, Weights,
};
use std::borrow::Cow;

/// A column whose mean makes up this share of its squares has lost two digits to it.
const OFF_CENTRE: f64 = 0.99;

#[derive(Clone)]
pub(super) struct Penalties<'a> {
    pub(super) columns: Penalty<'a>,
    /// One for each level of an eliminated factor. An infinite one holds its level at 0.
    pub(super) levels: Cow<'a, [f64]>,
}

impl Penalties<'_> {
    pub(super) fn are_zero(&self, columns: usize) -> bool {
        penalty::is_zero(&self.columns, columns)
            && self.levels.iter().all(|&level| absorbed::pull(level, 1.0) == 0.0)
    }
}

pub(super) struct Frame<'a> {
    pub(super) design: Sharded<'a>,
    pub(super) has_intercept: bool,
    pub(super) basis: Option<Basis>,
    given: Penalties<'a>,
    centred: Box<dyn Operations + 'a>,
    /// For each column, whether it may be shifted, unless all may.
    are_dense: Option<Vec<bool>>,
    /// The local rows of the basis' exact columns.
    exact: Mat<f64>,
}

/// For each column, whether it is dense in every process, unless the design has no other kind.
fn are_dense(design: Sharded) -> Result<Option<Vec<bool>>> {
    let Some(own) = design.local().are_dense() else { return Ok(None) };
    let others = design.sum(own.into_iter().map(|is_dense| f64::from(!is_dense)).collect())?;
    Ok(Some(others.into_iter().map(|count| count == 0.0).collect()))
}

/// The stored rows less the weighted means of their dense columns. It is collective.
pub(super) fn centred<'a>(
    design: Sharded<'a>,
    weights: &Weights,
) -> Result<Box<dyn Operations + 'a>> {
    let centred = design.centred(weights)?.design;
    let Some((are_dense, means)) = are_dense(design)?.zip(centred.shift()) else {
        return Ok(centred);
    };
    let shift: Vec<f64> = means
        .iter()
        .zip(are_dense)
        .map(|(&mean, is_dense)| if is_dense { mean } else { 0.0 })
        .collect();
    design.local().with_shift(Some(&shift))
}

/// The penalty times `parameters`, with no entry for the intercept.
pub(super) fn pull_in(basis: Option<&Basis>, given: &Penalties, parameters: &[f64]) -> Vec<f64> {
    let (gamma, levels) =
        parameters[..parameters.len() - 1].split_at(parameters.len() - 1 - given.levels.len());
    let mut pull = penalty::pull(&basis.map_or(given.columns, Basis::penalty), gamma);
    let mut effects = levels.to_vec();
    basis.inspect(|basis| basis.add_lifts(gamma, &mut effects));
    effects
        .iter_mut()
        .zip(&*given.levels)
        .for_each(|(effect, &penalty)| *effect = absorbed::pull(penalty, *effect));
    basis
        .iter()
        .flat_map(|basis| basis.lifts())
        .for_each(|(j, lift)| pull[j] += dot(lift, &effects));
    pull.extend(effects);
    pull
}

impl<'a> Frame<'a> {
    /// The columns of `design`, with the shift that it has. It is collective.
    pub(super) fn new(
        design: Sharded<'a>,
        has_intercept: bool,
        given: Penalties<'a>,
    ) -> Result<Self> {
        let (centred, are_dense) =
            (design.local().with_shift(design.local().shift())?, are_dense(design)?);
        Ok(Self {
            design,
            has_intercept,
            basis: None,
            given,
            centred,
            are_dense,
            exact: Mat::new(),
        })
    }

    pub(super) fn with_basis(mut self, basis: Option<Basis>) -> Result<Self> {
        self.basis = basis;
        self.make_exact_columns().map(|()| self)
    }

    /// The length of γ.
    pub(super) fn columns(&self) -> usize {
        self.centred.ncols()
    }

    pub(super) fn has_lifts(&self) -> bool {
        self.are_dense.is_some()
    }

    pub(super) fn setting(&self) -> Setting<'_> {
        Setting { basis: self.basis.as_ref(), team: Some(self.design) }
    }

    /// The penalty on γ, but for what the levels' adds through the lifts.
    pub(super) fn penalty(&self) -> Penalty<'_> {
        self.basis.as_ref().map_or(self.given.columns, Basis::penalty)
    }

    pub(super) fn pull(&self, parameters: &[f64]) -> Vec<f64> {
        pull_in(self.basis.as_ref(), &self.given, parameters)
    }

    pub(super) fn shift(&self) -> Vec<f64> {
        self.centred.shift().map_or_else(|| vec![0.0; self.centred.ncols()], <[f64]>::to_vec)
    }

    /// The same η as `parameters` give, with no basis.
    pub(super) fn plain(&self, parameters: &[f64]) -> Vec<f64> {
        self.basis.as_ref().map_or_else(|| parameters.to_vec(), |basis| basis.plain(parameters))
    }

    /// Lends `work` the columns of X − shift, and after them the exact ones.
    pub(super) fn with_columns<R>(&self, work: impl FnOnce(Sharded) -> R) -> R {
        match self.exact.ncols() {
            0 => work(self.design.over(&*self.centred)),
            _ => work(self.design.over(&Extended::new(&*self.centred, self.exact.as_ref()))),
        }
    }

    /// The coefficients of those columns, and then of any levels.
    pub(super) fn of_columns(&self, parameters: &[f64]) -> Vec<f64> {
        let (gamma, levels) = parameters[..parameters.len() - 1].split_at(self.columns());
        [
            &self.basis.as_ref().map_or_else(|| gamma.to_vec(), |basis| basis.of_columns(gamma)),
            levels,
        ]
        .concat()
    }

    /// η for the local rows, with no offset.
    pub(super) fn predictors(&self, parameters: &[f64]) -> Result<Vec<f64>> {
        let coefficients = self.of_columns(parameters);
        let (of_columns, effects) = coefficients.split_at(self.columns() + self.exact.ncols());
        let mut products = self.with_columns(|columns| columns.local().mul(of_columns))?;
        self.centred.levels().inspect(|levels| levels.add_effects(effects, &mut products));
        products.iter_mut().for_each(|product| *product += parameters[parameters.len() - 1]);
        Ok(products)
    }

    /// For X − shift and for the exact columns, the local sums of each group's rows times their
    /// `multiples`, row-major.
    pub(super) fn group_sums(
        &self,
        (groups, count): (&[u32], usize),
        multiples: &[f64],
    ) -> Result<[Vec<f64>; 2]> {
        const RUN_ENTRIES: usize = 1 << 18;
        let (mut of_stored, mut of_exact) =
            (zeroed_vec(count * self.columns())?, zeroed_vec(count * self.exact.ncols())?);
        let height = (RUN_ENTRIES / self.columns().max(1)).max(1);
        let executor = self.design.local().executor();
        self.centred.for_each_run(0..groups.len(), height, &mut |rows, run| {
            run.add_to_groups(executor, &groups[rows.clone()], &multiples[rows], &mut of_stored);
            Ok(())
        })?;
        RowRun::new(self.exact.as_ref(), None).add_to_groups(
            executor,
            groups,
            multiples,
            &mut of_exact,
        );
        Ok([of_stored, of_exact])
    }

    /// The local rows of the exact column j.
    pub(super) fn exact_column(&self, j: usize) -> Option<&[f64]> {
        self.basis.as_ref()?.place_among_exact(j).map(|place| self.exact.col_as_slice(place))
    }

    /// A step is solved where the design lies only in the columns' own coordinates.
    pub(super) fn evaluate(
        &self,
        map: &dyn RowMap,
        [parameters, step]: [&[f64]; 2],
        wants: Wants,
        room: &mut SweepRoom,
    ) -> Result<Evaluation> {
        let wants = if matches!(wants, Wants::Step(_)) && self.basis.is_some() {
            Wants::Gram
        } else {
            wants
        };
        let (coefficients, step) = (&self.of_columns(parameters), &self.of_columns(step));
        let sweep = Sweep { map, coefficients, step, wants };
        let Swept { mut totals, mut hessian, coupling } =
            self.with_columns(|columns| columns.sweep(sweep, room))?;

        let (q, width) = (self.columns(), self.columns() + self.exact.ncols());
        let (mut drift, mut is_off_centre) = (totals.centre(self.has_intercept), false);
        let (mut uncancelled, mut spreads) = (Vec::new(), Vec::new());
        if let Hessian::Gram(gram) = &mut hessian {
            is_off_centre = (0..width).any(|j| {
                self.may_shift(j) && totals.border()[j] * drift[j] > OFF_CENTRE * gram[(j, j)]
            });
            spreads = (0..q).map(|j| gram[(j, j)] - totals.border()[j] * drift[j]).collect();
            if let Some(basis) = &self.basis {
                uncancelled = basis.uncancelled(gram.as_ref());
                *gram = basis.gram_in(gram.as_ref())?;
            }
        }
        if let Some(basis) = &self.basis {
            let row_in = |row: &[f64]| [&basis.row_in(&row[..width]), &row[width..]].concat();
            totals =
                Totals::new(totals.scalars(), &row_in(totals.gradient()), &row_in(totals.border()));
        }
        let mut absorbed = None;
        if let (Hessian::Gram(gram), Some(coupling)) = (&mut hessian, coupling) {
            match Absorbed::new(
                self.setting(),
                coupling,
                [&totals.border()[q..], &self.given.levels],
                gram,
            ) {
                Err(Error::NonFinite { .. }) => hessian = Hessian::Unformed,
                outcome => absorbed = Some(outcome?),
            }
        }
        drift.truncate(q);
        Ok(Evaluation {
            totals,
            hessian,
            absorbed,
            reduced: None,
            drift,
            is_off_centre,
            uncancelled,
            spreads,
        })
    }

    /// Of a column of X, or past those, an exact one.
    fn may_shift(&self, j: usize) -> bool {
        self.are_dense.as_ref().is_none_or(|are_dense| are_dense.get(j) == Some(&true))
    }

    /// Adds `drift` to the shift. The `carried` parameters keep their η.
    pub(super) fn recentre(&mut self, drift: &[f64], carried: &mut [&mut Vec<f64>]) -> Result<()> {
        let old = self.shift();
        let new: Vec<f64> = (0..old.len())
            .map(|j| old[j] + if self.may_shift(j) { drift[j] } else { 0.0 })
            .collect();
        let mut moved = self.difference_in(&new, &old);
        if let Some(basis) = &mut self.basis {
            basis.lift_by(&mut moved);
        }
        for parameters in carried {
            let last = parameters.len() - 1;
            parameters[last] += Doubled::dot(&moved, parameters.iter()).rounded();
        }
        self.centred = self.design.local().with_shift(Some(&new))?;
        self.make_exact_columns()
    }

    /// (a − b)·T for two rows of X.
    pub(super) fn difference_in(&self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let entry = |j: usize| match self.basis.as_ref().map(|basis| basis.vector(j)) {
            Some(vector) => (Doubled::dot(a, vector) - Doubled::dot(b, vector)).rounded(),
            None => a[j] - b[j],
        };
        (0..a.len()).map(entry).collect()
    }

    /// Replaces each listed column by its combination with earlier ones that are not listed, and lifts it to
    /// suit `evaluation`. The `carried` parameters keep their η.
    pub(super) fn replace(
        &mut self,
        (combinations, evaluation): (&[Vec<f64>], &Evaluation),
        carried: &mut [&mut Vec<f64>],
    ) -> Result<()> {
        let (q, mut lifts) = (self.columns(), Vec::new());
        for combination in combinations {
            let gamma = [combination, &vec![0.0; q - combination.len()][..]].concat();
            lifts.push(if self.has_lifts() {
                evaluation.answer(self, &gamma, None)?
            } else {
                Vec::new()
            });
        }
        let basis = match &mut self.basis {
            Some(basis) => basis,
            none => none.insert(Basis::identity(&self.given.columns, q)?),
        };
        for (combination, lift) in combinations.iter().zip(lifts) {
            let j = combination.len() - 1;
            for parameters in carried.iter_mut() {
                let (own, taken) =
                    (parameters[j], combination[..j].iter().enumerate().chain((q..).zip(&lift)));
                taken.for_each(|(i, multiple)| parameters[i] -= multiple * own);
            }
            basis.replace(combination, lift);
        }
        self.make_exact_columns()
    }

    fn make_exact_columns(&mut self) -> Result<()> {
        let Some(basis) = self.basis.as_ref().filter(|basis| !basis.exact().is_empty()) else {
            return Ok(());
        };
        self.exact = Mat::new();
        self.exact = self.centred.mul_exactly(basis.exact_vectors()?.as_ref())?;
        Ok(())
    }
}
