//! What `doctor --check` runs. The tests run this same table on simulated cards, and fail if it
//! leaves out a module of kernels.

mod arrow;
mod batches;
mod designs;
mod factors;
mod fits;

use super::Answer;
use anyhow::Result;
use gramlin_linalg_gpu::Executor;

/// Runs an operation of one size on seeded input, which must not depend on the executor.
pub type Operation = fn(&Executor, usize) -> Result<Vec<Answer>>;

/// A row of the report.
#[derive(Clone, Copy)]
pub struct Case {
    /// What it checks.
    pub name: &'static str,
    /// What the sizes count.
    pub measure: &'static str,
    /// Each should reach another kernel.
    pub sizes: &'static [usize],
    /// It runs once on each side for each size.
    pub operation: Operation,
}

impl Case {
    /// The fields, in their order.
    pub const fn new(
        name: &'static str,
        measure: &'static str,
        sizes: &'static [usize],
        operation: Operation,
    ) -> Self {
        Self { name, measure, sizes, operation }
    }
}

/// Every family of kernels. The batches sample their size classes, since the driver compiles a
/// module for each, and the largest take seconds.
#[rustfmt::skip]
pub const CASES: &[Case] = &[
    Case::new("Gram", "p", &[1, 2, 3, 6, 16, 31, 48, 64, 90, 131, 190, 223, 250], designs::gram),
    Case::new("Gram, shifted", "p", &[5, 33, 64, 131], designs::shifted_gram),
    Case::new("Gram, pinned weights", "p", &[16, 100], designs::gram_from_pinned_weights),
    Case::new("NaN in X", "p", &[9], designs::planted_nan),
    Case::new("two designs", "p", &[1, 3, 7, 15, 30, 50, 64, 100, 150], designs::two_designs),
    Case::new("joint Hessian", "p", &[20], designs::joint_hessian),
    Case::new("design times vector", "p", &[1, 9, 70], designs::times_vectors),
    Case::new("factors and sparse", "levels", &[7, 90], designs::of_blocks),
    Case::new("normal equations", "p", &[16, 64, 100, 130], factors::normal_equations),
    Case::new("Cholesky", "order", &[20, 130], factors::cholesky),
    Case::new("indefinite matrix", "order", &[20, 130], factors::failed_pivot),
    Case::new("leverages", "p", &[7, 16, 32, 40], factors::leverages),
    Case::new("eigenvalues", "order", &[40], factors::eigenvalues),
    Case::new("dense products", "order", &[37], factors::dense_products),
    Case::new("least squares", "p", &[9], fits::least_squares),
    Case::new("ridge path", "p", &[9, 70], fits::ridge_path),
    Case::new("Gaussian fit", "p", &[5, 23, 55], fits::gaussian),
    Case::new("binomial fit", "p", &[33, 48], fits::binomial),
    Case::new("Poisson fit", "p", &[16, 64, 66, 386], fits::poisson),
    Case::new("gamma fit", "p", &[31], fits::gamma),
    Case::new("Tweedie fit", "p", &[7], fits::tweedie),
    Case::new("negative binomial fit", "p", &[7], fits::negative_binomial),
    Case::new("cloglog fit", "p", &[7], fits::cloglog),
    Case::new("fit on factors", "levels", &[40], fits::on_blocks),
    Case::new("batched LU", "order", &[3, 9, 12, 16, 32, 33, 64], batches::lu::<f64>),
    Case::new("batched LU, f32", "order", &[4, 14, 50], batches::lu::<f32>),
    Case::new("LU in global memory", "order", &[7, 40], batches::lu_in_global_memory),
    Case::new("LU factors", "order", &[3], batches::kept_factors::<f64>),
    Case::new("LU factors, f32", "order", &[4], batches::kept_factors::<f32>),
    Case::new("LU accuracy", "order", &[5], batches::accuracy::<f64>),
    Case::new("LU accuracy, f32", "order", &[4], batches::accuracy::<f32>),
    Case::new("batched Cholesky", "order", &[3, 12, 19, 41], batches::cholesky::<f64>),
    Case::new("batched Cholesky, f32", "order", &[3, 12, 41], batches::cholesky::<f32>),
    Case::new("arrow, sparse", "p", &[5, 6, 17], arrow::sparse),
    Case::new("arrow, framed", "p", &[6], arrow::framed),
    Case::new("arrow, direct", "p", &[6], arrow::direct),
    Case::new("arrow, residuals", "atoms", &[4, 24], arrow::residuals),
];

/// Enough rows that the kernels split them among blocks, and the last block is short.
fn rows_for(columns: usize) -> usize {
    8000 / columns + 171
}
