//! One system in each lane: a group is loaded, factored, solved and stored.

mod factor;
mod substitute;

use super::Work;
use super::noise::safe_share;
use super::outcome::{Report, diagonal_code};
use super::square::Square;
use crate::job::{RightHandSides, code};
use crate::lu::settings::Task;
use crate::simd::{Float, Group, Groups, Kernel, Lanes, Level};
use gramlin_core::{Layout, Result};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

/// Beyond this a group is so far past the first-level cache that one system at a time is as quick.
pub(super) const MAX_ORDER: usize = 48;

/// # Safety
/// The job must be valid and of an order up to [`MAX_ORDER`], and these systems this thread's.
#[inline]
pub(super) unsafe fn run<T: Float, const ONE_LANE: bool>(
    level: Level,
    work: &Work<T>,
    systems: Range<usize>,
    report: Report,
) -> Result<()> {
    macro_rules! with_room_for {
        ($order:expr) => {{
            let kernel = Across::<T, { $order }> { work, systems, report };
            if ONE_LANE { level.dispatch_one_lane(kernel) } else { level.dispatch(kernel) }
        }};
    }
    match work.job.order {
        2 => with_room_for!(2),
        3 => with_room_for!(3),
        4 => with_room_for!(4),
        _ => with_room_for!(MAX_ORDER),
    }
}

/// The kernel for order `N` exactly, which unrolls, or for any order when `N` is [`MAX_ORDER`].
struct Across<'a, 'b, T, const N: usize> {
    work: &'a Work<T>,
    systems: Range<usize>,
    report: Report<'b>,
}

/// A group's factorization, with its rows in pivoted order.
#[derive(Clone, Copy)]
struct Factors<L: Lanes> {
    lanes: L,
    matrix: Square<L::Vector>,
    /// The original row at each position, as a [`Lanes::index`].
    rows: *mut L::Vector,
    /// Of U's diagonal.
    reciprocals: *mut L::Vector,
}

impl<T: Float, const N: usize> Kernel<T> for Across<'_, '_, T, N> {
    type Output = Result<()>;

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) -> Result<()> {
        let work = self.work;
        let order = if N == MAX_ORDER { work.job.order } else { N };
        let mut matrix = MaybeUninit::<[[L::Vector; N]; N]>::uninit();
        let mut rows = MaybeUninit::<[L::Vector; N]>::uninit();
        let mut reciprocals = MaybeUninit::<[L::Vector; N]>::uninit();
        let mut column = MaybeUninit::<[L::Vector; N]>::uninit();
        let factors = Factors {
            lanes,
            matrix: Square { start: matrix.as_mut_ptr().cast(), order, column_stride: order },
            rows: rows.as_mut_ptr().cast(),
            reciprocals: reciprocals.as_mut_ptr().cast(),
        };
        let floor = lanes.splat(work.settings.singular_floor);
        let share = lanes.splat(safe_share(&work.settings, order));
        // SAFETY: `run` was promised a valid job, whose order fits the arrays above. Either branch
        // fills all of `factors` before anything reads it.
        unsafe {
            for group in Groups::<L>::new(self.systems, work.job.active) {
                // The hardware keeps up with the smallest matrices by itself.
                let ahead = |part| {
                    if N > 4 {
                        group.prefetch_next(work.job.matrices, order, part)
                    }
                };
                let mut invalid_lanes = 0;
                if work.task == Task::Substitute {
                    invalid_lanes = factors.load_pivots(work, &group);
                }
                factors.load(work, &group);
                // Pivots that reach this are above the floor, and no noise.
                let safe = if work.task == Task::Substitute {
                    factors.invert_diagonal(ahead);
                    floor
                } else {
                    lanes.add_product(floor, share, factors.eliminate::<N>(&work.settings, ahead))
                };
                let mut good = factors.regular(safe);
                if !lanes.all(good) {
                    std::hint::cold_path();
                    if work.task != Task::Substitute && work.settings.refuse_noise_pivots {
                        factors.zero_noise_pivots();
                    }
                    good = factors.regular(floor);
                }
                if work.task == Task::Factorize {
                    factors.store(work, &group);
                }
                for rhs in 0..work.job.rhs_count {
                    let finite = factors.solve(work, &group, rhs, column.as_mut_ptr().cast());
                    good = lanes.and(good, finite);
                }
                if invalid_lanes != 0 || !lanes.all(good) {
                    // Copies, so that the originals can stay in registers.
                    let (mut diagonal, group) = ([lanes.index(0); N], group);
                    for (i, pivot) in diagonal[..order].iter_mut().enumerate() {
                        *pivot = *factors.matrix.at(i, i);
                    }
                    settle(work, group, &diagonal[..order], invalid_lanes, self.report)?;
                }
            }
        }
        Ok(())
    }
}

