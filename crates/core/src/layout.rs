//! How a matrix is packed.

/// The order of a packed matrix's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// One column after another, as in faer, nalgebra and Fortran.
    ColMajor,
    /// One row after another, as in ndarray and C.
    RowMajor,
}
