//! Large inputs. The ignored ones need a real GPU or many gigabytes.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{Design, Error, Executor, Place};
use gramlin_testkit::{Rng, assert_close_vector, device, executors};
use std::sync::atomic::{AtomicBool, Ordering};

fn assert_slope_of_three(exec: &Executor, n: usize) {
    let x = Mat::from_fn(n, 1, |i, _| (i % 7) as f64);
    let design = Design::new(exec, &x).unwrap();
    let rhs = design.transpose_mul(&design.mul(&[3.0]).unwrap()).unwrap();
    let slope = design.solve_normal_equations(&vec![1.0; n], &rhs, 0.0).unwrap()[0];
    assert!((slope - 3.0).abs() < 1e-14, "{slope}");
    assert!(exec.stats().device_bytes < (17 * n + (1 << 20)) as u64);
}

#[test]
fn a_single_long_column() {
    assert_slope_of_three(&Executor::cpu(), 2_000_000);
    assert_slope_of_three(&device(), 20_000);
}

/// More rows than one panel holds, and more bytes than are staged at once.
const SEVERAL_PANELS: usize = (1 << 23) + 77;

#[test]
fn panels_add_up_and_rows_keep_their_numbers() {
    let mut x = Mat::from_fn(SEVERAL_PANELS, 1, |i, _| (i % 3) as f64);
    let w: Vec<f64> = (0..SEVERAL_PANELS).map(|i| (i % 5) as f64).collect();
    let expected: f64 = x.col(0).iter().zip(&w).map(|(x, w)| x * x * w).sum();
    assert_eq!(Design::new(&device(), &x).unwrap().gram(&w).unwrap()[(0, 0)], expected);

    let row = SEVERAL_PANELS - 5;
    x[(row, 0)] = f64::NAN;
    let error = Design::new(&device(), &x).unwrap().transpose_mul(&w).unwrap_err();
    assert!(matches!(error, Error::NonFinite { place, .. } if place == Some(Place::Entry(row, 0))));
}

fn assert_repeats_beside_other_work(exec: &Executor, (n, p): (usize, usize), repeats: usize) {
    let mut rng = Rng::new(1);
    let (x, w, rhs) = (rng.matrix(n, p), rng.weights(n), rng.vector(p));
    let (design, other) =
        (Design::new(exec, &x).unwrap(), Design::new(exec, x.subcols(0, 9)).unwrap());
    let (solve, done) = (|| design.solve_normal_equations(&w, &rhs, 0.1), AtomicBool::new(false));
    let answers: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                other.gram(&w).unwrap();
            }
        });
        let answers = (0..repeats).map(|_| solve()).collect();
        done.store(true, Ordering::Relaxed);
        answers
    });
    let alone = Ok(solve().unwrap());
    assert!(answers.iter().all(|answer| *answer == alone));
}

#[test]
fn a_solve_repeats_its_bits_beside_other_work() {
    assert_repeats_beside_other_work(&Executor::cpu(), (5000, 300), 5);
    assert_repeats_beside_other_work(&device(), (200, 70), 3);
}

#[test]
#[ignore = "full size, for a real GPU"]
fn full_size_solves_repeat_their_bits_and_span_panels() {
    for exec in executors() {
        assert_repeats_beside_other_work(&exec, (50_000, 300), 100);
        assert_slope_of_three(&exec, 3 * SEVERAL_PANELS);
    }
}

#[test]
#[ignore = "takes 18 GB on a real GPU"]
fn a_gram_past_two_billion_elements() {
    const N: usize = 4_300_000;
    let mut column = vec![1.0; N];
    column[N - 1] = 3.0;
    // SAFETY: a column stride of 0 repeats `column`, which has N entries.
    let x = unsafe { MatRef::from_raw_parts(column.as_ptr(), N, 512, 1, 0) };
    for exec in executors() {
        let gram = Design::new(&exec, x).unwrap().gram(&vec![1.0; N]).unwrap();
        assert!(gram == Mat::full(512, 512, 4_300_008.0));
    }
}

/// Wrong entries have been reported in such products of order 5018, and our threaded Cholesky is
/// built on them. faer shares out the result by its rows and columns, so those are at full size. It
/// takes the depth 512 at a time: the first slice replaces the result, and all others add to it.
#[test]
fn faers_threaded_products_with_zero_blocks_are_exact() {
    const ORDER: usize = 5018;
    const DEPTH: usize = 530;
    let layouts = |rows: usize, columns: usize| {
        let is_zero = |i, j| i < rows / 2 && j > columns / 3;
        let entry = |i, j| if is_zero(i, j) { 0.0 } else { ((3 * i + j * j) % 7) as f64 };
        (Mat::from_fn(rows, columns, entry), Mat::from_fn(columns, rows, |j, i| entry(i, j)))
    };
    let (a, b) = (layouts(ORDER, DEPTH), layouts(DEPTH, ORDER));
    // Every sum is a small integer, so vᵀ(AB) = (vᵀA)B holds exactly.
    let times = |v: &[f64], a: &Mat<f64>| reference::transpose_mul(a.as_ref(), v);
    let v: Vec<f64> = (0..ORDER).map(|i| (1 + i * i % 1009) as f64).collect();
    let (expected, mut product) = (times(&times(&v, &a.0), &b.0), Mat::zeros(ORDER, ORDER));
    for left in [a.0.as_ref(), a.1.transpose()] {
        for right in [b.0.as_ref(), b.1.transpose()] {
            product.fill(f64::NAN);
            matmul(&mut product, Accum::Replace, left, right, 1.0, Par::rayon(4));
            assert_close_vector(&times(&v, &product), &expected, 0.0);
        }
    }
}
