use super::{Job, Planning, Weigher};
use crate::design::OnHost;
use crate::simd::testing::{Level, for_each_layout, integers, matrix, reals, repeated, threads};
use faer::{Mat, MatRef, mat};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::Threads;
use gramlin_testkit::{assert_close, expect};

fn gram(
    level: Level,
    threads: &Threads,
    x: MatRef<'_, f64>,
    shift: Option<&[f64]>,
    weights: &[f64],
) -> Mat<f64> {
    let mut gram = Mat::full(x.ncols(), x.ncols(), f64::NAN);
    let plan = &level.dispatch(Planning { threads, shape: x.shape() });
    let mut weighers: Vec<&[f64]> = plan.tasks().map(|(rows, _)| &weights[rows]).collect();
    let weighers = weighers.iter_mut().map(|weigher| weigher as &mut dyn Weigher).collect();
    level
        .dispatch(Job { threads, x: OnHost { x, shift }, plan, weighers, gram: gram.as_mut() })
        .unwrap();
    gram
}

/// On integers every order of summation gives the reference's answer exactly.
fn assert_exact(levels: &[Level], threads: &Threads, n: usize, p: usize) {
    let x = matrix(&integers(1, n * p), n, p);
    let (shift, weights) = (integers(2, p), integers(3, n));
    let expected = reference::gram(reference::shifted(x.as_ref(), &shift).as_ref(), &weights);
    for &level in levels {
        let found = gram(level, threads, x.as_ref(), Some(&shift), &weights);
        assert!(found == expected, "{n} × {p}, {level:?}");
    }
}

#[test]
fn a_known_gram_with_signed_weights() {
    let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
    let mut found = Mat::zeros(2, 2);
    super::gram(&threads(1), x.as_ref(), None, &[2.0, -0.25, 2.0], found.as_mut()).unwrap();
    assert_eq!(found, mat![[3.75, 3.75], [3.75, 7.75]]);
}

#[test]
fn empty_and_ragged_shapes_are_exact_at_every_level() {
    for p in (0..=26).chain([33, 49]) {
        for n in [0, 1, 2, 7, 8, 69, 136, 137, 275] {
            assert_exact(&Level::all(), &threads(1), n, p);
        }
    }
}

#[test]
fn many_chunks_bands_and_blocks_are_exact() {
    for (n, p) in [(70_001, 3), (9001, 21), (403, 150)] {
        assert_exact(&Level::all(), &threads(5), n, p);
    }
    assert_exact(&Level::all(), &threads(1), 3, 1061);
    assert_exact(&[Level::best(), Level::Native(pulp::Arch::Scalar)], &threads(1), 203, 530);
}

#[test]
fn any_shape_is_exact_on_any_number_of_threads() {
    let levels = Level::all();
    let cases = (0..levels.len(), 1..9_usize, 0..700_usize, 0..140_usize);
    gramlin_testkit::for_all(24, cases, |(level, count, n, p)| {
        assert_exact(&[levels[level]], &threads(count), n, p);
    });
}

#[test]
fn bits_depend_on_neither_layout_nor_threads() {
    let pools = [threads(1), threads(2), threads(3), threads(16)];
    let small = Level::all().into_iter().flat_map(|level| [(level, 45, 7), (level, 211, 19)]);
    let large = [(50_003, 4), (8200, 18), (450, 131)].map(|(n, p)| (Level::best(), n, p));
    for (level, n, p) in small.chain(large) {
        let (x, shift, weights) = (matrix(&reals(1, n * p), n, p), reals(2, p), reals(3, n));
        let first = gram(level, &pools[0], x.as_ref(), Some(&shift), &weights);
        assert_close(&first, expect::gram(reference::shifted(x.as_ref(), &shift), &weights), 1e-14);
        assert!(first == first.transpose(), "{n} × {p} is not symmetric");
        let mut pools = pools.iter().cycle();
        for_each_layout(x.as_ref(), |x| {
            let threads = pools.next().unwrap();
            let found = gram(level, threads, x, Some(&shift), &weights);
            let strides = (x.row_stride(), x.col_stride());
            assert!(found == first, "{n} × {p}, strides {strides:?}, {level:?}, {threads:?}");
        });
    }
}

#[test]
fn strides_may_be_zero() {
    for (len, times) in [(5, 300), (13, 9)] {
        for x in repeated(&integers(1, len), times) {
            let weights = integers(2, x.nrows());
            let found = gram(Level::best(), &threads(1), x, None, &weights);
            assert!(found == reference::gram(x, &weights), "{:?}", x.shape());
        }
    }
}

#[test]
fn the_shift_is_subtracted_before_multiplying() {
    for p in [2, 11] {
        let x = Mat::from_fn(5, p, |i, _| 1e9 + i as f64);
        let shift = vec![1e9 + 2.0; p];
        let found = gram(Level::best(), &threads(1), x.as_ref(), Some(&shift), &[1.0; 5]);
        assert_eq!(found, Mat::full(p, p, 10.0));
    }
}

#[test]
fn a_nan_of_weight_zero_reaches_its_own_row_and_column() {
    for level in Level::all() {
        for (p, row, column) in [(3, 0, 1), (3, 20, 2), (14, 0, 0), (14, 20, 13)] {
            let mut x = Mat::full(21, p, 1.0);
            x[(row, column)] = f64::NAN;
            let found = gram(level, &threads(1), x.as_ref(), None, &[0.0; 21]);
            for (i, j) in (0..p).flat_map(|i| (0..p).map(move |j| (i, j))) {
                assert_eq!(found[(i, j)].is_nan(), i == column || j == column, "{level:?}");
            }
            // Nothing of it is left in the thread's packing buffer.
            assert_exact(&[level], &threads(1), 20, p - 1);
        }
    }
}

/// Equal terms round alike, so their errors add up: by ε/2 for each term of a run and for each run.
#[test]
fn a_long_sum_of_equal_terms_is_taken_in_short_runs() {
    const ROWS: usize = 30_000;
    for (level, p) in Level::all().into_iter().flat_map(|level| [(level, 2), (level, 9)]) {
        for weight in [0.1, 0.3, 0.7] {
            let found =
                gram(level, &threads(1), Mat::ones(ROWS, p).as_ref(), None, &vec![weight; ROWS]);
            assert_close(found, Mat::full(p, p, weight * ROWS as f64), 300.0 * f64::EPSILON);
        }
    }
}
