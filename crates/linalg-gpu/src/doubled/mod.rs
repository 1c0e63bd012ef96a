//! Sums and products in twice the precision of an `f64`, after Ogita, Rump and Oishi.
//!
//! Every operation is correctly rounded, so all machines give the same bits.

mod product;

pub(crate) use product::{multiply, multiply_onto};

use std::ops::{Add, AddAssign, Mul, Neg, Sub};

/// The number `high + low`, laid out as the kernels have it.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Doubled {
    pub high: f64,
    pub low: f64,
}

#[allow(missing_docs)]
impl Doubled {
    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let high = a * b;
        Self { high, low: a.mul_add(b, -high) }
    }

    pub fn dot<'a>(a: &[f64], b: impl IntoIterator<Item = &'a f64>) -> Self {
        a.iter().zip(b).fold(Self::default(), |sum, (&a, &b)| sum + Self::product(a, b))
    }

    /// The same number with all that fits in `high`, which cancellation may have emptied.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        Self::from(self.high) + Self::from(self.low)
    }

    pub fn rounded(self) -> f64 {
        self.high + self.low
    }
}

impl From<f64> for Doubled {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Add for Doubled {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let high = self.high + other.high;
        let taken = high - self.high;
        let lost = (self.high - (high - taken)) + (other.high - taken);
        Self { high, low: self.low + (lost + other.low) }
    }
}

impl AddAssign for Doubled {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Neg for Doubled {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Doubled {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul<f64> for Doubled {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.mul_add(factor, low) }
    }
}
