use super::Job;
use crate::simd::testing::{Level, for_each_layout, integers, matrix, reals, repeated, threads};
use faer::{MatRef, mat};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::Threads;

/// Xβ and Xᵀv.
fn products(
    level: Level,
    threads: &Threads,
    x: MatRef<'_, f64>,
    shift: Option<&[f64]>,
    [beta, v]: [&[f64]; 2],
) -> [Vec<f64>; 2] {
    [(false, beta, x.nrows()), (true, v, x.ncols())].map(|(transposed, factors, len)| {
        let mut out = vec![f64::NAN; len];
        level.dispatch(Job { threads, x, shift, transposed, factors, out: &mut out }).unwrap();
        out
    })
}

/// On integers every order of summation gives the reference's answer exactly.
fn assert_exact(levels: &[Level], threads: &Threads, n: usize, p: usize) {
    let x = matrix(&integers(1, n * p), n, p);
    let (shift, beta, v) = (integers(2, p), integers(3, p), integers(4, n));
    let shifted = reference::shifted(x.as_ref(), &shift);
    for (shift, meant) in [(None, x.as_ref()), (Some(&shift[..]), shifted.as_ref())] {
        let expected = [reference::mul(meant, &beta), reference::transpose_mul(meant, &v)];
        for_each_layout(x.as_ref(), |x| {
            for &level in levels {
                let found = products(level, threads, x, shift, [&beta, &v]);
                let strides = (x.row_stride(), x.col_stride());
                assert!(found == expected, "{n} × {p}, strides {strides:?}, {level:?}");
            }
        });
    }
}

#[test]
fn known_products() {
    let x = mat![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let (mut fitted, mut moments) = ([0.0; 3], [0.0; 2]);
    super::mul(&threads(1), x.as_ref(), None, &[2.0, -1.0], &mut fitted).unwrap();
    super::transpose_mul(&threads(1), x.as_ref(), None, &[1.0, 2.0, 3.0], &mut moments).unwrap();
    assert_eq!((fitted, moments), ([0.0, 2.0, 4.0], [22.0, 28.0]));
}

#[test]
fn empty_and_ragged_shapes_are_exact_at_every_level() {
    for p in [0, 1, 2, 3, 4, 5, 8, 11, 12, 13, 16, 27] {
        for n in [0, 1, 2, 7, 8, 29, 261] {
            assert_exact(&Level::all(), &threads(1), n, p);
        }
    }
}

#[test]
fn tall_square_and_wide_shapes_are_exact_in_many_tasks() {
    for (n, p) in [(60_001, 3), (13_001, 14), (431, 433), (5, 40_003)] {
        assert_exact(&[Level::best()], &threads(3), n, p);
    }
}

#[test]
fn bits_do_not_depend_on_the_threads() {
    let pools = [threads(1), threads(2), threads(7)];
    for (n, p) in [(90_001, 3), (9001, 30), (9, 30_001)] {
        let x = matrix(&reals(1, n * p), n, p);
        let (shift, beta, v) = (reals(2, p), reals(3, p), reals(4, n));
        for_each_layout(x.as_ref(), |x| {
            let run = |threads| products(Level::best(), threads, x, Some(&shift), [&beta, &v]);
            let [one, two, seven] = pools.each_ref().map(run);
            assert!(one == two && one == seven, "{n} × {p}");
        });
    }
}

#[test]
fn strides_may_be_zero() {
    for x in repeated(&integers(1, 13), 300) {
        let (beta, v) = (integers(2, x.ncols()), integers(3, x.nrows()));
        let found = products(Level::best(), &threads(1), x, None, [&beta, &v]);
        assert_eq!(found, [reference::mul(x, &beta), reference::transpose_mul(x, &v)]);
    }
}

#[test]
fn a_factor_of_zero_does_not_hide_a_nan() {
    let mut x = matrix(&integers(1, 9 * 13), 9, 13);
    x[(2, 5)] = f64::NAN;
    for_each_layout(x.as_ref(), |x| {
        let found = products(Level::best(), &threads(1), x, None, [&[0.0; 13], &[0.0; 9]]);
        assert_eq!(found.map(|out| out.iter().position(|e| e.is_nan())), [Some(2), Some(5)]);
    });
}
