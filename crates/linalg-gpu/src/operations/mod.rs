//! What a fit may ask of a design, however it is stored.

mod absent;
mod centring;
mod collective;
mod corrected;
mod design;
mod extended;
mod plain;
mod sharded;
mod weights;

pub use absent::{Cleared, is_wild};
pub use centring::Centring;
pub use collective::{Collective, Merge};
pub use extended::Extended;
pub use sharded::Sharded;
pub use weights::{Weights, compensated_sum};

use crate::blocks::{Coupling, Levels, Schema};
use crate::chosen_rows::{Entries, Residuals, Slabs, Subset};
use crate::design::RowRun;
use crate::doubled::Doubled;
use crate::gradient::{Model, Observed};
use crate::sweep::{Sweep, SweepRoom, Swept};
use crate::{CholeskyFactor, Design, Executor, Result};
use faer::{Mat, MatMut, MatRef};
use std::ops::Range;
use std::sync::Arc;

/// A design that a fit can take: a [`Design`](crate::Design), or one whose rows are shared among
/// processes.
///
/// Vectors of length n cover the rows that this process holds, and sums cover all rows. The trait
/// is sealed.
pub trait DesignMatrix: Collective {
    /// The type of [`Self::local`]: a [`Design`](crate::Design) in both cases.
    type Local: Operations;

    /// The rows that this process holds.
    fn local(&self) -> &Self::Local;
}

/// Called with each run of rows, and the rows of the design that it holds.
pub type VisitRun<'v> = &'v mut dyn FnMut(Range<usize>, RowRun) -> Result<()>;

/// A matrix X in one process. Operands have the right shapes.
///
/// A design supplies the three products. Every other operation has a plain form that is composed of
/// them, which a design overrides where its storage allows better.
pub trait Operations: AsOperations {
    /// n.
    fn nrows(&self) -> usize;

    /// p.
    fn ncols(&self) -> usize;

    /// Where work that does not involve X should run.
    fn executor(&self) -> &Executor;

    /// Xβ. Here and in the other products, a result that is not finite is an error.
    fn mul(&self, beta: &[f64]) -> Result<Vec<f64>>;

    /// Xᵀv.
    fn transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>>;

    /// Xᵀ diag(w) X, exactly symmetric.
    fn gram(&self, weights: &[f64]) -> Result<Mat<f64>>;

    /// What is subtracted from each stored row to give X.
    fn shift(&self) -> Option<&[f64]> {
        None
    }

    /// The stored rows less `shift`, which replaces any that this design has.
    fn with_shift(&self, shift: Option<&[f64]>) -> Result<Box<dyn Operations + '_>> {
        Ok(Box::new(corrected::Corrected::new(self.as_operations(), shift)))
    }

    /// What the columns stand for, if they were given as blocks.
    fn schema(&self) -> Option<&Arc<Schema>> {
        None
    }

    /// For each column, whether it is shifted before the products and not corrected after them. `None`
    /// if all are treated alike.
    fn are_dense(&self) -> Option<Vec<bool>> {
        None
    }

    /// The stored columns but for those of the largest factor, which become the result's levels.
    fn without_largest_factor(&self) -> Result<Option<Design<'_>>> {
        Ok(None)
    }

    /// A factor that stands beside the columns. With one, only dense columns may be shifted.
    fn levels(&self) -> Option<Levels<'_>> {
        None
    }

    /// Zᵀ diag(w) X for the indicators Z of any levels.
    fn coupling(&self, _weights: &[f64]) -> Result<Option<Coupling>> {
        Ok(None)
    }

    /// A copy whose wild rows of weight 0 are zeros, if it has any.
    fn cleared(&self, weights: &[f64]) -> Result<Option<Cleared<'_>>> {
        plain::cleared(self.as_operations(), weights)
    }

    /// Maps each row's linear predictor to a score and a weight, and sums them over X.
    fn sweep(&self, sweep: Sweep, room: &mut SweepRoom) -> Result<Swept> {
        plain::sweep(self.as_operations(), sweep, room)
    }

    /// Hands `visit` these `rows` on the host, in order, `height` ≥ 1 at a time.
    ///
    /// The plain form costs a product for each row or column of each run. All that follow rest on it.
    fn for_each_run(&self, rows: Range<usize>, height: usize, visit: VisitRun) -> Result<()> {
        plain::for_each_run(self.as_operations(), rows, height, visit)
    }

    /// A copy of these `rows`, unless fitting them on the host would cost more than it could save.
    fn subset(&self, _rows: &[usize]) -> Result<Option<Subset>> {
        Ok(None)
    }

    /// X·`factor`, with each sum in doubled precision. A row that is not finite is no error.
    /// `factor` may go on with a row for each level and then one for a constant.
    fn mul_exactly(&self, factor: MatRef<f64>) -> Result<Mat<f64>> {
        plain::mul_exactly(self.as_operations(), factor)
    }

    /// Overwrites `out` with Xᵀ diag(w) Y.
    fn cross(&self, weights: &[f64], y: MatRef<f64>, out: MatMut<f64>) -> Result<()> {
        plain::cross(self.as_operations(), weights, y, out)
    }

    /// xᵢᵀH⁻¹xᵢ for each row, where `factor` is that of H.
    fn leverages(&self, factor: &CholeskyFactor) -> Result<Vec<f64>> {
        plain::leverages(self.as_operations(), factor)
    }

    /// XᵀWr, Σ wr and Σ wr² in doubled precision, for the residuals r of a model of the stored rows.
    fn gradient(&self, observed: Observed, model: Model) -> Result<Vec<Doubled>> {
        plain::gradient(self.as_operations(), observed, model)
    }

    /// The ascending `rows` of X times `coefficients`.
    fn mul_rows(&self, rows: &[usize], coefficients: MatRef<f64>) -> Result<Mat<f64>> {
        plain::mul_rows(self.as_operations(), rows, coefficients)
    }

    /// For each fit, Σ w·r² and then Σ w·(r/(1 − h))². The second is NaN if a row has a leverage of
    /// 1, and 0 without a hat.
    fn residual_sums(&self, residuals: Residuals) -> Result<Vec<f64>> {
        plain::residual_sums(self.as_operations(), residuals)
    }

    /// A·Aᵀ, exactly symmetric, for the A that `slabs` chooses.
    fn outer_product(&self, slabs: Slabs) -> Result<Mat<f64>> {
        plain::on_slabs(self.as_operations(), slabs, |design, slabs| slabs.outer_product(design))
    }

    /// Aᵀ·`factor`, for the A that `slabs` chooses.
    fn transpose_mul_rows(
        &self,
        slabs: Slabs,
        entries: Entries,
        factor: MatRef<f64>,
    ) -> Result<Mat<f64>> {
        plain::on_slabs(self.as_operations(), slabs, |design, slabs| {
            slabs.transpose_mul(design, entries, factor)
        })
    }
}

/// Lets the plain forms be compiled once, for any design.
pub trait AsOperations {
    /// The same design.
    fn as_operations(&self) -> &dyn Operations;
}

impl<D: Operations> AsOperations for D {
    fn as_operations(&self) -> &dyn Operations {
        self
    }
}
