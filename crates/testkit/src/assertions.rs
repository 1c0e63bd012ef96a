//! Comparisons of matrices and vectors, entry by entry.

use faer::mat::AsMatRef;
use faer::{Mat, MatRef};

/// A slice as a matrix of one column.
pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

/// Asserts that no entry is off by more than `tolerance` times its own expected size, so a 0 must
/// be exact. Where terms cancel, take `expected` from [`expect`](crate::expect).
#[track_caller]
pub fn assert_close(found: impl Matrix, expected: impl Expected, tolerance: f64) {
    let (values, scales) = expected.values_and_scales();
    assert_entries(found.as_mat_ref(), values, |a, b, at| {
        is_close(a, b, tolerance * scales[at].abs())
    });
}

/// [`assert_close`] for slices.
#[track_caller]
pub fn assert_close_vector(
    found: &[f64],
    expected: &(impl ExpectedVector + ?Sized),
    tolerance: f64,
) {
    assert_close(column(found), expected.as_column(), tolerance);
}

/// Asserts that every entry has the same bits.
#[track_caller]
pub fn assert_same_bits(found: impl Matrix, expected: impl Matrix) {
    assert_entries(found.as_mat_ref(), expected.as_mat_ref(), |a, b, _| a.to_bits() == b.to_bits());
}

/// A faer matrix or view, or a reference to one.
pub trait Matrix: AsMatRef<T = f64, Rows = usize, Cols = usize> {}

impl<M: AsMatRef<T = f64, Rows = usize, Cols = usize>> Matrix for M {}

/// Expected values, each with the scale that its error is relative to.
#[derive(Clone, Debug)]
pub struct Scaled {
    pub(crate) values: Mat<f64>,
    pub(crate) scales: Mat<f64>,
}

/// A [`Matrix`], whose entries are their own scales, or a [`Scaled`].
pub trait Expected {
    /// Two matrices of one shape.
    fn values_and_scales(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>);
}

impl<M: Matrix> Expected for M {
    fn values_and_scales(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        (self.as_mat_ref(), self.as_mat_ref())
    }
}

impl Expected for Scaled {
    fn values_and_scales(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        (self.values.as_ref(), self.scales.as_ref())
    }
}

impl Expected for &Scaled {
    fn values_and_scales(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        Scaled::values_and_scales(self)
    }
}

/// A slice, an array, a `Vec`, or a [`Scaled`] of one column.
pub trait ExpectedVector {
    /// The same as a matrix.
    fn as_column(&self) -> impl Expected;
}

impl<V: AsRef<[f64]> + ?Sized> ExpectedVector for V {
    fn as_column(&self) -> impl Expected {
        column(self.as_ref())
    }
}

impl ExpectedVector for Scaled {
    fn as_column(&self) -> impl Expected {
        self
    }
}

/// An allowance that is not finite allows nothing.
pub(crate) fn is_close(found: f64, expected: f64, allowance: f64) -> bool {
    found == expected || allowance.is_finite() && (found - expected).abs() <= allowance
}

#[track_caller]
fn assert_entries(
    found: MatRef<f64>,
    expected: MatRef<f64>,
    agree: impl Fn(f64, f64, (usize, usize)) -> bool,
) {
    let shape = found.shape();
    assert_eq!(shape, expected.shape(), "the shapes differ");
    for at in (0..shape.1).flat_map(|j| (0..shape.0).map(move |i| (i, j))) {
        let (a, b) = (found[at], expected[at]);
        assert!(agree(a, b, at), "entry {at:?} of {shape:?} is {a:e}, not {b:e}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "entry (1, 0) of (2, 1) is 2e-9, not 1e-9")]
    fn a_large_entry_does_not_hide_a_small_one() {
        assert_close_vector(&[1e9, 2e-9], &[1e9, 1e-9], 1e-6);
    }

    #[test]
    fn a_nan_or_an_infinite_allowance_passes_nothing() {
        assert!(is_close(1.5, 1.0, 0.5) && is_close(f64::INFINITY, f64::INFINITY, 0.0));
        assert!(!is_close(1.0, f64::INFINITY, f64::INFINITY) && !is_close(1.0, 2.0, f64::NAN));
        assert!(!is_close(f64::NAN, 1.0, 1.0) && !is_close(f64::NAN, f64::NAN, 1.0));
    }
}
