use super::{Job, Operands};
use crate::simd::testing::{Level, for_each_layout, integers, matrix, reals, repeated, threads};
use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::Threads;

/// The product of two matrices, each with its shift.
fn product(
    level: Level,
    threads: &Threads,
    [x, y]: [(MatRef<'_, f64>, Option<&[f64]>); 2],
    weights: &[f64],
) -> Mat<f64> {
    let mut product = Mat::full(x.0.ncols(), y.0.ncols(), f64::NAN);
    let [x, y] = [x, y].map(|(x, shift)| Operands { x, shift, weights });
    level.dispatch(Job { threads, x, y, product: product.as_mut() }).unwrap();
    product
}

/// On integers every order of summation gives the reference's answer exactly.
fn assert_exact(threads: &Threads, n: usize, p: usize, q: usize) {
    let (x, y) = (matrix(&integers(1, n * p), n, p), matrix(&integers(2, n * q), n, q));
    let (x_shift, y_shift, weights) = (integers(3, p), integers(4, q), integers(5, n));
    let operands = [(x.as_ref(), Some(&x_shift[..])), (y.as_ref(), Some(&y_shift[..]))];
    let [x, y] = operands.map(|(x, shift)| reference::shifted(x, shift.unwrap()));
    let expected = reference::xt_diag_y(x.as_ref(), &weights, y.as_ref());
    for level in Level::all() {
        assert!(
            product(level, threads, operands, &weights) == expected,
            "{n} × {p}, {q}: {level:?}"
        );
    }
}

#[test]
fn empty_and_ragged_shapes_are_exact_at_every_level() {
    for (p, q) in [(0, 0), (0, 3), (3, 0), (1, 1), (1, 9), (4, 4), (13, 2), (8, 17), (25, 25)] {
        for n in [0, 1, 7, 69, 137, 275] {
            assert_exact(&threads(1), n, p, q);
        }
    }
}

#[test]
fn many_chunks_bands_strips_and_blocks_are_exact() {
    for (n, p, q) in [(30_001, 3, 2), (403, 150, 31), (300, 5, 400)] {
        assert_exact(&threads(5), n, p, q);
    }
    assert_exact(&threads(1), 2, 1061, 1040);
}

#[test]
fn bits_depend_on_neither_layout_nor_threads() {
    let pools = [threads(1), threads(2), threads(3), threads(16)];
    for (n, p, q) in [(211, 7, 19), (30_003, 4, 1), (450, 131, 40)] {
        let (x, y) = (matrix(&reals(1, n * p), n, p), matrix(&reals(2, n * q), n, q));
        let (weights, mut pools) = (reals(3, n), pools.iter().cycle());
        let mut next = |x: MatRef<f64>, y: MatRef<f64>| {
            product(Level::best(), pools.next().unwrap(), [(x, None), (y, None)], &weights)
        };
        let first = next(x.as_ref(), y.as_ref());
        for_each_layout(x.as_ref(), |x| assert!(next(x, y.as_ref()) == first, "{n} × {p}, {q}"));
        for_each_layout(y.as_ref(), |y| assert!(next(x.as_ref(), y) == first, "{n} × {p}, {q}"));
    }
}

#[test]
fn strides_may_be_zero() {
    let (line, weights) = (integers(1, 13), integers(2, 13));
    let [x, y] = repeated(&line, 13);
    let found = product(Level::best(), &threads(1), [(x, None), (y, None)], &weights);
    assert!(found == reference::xt_diag_y(x, &weights, y));
}
