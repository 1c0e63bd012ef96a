//! The size k of a negative binomial, by turns with the coefficients. The two are orthogonal, so few
//! turns are needed.

use super::boundary;
use super::newton::{Ending, Newton};
use super::problem::Data;
use super::report::{StopReason, Unconverged};
use super::settings::{Sample, Settings};
use crate::family::Formula;
use crate::{Family, Result};
use gramlin_core::internal::no_convergence_because;
use gramlin_linalg_gpu::internal::Sharded;
use libm::{exp, lgamma, log, log1p};

pub(super) const MAX_TURNS: usize = 100;
/// The size has settled when it changes the variance at the mean response by less than this share.
const SETTLED: f64 = 1e-10;
/// So many times the mean response, a size is as good as infinite.
const AS_POISSON: f64 = 1e10;

pub(super) fn fit(newton: &mut Newton, settings: &Settings, sample: Sample) -> Result<Ending> {
    if !matches!(settings.family, Family::NegativeBinomial(None)) {
        return boundary::fit(newton, settings, sample);
    }
    let (mut size, mut latest): (_, Option<Vec<f64>>) = (f64::INFINITY, None);
    for _ in 0..MAX_TURNS {
        let start =
            latest.as_ref().map_or(settings.start.clone(), |latest| settings.start_at(latest));
        let turn =
            Settings { family: Family::NegativeBinomial(Some(size)), start, ..settings.clone() };
        let optimum = match boundary::fit(newton, &turn, sample)? {
            Ok(optimum) => optimum,
            // Under a finite size the optimum may be inside.
            Err(end)
                if end.reason == StopReason::Boundary && size.is_infinite() && latest.is_none() =>
            {
                size = 1.0;
                continue;
            }
            ending => return Ok(ending),
        };
        let rows = (&Data::new(settings, sample)?, optimum.predictors(sample.design)?);
        let Some(better) = better_size(sample.design, turn.formula(), rows, size)? else {
            return Ok(Ok(optimum));
        };
        drop(turn);
        (size, latest) = (better, Some(optimum.parameters));
    }
    let end = Unconverged::new(
        StopReason::StepLimit,
        newton.total(),
        f64::NAN,
        latest.unwrap_or_default(),
    );
    Ok(Err(Unconverged { detail: "the size did not settle".to_owned(), ..end }))
}

/// The size that is likeliest at the `predictors`, which lack the offset. `None` if that is `size`.
pub(super) fn better_size(
    design: Sharded,
    formula: Formula,
    (data, predictors): (&Data, Vec<f64>),
    size: f64,
) -> Result<Option<f64>> {
    let mut means = predictors;
    means.iter_mut().enumerate().for_each(|(row, eta)| *eta = formula.mean(*eta + data.row(row).2));
    let sum = |term: &dyn Fn(f64, f64) -> f64| -> Result<f64> {
        let rows = means
            .iter()
            .enumerate()
            .map(|(row, &mean)| (data.row(row), mean))
            .filter(|(row, _)| row.1 > 0.0);
        Ok(design.sum(vec![rows.map(|((y, prior, _), mean)| prior * term(y, mean)).sum()])?[0])
    };
    let (typical, excess) =
        (sum(&|y, _| y)? / data.prior.sum, sum(&|y, mean| (y - mean).powi(2) - y)?);
    // The excess is the likelihood's slope in 1/k at the Poisson. But a large count that is fitted exactly
    // makes the Poisson a local maximum, whatever the other rows say.
    let (mut best, mut guess) = (f64::INFINITY, None);
    if excess > 0.0 {
        guess = Some(if size.is_finite() { size } else { sum(&|_, mean| mean * mean)? / excess });
    } else {
        let mut most = 0.0;
        for k in (-6..=8).map(|power| exp(1.15 * f64::from(power))) {
            let own = lgamma(k);
            let gain = sum(&|y, mean| {
                lgamma(y + k) - own - y * log(k + mean) - k * log1p(mean / k) + mean
            })?;
            (most, guess) = if gain > most { (gain, Some(k)) } else { (most, guess) };
        }
    }
    if let Some(guess) = guess {
        let slope = |log_size: f64| {
            let k = exp(log_size);
            let small: [f64; 64] = std::array::from_fn(|y| digamma_gap(k + y as f64));
            sum(&|y, mean| {
                let gap = if y < 64.0 && y == (y as usize) as f64 {
                    small[y as usize]
                } else {
                    digamma_gap(k + y)
                };
                let change = (y - mean) / (k + mean);
                let logarithm =
                    if change > -0.5 { log1p(change) } else { log((k + y) / (k + mean)) };
                k * ((logarithm - change) + (small[0] - gap))
            })
        };
        best = exp(falling_root(slope, log(guess), log(AS_POISSON * typical.max(1.0)))?);
    }
    let change = (best.recip() - size.recip()).abs() / (typical.recip() + best.recip());
    Ok((change > SETTLED).then_some(best))
}

/// Where `slope` goes from positive to negative, by the Illinois method. It is infinite past `most`.
fn falling_root(slope: impl Fn(f64) -> Result<f64>, guess: f64, most: f64) -> Result<f64> {
    let at = |x: f64| match slope(x)? {
        value if value.is_finite() => Ok((x, value)),
        _ => Err(no_convergence_because(
            "the negative binomial's size",
            "its likelihood overflows; give a size",
        )),
    };
    let (mut old, mut stride) = (at(guess.min(most))?, 0.05_f64);
    let mut new = old;
    while (new.1 > 0.0) == (old.1 > 0.0) {
        if new.0 > most {
            return Ok(f64::INFINITY);
        }
        (old, new) = (new, at(new.0 + if new.1 > 0.0 { stride } else { -stride })?);
        stride = (4.0 * stride).min(10.0);
    }
    for _ in 0..MAX_TURNS {
        let x = new.0 - new.1 * (new.0 - old.0) / (new.1 - old.1);
        if (x - new.0).abs() <= 1e-12 {
            return Ok(x);
        }
        let next = at(x)?;
        (old, new) =
            (if (next.1 > 0.0) == (new.1 > 0.0) { (old.0, 0.5 * old.1) } else { new }, next);
    }
    Ok(new.0)
}

/// ln x − ψ(x), which keeps its digits for a large x. The series is DLMF 5.11.2.
fn digamma_gap(x: f64) -> f64 {
    const SERIES: [f64; 6] =
        [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32_760.0];
    let (mut far, mut gap) = (x, 0.0);
    while far < 12.0 {
        (far, gap) = (far + 1.0, gap + far.recip());
    }
    let small = (far * far).recip();
    let near = if far == x { 0.0 } else { gap - log(far / x) };
    near + 0.5 / far + SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) * small)
}
