//! Comparisons of matrices and vectors.

use faer::MatRef;
use faer::mat::AsMatRef;

/// A slice as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

/// Asserts that no entry is off by more than `tolerance` times the largest expected one.
#[track_caller]
pub fn assert_close(found: impl Matrix, expected: impl Matrix, tolerance: f64) {
    let allowed = tolerance * expected.as_mat_ref().norm_max();
    assert_entries(found.as_mat_ref(), expected.as_mat_ref(), |a, b| (a - b).abs() <= allowed);
}

/// [`assert_close`] for slices.
#[track_caller]
pub fn assert_close_vector(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_close(column(found), column(expected), tolerance);
}

/// Asserts that every entry has the same bits.
#[track_caller]
pub fn assert_same_bits(found: impl Matrix, expected: impl Matrix) {
    assert_entries(found.as_mat_ref(), expected.as_mat_ref(), |a, b| a.to_bits() == b.to_bits());
}

/// A faer matrix or view, or a reference to one.
pub trait Matrix: AsMatRef<T = f64, Rows = usize, Cols = usize> {}

impl<M: AsMatRef<T = f64, Rows = usize, Cols = usize>> Matrix for M {}

#[track_caller]
fn assert_entries(found: MatRef<f64>, expected: MatRef<f64>, agree: impl Fn(f64, f64) -> bool) {
    assert_eq!(found.shape(), expected.shape(), "the shapes differ");
    for j in 0..found.ncols() {
        for i in 0..found.nrows() {
            let (a, b, shape) = (found[(i, j)], expected[(i, j)], found.shape());
            assert!(agree(a, b), "entry ({i}, {j}) of {shape:?} is {a:e}, not {b:e}");
        }
    }
}
