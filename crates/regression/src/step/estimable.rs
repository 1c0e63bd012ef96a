//! A fit of what can be estimated, with aliased columns and separated rows set aside.
//!
//! A separated row gets the weight 0. A column is *held* at 0 by a penalty that dwarfs any data, so the
//! design is never copied, and its levels are still eliminated.

use super::newton::{Ending, Limits, Newton};
use super::null_space::{NullSpace, Scales};
use super::optimum::Optimum;
use super::report::{StopReason, Unconverged};
use super::root::Root;
use super::settings::{Sample, Settings};
use super::{pure_levels, size};
use crate::data::penalty::{OwnedPenalty, entry};
use crate::data::rank::{check_shape, explain};
use crate::model::{NEGLIGIBLE, Probes, SetAside, first_few, name_of};
use crate::{Design, Error, Penalty, PenaltyTerm, Result};
use gramlin_core::internal::{rank_deficient_because, zeroed_vec};
use gramlin_linalg_gpu::internal::{Schema, Weights, zeros};
use std::ops::ControlFlow;

const HOLD: f64 = 1e200;

/// A fit, and what it left out.
pub(crate) struct Reduced {
    pub(crate) optimum: Optimum,
    pub(crate) set_aside: SetAside,
    /// Those of positive prior weight that are not separated.
    pub(crate) rows: usize,
    pub(crate) held: Vec<usize>,
    /// `None` if nothing is held.
    pub(crate) probes: Option<Probes>,
}

struct Reduction<'a> {
    settings: &'a Settings<'a>,
    sample: Sample<'a>,
    kept: Weights<'a>,
    set_aside: SetAside,
    held: Vec<usize>,
    /// With the scales, once a null space has been looked for.
    probes: Option<(Scales, [Vec<f64>; 2])>,
}

/// Unless it `sets_aside`, an aliased column or a separated row is an error that names them.
pub(crate) fn fit(
    newton: &mut Newton,
    (settings, sets_aside): (&Settings, bool),
    sample: Sample,
    schema: Option<&Schema>,
) -> Result<Result<Reduced, Unconverged>> {
    let mut reduction = Reduction::new(settings, sample);
    if let Some(schema) = schema.filter(|_| sets_aside)
        && let Some(rows) = pure_levels::rows(settings, sample, schema)?
    {
        reduction.hold()?;
        reduction.separate(&rows)?;
    }
    loop {
        let kept = Sample { prior: &reduction.kept, ..sample };
        match with_held(settings, (sample.design.local().ncols(), &reduction.held), |settings| {
            size::fit(newton, settings, kept)
        }) {
            Ok(Ok(optimum)) => return reduction.finish(optimum).map(Ok),
            Ok(Err(mut end)) if end.reason == StopReason::Separation => {
                let has_rows_left = reduction.separate(&end.separated_rows)?;
                if !(sets_aside && has_rows_left) {
                    end.detail = reduction.describe_separation(schema)?;
                    end.separated_rows = reduction.set_aside.separated_rows;
                    return Ok(Err(end));
                }
            }
            Err(error @ Error::RankDeficient { .. }) => {
                if !sets_aside {
                    return Err(advise(settings, sample, schema, error));
                }
                if !reduction.hold()? {
                    return Err(explain(sample.design, &sample.prior.values, error));
                }
            }
            Ok(Err(end)) => return Ok(Err(end)),
            Err(error) => return Err(error),
        }
    }
}

/// Adds to an error for a dependent column what the option would drop. It is collective then.
pub(crate) fn advise(
    settings: &Settings,
    sample: Sample,
    schema: Option<&Schema>,
    error: Error,
) -> Error {
    let (column, reason) = match explain(sample.design, &sample.prior.values, error) {
        Error::RankDeficient { column, reason, .. } => (column, reason),
        error => return error,
    };
    let (mut reduction, p) = (Reduction::new(settings, sample), sample.design.local().ncols());
    // Too many columns are refused at once.
    if check_shape(sample.prior.count, p, settings.has_intercept, &settings.penalty).is_ok()
        && let Err(error) = reduction.hold()
    {
        return error;
    }
    let dropped = match &reduction.held[..] {
        [] => "the later of any dependent columns".to_owned(),
        held => first_few(held.iter().map(|&j| name_of(schema, j)), held.len()),
    };
    rank_deficient_because(column, format!("{reason}; `set_aside(true)` would drop {dropped}"))
}

/// The fit with only those columns that are not `held`, and any intercept.
pub(crate) fn fit_without(held: &[usize], settings: &Settings, sample: Sample) -> Result<Ending> {
    let (local, mut go_on) = (sample.design.local(), |_: &_| ControlFlow::Continue(()));
    let (newton, p) = (&mut Newton::new(Limits::default(), &mut go_on), local.ncols());
    if held.len() < p {
        return with_held(settings, (p, held), |settings| size::fit(newton, settings, sample));
    }
    let no_columns = Design::from_owned(local.executor(), zeros(local.nrows(), 0)?)?;
    let settings = Settings { penalty: Penalty::None, terms: &[], start: None, ..settings.clone() };
    let ending =
        size::fit(newton, &settings, Sample { design: sample.design.over(&no_columns), ..sample })?;
    Ok(ending.map(|mut optimum| {
        optimum.parameters.splice(..0, vec![0.0; p]);
        optimum
    }))
}

