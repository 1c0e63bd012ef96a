//! Ridge regression over a grid of λ.
//!
//! A fit centres its `sample`, forms the `primal` or the `dual` matrix, and takes the solutions of
//! that `system` a stage at a time. X is only ever read in bounded blocks.

mod dual;
mod dual_matrix;
mod eliminated;
mod estimates;
mod free_space;
mod large_columns;
mod model;
mod options;
mod path;
mod plan;
mod primal;
mod refine;
mod sample;
mod system;
mod validation;

pub use model::RidgeModel;
pub use options::Ridge;
pub use path::{BestLambda, Criterion, RidgePath};
pub use plan::{RidgeForm, RidgeRoute};

use crate::Result;
use faer::Mat;

/// `Mat::from_fn`, with an error where that would abort.
fn matrix_of(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Result<Mat<f64>> {
    let mut matrix = gramlin_linalg_gpu::internal::zeros(rows, columns)?;
    for j in (0..columns).take_while(|_| rows > 0) {
        matrix.col_as_slice_mut(j).iter_mut().enumerate().for_each(|(i, to)| *to = entry(i, j));
    }
    Ok(matrix)
}
