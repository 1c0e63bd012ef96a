//! The CPU's rates, with all of the executor's threads at work.

use super::{grow, least_seconds};
use crate::Result;
use crate::threads::Threads;
use gramlin_core::internal::zeroed_vec;
use gramlin_policy::internal::threads_that_share_memory;
use gramlin_policy::{Rate, Rates};
use pulp::{Arch, Simd, WithSimd};
use std::hint::black_box;

/// The share of the peak rate of multiply-adds that a large product reaches.
const SHARE_OF_PEAK: f64 = 0.7;
/// Enough independent sums to fill two pipelines, and few enough for 16 registers.
const CHAINS: usize = 10;
/// 256 MiB, which few caches hold.
const WORDS: usize = 32 << 20;

pub(super) fn measure(threads: &Threads) -> Result<Rates> {
    let (count, arch) = (threads.count(), Arch::new());
    let (steps, seconds) = grow(1 << 12, 1 << 30, |steps| {
        threads.for_each(0..count, |_| _ = arch.dispatch(MultiplyAdds { steps }));
        Ok(())
    })?;
    let flops = steps * arch.dispatch(MultiplyAdds { steps: 1 }) / seconds;

    let mut words = zeroed_vec::<u64>(WORDS)?;
    let share = WORDS.div_ceil(count);
    // Pages that were never written would all be one page of zeros.
    threads.for_each(words.chunks_mut(share), |part| part.fill(1));
    let seconds = least_seconds(|| {
        let sum = |part: &[u64]| part.iter().fold(0, |sum, word| sum ^ word);
        threads.for_each(words.chunks(share), |part| _ = black_box(arch.dispatch(|| sum(part))));
        Ok(())
    })?;
    let bandwidth = size_of_val(&words[..]) as f64 / seconds / threads_that_share_memory(count);
    Ok(Rates::default()
        .with(Rate::CpuFlops, SHARE_OF_PEAK * flops)
        .with(Rate::CpuBandwidth, bandwidth))
}

/// Runs multiply-adds in registers, and gives their count of flops.
struct MultiplyAdds {
    steps: usize,
}

impl WithSimd for MultiplyAdds {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let half = simd.splat_f64s(black_box(0.5));
        let mut sums = black_box([half; CHAINS]);
        for _ in 0..self.steps {
            for sum in &mut sums {
                *sum = simd.mul_add_e_f64s(*sum, half, half);
            }
        }
        black_box(sums);
        (2 * CHAINS * S::F64_LANES) as f64 * self.steps as f64
    }
}
