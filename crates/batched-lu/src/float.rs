//! Moves between a [`Scalar`] and `f64`, which holds either exactly.

use bytemuck::cast;
use gramlin_core::Scalar;

pub(crate) const fn is_f64<T: Scalar>() -> bool {
    size_of::<T>() == size_of::<f64>()
}

pub(crate) fn to_f64<T: Scalar>(value: T) -> f64 {
    if is_f64::<T>() { cast(value) } else { cast::<T, f32>(value).into() }
}

/// The nearest `T`.
pub(crate) fn from_f64<T: Scalar>(value: f64) -> T {
    if is_f64::<T>() { cast(value) } else { cast(value as f32) }
}

pub(crate) fn smallest_normal<T: Scalar>() -> T {
    from_f64(if is_f64::<T>() { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() })
}
