//! Every public operation that can reach the device, with each of its calls failed in turn.

/// Makes a test of each row.
macro_rules! table {
    ($($name:ident = $sweep:expr,)*) => {$(
        #[test]
        fn $name() {
            $sweep;
        }
    )*};
}

mod arrow;
mod batches;
mod designs;
mod engine;
mod factors;
mod fits;
mod products;
mod runtime;

use faer::Mat;
use gramlin_testkit::Rng;

fn matrix(rows: usize, columns: usize) -> Mat<f64> {
    Rng::new((rows * 1000 + columns) as u64).matrix(rows, columns)
}

fn positive(len: usize) -> Vec<f64> {
    Rng::new(len as u64).weights(len)
}

fn definite(order: usize) -> Mat<f64> {
    Mat::from_fn(order, order, |i, j| if i == j { 2.0 + i as f64 } else { 0.5 / (i + j) as f64 })
}
