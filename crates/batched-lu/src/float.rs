//! Moves between a [`Scalar`] and `f64`, which holds either exactly, and takes an `f64` apart.

use bytemuck::cast;
use gramlin_core::Scalar;

const FRACTION_BITS: u32 = 52;
pub(crate) const BIAS: i32 = 1023;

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

/// A kernel argument's field that is as wide for either type.
pub(crate) fn padded<T: Scalar>(value: T) -> [u8; 8] {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    bytes
}

pub(crate) fn smallest_normal<T: Scalar>() -> T {
    from_f64(if is_f64::<T>() { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() })
}

/// 4·n·ε, exactly: the share of a pivot's terms that rounding may have left in it.
#[inline]
pub(crate) fn noise_tolerance<T: Scalar>(order: usize) -> T {
    from_f64(4.0 * order as f64 * if is_f64::<T>() { f64::EPSILON } else { f32::EPSILON.into() })
}

#[inline]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(u64::from((exponent + BIAS).unsigned_abs()) << FRACTION_BITS)
}

/// The fraction, of magnitude in [1, 2), of a finite value that is not 0. Its exponent is added to
/// `exponent`. The kernel does the same, step for step.
#[inline]
pub(crate) fn split(mut value: f64, exponent: &mut i32) -> f64 {
    const FIELD: u64 = 0x7ff << FRACTION_BITS;
    if value.to_bits() & FIELD == 0 {
        value *= power_of_two(64);
        *exponent -= 64;
    }
    *exponent += ((value.to_bits() & FIELD) >> FRACTION_BITS) as i32 - BIAS;
    f64::from_bits(value.to_bits() & !FIELD | 1.0_f64.to_bits())
}
