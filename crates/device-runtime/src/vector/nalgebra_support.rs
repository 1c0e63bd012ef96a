//! nalgebra's vectors, and lists of its fixed-size matrices, as operands.

use super::operand::Sealed;
use super::{AsVector, AsVectorMut, Operand, Storage};
use gramlin_core::Element;
use nalgebra::{Dim, IsContiguous, RawStorage, RawStorageMut, SMatrix, Vector};
use std::borrow::Cow;
use std::slice;

impl<T, R, S> Sealed for Vector<T, R, S> {}

impl<T: Element, R: Dim, S: RawStorage<T, R> + IsContiguous> AsVector<T> for Vector<T, R, S> {
    fn operand(&self) -> Operand<'_, T> {
        Operand::Host(Cow::Borrowed(self.as_slice()))
    }
}

impl<T: Element, R: Dim, S: RawStorageMut<T, R> + IsContiguous> AsVectorMut<T> for Vector<T, R, S> {
    fn writable(&mut self) -> Storage<'_, T> {
        Storage::Host(self.as_mut_slice())
    }
}

macro_rules! lists {
    ($($list:ty $(, const $count:ident)?;)*) => {$(
        impl<T: Element, const R: usize, const C: usize $(, const $count: usize)?> AsVector<T> for $list {
            fn operand(&self) -> Operand<'_, T> {
                const { assert!(size_of::<SMatrix<T, R, C>>() == size_of::<[[T; R]; C]>()) };
                // SAFETY: a fixed-size matrix is `repr(C)`, and holds only its columns.
                let entries = unsafe { slice::from_raw_parts(self.as_ptr().cast(), self.len() * R * C) };
                Operand::Host(Cow::Borrowed(entries))
            }

            fn item_shape(&self) -> Option<[usize; 2]> {
                Some([R, C])
            }
        }

        impl<T: Element, const R: usize, const C: usize $(, const $count: usize)?> AsVectorMut<T> for $list {
            fn writable(&mut self) -> Storage<'_, T> {
                let len = self.operand().len();
                // SAFETY: as for reading, and the list is borrowed uniquely.
                Storage::Host(unsafe { slice::from_raw_parts_mut(self.as_mut_ptr().cast(), len) })
            }
        }
    )*};
}

lists! {
    [SMatrix<T, R, C>];
    [SMatrix<T, R, C>; N], const N;
    Vec<SMatrix<T, R, C>>;
}
