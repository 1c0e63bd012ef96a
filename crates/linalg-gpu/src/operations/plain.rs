//! The plain form of each operation: from the three products, or from a bounded run of rows at a
//! time, as a dense design on the host.

use super::{Cleared, Operations, VisitRun, is_wild};
use crate::chosen_rows::{self, Residuals, Slabs};
use crate::design::RowRun;
use crate::doubled::{self, Doubled};
use crate::gradient::{self, Model, Observed};
use crate::matrix::zeros;
use crate::simd::pieces;
use crate::sweep::{Hessian, Scalars, Sweep, SweepRoom, Swept, Totals, Wants, gram_or_nan};
use crate::{CholeskyFactor, Design, Error, Result};
use faer::{ColRef, Mat, MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::ops::Range;

/// The rows that are on the host at a time.
pub(super) fn run_height(design: &dyn Operations) -> usize {
    const ENTRIES: usize = 1 << 20;
    (ENTRIES / design.ncols().max(1)).max(32)
}

pub(super) fn sweep(design: &dyn Operations, sweep: Sweep, room: &mut SweepRoom) -> Result<Swept> {
    let (n, p, levels) = (design.nrows(), design.ncols(), design.levels());
    let weights = room.host_weights(n)?;
    let mul = |vector: &[f64]| {
        let mut product = design.mul(&vector[..p])?;
        levels.iter().for_each(|levels| levels.add_effects(&vector[p..], &mut product));
        Result::Ok(product)
    };
    let transpose_mul = |v: &[f64]| {
        let mut product = design.transpose_mul(v)?;
        if let Some(levels) = &levels {
            product.extend(levels.sums(|row| v[row])?);
        }
        Result::Ok(product)
    };
    let mut compose = || {
        let (mut scores, mut scalars) = (mul(sweep.coefficients)?, Scalars::default());
        weights.copy_from_slice(&mul(sweep.step)?);
        sweep.map.apply(0..n, [&mut scores, weights], &mut scalars);
        Ok(Totals::new(scalars, &transpose_mul(&scores)?, &transpose_mul(weights)?))
    };
    let totals = match compose() {
        Err(Error::NonFinite { .. }) => Totals::overflowed(sweep.coefficients.len())?,
        outcome => outcome?,
    };
    if !matches!(sweep.wants, Wants::Gram | Wants::Step(_)) || !totals.is_finite() {
        return Ok(Swept::new(totals, Hessian::Unformed));
    }
    let hessian = Hessian::Gram(gram_or_nan(p, design.gram(weights))?);
    Ok(Swept { totals, hessian, coupling: design.coupling(weights)? })
}

pub(super) fn for_each_run(
    design: &dyn Operations,
    rows: Range<usize>,
    height: usize,
    visit: VisitRun,
) -> Result<()> {
    let (n, p) = (design.nrows(), design.ncols());
    let axis = |len: usize, at: usize| {
        zeroed_vec(len).map(|mut axis: Vec<f64>| {
            axis[at] = 1.0;
            axis
        })
    };
    pieces(rows, height).try_for_each(|run| {
        let mut x = zeros(run.len(), p)?;
        if run.len() < p {
            for (mut to, row) in x.row_iter_mut().zip(run.clone()) {
                to.copy_from(
                    ColRef::from_slice(&design.transpose_mul(&axis(n, row)?)?).transpose(),
                );
            }
        } else {
            for j in 0..p {
                x.col_as_slice_mut(j).copy_from_slice(&design.mul(&axis(p, j)?)?[run.clone()]);
            }
        }
        visit(run, RowRun::new(x.as_ref(), None))
    })
}

/// A dense copy.
pub(super) fn cleared(
    design: &dyn Operations,
    weights: &[f64],
) -> Result<Option<Cleared<'static>>> {
    let (mut copy, mut rows) = (zeros(design.nrows(), design.ncols())?, Vec::new());
    design.for_each_run(0..design.nrows(), run_height(design), &mut |held, run| {
        copy.get_mut(held.clone(), ..).copy_from(run.stored());
        let is_spoilt = |&row: &usize| {
            weights[row] == 0.0
                && run.stored().row(row - held.start).iter().any(|&entry| is_wild(entry))
        };
        rows.extend(held.clone().filter(is_spoilt));
        Ok(())
    })?;
    if rows.is_empty() {
        return Ok(None);
    }
    rows.iter().for_each(|&row| copy.row_mut(row).fill(0.0));
    let stored = Design::from_owned(design.executor(), copy)?;
    let design =
        design.shift().map_or_else(|| Ok(stored.clone()), |shift| stored.shifted(shift))?;
    Ok(Some(Cleared { design, rows }))
}

