//! Noise pivots in one system, whose rows of L are too far apart in memory to sum for every pivot.

use super::rows::{for_each_vector, load};
use crate::float::from_f64;
use crate::lu::cpu::noise::{is_noise, safe_share};
use crate::lu::cpu::square::Square;
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes};

/// Stores 0 for each pivot that is only rounding noise.
///
/// # Safety
/// The matrix must hold factors in pivoted order, made with these settings, and `height` rows.
#[inline(always)]
pub(super) unsafe fn zero_noise_pivots<L: Lanes>(
    lanes: L,
    settings: &Settings<L::Scalar>,
    matrix: Square<L::Scalar>,
    height: usize,
) {
    let (order, zero) = (matrix.order, lanes.index(0));
    // Each lane holds a part of the column's sum, and the largest part is at least their mean.
    let share = lanes.splat(safe_share(settings, order) * from_f64(L::COUNT as f64));
    for k in 1..order {
        // SAFETY: every entry is within the matrix.
        unsafe {
            let (pivot, mut parts) = (lanes.splat(*matrix.at(k, k)), zero);
            for_each_vector(
                lanes,
                0..k,
                height,
                #[inline(always)]
                |at, live| {
                    let sizes = live.select(lanes, lanes.abs(load::<L>(matrix.at(at, k))), zero);
                    parts = lanes.add(parts, sizes);
                },
            );
            let bounds = lanes.abs(lanes.mul(parts, share));
            if lanes.all(lanes.bits_above(lanes.abs(pivot), bounds)) {
                continue;
            }
            let terms = (0..k).map(
                #[inline(always)]
                |j| (lanes.splat(*matrix.at(k, j)), lanes.splat(*matrix.at(j, k))),
            );
            if lanes.all(is_noise(lanes, order, pivot, terms)) {
                *matrix.at(k, k) = Float::ZERO;
            }
        }
    }
}
