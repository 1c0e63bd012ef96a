//! The fit through K = √W·X·Xᵀ·√W, over the rows of positive weight.
//!
//! Wide data nearly interpolates, so its residuals and 1 − h would be lost in a subtraction. Both
//! are λ times a product with (K + λI)⁻¹, in the space that the intercept leaves free.

use super::dual_matrix::DualSpace;
use super::estimates::{Estimates, Grid};
use super::sample::Sample;
use super::system::{Solver, Stage, System, dependent_column};
use super::{RidgeForm, RidgeRoute, matrix_of};
use crate::Result;
use faer::{ColRef, MatRef};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::{Entries, Sharded, Slabs, check_order};

/// A 1 − h below this share of their sum is lost in the rounding of the others.
const TOLERANCE: f64 = 1e-12;

pub(super) fn fit(design: Sharded, sample: &Sample, grid: Grid) -> Result<Estimates> {
    let (x, rows) = (&sample.x, &sample.rows);
    check_order("the number of rows of a dual fit", rows.len())?;
    if !sample.settings.has_intercept {
        // As centring would, this product names a NaN in X.
        x.transpose_mul(&sample.weights.values)?;
    }
    let (space, matrix) = DualSpace::new(design, sample, grid.ascending[0])?;
    let reach = |vectors: MatRef<f64>| space.reach(vectors);
    let system = System {
        executor: x.executor(),
        form: RidgeForm::Dual,
        matrix,
        rhs: space.response()?,
        lambdas: grid.ascending,
        terms: x.ncols(),
        columns: x.ncols(),
        is_scored: grid.is_scored,
        reach: space.large.is_none().then_some(&reach),
    };
    let cheaper = sample.cheaper_route(system.form, system.order(), grid);
    let mut solver = Solver::new(&system, cheaper, sample.settings.route);
    let (mut estimates, mut first) = (Estimates::new(sample, system.form, grid)?, 0);
    while let Some(mut stage) = solver.stage_from(first)? {
        if let Some(large) = space.large.as_ref().filter(|_| stage.route == RidgeRoute::Eigen) {
            let (sides, targets) =
                ([system.matrix.as_ref(), system.rhs.as_ref()], system.rhs.ncols());
            for (at, &lambda) in grid.ascending[stage.lambdas.clone()].iter().enumerate() {
                large.mend(
                    x.executor(),
                    sides,
                    lambda,
                    stage.solutions.as_mut().subcols_mut(at * targets, targets),
                )?;
            }
        }
        let coefficients = space.coefficients(stage.solutions.as_ref())?;
        let scores = match grid.is_scored && stage.has_inverse() {
            true => scores(sample, &system, &space, &stage)?,
            false => Vec::new(),
        };
        estimates.record(sample, grid, &stage, coefficients.as_ref(), &scores)?;
        first = stage.lambdas.end;
    }
    estimates.explained(grid, || first_dependence(sample, &space.roots))
}

/// The GCV and the leave-one-out error of each of a stage's solutions.
fn scores(
    sample: &Sample,
    system: &System,
    space: &DualSpace,
    stage: &Stage,
) -> Result<Vec<[f64; 2]>> {
    let mut basis = space.lift(stage.basis.as_ref())?;
    let residuals = gemm(system.executor, &basis, stage.residual_coordinates(system)?)?;
    faer::zip!(basis.as_mut()).for_each(|faer::unzip!(entry)| *entry *= *entry);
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
    let weighted = x.transpose_mul_rows(leading, Entries::Plain, weighing.as_ref())?;
    dependent_column(x.executor(), gemm(x.executor(), &weighted, weighted.transpose())?.as_ref())
}
