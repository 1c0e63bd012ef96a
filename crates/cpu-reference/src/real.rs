//! The two precisions.

use std::ops::{Div, Mul, Neg};

/// `f32` or `f64`, with IEEE arithmetic in that precision.
pub trait Real:
    Copy + PartialOrd + Into<f64> + Neg<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// LAPACK's ε: half of Rust's `EPSILON`.
    const UNIT_ROUNDOFF: f64;
    /// The smallest positive normal number.
    const MIN_POSITIVE: Self;
    /// The largest finite number.
    const MAX: Self;

    /// The nearest number to `value`.
    fn nearest(value: f64) -> Self;

    /// `self · factor + addend`, rounded once.
    fn fma(self, factor: Self, addend: Self) -> Self;

    /// 4·n·`EPSILON`, the batched solvers' share of a pivot's terms that is only rounding noise.
    fn noise_tolerance(order: usize) -> Self {
        Self::nearest(8.0 * order as f64 * Self::UNIT_ROUNDOFF)
    }
}

macro_rules! real {
    ($float:ty) => {
        impl Real for $float {
            const UNIT_ROUNDOFF: f64 = <$float>::EPSILON as f64 / 2.0;
            const MIN_POSITIVE: Self = <$float>::MIN_POSITIVE;
            const MAX: Self = <$float>::MAX;

            fn nearest(value: f64) -> Self {
                value as Self
            }

            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    };
}

real!(f32);
real!(f64);
