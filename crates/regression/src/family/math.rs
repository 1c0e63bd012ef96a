//! Exponentials and logarithms with no branch and no table, so that loops over them vectorise. Each is
//! within an ulp or two over the whole range.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2, of which the first part has so few bits that its product with an exponent is exact.
const LN_2: [f64; 2] = [6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10];
/// Adding this rounds a small number to an integer, and leaves that in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;
const BIAS: f64 = 1023.0;

/// The arithmetic of an instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Math {
    /// Whether a multiply-add is one instruction. Where it is not, the library's is very slow.
    pub(crate) is_fused: bool,
}

impl Math {
    /// For code that is not compiled for a particular instruction set.
    pub(crate) const PLAIN: Self = Self { is_fused: false };

    #[inline(always)]
    fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.is_fused { a.mul_add(b, c) } else { a * b + c }
    }

    /// The polynomial with these coefficients, the lowest first, as two interleaved chains.
    #[inline(always)]
    fn polynomial<const N: usize>(self, x: f64, pairs: [[f64; 2]; N]) -> f64 {
        let (square, [mut even, mut odd]) = (x * x, pairs[N - 1]);
        for k in (0..N - 1).rev() {
            (even, odd) =
                (self.mul_add(even, square, pairs[k][0]), self.mul_add(odd, square, pairs[k][1]));
        }
        self.mul_add(odd, x, even)
    }

    /// eˣ = 2ᵏ·eʳ with |r| ≤ ½ ln 2, where Taylor's series to r¹³ is within 10⁻¹⁷.
    #[inline(always)]
    pub(crate) fn exp(self, x: f64) -> f64 {
        const TAYLOR: [[f64; 2]; 6] = [
            [1.0 / 2.0, 1.0 / 6.0],
            [1.0 / 24.0, 1.0 / 120.0],
            [1.0 / 720.0, 1.0 / 5040.0],
            [1.0 / 40_320.0, 1.0 / 362_880.0],
            [1.0 / 3_628_800.0, 1.0 / 39_916_800.0],
            [1.0 / 479_001_600.0, 1.0 / 6_227_020_800.0],
        ];
        // Past these it is 0 or infinite. A NaN passes through.
        let x = x.clamp(-750.0, 750.0);
        let k = self.mul_add(x, LOG2_E, ROUNDER) - ROUNDER;
        let r = self.mul_add(-k, LN_2[1], self.mul_add(-k, LN_2[0], x));
        let near_one = 1.0 + self.mul_add(r * r, self.polynomial(r, TAYLOR), r);
        // In two factors, since 2ᵏ alone may be out of range.
        let half = self.mul_add(k, 0.5, ROUNDER + BIAS);
        let rest = (k + (ROUNDER + 2.0 * BIAS)) - (half - ROUNDER);
        near_one
            * f64::from_bits(half.to_bits() << MANTISSA_BITS)
            * f64::from_bits(rest.to_bits() << MANTISSA_BITS)
    }

    /// ln x = k·ln 2 + ln(1 + f) with 1 + f between √½ and √2. With s = f/(2 + f), the last is 2·atanh s,
    /// whose series to s²¹ is within 10⁻¹⁸.
    #[inline(always)]
    pub(crate) fn ln(self, x: f64) -> f64 {
        const ATANH: [[f64; 2]; 5] = [
            [2.0 / 3.0, 2.0 / 5.0],
            [2.0 / 7.0, 2.0 / 9.0],
            [2.0 / 11.0, 2.0 / 13.0],
            [2.0 / 15.0, 2.0 / 17.0],
            [2.0 / 19.0, 2.0 / 21.0],
        ];
        const LOW: u64 = FRAC_1_SQRT_2.to_bits();
        let is_subnormal = x < f64::MIN_POSITIVE;
        let normal = if is_subnormal { x * (1_u64 << 54) as f64 } else { x };
        let bits = normal.to_bits().wrapping_add(1.0_f64.to_bits() - LOW);
        let exponent = f64::from_bits(ROUNDER.to_bits() | bits >> MANTISSA_BITS) - (ROUNDER + BIAS);
        let k = exponent - if is_subnormal { 54.0 } else { 0.0 };
        let f = f64::from_bits((bits & ((1 << MANTISSA_BITS) - 1)) + LOW) - 1.0;
        let (s, half_square) = (f / (2.0 + f), 0.5 * f * f);
        let series = self.mul_add(s * s, self.polynomial(s * s, ATANH), half_square);
        let small = self.mul_add(s, series, self.mul_add(k, LN_2[1], -half_square));
        let logarithm = self.mul_add(k, LN_2[0], f + small);
        let at_an_end =
            if x == 0.0 { f64::NEG_INFINITY } else { x * f64::INFINITY + f64::INFINITY };
        if (x > 0.0) & (x < f64::INFINITY) { logarithm } else { at_an_end }
    }

    /// ln(1 + x) for x > −1: the logarithm of the rounded sum, and the slope times what that lost.
    #[inline(always)]
    pub(crate) fn ln_1p(self, x: f64) -> f64 {
        let sum = 1.0 + x;
        self.mul_add(x - (sum - 1.0), 1.0 / sum, self.ln(sum))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_testkit::Rng;

    /// The library's own functions are within an ulp.
    fn assert_near(
        name: &str,
        ours: fn(Math, f64) -> f64,
        theirs: fn(f64) -> f64,
        inputs: impl Iterator<Item = f64>,
    ) {
        for x in inputs {
            for is_fused in [false, true] {
                let (found, expected) = (ours(Math { is_fused }, x), theirs(x));
                let ulps = found.to_bits().abs_diff(expected.to_bits());
                let most = if expected.is_finite() && expected != 0.0 { 2 } else { 0 };
                assert!(
                    ulps <= most || (found.is_nan() && expected.is_nan()),
                    "{name}({x:e}) is {found:e}, not {expected:e}"
                );
            }
        }
    }

    const ENDS: [f64; 8] =
        [0.0, 1.0, -1.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

    #[test]
    fn the_exponential_is_right_over_the_whole_range() {
        let draws = Rng::new(1).vector(60_000);
        let spread = draws.iter().enumerate().map(|(k, x)| x * [760.0, 30.0, 1.0, 1e-9][k % 4]);
        assert_near(
            "exp",
            Math::exp,
            f64::exp,
            spread.chain(ENDS).chain([709.78, 709.79, -745.0, -746.0]),
        );
    }

    #[test]
    fn the_logarithms_are_right_over_the_whole_range() {
        let draws = Rng::new(2).vector(60_000);
        let spread =
            draws.iter().enumerate().map(|(k, x)| (x * [745.0, 2.0, 0.4, 1e-9][k % 4]).exp());
        assert_near("ln", Math::ln, f64::ln, spread.clone().chain(ENDS));
        assert_near(
            "ln_1p",
            Math::ln_1p,
            f64::ln_1p,
            spread.filter(|&x| x < 1.0).flat_map(|x| [x, -x]),
        );
    }
}
