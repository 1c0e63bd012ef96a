//! The one trait that fits are written against.

use super::Design;
use crate::{AsVector, DeviceVector, Executor, ResidentGram, Result};

/// What a fit needs from a design. Write against this, and the same code serves any kind of design.
///
/// Vectors of length n cover the rows that this process holds, and sums cover all rows. The trait
/// is sealed; each method is documented on [`Design`].
pub trait DesignMatrix: Collective {
    /// See [`Design::executor`].
    fn executor(&self) -> &Executor;
    /// See [`Design::nrows`].
    fn nrows(&self) -> usize;
    /// See [`Design::ncols`].
    fn ncols(&self) -> usize;
    /// See [`Design::shifted`].
    fn shifted(&self, shift: &(impl AsVector + ?Sized)) -> Result<Self>;
    /// See [`Design::resident_gram`].
    fn resident_gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<ResidentGram>;
    /// See [`Design::mul_into`].
    fn mul_into(&self, beta: &(impl AsVector + ?Sized), out: &mut DeviceVector) -> Result<()>;
    /// See [`Design::transpose_mul`].
    fn transpose_mul(&self, v: &(impl AsVector + ?Sized)) -> Result<Vec<f64>>;
}

/// What a design whose rows lie in several processes must add. In one process it does nothing.
pub trait Collective: Sized {
    /// Every process's `values`, one after another in the order of the rows.
    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(values)
    }

    /// The first process's `values`.
    fn broadcast(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(values)
    }

    /// An error on every process if there is one on any.
    fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome
    }
}

impl Collective for Design<'_> {}

impl DesignMatrix for Design<'_> {
    fn executor(&self) -> &Executor {
        self.executor()
    }

    fn nrows(&self) -> usize {
        self.nrows()
    }

    fn ncols(&self) -> usize {
        self.ncols()
    }

    fn shifted(&self, shift: &(impl AsVector + ?Sized)) -> Result<Self> {
        self.shifted(shift)
    }

    fn resident_gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<ResidentGram> {
        self.resident_gram(weights)
    }

    fn mul_into(&self, beta: &(impl AsVector + ?Sized), out: &mut DeviceVector) -> Result<()> {
        self.mul_into(beta, out)
    }

    fn transpose_mul(&self, v: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        self.transpose_mul(v)
    }
}
