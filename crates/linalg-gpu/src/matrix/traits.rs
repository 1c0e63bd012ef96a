//! The one way to pass a matrix.

use super::{Matrices, MatricesMut, Sealed};
use faer::{Mat, MatMut, MatRef};

/// Anything that can be passed as a matrix, with any strides and without a copy: a faer `Mat` or
/// view, a [`DeviceMatrix`](crate::DeviceMatrix), a [`MatrixView`](crate::MatrixView), a
/// [`ResidentGram`](crate::ResidentGram), with their features a matrix or view of ndarray's or
/// nalgebra's, or a reference to one of these. The trait is sealed.
///
/// On the GPU a matrix is used where it lies if one of its strides is 1, and the other is at least as long as
/// that row or column and below 2³¹. Any other is first packed on the device. On the CPU, the bits of a plain
/// product may depend on the layouts and on the number of threads.
pub trait AsMatrix: Sealed {
    #[doc(hidden)]
    fn matrices(&self) -> Matrices<'_>;
}

/// Anything that can be passed as a matrix to be written: `&mut` to a faer `Mat`, to a
/// [`DeviceMatrix`](crate::DeviceMatrix) or, with their features, to a matrix of ndarray's or
/// nalgebra's; or a mutable view of one. The trait is sealed.
pub trait AsMatrixMut: AsMatrix {
    #[doc(hidden)]
    fn matrices_mut(&mut self) -> MatricesMut<'_>;
}

impl AsMatrix for MatRef<'_, f64> {
    fn matrices(&self) -> Matrices<'_> {
        (*self).into()
    }
}

impl Sealed for MatMut<'_, f64> {}

impl AsMatrix for MatMut<'_, f64> {
    fn matrices(&self) -> Matrices<'_> {
        self.as_ref().into()
    }
}

impl AsMatrixMut for MatMut<'_, f64> {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        self.as_mut().into()
    }
}

impl AsMatrix for Mat<f64> {
    fn matrices(&self) -> Matrices<'_> {
        self.as_ref().into()
    }
}

impl AsMatrixMut for Mat<f64> {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        self.as_mut().into()
    }
}

impl<M: Sealed> Sealed for &M {}

impl<M: AsMatrix> AsMatrix for &M {
    fn matrices(&self) -> Matrices<'_> {
        (**self).matrices()
    }
}

impl<M: Sealed> Sealed for &mut M {}

impl<M: AsMatrix> AsMatrix for &mut M {
    fn matrices(&self) -> Matrices<'_> {
        (**self).matrices()
    }
}

impl<M: AsMatrixMut> AsMatrixMut for &mut M {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        (**self).matrices_mut()
    }
}
