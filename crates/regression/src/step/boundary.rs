//! Fits whose link reaches an end of the mean's range at a finite η, such as a log-binomial one.
//!
//! A row whose response is at that end does not resist it, so Newton's steps may jam against the end
//! wherever the optimum is. Moving those responses inwards by δ makes a logarithmic barrier. As δ falls,
//! the fits tend to the optimum, and a row's distance from the end falls with δ only if the optimum is there.

use super::newton::{Ending, Newton};
use super::problem::Data;
use super::report::{StopReason, Unconverged};
use super::settings::{Sample, Settings};
use crate::family::{Distribution, Formula, Pair};
use crate::{AsVector, Error, Result};
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::Sharded;

const BARRIERS: [f64; 4] = [1e-2, 1e-4, 1e-6, 1e-8];
/// A row is near an end within this share of the furthest row's distance.
const NEAR: f64 = 1e-6;

struct Ends<'a> {
    design: Sharded<'a>,
    pair: Pair,
    data: Data<'a>,
}

pub(super) fn fit(newton: &mut Newton, settings: &Settings, sample: Sample) -> Result<Ending> {
    let first = newton.fit(settings, sample)?;
    let is_final =
        |end: &Unconverged| matches!(end.reason, StopReason::Callback | StopReason::Separation);
    let Formula::BuiltIn(pair) = settings.formula() else { return Ok(first) };
    if pair.bounds().is_empty() || first.as_ref().is_err_and(is_final) {
        return Ok(first);
    }
    let ends = Ends { design: sample.design, pair, data: Data::new(settings, sample)? };
    let is_near = ends.is_near(&first)?;
    if first.is_ok() && !is_near {
        return Ok(first);
    }

    let mut path: Vec<(Vec<f64>, f64)> = Vec::new();
    for barrier in BARRIERS {
        let Some(moved) = ends.moved_responses(barrier)? else { break };
        let start = path.last().map_or(settings.start.clone(), |last| settings.start_at(&last.0));
        let ending = newton.fit(
            &Settings { start, ..settings.clone() },
            Sample { response: &moved.operand(), ..sample },
        );
        match ending {
            Ok(Ok(optimum)) => path.push((optimum.parameters, optimum.deviance)),
            Ok(Err(end)) if is_final(&end) => return Ok(Err(end)),
            // Rounding may put the last optimum out of range.
            Ok(Err(_)) | Err(Error::NonFinite { .. }) => break,
            Err(error) => return Err(error),
        }
    }
    let on_boundary = |steps: usize, parameters: &[f64], deviance: f64| {
        let end = Unconverged::new(StopReason::Boundary, steps, deviance, parameters.to_vec());
        let detail =
            "standard errors do not apply there; the family's default link has no such edge"
                .to_owned();
        Ok(Err(Unconverged { detail, ..end }))
    };
    if let [.., (before, _), (last, deviance)] = &path[..] {
        if ends.is_closing_in(before, last)? {
            return on_boundary(newton.total(), last, *deviance);
        }
        return match first {
            Ok(_) => Ok(first),
            Err(_) => {
                newton.fit(&Settings { start: settings.start_at(last), ..settings.clone() }, sample)
            }
        };
    }
    match is_near {
        true => on_boundary(
            newton.total(),
            parameters(&first),
            first.as_ref().map_or_else(|end| end.deviance, |fit| fit.deviance),
        ),
        false => Ok(first),
    }
}

fn parameters(ending: &Ending) -> &[f64] {
    ending.as_ref().map_or_else(|end| &end.parameters, |optimum| &optimum.parameters)
}

impl Ends<'_> {
    /// Whether the response is at an end, or past it.
    fn is_drawn(&self, y: f64) -> bool {
        let eta = self.pair.link.eta(y);
        eta.is_nan() || self.pair.bounds().contains(&eta)
    }

    /// Each present row's response, and the distance of its η from the nearer end.
    fn distances(&self, parameters: &[f64]) -> Result<impl Iterator<Item = (f64, f64)>> {
        let (&intercept, coefficients) = parameters.split_last().expect("the intercept is last");
        Ok(self.design.local().mul(coefficients)?.into_iter().enumerate().filter_map(
            move |(row, product)| {
                let (y, prior, offset) = self.data.row(row);
                let distances =
                    self.pair.bounds().iter().map(|end| (product + intercept + offset - end).abs());
                (prior > 0.0).then(|| (y, distances.fold(f64::INFINITY, f64::min)))
            },
        ))
    }

    /// At an optimum, only a row that is drawn to an end can be there.
    fn is_near(&self, ending: &Ending) -> Result<bool> {
        if !parameters(ending).iter().all(|parameter| parameter.is_finite()) {
            return Ok(false);
        }
        let (mut least, mut most) = (f64::MAX, 0.0_f64);
        for (y, distance) in self.distances(parameters(ending))? {
            most = most.max(distance);
            least = if ending.is_err() || self.is_drawn(y) { least.min(distance) } else { least };
        }
        let all = self.design.gather(vec![least, most])?;
        let most = all.chunks(2).map(|each| each[1]).fold(0.0, f64::max);
        Ok(all.chunks(2).any(|each| each[0] <= NEAR * most))
    }

    fn is_closing_in(&self, before: &[f64], after: &[f64]) -> Result<bool> {
        let own = self
            .distances(before)?
            .zip(self.distances(after)?)
            .any(|((y, far), (_, near))| self.is_drawn(y) && near < 0.5 * far);
        Ok(self.design.sum(vec![f64::from(own)])?[0] > 0.0)
    }

    /// `None` if no response is at an end.
    fn moved_responses(&self, barrier: f64) -> Result<Option<Vec<f64>>> {
        let mut moved = zeroed_vec(self.design.local().nrows())?;
        let present = || {
            (0..moved.len())
                .map(|row| self.data.row(row))
                .filter(|row| row.1 > 0.0)
                .map(|row| row.0)
        };
        let own = [
            present().filter(|&y| y > 0.0).fold(f64::MAX, f64::min),
            f64::from(present().any(|y| self.is_drawn(y))),
        ];
        let all = self.design.gather(own.to_vec())?;
        let least = all
            .chunks(2)
            .map(|each| each[0])
            .filter(|&y| y < f64::MAX)
            .reduce(f64::min)
            .unwrap_or(1.0);
        let inner = if self.pair.distribution == Distribution::Binomial { 0.5 } else { least };
        for (row, moved) in moved.iter_mut().enumerate() {
            let y = self.data.row(row).0;
            *moved = if self.is_drawn(y) { y + barrier * (inner - y) } else { y };
        }
        Ok(all.chunks(2).any(|each| each[1] > 0.0).then_some(moved))
    }
}
