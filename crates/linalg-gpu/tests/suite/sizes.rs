//! Large inputs. The ignored ones need a real GPU or many gigabytes.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use gramlin_linalg_gpu::{Design, Error, Executor, Place};
use gramlin_testkit::{Rng, device, executors};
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

/// Wrong entries have been reported in such products, and our threaded Cholesky is built on them.
#[test]
#[ignore = "takes a trillion operations"]
fn faers_threaded_products_with_zero_blocks_are_exact() {
    const N: usize = 4999;
    let entry = |i, j| if i < N / 2 && j > N / 3 { 0.0 } else { ((3 * i + j * j) % 7) as f64 };
    let (columns, rows) = (Mat::from_fn(N, N, entry), Mat::from_fn(N, N, |j, i| entry(i, j)));
    let (columns, rows) = (columns.as_ref(), rows.transpose());
    // Every sum is a small integer, so (AA)v = A(Av) holds exactly.
    let times = |a: MatRef<f64>, v: &[f64]| -> Vec<f64> {
        a.row_iter().map(|row| row.iter().zip(v).map(|(a, v)| a * v).sum()).collect()
    };
    let v: Vec<f64> = (0..N).map(|i| (1 + i * i % 1009) as f64).collect();
    let expected = times(rows, &times(rows, &v));
    for (left, right) in [(columns, columns), (rows, rows), (columns, rows), (rows, columns)] {
        let mut product = Mat::zeros(N, N);
        matmul(&mut product, Accum::Replace, left, right, 1.0, Par::rayon(4));
        assert!(times(product.as_ref(), &v) == expected);
    }
}
