//! Xβ and Xᵀv, on the CPU and on the device.

use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::faer::Mat;
use gramlin_linalg_gpu::{Design, Error, Executor};
use gramlin_testkit::{Rng, assert_close_vector, device, executors, expect, for_all};
use proptest::prelude::*;

/// Compares both products with the reference, with and without a shift.
fn check_products(execs: &[Executor], rows: usize, columns: usize, seed: u64) {
    let mut rng = Rng::new(seed);
    let x = rng.matrix(rows, columns);
    let (beta, v, shift) = (rng.vector(columns), rng.vector(rows), rng.vector(columns));
    let shifted = reference::shifted(x.as_ref(), &shift);
    for exec in execs {
        let design = Design::new(exec, x.as_ref()).unwrap();
        for (design, x) in [(&design, &x), (&design.shifted(&shift).unwrap(), &shifted)] {
            assert_close_vector(&design.mul(&beta).unwrap(), &expect::mul(x, &beta), 1e-14);
            let expected = expect::mul(x.transpose(), &v);
            assert_close_vector(&design.transpose_mul(&v).unwrap(), &expected, 1e-14);
        }
    }
}

#[test]
fn agrees_with_the_reference() {
    let execs = executors();
    for_all(24, (1..400_usize, 1..80_usize, any::<u64>()), |(rows, columns, seed)| {
        check_products(&execs, rows, columns, seed);
    });
}

#[test]
fn both_sides_of_each_width_class() {
    let execs = executors();
    for edge in [1, 2, 4, 8, 16, 64, 128, 256, 512, 1024] {
        for columns in [edge, edge + 1] {
            check_products(&execs, 1, columns, 1);
            check_products(&execs, 9 + 9000 / columns, columns, 2);
        }
    }
    check_products(&execs, 5, 46_340, 3);
}

#[test]
fn slabs_longer_than_one_stage_of_v() {
    let execs = executors();
    check_products(&execs, 60_000, 1, 4);
    check_products(&execs, 11_000, 9, 4);
}

#[test]
fn the_shift_is_taken_before_the_product() {
    for exec in executors() {
        for columns in [1, 3] {
            let x = Mat::from_fn(5, columns, |i, _| 1e15 + i as f64);
            let design = Design::new(&exec, x.as_ref()).unwrap();
            let centred = design.shifted(&vec![1e15 + 2.0; columns]).unwrap();
            let expected = [-0.2, -0.1, 0.0, 0.1, 0.2].map(|entry| entry * columns as f64);
            assert_close_vector(&centred.mul(&vec![0.1; columns]).unwrap(), &expected, 1e-14);
            let product = centred.transpose_mul(&[0.1, 0.2, 0.3, 0.4, 0.5]).unwrap();
            assert_close_vector(&product, &vec![1.0; columns], 1e-14);
        }
    }
}

#[test]
fn overflow_in_one_entry_is_an_error_and_is_then_forgotten() {
    for exec in executors() {
        for columns in [1, 7, 1100] {
            let mut x = Mat::zeros(9, columns);
            x[(8, columns - 1)] = 1e300;
            let design = Design::new(&exec, x.as_ref()).unwrap();
            for product in [design.mul(&vec![1e10; columns]), design.transpose_mul(&[1e10; 9])] {
                assert!(
                    matches!(product, Err(Error::NonFinite { place: None, .. })),
                    "{product:?}"
                );
            }
            assert_eq!(design.mul(&vec![1.0; columns]).unwrap()[8], 1e300);
            assert_eq!(design.transpose_mul(&[1.0; 9]).unwrap()[columns - 1], 1e300);
        }
    }
}

#[test]
fn products_repeat_bit_for_bit() {
    let mut rng = Rng::new(5);
    let (x, beta, v) = (rng.matrix(3000, 21), rng.vector(21), rng.vector(3000));
    for exec in executors() {
        let design = Design::new(&exec, x.as_ref()).unwrap();
        let products = || (design.mul(&beta).unwrap(), design.transpose_mul(&v).unwrap());
        assert_eq!(products(), products());
    }
}

#[test]
#[ignore = "too slow for the simulator"]
fn full_sizes_on_the_device() {
    for (rows, columns) in [(9_000_000, 1), (2_000_000, 5), (500_000, 64), (8_000, 3_001)] {
        check_products(&[device()], rows, columns, 6);
    }
}
