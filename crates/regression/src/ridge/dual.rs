//! The fit through K = √W·X·Xᵀ·√W, over the rows of positive weight.
//!
//! Wide data nearly interpolates, so its residuals and 1 − h would be lost in a subtraction. Both
//! are λ times a product with (K + λI)⁻¹, in the space that the intercept leaves free.

use super::blocks::cpu::square;
use super::estimates::{Estimates, Grid};
use super::free_space::FreeSpace;
use super::sample::Sample;
use super::slabs::{Entries, Slabs};
use super::system::{Solver, Stage, System, dependent_column};
use super::{RidgeForm, matrix_of};
use crate::{DesignMatrix, Result};
use faer::{ColRef, Mat, MatRef};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::check_order;

/// A 1 − h below this share of their sum is lost in the rounding of the others.
const TOLERANCE: f64 = 1e-12;

pub(super) fn fit(design: &impl DesignMatrix, sample: &Sample, grid: Grid) -> Result<Estimates> {
    let (x, rows) = (&sample.x, &sample.rows);
    check_order("the number of rows of a dual fit", rows.len())?;
    if !sample.settings.has_intercept {
        // Centring finds a NaN in a row of weight 0, which the slabs never read.
        x.transpose_mul(&*sample.weights.values)?;
    }
    let weights: Vec<f64> = rows.iter().map(|&row| sample.weights.values[row]).collect();
    let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
    let free = FreeSpace::new(&roots, sample.settings.has_intercept);

    let plain = Slabs { rows, columns: x.ncols(), scale: None };
    let scale = sample.settings.scales.then(|| {
        let weights = ColRef::from_slice(&weights).as_mat();
        sample.scales(design, plain.transpose_mul(x, Entries::Squared, weights)?.col(0))
    });
    let scale = scale.transpose()?;
    let slabs = Slabs { scale: scale.as_deref(), ..plain };
    let reach = |vectors: MatRef<f64>| {
        let mut lifted = free.lift(vectors)?;
        scale_rows(&mut lifted, &roots);
        slabs.transpose_mul(x, Entries::Plain, lifted.as_ref())
    };
    let mut y = matrix_of(rows.len(), sample.y.ncols(), |i, j| sample.y[(rows[i], j)])?;
    scale_rows(&mut y, &roots);
    let system = System {
        executor: x.executor(),
        form: RidgeForm::Dual,
        matrix: free.project_both_sides(slabs.outer_product(x)?, &roots)?,
        rhs: free.project(y)?,
        lambdas: grid.ascending,
        terms: x.ncols(),
        columns: x.ncols(),
        is_scored: grid.is_scored,
        reach: Some(&reach),
    };
    let cheaper = sample.cheaper_route(system.form, system.order(), grid);
    let mut solver = Solver::new(&system, cheaper, sample.settings.route);
    let (mut estimates, mut first) = (Estimates::new(sample, system.form, grid)?, 0);
    while let Some(stage) = solver.stage_from(first)? {
        let mut coefficients = reach(stage.solutions.as_ref())?;
        scale_rows(&mut coefficients, slabs.scale.unwrap_or_default());
        let scores = match grid.is_scored && stage.has_inverse() {
            true => scores(sample, &system, &free, &stage)?,
            false => Vec::new(),
        };
        estimates.record(sample, grid, &stage, coefficients.as_ref(), &scores)?;
        first = stage.lambdas.end;
    }
    estimates.explained(grid, || first_dependence(sample, &roots))
}

/// The GCV and the leave-one-out error of each of a stage's solutions.
fn scores(
    sample: &Sample,
    system: &System,
    free: &FreeSpace,
    stage: &Stage,
) -> Result<Vec<[f64; 2]>> {
    let mut basis = free.lift(stage.basis.as_ref())?;
    let residuals = gemm(system.executor, &basis, stage.residual_coordinates(system)?)?;
    square(basis.as_mut());
    let rests = gemm(system.executor, basis, &stage.shrinkage)?;
    let score = |(fit, residuals): (usize, ColRef<f64>)| {
        let lambda = fit / sample.y.ncols();
        let (residual_df, mut gcv, mut left_out) = (stage.traces[(lambda, 0)], 0.0, 0.0);
        for (residual, &rest) in residuals.iter().zip(rests.col_as_slice(lambda)) {
            let rest = if rest > TOLERANCE * residual_df { rest } else { f64::NAN };
            gcv += (residual / residual_df).powi(2);
            left_out += (residual / rest).powi(2);
        }
        let count = if residual_df > 0.0 { sample.weights.count as f64 } else { f64::NAN };
        [count * gcv, left_out / sample.weights.sum]
    };
    Ok(residuals.col_iter().enumerate().map(score).collect())
}

/// A dependent column, found among the first that are too many for the rows.
fn first_dependence(sample: &Sample, roots: &[f64]) -> Result<usize> {
    let (x, count) = (&sample.x, sample.x.ncols().min(sample.free_rows() + 1));
    let leading = Slabs { rows: &sample.rows, columns: count, scale: None };
    let weighing = matrix_of(roots.len(), roots.len(), |i, j| if i == j { roots[i] } else { 0.0 })?;
    let weighted = leading.transpose_mul(x, Entries::Plain, weighing.as_ref())?;
    dependent_column(x.executor(), gemm(x.executor(), &weighted, weighted.transpose())?.as_ref())
}

fn scale_rows(matrix: &mut Mat<f64>, scales: &[f64]) {
    for j in 0..matrix.ncols() {
        matrix
            .col_as_slice_mut(j)
            .iter_mut()
            .zip(scales)
            .for_each(|(entry, scale)| *entry *= scale);
    }
}