/// Lends `work` settings that keep the `held` ones of so many `columns` at 0.
fn with_held<R>(
    settings: &Settings,
    (columns, held): (usize, &[usize]),
    work: impl FnOnce(&Settings) -> Result<R>,
) -> Result<R> {
    if held.is_empty() {
        return work(settings);
    }
    let (mut penalty, mut holds) =
        (OwnedPenalty::of(&settings.penalty, columns)?, zeroed_vec(columns)?);
    for &j in held {
        holds[j] = 1.0;
        *match &mut penalty {
            OwnedPenalty::Diagonal(diagonal) => &mut diagonal[j],
            OwnedPenalty::Matrix(matrix) => &mut matrix[(j, j)],
        } = HOLD.max(entry(&settings.penalty, j, j));
    }
    let mut terms = settings.terms.to_vec();
    if !terms.is_empty() {
        terms.push(Root::new(&PenaltyTerm::new(HOLD, 0..columns, Penalty::Diagonal(&holds)))?);
    }
    work(&Settings { penalty: penalty.borrowed(), terms: &terms, start: None, ..settings.clone() })
}

impl<'a> Reduction<'a> {
    fn new(settings: &'a Settings<'a>, sample: Sample<'a>) -> Self {
        Self {
            settings,
            sample,
            kept: sample.prior.borrowed(),
            set_aside: SetAside::default(),
            held: Vec::new(),
            probes: None,
        }
    }

    /// Holds the columns that the kept rows do not determine. False if there are none.
    fn hold(&mut self) -> Result<bool> {
        let Self { settings, sample, .. } = *self;
        let p = sample.design.local().ncols();
        let (scales, probes) = match &mut self.probes {
            Some(both) => both,
            none => none.insert((
                Scales::new(settings.has_intercept, sample)?,
                [zeroed_vec(p + 1)?, zeroed_vec(p + 1)?],
            )),
        };
        let space = with_held(settings, (p, &self.held), |settings| {
            NullSpace::find(settings, (sample, &self.kept), scales, probes)
        })?;
        let before = self.held.len();
        let SetAside { dropped_columns, runaway_parameters, .. } = &mut self.set_aside;
        match self.kept.count == sample.prior.count {
            true => dropped_columns.extend(space.last_columns()),
            false => runaway_parameters.extend(&space.moved),
        }
        self.held.extend(space.last_columns());
        for list in [&mut self.held, dropped_columns, runaway_parameters] {
            list.sort_unstable();
            list.dedup();
        }
        Ok(self.held.len() > before)
    }

    /// Sets these local `rows` aside, and holds what they alone determined. False if no row is left.
    fn separate(&mut self, rows: &[usize]) -> Result<bool> {
        let mut weights = self.kept.values.to_vec();
        rows.iter().for_each(|&row| weights[row] = 0.0);
        self.kept = Weights::new(self.sample.design, weights.into())?;
        self.set_aside.separated_count = self.sample.prior.count - self.kept.count;
        self.set_aside.separated_rows.extend(rows);
        self.set_aside.separated_rows.sort_unstable();
        if self.kept.count > 0 {
            self.hold()?;
        }
        Ok(self.kept.count > 0)
    }

    fn describe_separation(&self, schema: Option<&Schema>) -> Result<String> {
        if self.kept.count == 0 {
            return Ok(
                "it is complete, so nothing is left to estimate; use a penalty, or fewer columns"
                    .to_owned(),
            );
        }
        let (design, SetAside { separated_rows, separated_count, runaway_parameters, .. }) =
            (self.sample.design, &self.set_aside);
        let own = separated_rows.iter().take(8).map(|row| (design.rows_before() + row) as f64);
        let rows =
            first_few(design.gather(own.collect())?.iter().map(f64::to_string), *separated_count);
        let name = |&j: &usize| {
            if j == design.local().ncols() {
                "the intercept".to_owned()
            } else {
                name_of(schema, j)
            }
        };
        let columns = first_few(runaway_parameters.iter().map(name), runaway_parameters.len());
        Ok(format!(
            "the separated rows are {rows}, and there is no estimate for {columns}; `set_aside(true)` fits the rest"
        ))
    }

    fn finish(self, mut optimum: Optimum) -> Result<Reduced> {
        let Self { sample: Sample { design, .. }, kept, set_aside, held, probes, .. } = self;
        held.iter().for_each(|&j| optimum.parameters[j] = 0.0);
        optimum.log_det -= held.len() as f64 * HOLD.ln();
        let mut probes = probes
            .filter(|_| !held.is_empty())
            .map(|(_, directions)| Probes { directions, tolerance: NEGLIGIBLE });
        if let Some(probes) = &mut probes {
            // The rows that were fitted show what rounding alone gives.
            let moves = probes.moves(design.local())?.into_iter().zip(&*kept.values);
            let own = moves
                .filter(|(_, weight)| **weight > 0.0)
                .fold(0.0, |most, (moved, _)| moved.max(most));
            probes.tolerance =
                design.gather(vec![16.0 * own])?.into_iter().fold(NEGLIGIBLE, f64::max);
        }
        Ok(Reduced { optimum, set_aside, rows: kept.count, held, probes })
    }
}
