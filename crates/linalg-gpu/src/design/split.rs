//! How many of a design's rows stay on the card, and how tall its panels are. Pure arithmetic.

use super::panel::{PANEL_ROWS, row_bytes};
use gramlin_policy::internal::eigen_bytes;

/// Every panel starts at a multiple of this.
pub(crate) const LEAST_STEP: usize = 32;
/// A streamed panel takes far longer to cross the bus than to launch on.
const STREAMED_BYTES: usize = 32 << 20;
/// Fewer rows would spend a wide product on reading and writing the Gram.
const STREAMED_ROWS: usize = 4096;
/// Three under way, one repacked, and as much again for a run of Xβ.
const STREAM_BUFFERS: usize = 5;
/// The joint Hessian's three weights.
const VECTORS_IN_A_CALL: usize = 3;
/// A Gram in scratch, a resident one, and its factor.
const SQUARES: usize = 3;

/// Device memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// All that the executor may hold.
    pub(crate) capacity: usize,
    pub(crate) free: usize,
    /// What other designs count on, of what is free. This one may share it for its own scratch.
    pub(crate) reserved: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    /// All of them, or a multiple of `step`.
    pub(crate) resident_rows: usize,
    /// The rows of a panel: a power of two, so that the panels of any two designs nest.
    pub(crate) step: usize,
    /// The rows that go up at a time when the design is made: a power of two as well.
    pub(crate) upload_step: usize,
    /// The bytes that its operations count on finding free, if it streams.
    pub(crate) reserve: usize,
}

/// The rows of a streamed panel. They do not depend on what is free, and so neither do the bits.
fn streamed_step(columns: usize, capacity: usize) -> usize {
    let row = row_bytes(columns);
    let rows = (STREAMED_BYTES / row).max(STREAMED_ROWS).min(capacity / 64 / row);
    1 << rows.clamp(LEAST_STEP, PANEL_ROWS).ilog2()
}

/// `step`, halved until it `fits` or is the least.
fn shrink(mut step: usize, fits: impl Fn(usize) -> bool) -> usize {
    while step > LEAST_STEP && !fits(step) {
        step /= 2;
    }
    step
}

impl Split {
    /// Every row resident, with `spare` bytes to upload through.
    pub(crate) fn whole(rows: usize, columns: usize, spare: usize) -> Self {
        let fits = |step: usize| step.min(rows) * row_bytes(columns) <= spare;
        let upload_step = shrink(streamed_step(columns, usize::MAX), fits);
        Self { resident_rows: rows, step: PANEL_ROWS, upload_step, reserve: 0 }
    }

    /// No row resident, for a matrix that is used once.
    pub(crate) fn passing(columns: usize, capacity: usize) -> Self {
        let step = streamed_step(columns, capacity);
        Self { resident_rows: 0, step, upload_step: step, reserve: 0 }
    }

    /// `None` if there is room neither for the design nor to stream it into a Gram.
    /// `gram_scratch` gives the bytes that the Gram of a panel of so many rows takes.
    pub(crate) fn new(
        (rows, columns): (usize, usize),
        Room { capacity, free, reserved }: Room,
        gram_scratch: impl Fn(usize) -> usize,
    ) -> Option<Self> {
        let (row, square) = (row_bytes(columns), columns * columns * size_of::<f64>());
        let scratch = |step: usize| {
            VECTORS_IN_A_CALL * step.min(rows) * size_of::<f64>() + gram_scratch(step.min(rows))
        };
        let buffers = |step: usize| STREAM_BUFFERS * step.min(rows) * row;
        let spare = free.checked_sub(rows * row);
        let whole = spare.map(|spare| Self::whole(rows, columns, spare));
        let leaves = |bytes: usize| spare.is_some_and(|spare| spare >= bytes.max(reserved));
        if leaves(SQUARES * square + scratch(PANEL_ROWS)) {
            return whole;
        }

        // A block of scratch can be twice the size of the loan.
        let working = |step| SQUARES * square + 2 * scratch(step);
        let step = streamed_step(columns, capacity);
        let step = shrink(step, |step| working(step) + buffers(step) <= free);
        if leaves(working(step)) {
            return whole.map(|whole| Self { step, ..whole });
        }
        let can_stream = square + scratch(step) + buffers(step) <= free;
        if !can_stream || (whole.is_some() && rows * row <= buffers(step)) {
            return whole.map(|whole| Self { step, ..whole });
        }

        let reserve = working(step) + buffers(step);
        // Three more threads may stream at once, and the program may keep four vectors there.
        let for_others = (4 * size_of::<f64>()).saturating_mul(rows).saturating_add(3 * reserve);
        // A ridge path decomposes its Gram, for which cuSOLVER wants more than half a megabyte.
        let for_eigen = Some(eigen_bytes(columns)).filter(|&bytes| bytes <= free / 2).unwrap_or(0);
        let left = for_others.min(free / 4).max(for_eigen);
        let for_rows = free.saturating_sub(reserve.max(reserved) + left);
        let resident_rows = (for_rows / row).min(rows) / step * step;
        Some(Self { resident_rows, step, upload_step: step, reserve })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: usize = 1 << 30;

    fn split(shape: (usize, usize), capacity: usize, free: usize) -> Option<Split> {
        Split::new(shape, Room { capacity, free, reserved: 0 }, |_| 17 << 20)
    }

    #[test]
    fn a_design_that_leaves_room_to_work_is_whole() {
        let whole = split((1 << 27, 64), 80 * GIB, 79 * GIB).unwrap();
        assert_eq!((whole.resident_rows, whole.step, whole.reserve), (1 << 27, PANEL_ROWS, 0));
        // Its 64 GiB fit, but the Gram's scratch would not.
        assert!(split((1 << 27, 64), 80 * GIB, 64 * GIB + 1000).unwrap().resident_rows < 1 << 27);
    }

    #[test]
    fn what_is_free_moves_the_boundary_but_not_the_panels() {
        for free in [1, 10, 79].map(|gib| gib * GIB) {
            let Split { resident_rows, step, .. } = split((1 << 28, 64), 80 * GIB, free).unwrap();
            assert_eq!(step * row_bytes(64), STREAMED_BYTES);
            assert!(resident_rows * row_bytes(64) > free / 2);
        }
    }

    #[test]
    fn the_resident_rows_and_the_reserve_fit_together() {
        for columns in [1, 2, 7, 64, 1000, 10_000] {
            for rows in [GIB / columns, 100 * GIB / columns + 1] {
                let split = split((rows, columns), 8 * GIB, 7 * GIB).unwrap();
                assert!(split.step.is_power_of_two() && split.step >= LEAST_STEP);
                assert!(split.resident_rows.is_multiple_of(split.step));
                assert!(split.resident_rows * row_bytes(columns) + split.reserve <= 7 * GIB);
            }
        }
    }

    #[test]
    fn another_designs_reserve_is_left_alone() {
        let room = Room { capacity: 8 * GIB, free: GIB, reserved: GIB - 1 };
        assert_eq!(Split::new((1 << 20, 64), room, |_| 0).unwrap().resident_rows, 0);
    }

    #[test]
    fn with_no_room_for_a_gram_it_is_whole_or_nothing() {
        assert_eq!(split((100, 40_000), 8 * GIB, 7 * GIB).unwrap().resident_rows, 100);
        assert_eq!(split((100_000, 40_000), 8 * GIB, 7 * GIB), None);
    }
}
