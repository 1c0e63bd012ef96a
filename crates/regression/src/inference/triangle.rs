//! Work with a triangular R on the host, where RᵀR is a fit's Hessian.

use crate::{Executor, Result};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{is_worth_threads, mirror_lower, with_parallelism, zeros};

pub(crate) fn column_norms(matrix: MatRef<f64>) -> Vec<f64> {
    matrix.col_iter().map(|column| column.norm_l2()).collect()
}

/// Replaces `rhs` with (RᵀR)⁻¹·`rhs`.
pub(crate) fn solve_normal(upper: MatRef<f64>, mut rhs: MatMut<f64>) {
    solve_lower_triangular_in_place(upper.transpose(), rhs.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(upper, rhs, Par::Seq);
}

/// Replaces `rhs`, which has about as many columns as R, with R⁻ᵀ·`rhs`.
pub(crate) fn whiten(executor: &Executor, upper: MatRef<f64>, rhs: MatMut<f64>) {
    let is_large = is_worth_threads((upper.nrows() as f64).powi(3));
    with_parallelism(executor.threads(), is_large, |par| {
        solve_lower_triangular_in_place(upper.transpose(), rhs, par);
    });
}

/// `root`·`root`ᵀ, exactly symmetric.
pub(crate) fn gram_of_rows(executor: &Executor, root: MatRef<f64>) -> Result<Mat<f64>> {
    let mut gram = zeros(root.nrows(), root.nrows())?;
    let is_large = is_worth_threads((root.nrows() as f64).powi(2) * root.ncols() as f64);
    with_parallelism(executor.threads(), is_large, |par| {
        matmul(gram.as_mut(), Accum::Replace, root, root.transpose(), 1.0, par);
    });
    mirror_lower(gram.as_mut());
    Ok(gram)
}

fn packed_len(order: usize) -> usize {
    order * (order + 1) / 2
}

/// The upper triangle, column after column.
pub(crate) fn pack_upper(matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let mut packed = zeroed_vec(packed_len(matrix.ncols()))?;
    let entries = (0..matrix.ncols()).flat_map(|j| matrix.get(..j + 1, j).iter());
    packed.iter_mut().zip(entries).for_each(|(to, from)| *to = *from);
    Ok(packed)
}

pub(crate) fn unpack_upper(packed: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut upper = zeros(order, order)?;
    for j in 0..order {
        upper.col_as_slice_mut(j)[..=j].copy_from_slice(&packed[packed_len(j)..][..=j]);
    }
    Ok(upper)
}
