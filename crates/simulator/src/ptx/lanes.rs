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
        // Accumulating at the lanes' own width avoids narrowing each vector.
        let mut mask = 0;
        for lane in 0..LANES {
            mask |= u64::from(test(self.0[lane])).wrapping_neg() & 1 << lane;
        }
        mask as u32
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

/// Runs `work` compiled for the widest vectors and the fused multiply-add that the CPU has. That
/// reaches only code inlined into it, hence the `#[inline(always)]` throughout the interpreter.
#[inline(always)]
pub(super) fn vectorised<R>(arch: pulp::Arch, work: impl FnMut() -> R) -> R {
    // A closure handed straight to pulp is called through a shim that is not inlined.
    struct Inlined<F>(F);
    impl<R, F: FnMut() -> R> pulp::WithSimd for Inlined<F> {
        type Output = R;
        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) -> R {
            (self.0)()
        }
    }
    arch.dispatch(Inlined(work))
}

/// Computes `rows[operands[0]]` from the other operands' rows, in the lanes of a mask.
pub(super) type Lanewise = Box<dyn Fn(&mut [Row], &[u32], u32) + Send + Sync>;

/// `function` runs on inactive lanes too, so it must accept any bits.
pub(super) fn lanewise<const N: usize>(
    function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
) -> Lanewise {
    let arch = pulp::Arch::new();
    Box::new(move |rows, operands, mask| {
        vectorised(
            arch,
            #[inline(always)]
            || {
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
