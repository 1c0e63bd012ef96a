//! What an LU twin is asked to do.

use gramlin_core::Layout;

/// What becomes of the rows that pivoting exchanges. Each form of pivots is the other's inverse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RowInterchange {
    /// Rows stay where they are, and `pivots[row]` is that row's final position.
    Logical,
    /// Rows end in pivoted order, and `pivots[position]` is the row that was there at first.
    #[default]
    Physical,
}

/// The knobs, all within their ranges.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<T> {
    pub(crate) layout: Layout,
    pub(crate) interchange: RowInterchange,
    pub(crate) relative_pivot_threshold: T,
    pub(crate) singular_floor: T,
    /// `None` is the tuned choice.
    pub(crate) rows_per_thread: Option<usize>,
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
