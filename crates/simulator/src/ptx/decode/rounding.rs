//! The two floating-point widths, and rounding in directions other than to nearest.

use std::ops::{Add, Div, Mul, Neg, Sub};

pub(super) trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    const SIGN: u64;
    const MIN_NORMAL: f64;
    fn read(lane: u64) -> Self;
    /// The bits of an arithmetic result.
    fn lane(self) -> u64;
    fn nearest(value: f64) -> Self;
    fn nearest_to_integer(value: i128) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;
    fn root(self) -> Self;
    fn step(self, up: bool) -> Self;

    #[inline(always)]
    fn widen(lane: u64) -> f64 {
        Self::read(lane).into()
    }
}

macro_rules! float {
    ($float:ty, $bits:ty, $nan:expr) => {
        impl Float for $float {
            const SIGN: u64 = 1 << (<$bits>::BITS - 1);
            const MIN_NORMAL: f64 = <$float>::MIN_POSITIVE as f64;
            #[inline(always)]
            fn read(lane: u64) -> Self {
                Self::from_bits(lane as $bits)
            }
            #[inline(always)]
            fn lane(self) -> u64 {
                match $nan {
                    Some(canonical) if self.is_nan() => canonical,
                    _ => self.to_bits().into(),
                }
            }
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn nearest_to_integer(value: i128) -> Self {
                if value < 0 { value as i64 as Self } else { value as u64 as Self }
            }
            #[inline(always)]
            fn fma(self, b: Self, c: Self) -> Self {
                self.mul_add(b, c)
            }
            #[inline(always)]
            fn root(self) -> Self {
                self.sqrt()
            }
            fn step(self, up: bool) -> Self {
                if up { self.next_up() } else { self.next_down() }
            }
        }
    };
}

// Single precision has one NaN result; double precision passes payloads on.
float!(f32, u32, Some(0x7fff_ffff_u64));
float!(f64, u64, None::<u64>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const TO_FLOAT: [(&str, Rounding); 4] =
        [("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub const TO_INTEGER: [(&str, Rounding); 4] =
        [("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    #[inline(always)]
    pub fn integral(self, value: f64) -> f64 {
        match self {
            Rounding::Nearest => value.round_ties_even(),
            Rounding::Zero => value.trunc(),
            Rounding::Down => value.floor(),
            Rounding::Up => value.ceil(),
        }
    }

    /// Redirects a result that was rounded to nearest. `excess` has the sign of the exact result
    /// minus that one; NaN counts as zero.
    pub fn redirect<F: Float>(self, nearest: F, excess: f64) -> F {
        let up = excess > 0.0;
        let moves = match self {
            Rounding::Nearest => false,
            Rounding::Zero => excess * nearest.into().signum() < 0.0,
            Rounding::Down => excess < 0.0,
            Rounding::Up => up,
        };
        if moves { nearest.step(up) } else { nearest }
    }

    /// `a * b + c`, from Boldo and Muller's exact error of a fused multiply-add. In double
    /// precision, a product that underflows or overflows by itself is left rounded to nearest.
    pub fn fma<F: Float>(self, a: F, b: F, c: F) -> F {
        // Negating twice changes only the sign of an exact zero, as rounding down requires.
        let nearest = if self == Rounding::Down { -(-a).fma(b, -c) } else { a.fma(b, c) };
        let [a, b, c, result]: [f64; 4] = [a, b, c, nearest].map(Into::into);
        if result.is_infinite() && [a, b, c].iter().all(|value| value.is_finite()) {
            return self.redirect(nearest, -result);
        }
        let product = a * b;
        let (low, lowest) = two_sum(c, a.mul_add(b, -product));
        let (high, middle) = two_sum(product, low);
        self.redirect(nearest, (high - result) + middle + lowest)
    }

    pub fn divide<F: Float>(self, a: F, b: F) -> F {
        let [x, y, quotient]: [f64; 3] = [a, b, a / b].map(Into::into);
        self.redirect(a / b, (-quotient).mul_add(y, x) * y.signum())
    }

    pub fn root<F: Float>(self, a: F) -> F {
        let root: f64 = a.root().into();
        self.redirect(a.root(), (-root).mul_add(root, a.into()))
    }
}

/// The rounded sum and its exact error.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}
