//! Checking symmetric operands on the side where they lie, and scaling them.

pub(crate) mod gpu;
pub(crate) mod host;

pub use host::TOLERANCE;
pub(crate) use host::{check_symmetric, mirror_lower};

use crate::Result;
use crate::matrix::{Matrices, Part};
use gramlin_core::internal::check_len;
use gramlin_device_runtime::internal::{Gpu, Threads};

const MATRIX: &str = "the matrix";

/// The order of a matrix that must be square.
pub(crate) fn order_of(matrix: Matrices) -> Result<usize> {
    let (order, columns) = matrix.shape();
    check_len("the number of columns of the matrix", order, columns).map(|()| order)
}

/// Refuses a square matrix, whose order fits an `i32`, unless it is finite and symmetric.
pub(crate) fn check_entries(threads: &Threads, matrix: Matrices) -> Result<()> {
    check_entries_of_each(threads, &[matrix])?.into_iter().collect()
}

/// [`check_entries`] for each, with one wait on each GPU. Only a suspect matrix is read back.
pub(crate) fn check_entries_of_each(
    threads: &Threads,
    matrices: &[Matrices],
) -> Result<Vec<Result<()>>> {
    let mut verdicts = vec![Ok(()); matrices.len()];
    threads.for_each(verdicts.iter_mut().zip(matrices), |(verdict, &matrix)| {
        if matrix.device().is_none() {
            *verdict = check_on_host(matrix);
        }
    });
    let mut visited: Vec<&Gpu> = Vec::new();
    for (home, _) in matrices.iter().filter_map(|matrix| matrix.device()) {
        if !visited.contains(&home) {
            visited.push(home);
            for item in home.enter("inspect", |call| gpu::find_faulty(call, matrices))? {
                verdicts[item] = check_on_host(matrices[item].to_host()?.matrices());
            }
        }
    }
    Ok(verdicts)
}

fn check_on_host(matrix: Matrices) -> Result<()> {
    matrix.check_finite(MATRIX, Part::All)?;
    check_symmetric(MATRIX, matrix.item(0))
}

/// The power of two nearest to a finite `size`, kept where its reciprocal is normal too; 1 for 0.
pub(crate) fn power_of_two_near(size: f64) -> f64 {
    const BIAS: f64 = 1023.0;
    let exponent =
        if size == 0.0 { 0.0 } else { size.log2().round().clamp(1.0 - BIAS, BIAS - 1.0) };
    f64::from_bits(((exponent + BIAS) as u64) << (f64::MANTISSA_DIGITS - 1))
}
