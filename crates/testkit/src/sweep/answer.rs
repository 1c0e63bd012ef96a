//! Results as plain numbers, so that any two can be compared.

use crate::assertions::is_close;
use faer::Mat;

/// A result that a [`Sweep`](crate::Sweep) can compare.
pub trait Answer {
    /// All of its numbers, in a fixed order.
    fn numbers(&self) -> Vec<f64>;
}

macro_rules! scalars {
    ($($scalar:ty),*) => {$(
        impl Answer for $scalar {
            fn numbers(&self) -> Vec<f64> {
                vec![*self as f64]
            }
        }
    )*};
}
scalars!(f64, f32, i32, usize);

impl Answer for Mat<f64> {
    fn numbers(&self) -> Vec<f64> {
        self.col_iter().flat_map(|column| column.iter().copied()).collect()
    }
}

impl<T: Answer> Answer for Vec<T> {
    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

impl<A: Answer, B: Answer> Answer for (A, B) {
    fn numbers(&self) -> Vec<f64> {
        [self.0.numbers(), self.1.numbers()].concat()
    }
}

/// Whether each number is within `tolerance` times its expected size, or both are NaN.
pub(super) fn agree(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let agrees =
        |(&a, &b): (&f64, &f64)| is_close(a, b, tolerance * b.abs()) || a.is_nan() && b.is_nan();
    found.len() == expected.len() && found.iter().zip(expected).all(agrees)
}