/// Reports the systems of a group that failed.
///
/// # Safety
/// The group's solutions must have been written.
#[cold]
#[inline(never)]
unsafe fn settle<L: Lanes>(
    work: &Work<L::Scalar>,
    group: Group<L>,
    diagonal: &[L::Vector],
    invalid_lanes: u32,
    report: Report,
) -> Result<()> {
    for (lane, &system) in group.systems().iter().enumerate() {
        let pivots = diagonal.iter().map(|pivot| L::scalars(pivot)[lane]);
        let factors_code = match invalid_lanes >> lane & 1 {
            0 => diagonal_code(pivots, work.settings.singular_floor),
            _ => code::INVALID_PIVOTS,
        };
        // SAFETY: the caller vouches for the solutions.
        match unsafe { work.settle(system, factors_code) } {
            code::SOLVED => {}
            code => report(system, code)?,
        }
    }
    Ok(())
}

/// Every method needs a valid job of this order, and reads only what earlier ones have filled.
impl<L: Lanes> Factors<L> {
    /// Fills `rows`. Returns a bit for each lane whose pivots are no permutation; its rows are
    /// still below the order.
    #[inline(always)]
    unsafe fn load_pivots(self, work: &Work<L::Scalar>, group: &Group<L>) -> u32 {
        let (order, mut invalid_lanes) = (self.matrix.order, 0);
        // SAFETY: positions are below the order, and lanes below the count.
        unsafe {
            (0..order).for_each(|position| *self.rows.add(position) = bytemuck::Zeroable::zeroed());
            for lane in 0..L::COUNT {
                let valid = work.read_pivots::<1>(group.system(lane), order, |position, row| {
                    *self.rows.add(position).cast::<L::Scalar>().add(lane) = Float::from_index(row);
                });
                invalid_lanes |= u32::from(!valid) << lane;
            }
        }
        invalid_lanes
    }

    #[inline(always)]
    unsafe fn load(self, work: &Work<L::Scalar>, group: &Group<L>) {
        let (order, matrices) = (self.matrix.order, work.job.matrices);
        // SAFETY: all elements are below `order²`, since `rows` are below the order.
        unsafe {
            if work.task == Task::Substitute && work.is_logical() {
                for j in 0..order {
                    for i in 0..order {
                        *self.matrix.at(i, j) =
                            group.gather(matrices, j * order, &*self.rows.add(i));
                    }
                }
            } else {
                group.load(matrices, 0, self.matrix.start, order * order);
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, work: &Work<L::Scalar>, group: &Group<L>) {
        let (order, matrices) = (self.matrix.order, work.job.matrices);
        // SAFETY: as in `load`.
        unsafe {
            if work.is_logical() {
                for j in 0..order {
                    for i in 0..order {
                        group.scatter(
                            matrices,
                            j * order,
                            &*self.rows.add(i),
                            &*self.matrix.at(i, j),
                        );
                    }
                }
            } else {
                group.store(matrices, 0, slice::from_raw_parts(self.matrix.start, order * order));
            }
            for position in 0..order {
                for (lane, row) in L::scalars(&*self.rows.add(position)).iter().enumerate() {
                    work.write_pivot(group.system(lane), position, row.bits() as usize);
                }
            }
        }
    }

    /// Solves for one right-hand side, through `order` vectors at `y`. Returns the lanes whose
    /// solution is finite.
    #[inline(always)]
    unsafe fn solve(
        self,
        work: &Work<L::Scalar>,
        group: &Group<L>,
        rhs: usize,
        y: *mut L::Vector,
    ) -> L::Mask {
        let (lanes, order) = (self.lanes, self.matrix.order);
        let (first, transposed) = (rhs * order, work.settings.layout == Layout::RowMajor);
        // SAFETY: elements are within this right-hand side, all of which is read before any of its
        // solution is written.
        unsafe {
            match work.job.rhs {
                RightHandSides::Given(b) if transposed => group.load(b, first, y, order),
                RightHandSides::Given(b) => {
                    for i in 0..order {
                        *y.add(i) = group.gather(b, first, &*self.rows.add(i));
                    }
                }
                RightHandSides::Canonical { first } => {
                    let (one, zero) = (lanes.splat(Float::ONE), lanes.splat(Float::ZERO));
                    for i in 0..order {
                        let row = if transposed { lanes.index(i) } else { *self.rows.add(i) };
                        let here = lanes.bits_equal(row, lanes.index(first + rhs));
                        *y.add(i) = lanes.select(here, one, zero);
                    }
                }
            }
            if transposed {
                self.substitute::<true>(y);
                for i in 0..order {
                    group.scatter(work.job.solutions, first, &*self.rows.add(i), &*y.add(i));
                }
            } else {
                self.substitute::<false>(y);
                group.store(work.job.solutions, first, slice::from_raw_parts(y, order));
            }
            // The first entry is computed last and from all the others, zeros not skipped.
            lanes.finite(*y)
        }
    }
}
