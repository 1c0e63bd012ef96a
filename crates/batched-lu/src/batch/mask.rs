//! Which systems of a batch a call works on.

use gramlin_device_runtime::AsVector;
use gramlin_device_runtime::internal::Operand;

/// The systems that a solver works on: [`AllSystems`], or a reference to a mask. The trait is
/// sealed.
pub trait Mask: Copy + Sealed {}

/// No mask.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AllSystems;

pub trait Sealed {
    fn flags(&self) -> Option<Operand<'_, u8>>;
}

impl Mask for AllSystems {}

impl Sealed for AllSystems {
    fn flags(&self) -> Option<Operand<'_, u8>> {
        None
    }
}

impl<V: AsVector<u8> + ?Sized> Mask for &V {}

impl<V: AsVector<u8> + ?Sized> Sealed for &V {
    fn flags(&self) -> Option<Operand<'_, u8>> {
        Some(self.operand())
    }
}