pub(super) fn mul_exactly(design: &dyn Operations, factor: MatRef<f64>) -> Result<Mat<f64>> {
    let (threads, mut product) =
        (design.executor().threads(), zeros(design.nrows(), factor.ncols())?);
    design.for_each_run(0..design.nrows(), run_height(design), &mut |rows, run| {
        doubled::multiply(threads, run.stored(), design.shift(), factor, product.get_mut(rows, ..));
        Ok(())
    })?;
    Ok(product)
}

pub(super) fn cross(
    design: &dyn Operations,
    weights: &[f64],
    y: MatRef<f64>,
    out: MatMut<f64>,
) -> Result<()> {
    let mut weighted = zeroed_vec(weights.len())?;
    y.col_iter().zip(out.col_iter_mut()).try_for_each(|(y, mut out)| {
        weighted.iter_mut().zip(weights).zip(y.iter()).for_each(|((to, w), y)| *to = w * y);
        design.transpose_mul(&weighted).map(|product| out.copy_from(ColRef::from_slice(&product)))
    })
}

pub(super) fn leverages(design: &dyn Operations, factor: &CholeskyFactor) -> Result<Vec<f64>> {
    let mut leverages = zeroed_vec(design.nrows())?;
    design.for_each_run(0..design.nrows(), run_height(design), &mut |rows, run| {
        let of_run = run.as_design(design.executor()).leverages(factor)?;
        leverages[rows].copy_from_slice(&of_run);
        Ok(())
    })?;
    Ok(leverages)
}

pub(super) fn gradient(
    design: &dyn Operations,
    observed: Observed,
    model: Model,
) -> Result<Vec<Doubled>> {
    let mut sums = zeroed_vec(design.ncols() + 2)?;
    design.for_each_run(0..design.nrows(), run_height(design), &mut |rows, run| {
        let (y, weights) = (&observed.y[rows.clone()], &observed.weights[rows]);
        let observed = Observed { y, weights, given: None };
        gradient::sums(&run.as_design(design.executor()), observed, model)
            .map(|terms| gradient::add(&mut sums, &terms))
    })?;
    Ok(sums)
}

/// Hands `visit` each run that holds some of the ascending `rows`: the rows that it holds, the
/// positions in the list of those chosen, and their numbers within the run.
fn for_each_chosen(
    design: &dyn Operations,
    rows: &[usize],
    mut visit: impl FnMut(RowRun, [Range<usize>; 2], &[usize]) -> Result<()>,
) -> Result<()> {
    let (Some(&first), Some(&last)) = (rows.first(), rows.last()) else { return Ok(()) };
    design.for_each_run(first..last + 1, run_height(design), &mut |held, run| {
        let positions = chosen_rows::positions_in(rows, &held);
        let within: Vec<usize> =
            rows[positions.clone()].iter().map(|row| row - held.start).collect();
        visit(run, [held, positions], &within)
    })
}

pub(super) fn mul_rows(
    design: &dyn Operations,
    rows: &[usize],
    coefficients: MatRef<f64>,
) -> Result<Mat<f64>> {
    let mut fitted = zeros(rows.len(), coefficients.ncols())?;
    for_each_chosen(design, rows, |run, [_, positions], within| {
        let of_run = chosen_rows::fitted(&run.as_design(design.executor()), within, coefficients)?;
        fitted.get_mut(positions, ..).copy_from(of_run);
        Ok(())
    })?;
    Ok(fitted)
}

pub(super) fn residual_sums(design: &dyn Operations, all: Residuals) -> Result<Vec<f64>> {
    let mut sums: Vec<f64> = zeroed_vec(2 * all.coefficients.ncols())?;
    for_each_chosen(design, all.rows, |run, [held, _], rows| {
        let (weights, response) = (&all.weights[held.clone()], all.response.get(held, ..));
        let terms =
            Residuals { rows, weights, response, ..all }.sums(&run.as_design(design.executor()))?;
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        Ok(())
    })?;
    Ok(sums)
}

/// Runs `work` on a dense copy of the rows that `slabs` chooses.
pub(super) fn on_slabs(
    design: &dyn Operations,
    slabs: Slabs,
    work: impl FnOnce(&Design, Slabs) -> Result<Mat<f64>>,
) -> Result<Mat<f64>> {
    let mut copy = zeros(slabs.rows.len(), design.ncols())?;
    for_each_chosen(design, slabs.rows, |run, [_, positions], within| {
        for (to, &row) in positions.zip(within) {
            run.copy_to(row..row + 1, copy.get_mut(to..to + 1, ..));
        }
        Ok(())
    })?;
    let rows: Vec<usize> = (0..copy.nrows()).collect();
    work(
        &RowRun::new(copy.as_ref(), None).as_design(design.executor()),
        Slabs { rows: &rows, ..slabs },
    )
}
