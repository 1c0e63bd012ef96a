//! Log determinants from factors. The logarithm is spelled out, because the CPU's and the GPU's own
//! differ in the last bit.

use super::{Work, check_diagonal};
use crate::float::{from_f64, split, to_f64};
use crate::job::code;
use crate::simd::{Failures, Float, Groups, Kernel, Lanes};
use gramlin_core::Result;
use std::f64::consts::{LN_2, SQRT_2};
use std::ops::Range;

/// To be run on one lane.
pub(super) struct LogDeterminants<'a, T> {
    pub(super) work: &'a Work<T>,
    pub(super) systems: Range<usize>,
    pub(super) failures: &'a mut Failures,
}

impl<T: Float> Kernel<T> for LogDeterminants<'_, T> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, _: L) -> Result<()> {
        let job = &self.work.job;
        // SAFETY: a `Work`'s job is valid for its task, and these systems are ours alone.
        for group in unsafe { Groups::<L>::new(self.systems, job.active) } {
            for (lane, &system) in group.systems().iter().enumerate() {
                // SAFETY: as above.
                let entry = |i| unsafe { *group.address(job.matrices, lane, i * (job.order + 1)) };
                let diagonal = (0..job.order).map(entry);
                let result = match check_diagonal(diagonal.clone()) {
                    code::SOLVED => from_f64(2.0 * log_product(diagonal.map(to_f64))),
                    code => self.failures.push(system, code).map(|()| T::NAN)?,
                };
                // SAFETY: as above.
                unsafe { *group.address(job.solutions, lane, 0) = result };
            }
        }
        Ok(())
    }
}

/// The logarithm of the product of positive finite numbers, which itself may be out of range.
#[inline(always)]
fn log_product(factors: impl Iterator<Item = f64>) -> f64 {
    let (mut product, mut exponent) = (1.0, 0);
    for factor in factors {
        product = split(product * split(factor, &mut exponent), &mut exponent);
    }
    if product > SQRT_2 {
        product *= 0.5;
        exponent += 1;
    }
    // ln p = 2 artanh(ratio), and the first term left out is below 2⁻⁶⁰ of the sum.
    let ratio = (product - 1.0) / (product + 1.0);
    let mut series = 0.0_f64;
    for k in (0..=10).rev() {
        series = series.mul_add(ratio * ratio, 2.0 / f64::from(2 * k + 1));
    }
    f64::from(exponent).mul_add(LN_2, ratio * series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_good_to_rounding_over_the_whole_range() {
        let mut rng = gramlin_testkit::Rng::new(3);
        let edges = [5e-324, 1e-310, f64::MIN_POSITIVE, 1.0, 1.0 - 1e-15, SQRT_2, f64::MAX];
        let random = (0..2000).map(|i| (rng.signed() * [1.0, 700.0][i % 2]).exp());
        for number in random.chain(edges) {
            let error = log_product([number].into_iter()) - number.ln();
            assert!(error.abs() <= 2.0 * f64::EPSILON * number.ln().abs(), "{number:e}");
        }
    }
}
