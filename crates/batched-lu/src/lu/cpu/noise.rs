//! The test for a pivot that is only rounding noise: |uₖₖ| ≤ 4·n·ε·Σⱼ|lₖⱼ·uⱼₖ|.
//!
//! The header's `Subtracted` rounds alike, step for step. The test comes after the elimination, so
//! it changes no pivot order.

use crate::float::{from_f64, noise_tolerance};
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes};

/// A pivot above this share of Σⱼ|uⱼₖ| is no noise, since no multiplier exceeds 1 / threshold. That
/// clears nearly every pivot without a look at L. The 2 is room for rounding.
#[inline(always)]
pub(in crate::lu) fn safe_share<T: Float>(settings: &Settings<T>, order: usize) -> T {
    noise_tolerance::<T>(order) * from_f64(2.0) / settings.relative_pivot_threshold
}

/// The lanes where `pivot` is noise, given the pairs (lₖⱼ, uⱼₖ) for j ascending.
#[inline(always)]
pub(super) fn is_noise<L: Lanes>(
    lanes: L,
    order: usize,
    pivot: L::Vector,
    terms: impl Iterator<Item = (L::Vector, L::Vector)>,
) -> L::Mask {
    let mut sum = lanes.index(0);
    for (l, u) in terms {
        sum = lanes.add_product(sum, lanes.abs(l), lanes.abs(u));
    }
    // A sum that overflowed counts as the largest number, so a noise pivot is always finite.
    let largest = lanes.splat(Float::MAX);
    let sum = lanes.select(lanes.at_least(sum, largest), largest, sum);
    lanes.at_least(lanes.mul(lanes.splat(noise_tolerance(order)), sum), lanes.abs(pivot))
}
