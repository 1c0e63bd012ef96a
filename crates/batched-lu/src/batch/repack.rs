//! Copies of systems from one arrangement to another, on the host.

use super::shape::Shape;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;

/// What one thread copies at a time.
const SHARE_BYTES: usize = 128 << 10;
/// Enough neighbours that an interleaved copy uses whole cache lines.
const MIN_INTERLEAVED_SHARE: usize = 32;

/// Some systems of an operand.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) address: *mut u8,
    pub(super) shape: Shape,
    /// The size of an element in bytes: 1, 4 or 8.
    pub(super) width: usize,
}

// SAFETY: `copy` gives each system to one thread, and systems share no element.
unsafe impl Sync for Grid {}

impl Grid {
    fn starting_at(&self, system: usize) -> Self {
        let address = self.address.wrapping_add(system * self.shape.system_stride * self.width);
        Self { address, ..*self }
    }
}

/// For each k below `count`, copies the system that `route(k)` names as `[to, from]`, if any.
///
/// # Safety
/// Those systems must be valid and apart, with no destination named twice, and both grids must have
/// the same elements and width.
pub(super) unsafe fn copy(
    threads: &Threads,
    to: &Grid,
    from: &Grid,
    count: usize,
    route: impl Fn(usize) -> Option<[usize; 2]> + Sync,
) {
    let Shape { elements, system_stride, element_stride } = from.shape;
    let least = if system_stride < element_stride { MIN_INTERLEAVED_SHARE } else { 1 };
    let share = (SHARE_BYTES / (elements * from.width).max(1)).max(least);
    threads.for_each((0..count).step_by(share), |start| {
        for_each_run(start..count.min(start + share), &route, |[target, source], systems| {
            let (to, from) = (to.starting_at(target), from.starting_at(source));
            // SAFETY: the caller vouches for these systems, and the type has the elements' size.
            unsafe {
                match from.width {
                    1 => copy_run::<u8>(to, from, systems),
                    4 => copy_run::<u32>(to, from, systems),
                    _ => copy_run::<u64>(to, from, systems),
                }
            }
        });
    });
}

/// Calls `work(first route, length)` for each stretch of routes that are consecutive at both ends.
fn for_each_run(
    mut steps: Range<usize>,
    route: impl Fn(usize) -> Option<[usize; 2]>,
    work: impl Fn([usize; 2], usize),
) {
    while let Some([to, from]) = steps.find_map(&route) {
        let follows = |&(k, ahead): &(usize, usize)| route(k) == Some([to + ahead, from + ahead]);
        let more = steps.clone().zip(1..).take_while(follows).count();
        steps.start += more;
        work([to, from], 1 + more);
    }
}

/// # Safety
/// Both grids must hold `systems`, with elements of `W`'s size, and be apart.
unsafe fn copy_run<W: Copy>(to: Grid, from: Grid, systems: usize) {
    // Each axis is its length and its strides at the two ends.
    let mut outer = (systems, to.shape.system_stride, from.shape.system_stride);
    let mut inner = (from.shape.elements, to.shape.element_stride, from.shape.element_stride);
    if systems > 1 && outer.2 < inner.2 {
        (outer, inner) = (inner, outer);
    }
    let is_contiguous = (inner.1, inner.2) == (1, 1);
    if is_contiguous && (outer.1, outer.2) == (inner.0, inner.0) {
        (outer.0, inner.0) = (1, outer.0 * inner.0);
    }
    for line in 0..outer.0 {
        // SAFETY: every offset is that of an element of one of the systems.
        unsafe {
            let to = to.address.cast::<W>().add(line * outer.1);
            let from = from.address.cast::<W>().add(line * outer.2);
            if is_contiguous {
                to.copy_from_nonoverlapping(from, inner.0);
            } else {
                (0..inner.0).for_each(|k| *to.add(k * inner.1) = *from.add(k * inner.2));
            }
        }
    }
}
