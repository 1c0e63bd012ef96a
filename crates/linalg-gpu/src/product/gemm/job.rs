//! What every general product comes down to: C ← α·A·B + β·C for each item of a batch.

use super::{cpu, gpu};
use crate::matrix::{Contents, Matrices, MatricesMut, checked_len};
use crate::product::output::{self, Name, Verdict};
use crate::{Executor, Result};
use gramlin_core::internal::{check_len, checked_i32, non_finite};
use gramlin_device_runtime::internal::Demand;
use gramlin_policy::DispatchOp;

/// α·A·B, with shapes that agree and sizes that fit in 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub(super) alpha: f64,
    /// Each has `count` items, or one for all.
    pub(super) factors: [Matrices<'a>; 2],
    count: usize,
    /// Those of A, B and C.
    names: [Name; 3],
}

impl<'a> Product<'a> {
    /// cuBLAS's limits hold on the CPU too, so that a shape gives the same error everywhere.
    pub(super) fn new(
        alpha: f64,
        factors: [Matrices<'a>; 2],
        count: usize,
        names: [Name; 3],
    ) -> Result<Self> {
        let [(m, k), (rows_of_b, n)] = factors.map(Matrices::shape);
        check_len("the number of rows of the right factor", k, rows_of_b)?;
        checked_i32("the number of rows of the product", m)?;
        checked_i32("the number of columns of the product", n)?;
        checked_i32("the inner dimension of the product", k)?;
        checked_i32("the number of items in the batch", count)?;
        for shape in [factors[0].geometry().shape(), factors[1].geometry().shape(), [count, m, n]] {
            checked_len(shape)?;
        }
        Ok(Self { alpha, factors, count, names })
    }

    /// The count, rows and columns of the result.
    pub(super) fn shape(&self) -> [usize; 3] {
        [self.count, self.factors[0].shape().0, self.factors[1].shape().1]
    }

    /// The number of terms in each entry's sum.
    pub(super) fn depth(&self) -> usize {
        self.factors[0].shape().1
    }

    pub(super) fn op(&self) -> DispatchOp {
        let ([batch, m, n], k) = (self.shape(), self.depth());
        match self.names[2] {
            Name::Vector(_) => DispatchOp::Gemv { m, k },
            Name::Matrix(_) => DispatchOp::Gemm { m, n, k },
            Name::Batch(_) => DispatchOp::BatchedGemm { batch, m, n, k },
        }
    }

    /// Sets `c` to this product plus `beta` times itself.
    pub(super) fn add_to(mut self, executor: &Executor, beta: f64, c: MatricesMut) -> Result<()> {
        let ([count, m, n], found) = (self.shape(), c.as_ref().geometry());
        check_len("the number of items in the output", count, found.count)?;
        check_len("the number of rows of the output", m, found.rows)?;
        check_len("the number of columns of the output", n, found.columns)?;
        for (what, scale) in [("alpha", self.alpha), ("beta", beta)] {
            if !scale.is_finite() {
                return Err(non_finite(what, None));
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        if self.alpha == 0.0 {
            let [a, b] = self.factors;
            self.factors = [a.submatrix([0, 0], [m, 0])?, b.submatrix([0, 0], [0, n])?];
        }

        let [a, b] = self.factors;
        let demand = b.add_whole_to(a.add_whole_to(Demand::new(self.op()), executor), executor);
        let contents = if beta == 0.0 { Contents::Replaced } else { Contents::Updated };
        let cpu = |c: MatricesMut| cpu::multiply(executor, &self, beta, c);
        match output::run(executor, demand, c, contents, cpu, |c| gpu::multiply(&self, beta, c))? {
            Verdict::Sound => Ok(()),
            Verdict::Unsound(in_c) => {
                self.names[0].check_finite(a)?;
                self.names[1].check_finite(b)?;
                let overflow = || non_finite("the product", None);
                Err(in_c.map_or_else(overflow, |at| self.names[2].non_finite_at(at)))
            }
        }
    }
}
