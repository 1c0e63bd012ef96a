//! The fit through XᵀWX. The scores take one more pass over X for each stage.

use super::estimates::{Estimates, Grid};
use super::refine::{ROUGH, Refinement};
use super::sample::Sample;
use super::system::{Solver, Stage, System, dependent_column};
use super::{RidgeForm, matrix_of};
use crate::Result;
use faer::{Mat, MatMut, MatRef};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_linalg_gpu::internal::{Hat, Residuals, Sharded, pieces, zeros};

const TARGETS_IN_A_PASS: usize = 1024;

/// 1 − h is found by subtraction, so it is as good as 0 below a multiple of ε times the condition
/// number, kept between these bounds.
const TOLERANCE: f64 = 1024.0 * f64::EPSILON;
const TOLERANCE_BOUNDS: (f64, f64) = (1e-9, 1e-3);

pub(super) fn fit(design: Sharded, sample: &Sample, grid: Grid) -> Result<Estimates> {
    let (executor, columns) = (sample.x.executor(), sample.x.ncols());
    let (gram, products) = moments(design, sample)?;
    let products = MatRef::from_column_major_slice(&products, columns, sample.y.ncols());
    let gram = gram.as_ref();
    let unknowns = Unknowns::new(design, sample, gram)?;
    let system = System {
        executor,
        form: RidgeForm::Primal,
        matrix: unknowns.restrict_gram(gram)?,
        rhs: unknowns.restrict(products)?,
        lambdas: grid.ascending,
        terms: sample.weights.count,
        columns,
        is_scored: grid.is_scored,
        reach: None,
    };
    let cheaper = sample.cheaper_route(system.form, system.order(), grid);
    let mut solver = Solver::new(&system, cheaper, sample.settings.route);
    let (mut estimates, mut first) = (Estimates::new(sample, system.form, grid)?, 0);
    while first < grid.ascending.len() {
        let packed =
            design.broadcast(|| solver.stage_from(first)?.map_or(Ok(Vec::new()), Stage::pack))?;
        if packed.is_empty() {
            break;
        }
        let stage = Stage::unpack(&system, &packed)?;
        drop(packed);
        let mut coefficients = unknowns.expand(stage.solutions.as_ref())?;
        let unsettled = refine(design, sample, &system, &unknowns, &stage, coefficients.as_mut())?;
        let scores = match grid.is_scored && stage.has_inverse() {
            true => scores(design, sample, &system, &unknowns, &stage, coefficients.as_ref())?,
            false => Vec::new(),
        };
        estimates.record(sample, grid, &stage, coefficients.as_ref(), &scores)?;
        unsettled.into_iter().for_each(|position| estimates.withdraw(grid.places[position]));
        first = stage.lambdas.end;
    }
    estimates.explained(grid, || {
        Ok(design.broadcast(|| Ok(vec![dependent_column(executor, gram)? as f64]))?[0] as usize)
    })
}

/// Refines the `coefficients` at each λ that needs it, and lists the positions in the grid of those
/// that do not settle.
fn refine(
    design: Sharded,
    sample: &Sample,
    system: &System,
    unknowns: &Unknowns,
    stage: &Stage,
    mut coefficients: MatMut<f64>,
) -> Result<Vec<usize>> {
    let (mut unsettled, targets) = (Vec::new(), sample.y.ncols());
    if stage.is_deflated || !stage.has_inverse() {
        return Ok(unsettled);
    }
    let norms: &Vec<f64> = &(0..system.order()).map(|j| system.matrix[(j, j)].sqrt()).collect();
    for (at, _) in conditions(system, stage).into_iter().enumerate().filter(|each| each.1 > ROUGH) {
        let (position, kept) = (stage.lambdas.start + at, &unknowns.kept);
        let (lambda, basis, filter) =
            (system.lambdas[position], stage.basis.as_ref(), stage.filters.col(at));
        for target in 0..targets {
            let refinement = Refinement { sample, target, lambda, kept, norms, basis, filter };
            if !refinement.run(design, coefficients.as_mut().col_mut(at * targets + target))? {
                unsettled.push(position);
                break;
            }
        }
    }
    Ok(unsettled)
}

/// XᵀWX, and XᵀWY packed by columns, over all processes.
fn moments(design: Sharded, sample: &Sample) -> Result<(Mat<f64>, Vec<f64>)> {
    let (x, weights, targets) = (&sample.x, &*sample.weights.values, sample.y.ncols());
    let (gram, columns) = (design.over(&**x).gram(weights)?, x.ncols());
    let mut packed = zeroed_vec(columns * targets)?;
    let mut products = MatMut::from_column_major_slice_mut(&mut packed, columns, targets);
    for some in pieces(0..targets, TARGETS_IN_A_PASS) {
        x.cross(weights, sample.y.get(.., some.clone()), products.as_mut().get_mut(.., some))?;
    }
    let products = design.sum(packed)?;
    let are_finite = gram.is_all_finite() && products.iter().all(|product| product.is_finite());
    if are_finite { Ok((gram, products)) } else { Err(non_finite("the Gram matrix", None)) }
}

