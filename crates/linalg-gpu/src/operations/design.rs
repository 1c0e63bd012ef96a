//! The operations of a [`Design`], dense or of blocks.

use super::{Cleared, Collective, DesignMatrix, Operations, VisitRun, plain};
use crate::blocks::{Blocks, Coupling, Levels, Schema};
use crate::chosen_rows::{self, Entries, Residuals, Slabs, Subset};
use crate::doubled::Doubled;
use crate::gradient::{self, Model, Observed};
use crate::sweep::{self, Sweep, SweepRoom, Swept};
use crate::{CholeskyFactor, Design, Executor, Result};
use faer::{Mat, MatMut, MatRef};
use std::ops::Range;
use std::sync::Arc;

impl Collective for Design<'_> {}

impl DesignMatrix for Design<'_> {
    type Local = Self;

    fn local(&self) -> &Self {
        self
    }
}

impl Operations for Design<'_> {
    fn nrows(&self) -> usize {
        Design::nrows(self)
    }

    fn ncols(&self) -> usize {
        Design::ncols(self)
    }

    fn executor(&self) -> &Executor {
        Design::executor(self)
    }

    fn mul(&self, beta: &[f64]) -> Result<Vec<f64>> {
        Design::mul(self, beta)
    }

    fn transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>> {
        Design::transpose_mul(self, v)
    }

    fn gram(&self, weights: &[f64]) -> Result<Mat<f64>> {
        Design::gram(self, weights)
    }

    fn shift(&self) -> Option<&[f64]> {
        self.host_shift()
    }

    fn with_shift(&self, shift: Option<&[f64]>) -> Result<Box<dyn Operations + '_>> {
        Ok(Box::new(match shift {
            _ if shift == self.host_shift() => self.clone(),
            Some(shift) => self.unshifted().shifted(shift)?,
            None => self.unshifted(),
        }))
    }

    fn sweep(&self, sweep: Sweep, room: &mut SweepRoom) -> Result<Swept> {
        match (self.blocks(), sweep.map.on_device()) {
            (Some(blocks), _) if blocks.can_sweep(sweep.map) => blocks.sweep(sweep, room),
            (Some(_), _) => plain::sweep(self, sweep, room),
            (_, None) if self.placement().is_on_gpu() => plain::sweep(self, sweep, room),
            _ => sweep::run(self, sweep, room),
        }
    }

    fn schema(&self) -> Option<&Arc<Schema>> {
        self.own_schema()
    }

    fn are_dense(&self) -> Option<Vec<bool>> {
        self.blocks().map(Blocks::are_dense)
    }

    fn without_largest_factor(&self) -> Result<Option<Design<'_>>> {
        let Some((blocks, schema)) = self.blocks().zip(self.own_schema()) else { return Ok(None) };
        Ok(blocks.without_largest_factor(schema)?.map(Blocks::into_design))
    }

    fn levels(&self) -> Option<Levels<'_>> {
        self.blocks()?.levels()
    }

    fn coupling(&self, weights: &[f64]) -> Result<Option<Coupling>> {
        self.blocks().map_or(Ok(None), |blocks| blocks.coupling_under(weights))
    }

    fn cleared(&self, weights: &[f64]) -> Result<Option<Cleared<'_>>> {
        self.blocks()
            .map_or_else(|| plain::cleared(self, weights), |blocks| blocks.cleared(self, weights))
    }

    fn mul_exactly(&self, factor: MatRef<f64>) -> Result<Mat<f64>> {
        self.blocks()
            .map_or_else(|| plain::mul_exactly(self, factor), |blocks| blocks.mul_exactly(factor))
    }

    fn for_each_run(&self, rows: Range<usize>, height: usize, visit: VisitRun) -> Result<()> {
        self.for_each_host_run(rows, height, visit)
    }

    fn subset(&self, rows: &[usize]) -> Result<Option<Subset>> {
        let copy = || self.lend_on_host(|x| Subset::new(self, x, rows));
        (!self.placement().is_on_gpu() && self.blocks().is_none()).then(copy).transpose()
    }

    fn cross(&self, weights: &[f64], y: MatRef<f64>, out: MatMut<f64>) -> Result<()> {
        // Left on the host, Y passes through scratch, and a loop of fits allocates nothing.
        self.xt_diag_y_into(&Design::new(&Executor::cpu(), y)?, weights, out)
    }

    fn leverages(&self, factor: &CholeskyFactor) -> Result<Vec<f64>> {
        Design::leverages(self, factor)
    }

    fn gradient(&self, observed: Observed, model: Model) -> Result<Vec<Doubled>> {
        self.blocks().map_or_else(
            || gradient::sums(self, observed, model),
            |blocks| blocks.gradient(observed, model),
        )
    }

    fn mul_rows(&self, rows: &[usize], coefficients: MatRef<f64>) -> Result<Mat<f64>> {
        chosen_rows::fitted(self, rows, coefficients)
    }

    fn residual_sums(&self, residuals: Residuals) -> Result<Vec<f64>> {
        residuals.sums(self)
    }

    fn outer_product(&self, slabs: Slabs) -> Result<Mat<f64>> {
        slabs.outer_product(self)
    }

    fn transpose_mul_rows(
        &self,
        slabs: Slabs,
        entries: Entries,
        factor: MatRef<f64>,
    ) -> Result<Mat<f64>> {
        slabs.transpose_mul(self, entries, factor)
    }
}
