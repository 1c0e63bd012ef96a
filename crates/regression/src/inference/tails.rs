//! Tails and quantiles of the distributions that tests refer to. The continued fractions are DLMF
//! 8.9.2 and 8.17.22, summed by Lentz's method.

use libm::{erfc, exp, lgamma, log, log1p};
use std::f64::consts::{FRAC_1_SQRT_2, TAU};

/// P(Z > t)·exp(t²/2) for a standard normal Z and t ≥ 0, which does not underflow.
pub(crate) fn scaled_normal_tail(t: f64) -> f64 {
    if t < 10.0 {
        return 0.5 * erfc(t * FRAC_1_SQRT_2) * exp(0.5 * t * t);
    }
    // Laplace's continued fraction.
    ((1..=16).rev().fold(t, |rest, k| t + f64::from(k) / rest) * TAU.sqrt()).recip()
}

/// By Newton's method on the tail's logarithm, which is concave, so it converges from above.
pub(crate) fn normal_quantile(probability: f64) -> f64 {
    let log_tail = log(probability.min(1.0 - probability));
    let mut t = (-2.0 * log_tail).sqrt();
    for _ in 0..if t.is_finite() { 8 } else { 0 } {
        let scaled = scaled_normal_tail(t);
        t += (log(scaled) - 0.5 * t * t - log_tail) * scaled * TAU.sqrt();
    }
    if probability < 0.5 { -t } else { t }
}

/// P(|T| > |t|) for Student's T, or with infinite `freedom`, a normal one.
pub(crate) fn two_sided(t: f64, freedom: f64) -> f64 {
    if freedom.is_infinite() {
        erfc(t.abs() * FRAC_1_SQRT_2)
    } else {
        wald_tail(t * t, 1.0, freedom)
    }
}

/// The t at which [`two_sided`] is `tail`, which is between 0 and 1.
pub(crate) fn critical_value(tail: f64, freedom: f64) -> f64 {
    // Positive numbers are in the order of their bits.
    let (mut low, mut high) = (0, 1e150_f64.to_bits());
    while high - low > 1 {
        let middle = low.midpoint(high);
        if two_sided(f64::from_bits(middle), freedom) > tail { low = middle } else { high = middle }
    }
    f64::from_bits(high)
}

/// P(count·F > statistic) for F with `count` and `freedom`. With infinite freedom that is χ²'s tail.
pub(crate) fn wald_tail(statistic: f64, count: f64, freedom: f64) -> f64 {
    if statistic.is_nan() || statistic == f64::INFINITY {
        return if statistic.is_nan() { statistic } else { 0.0 };
    }
    if freedom.is_infinite() {
        return upper_gamma(0.5 * count, 0.5 * statistic);
    }
    let (a, b, odds) = (0.5 * freedom, 0.5 * count, statistic / freedom);
    let (x, rest) = ((1.0 + odds).recip(), odds / (1.0 + odds));
    let front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) - a * log1p(odds) + b * log(rest));
    match x < (a + 1.0) / (a + b + 2.0) {
        true => front / (a * beta_fraction(a, b, x)),
        false => 1.0 - front / (b * beta_fraction(b, a, rest)),
    }
}

fn beta_fraction(a: f64, b: f64, x: f64) -> f64 {
    fraction(1.0, |k| {
        let m = (0.5 * k).floor();
        let top = if k == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
        (top * x / ((a + k - 1.0) * (a + k)), 1.0)
    })
}

fn upper_gamma(a: f64, x: f64) -> f64 {
    let front = exp(a * log(x) - x - lgamma(a));
    if x > a + 1.0 {
        return front / fraction(x + 1.0 - a, |k| (k * (a - k), x + 1.0 - a + 2.0 * k));
    }
    let terms = (1..).scan(1.0, |term, k| {
        *term *= x / (a + f64::from(k));
        Some(*term)
    });
    1.0 - front / a * (1.0 + terms.take_while(|&term| term > 1e-17).sum::<f64>())
}

/// first + a₁/(b₁ + a₂/(b₂ + …)), where `term(k)` is (aₖ, bₖ).
fn fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let off_zero = |x: f64| if x == 0.0 { 1e-300 } else { x };
    let (mut value, mut above, mut below) = (first, first, 0.0);
    for k in 1..100_000 {
        let (a, b) = term(f64::from(k));
        (above, below) = (off_zero(b + a / above), off_zero(b + a * below).recip());
        value *= above * below;
        // Every other term may be tiny long before the sum has settled.
        if k % 2 == 1 && k > 1 && (above * below - 1.0).abs() <= 2.0 * f64::EPSILON {
            break;
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::FRAC_2_PI;

    /// Each result is the exponential of a sum of at most 10⁴, so it has lost at most four digits.
    #[track_caller]
    fn assert_near(found: f64, expected: f64) {
        assert!((found / expected - 1.0).abs() < 1e-11, "{found:e} is not {expected:e}");
    }

    #[test]
    fn tails_have_their_closed_forms() {
        for t in [1e-3_f64, 0.3, 1.0, 1.7, 2.5, 9.9, 10.1, 30.0] {
            let (square, normal) = (t * t, erfc(t * FRAC_1_SQRT_2));
            assert_near(two_sided(t, 1.0), FRAC_2_PI * t.recip().atan());
            assert_near(wald_tail(square, 1.0, f64::INFINITY), normal);
            assert_near(
                wald_tail(square, 4.0, f64::INFINITY),
                (1.0 + 0.5 * square) * exp(-0.5 * square),
            );
            for freedom in [3.0, 700.0] {
                assert_near(
                    wald_tail(square, 2.0, freedom),
                    (1.0 + square / freedom).powf(-0.5 * freedom),
                );
            }
            assert_near(scaled_normal_tail(t), 0.5 * normal * exp(0.5 * square));
            assert_near(normal_quantile(0.5 * normal), -t);
        }
        assert_eq!((two_sided(0.0, 5.0), two_sided(f64::INFINITY, 5.0)), (1.0, 0.0));
    }

    #[test]
    fn critical_values_are_the_tables() {
        assert_near(critical_value(0.05, f64::INFINITY), 1.959_963_984_540_054);
        assert_near(critical_value(0.05, 10.0), 2.228_138_851_986_275);
    }
}