/// The columns whose centred squares do not vanish, with their scales. The others' coefficients are 0.
struct Unknowns {
    columns: usize,
    kept: Vec<(usize, f64)>,
}

impl Unknowns {
    fn new(design: Sharded, sample: &Sample, gram: MatRef<f64>) -> Result<Self> {
        let squares = gram.diagonal().column_vector();
        sample.check_not_faint(design, squares, f64::MIN_POSITIVE / f64::EPSILON)?;
        let scales = sample.settings.scales.then(|| sample.scales(design, squares)).transpose()?;
        let scale = |j: usize| scales.as_ref().map_or(1.0, |scales| scales[j]);
        let kept = (0..gram.nrows()).filter(|&j| squares[j] >= f64::MIN_POSITIVE);
        Ok(Self { columns: gram.nrows(), kept: kept.map(|j| (j, scale(j))).collect() })
    }

    fn restrict(&self, products: MatRef<f64>) -> Result<Mat<f64>> {
        matrix_of(self.kept.len(), products.ncols(), |i, j| {
            let (row, scale) = self.kept[i];
            products[(row, j)] * scale
        })
    }

    fn restrict_gram(&self, gram: MatRef<f64>) -> Result<Mat<f64>> {
        matrix_of(self.kept.len(), self.kept.len(), |i, j| {
            let ((row, down), (column, across)) = (self.kept[i.max(j)], self.kept[i.min(j)]);
            gram[(row, column)] * down * across
        })
    }

    /// Vectors of these unknowns, as coefficients of the design's columns.
    fn expand(&self, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        let mut expanded = zeros(self.columns, vectors.ncols())?;
        for (mut to, from) in expanded.col_iter_mut().zip(vectors.col_iter()) {
            self.kept
                .iter()
                .zip(from.iter())
                .for_each(|(&(row, scale), from)| to[row] = from * scale);
        }
        Ok(expanded)
    }
}

/// The GCV and the leave-one-out error of each column of `coefficients`.
fn scores(
    design: Sharded,
    sample: &Sample,
    system: &System,
    unknowns: &Unknowns,
    stage: &Stage,
    coefficients: MatRef<f64>,
) -> Result<Vec<[f64; 2]>> {
    let tolerance =
        |condition: f64| (TOLERANCE * condition).clamp(TOLERANCE_BOUNDS.0, TOLERANCE_BOUNDS.1);
    let tolerances: Vec<f64> = conditions(system, stage).into_iter().map(tolerance).collect();
    let weights = sample.weights;
    // With no unknowns the intercept still has a leverage.
    let (basis, filters) = match system.order() {
        0 => (zeros(unknowns.columns, 1)?, &zeros(1, tolerances.len())?),
        _ => (unknowns.expand(stage.basis.as_ref())?, &stage.filters),
    };
    let intercept = if sample.settings.has_intercept { weights.sum.recip() } else { 0.0 };
    let hat = Hat {
        basis: basis.as_ref(),
        filters: filters.as_ref(),
        intercept,
        tolerances: &tolerances,
    };
    let (rows, response) = (&sample.rows, sample.y.as_ref());
    let pass = Residuals { rows, weights: &weights.values, response, coefficients, hat: Some(hat) };
    let sums = design.sum(sample.x.residual_sums(pass)?)?;

    let spare_rows = sample.free_rows() as f64 - system.order() as f64;
    let score = |(fit, sums): (usize, &[f64])| {
        let lambda = fit / sample.y.ncols();
        let residual_df = spare_rows + stage.traces[(lambda, 0)];
        let is_defined =
            spare_rows > 0.0 || residual_df > tolerances[lambda] * system.order() as f64;
        let gcv = weights.count as f64 * sums[0] / (residual_df * residual_df);
        [if is_defined { gcv } else { f64::NAN }, sums[1] / weights.sum]
    };
    Ok(sums.chunks(2).enumerate().map(score).collect())
}

/// Σⱼ Aⱼⱼ·(A + λI)⁻¹ⱼⱼ serves as a condition number that does not depend on the columns' scales.
fn conditions(system: &System, stage: &Stage) -> Vec<f64> {
    let diagonal: Vec<f64> = (0..system.order()).map(|j| system.matrix[(j, j)]).collect();
    let size = |k| -> f64 {
        stage.basis.col_as_slice(k).iter().zip(&diagonal).map(|(b, entry)| b * entry * b).sum()
    };
    let sizes: Vec<f64> = (0..stage.basis.ncols()).map(size).collect();
    let condition = |filters: faer::ColRef<f64>| {
        filters.iter().zip(&sizes).map(|(filter, size)| filter * size).sum::<f64>()
    };
    stage.filters.col_iter().map(condition).collect()
}
