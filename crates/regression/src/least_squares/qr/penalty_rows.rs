//! A checked penalty as rows to stack under X.

use crate::data::penalty::entry;
use crate::{Executor, Penalty, Result};
use faer::{Mat, MatRef};
use gramlin_linalg_gpu::internal::{gram_on_host, zeros};

/// Rows E with EᵀE = S, and a last column of zeros for their responses.
pub(super) fn rows(executor: &Executor, penalty: &Penalty, order: usize) -> Result<Mat<f64>> {
    let mut rows = zeros(order, order + 1)?;
    let roots: Vec<f64> = (0..order).map(|j| entry(penalty, j, j).abs().sqrt()).collect();
    let Penalty::Matrix(matrix) = *penalty else {
        (0..order).for_each(|j| rows[(j, j)] = roots[j]);
        return Ok(rows);
    };
    let (values, vectors) = scaled_eigen(executor, matrix, &roots)?;
    // The root of an eigenvalue that is only rounding would be large enough to pass for a penalty.
    let noise = 4.0 * order as f64 * f64::EPSILON * values.last().unwrap_or(&0.0);
    for (i, value) in values.iter().enumerate().filter(|&(_, &value)| value > noise) {
        (0..order).for_each(|j| rows[(i, j)] = value.sqrt() * vectors[(j, i)] * roots[j]);
    }
    Ok(rows)
}

/// The eigendecomposition of `matrix` scaled to a unit diagonal, made on the host.
fn scaled_eigen(
    executor: &Executor,
    matrix: MatRef<f64>,
    roots: &[f64],
) -> Result<(Vec<f64>, Mat<f64>)> {
    let order = roots.len();
    let mut scaled = zeros(order, order)?;
    for (i, j) in (0..order).flat_map(|j| (j..order).map(move |i| (i, j))) {
        let entry = if matrix[(i, j)] == 0.0 { 0.0 } else { matrix[(i, j)] / roots[i] / roots[j] };
        (scaled[(i, j)], scaled[(j, i)]) = (entry, entry);
    }
    let (values, vectors) = gram_on_host(executor, scaled).eigen()?.into_parts();
    Ok((values, vectors.to_mat()?))
}
