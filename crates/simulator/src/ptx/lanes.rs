//! One register across a warp, and masks of lanes.

use std::array::from_fn;

pub(super) const LANES: usize = 32;
pub(super) const ALL_LANES: u32 = u32::MAX;
pub(super) const POISON: u64 = u64::MAX;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row(pub [u64; LANES]);

impl Row {
    pub const POISONED: Row = Row([POISON; LANES]);

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> u64) -> Row {
        // A plain loop: `array::from_fn` is not always inlined into vectorised callers.
        let mut row = Row([0; LANES]);
        for lane in 0..LANES {
            row.0[lane] = value(lane);
        }
        row
    }

    /// Takes the lanes of `mask` from `new`.
    #[inline(always)]
    pub fn assign(&mut self, new: &Row, mask: u32) {
        if mask == ALL_LANES {
            *self = *new;
        } else {
            for lane in 0..LANES {
                let taken = (u64::from(mask) >> lane & 1).wrapping_neg();
                self.0[lane] = new.0[lane] & taken | self.0[lane] & !taken;
            }
        }
    }

    #[inline(always)]
    pub fn lanes_where(&self, test: impl Fn(u64) -> bool) -> u32 {
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= u32::from(test(self.0[lane])) << lane;
        }
        mask
    }

    /// The lanes in which this predicate holds.
    #[inline(always)]
    pub fn true_lanes(&self) -> u32 {
        self.lanes_where(|value| value & 1 == 1)
    }
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub(super) fn each(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Computes `rows[operands[0]]` from the other operands' rows, in the lanes of a mask.
pub(super) type Lanewise = Box<dyn Fn(&mut [Row], &[u32], u32) + Send + Sync>;

/// `function` runs on inactive lanes too, so it must accept any bits.
pub(super) fn lanewise<const N: usize>(
    function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
) -> Lanewise {
    let arch = pulp::Arch::new();
    Box::new(move |rows, operands, mask| {
        arch.dispatch(
            #[inline(always)]
            move || {
                let sources: [&Row; N] = from_fn(|i| &rows[operands[i + 1] as usize]);
                let mut result = Row([0; LANES]);
                for lane in 0..LANES {
                    result.0[lane] = function(from_fn(|i| sources[i].0[lane]));
                }
                rows[operands[0] as usize].assign(&result, mask);
            },
        );
    })
}
