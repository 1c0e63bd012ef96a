//! The matrices that a design can take over.

use crate::matrix::Sealed;
use faer::{Mat, MatRef};
use std::sync::Arc;

/// A matrix that a design can own: a faer `Mat`, with their features ndarray's `Array2` or nalgebra's
/// `DMatrix`, or one of these in an `Arc`. The trait is sealed.
pub trait OwnedMatrix: Sealed + Send + Sync + 'static {
    #[doc(hidden)]
    fn view(&self) -> MatRef<'_, f64>;
}

impl Sealed for Mat<f64> {}

impl OwnedMatrix for Mat<f64> {
    fn view(&self) -> MatRef<'_, f64> {
        self.as_ref()
    }
}

pub(super) struct Transposed(pub(super) Mat<f64>);

impl Sealed for Transposed {}

impl OwnedMatrix for Transposed {
    fn view(&self) -> MatRef<'_, f64> {
        self.0.transpose()
    }
}

pub(super) struct Column(pub(super) Vec<f64>);

impl Sealed for Column {}

impl OwnedMatrix for Column {
    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.0, self.0.len(), 1)
    }
}

impl<M: OwnedMatrix> Sealed for Arc<M> {}

impl<M: OwnedMatrix> OwnedMatrix for Arc<M> {
    fn view(&self) -> MatRef<'_, f64> {
        (**self).view()
    }
}
