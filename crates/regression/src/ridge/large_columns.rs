//! Columns so large that a dual matrix would round the others away.
//!
//! A QR decomposition with pivoting rotates the rows, so that each large column ends in the first few.
//! The matrix is then graded, and Cholesky's method does not mind the sizes of its rows.

use super::matrix_of;
use crate::{Executor, Result};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, ColRef, Mat, MatMut, MatRef, Par};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::{copy_of, factor_on_host, mirror_lower};

/// Squares this far apart cost the smaller column four digits.
const DWARFS: f64 = 1e4;

/// The columns whose `squares` dwarf `rest`, which is what the others and λ give every direction.
pub(super) fn beyond(squares: &[f64], rest: f64) -> Vec<usize> {
    (0..squares.len()).filter(|&j| squares[j] > DWARFS * rest).collect()
}

/// The large columns A = QR.
pub(super) struct LargeColumns {
    /// Their numbers in the design.
    pub(super) columns: Vec<usize>,
    pub(super) q: Mat<f64>,
    /// The rows of R that are not 0, with the columns in the order of `columns`.
    pub(super) r: Mat<f64>,
}

impl LargeColumns {
    pub(super) fn new(columns: Vec<usize>, mut a: Mat<f64>) -> Result<Self> {
        let (order, count) = a.shape();
        let rounding = 8.0 * (order as f64).sqrt() * f64::EPSILON;
        let floors: Vec<f64> = a.col_iter().map(|column| rounding * column.norm_l2()).collect();
        let (mut q, mut rank) = (matrix_of(order, order, |i, j| f64::from(i == j))?, 0);
        while rank < order {
            let mut pivot = (0.0, 0);
            for (j, floor) in floors.iter().enumerate() {
                // What rounding leaves of a dependent column would pass for a predictor.
                let norm = a.get(rank.., j).norm_l2();
                if norm <= *floor {
                    a.get_mut(rank.., j).fill(0.0);
                } else if norm > pivot.0 {
                    pivot = (norm, j);
                }
            }
            let (norm @ f64::MIN_POSITIVE.., j) = pivot else { break };
            let mut v = Col::from_fn(order - rank, |i| a[(rank + i, j)] / norm);
            v[0] += 1.0_f64.copysign(v[0]);
            reflect(v.as_ref(), a.get_mut(rank.., ..));
            reflect(v.as_ref(), q.get_mut(.., rank..).transpose_mut());
            rank += 1;
            a.get_mut(rank.., j).fill(0.0);
        }
        a.truncate(rank, count);
        Ok(Self { columns, q, r: a })
    }

    /// Qᵀ(`others` + AAᵀ)Q, exactly symmetric.
    pub(super) fn rotated(&self, executor: &Executor, others: Mat<f64>) -> Result<Mat<f64>> {
        let mut matrix = gemm(executor, self.q.transpose(), gemm(executor, others, &self.q)?)?;
        let rank = self.r.nrows();
        matmul(
            matrix.get_mut(..rank, ..rank),
            Accum::Add,
            &self.r,
            self.r.transpose(),
            1.0,
            Par::Seq,
        );
        mirror_lower(matrix.as_mut());
        Ok(matrix)
    }

    /// Solves the first equations of (`matrix` + λI)x = `rhs` again for their own unknowns. Those are
    /// tiny, and eigenvectors give them only to within the rounding of the others.
    pub(super) fn mend(
        &self,
        executor: &Executor,
        [matrix, rhs]: [MatRef<f64>; 2],
        lambda: f64,
        mut x: MatMut<f64>,
    ) -> Result<()> {
        let rank = self.r.nrows();
        let mut rest = copy_of(rhs.get(..rank, ..))?;
        matmul(
            rest.as_mut(),
            Accum::Add,
            matrix.get(..rank, rank..),
            x.as_ref().get(rank.., ..),
            -1.0,
            Par::Seq,
        );
        let factor =
            factor_on_host(executor, matrix.get(..rank, ..rank), &crate::Penalty::Ridge(lambda))?;
        factor.solve_many_into(rest, x.as_mut().get_mut(..rank, ..))
    }
}

/// Applies I − vvᵀ/|v₀| to each column of `matrix`.
fn reflect(v: ColRef<f64>, matrix: MatMut<f64>) {
    let mut shares = Mat::zeros(1, matrix.ncols());
    matmul(
        shares.as_mut(),
        Accum::Replace,
        v.as_mat().transpose(),
        &matrix,
        v[0].abs().recip(),
        Par::Seq,
    );
    matmul(matrix, Accum::Add, v.as_mat(), shares, -1.0, Par::Seq);
}
