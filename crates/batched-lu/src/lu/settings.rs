//! What an LU twin is asked to do.

use crate::float::{from_f64, smallest_normal, to_f64};
use bytemuck::cast;
use gramlin_core::internal::invalid_argument;
use gramlin_core::{Layout, Result, Scalar};

/// What becomes of the rows that pivoting exchanges. Each form of pivots is the other's inverse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RowInterchange {
    /// Rows stay where they are, and `pivots[row]` is that row's final position.
    Logical,
    /// Rows end in pivoted order, and `pivots[position]` is the row that was there at first.
    #[default]
    Physical,
}

/// The options. A twin gets them only after [`Settings::check`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<T> {
    pub(crate) layout: Layout,
    pub(crate) interchange: RowInterchange,
    pub(crate) relative_pivot_threshold: T,
    pub(crate) singular_floor: T,
    pub(crate) refuse_noise_pivots: bool,
    pub(crate) refines: bool,
    /// `None` is the tuned choice.
    pub(crate) rows_per_thread: Option<usize>,
}

impl<T: Scalar> Settings<T> {
    /// The defaults, which give LAPACK's pivots.
    pub(crate) fn new(layout: Layout) -> Self {
        Self {
            layout,
            interchange: RowInterchange::default(),
            relative_pivot_threshold: from_f64(1.0),
            singular_floor: smallest_normal(),
            refuse_noise_pivots: true,
            refines: false,
            rows_per_thread: None,
        }
    }

    /// The same, once `T` is known to be `U`.
    #[inline(always)]
    pub(crate) fn cast<U: Scalar>(&self) -> Settings<U> {
        let Self { layout, interchange, refuse_noise_pivots, refines, rows_per_thread, .. } = *self;
        Settings {
            layout,
            interchange,
            relative_pivot_threshold: cast(self.relative_pivot_threshold),
            singular_floor: cast(self.singular_floor),
            refuse_noise_pivots,
            refines,
            rows_per_thread,
        }
    }

    /// Refuses an option that is out of its range.
    pub(crate) fn check(&self) -> Result<()> {
        let (threshold, floor) = (self.relative_pivot_threshold, self.singular_floor);
        if !(to_f64(threshold) > 0.0 && to_f64(threshold) <= 1.0) {
            let reason = format!("{threshold:?}; it must be above 0 and at most 1");
            return Err(invalid_argument("relative pivot threshold", reason));
        }
        if !(to_f64(floor) > 0.0 && to_f64(floor).is_finite()) {
            let reason = format!("{floor:?}; it must be finite and above 0");
            return Err(invalid_argument("singular floor", reason));
        }
        if self.rows_per_thread == Some(0) {
            return Err(invalid_argument("rows per thread", "0; at least 1 is needed"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Overwrites the matrices with their factors, writes the pivots, and solves if there are
    /// right-hand sides.
    Factorize,
    /// Solves from factors and pivots, which it only reads and does not trust.
    Substitute,
    /// Solves, only reads the matrices, and has no pivots.
    SolveOnce,
}
