//! What either route gives: a triangular R with RᵀR = H, the centred Gram plus the penalty.

use crate::{DesignMatrix, Executor, Result};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, MatRef, Par};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{is_worth_threads, with_parallelism, zeros};

#[derive(Clone)]
pub(super) struct Factor {
    /// R, with zeros below its diagonal.
    pub(super) upper: Mat<f64>,
    /// The norms of R's columns.
    pub(super) norms: Vec<f64>,
    /// The norms of the centred and weighted columns of X.
    pub(super) spreads: Vec<f64>,
    /// The coefficients that refinement starts from.
    pub(super) start: Vec<f64>,
    pub(super) condition: f64,
    /// The effective degrees of freedom of the coefficients.
    pub(super) degrees_of_freedom: f64,
}

impl Factor {
    /// What `work` makes on the first process, with the same bits on all.
    pub(super) fn broadcast(
        design: &impl DesignMatrix,
        work: impl FnOnce() -> Result<Option<Self>>,
    ) -> Result<Option<Self>> {
        if design.is_whole() {
            return work();
        }
        let packed = design.broadcast(|| work()?.map_or(Ok(Vec::new()), |own| own.pack()))?;
        let [condition, degrees_of_freedom, ref rest @ ..] = packed[..] else { return Ok(None) };
        let p = design.local().ncols();
        let [norms, spreads, start] = [0, 1, 2].map(|k| rest[k * p..][..p].to_vec());
        let upper = unpack_upper(&rest[3 * p..], p)?;
        Ok(Some(Self { upper, norms, spreads, start, condition, degrees_of_freedom }))
    }

    fn pack(&self) -> Result<Vec<f64>> {
        let (scalars, upper) =
            ([self.condition, self.degrees_of_freedom], pack_upper(self.upper.as_ref())?);
        Ok([&scalars[..], &self.norms, &self.spreads, &self.start, &upper].concat())
    }
}

pub(super) fn column_norms(matrix: MatRef<f64>) -> Vec<f64> {
    matrix.col_iter().map(|column| column.norm_l2()).collect()
}

/// Replaces `rhs` with (RᵀR)⁻¹·`rhs`.
pub(super) fn solve_normal(upper: MatRef<f64>, mut rhs: MatMut<f64>) {
    solve_lower_triangular_in_place(upper.transpose(), rhs.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(upper, rhs, Par::Seq);
}

/// Replaces `rhs`, which has about as many columns as R, with R⁻ᵀ·`rhs`.
pub(super) fn whiten(executor: &Executor, upper: MatRef<f64>, rhs: MatMut<f64>) {
    let is_large = is_worth_threads((upper.nrows() as f64).powi(3));
    with_parallelism(executor.threads(), is_large, |par| {
        solve_lower_triangular_in_place(upper.transpose(), rhs, par);
    });
}

pub(super) fn packed_len(order: usize) -> usize {
    order * (order + 1) / 2
}

/// The upper triangle, column after column.
pub(super) fn pack_upper(matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let mut packed = zeroed_vec(packed_len(matrix.ncols()))?;
    let entries = (0..matrix.ncols()).flat_map(|j| matrix.get(..j + 1, j).iter());
    packed.iter_mut().zip(entries).for_each(|(to, from)| *to = *from);
    Ok(packed)
}

pub(super) fn unpack_upper(packed: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut upper = zeros(order, order)?;
    for j in 0..order {
        upper.col_as_slice_mut(j)[..=j].copy_from_slice(&packed[packed_len(j)..][..=j]);
    }
    Ok(upper)
}
