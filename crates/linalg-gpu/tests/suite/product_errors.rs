//! Bad input to the plain products gets the same error on both sides.

use crate::placed::{Placed, typical_arrangements};
use crate::products::triangular;
use faer::{Mat, MatRef, mat};
use gramlin_linalg_gpu::{
    Error, Layout, MatrixBatch, MatrixBatchMut, Result, Triangle, batched_gemm, batched_gemm_into,
    gemm, gemm_into, gemv, gemv_into, trsm, trsm_inplace,
};
use gramlin_testkit::{Rng, executors};

#[track_caller]
fn assert_non_finite<T>(outcome: Result<T>, expected: &str) {
    let error = outcome.map(drop).unwrap_err();
    assert!(matches!(error, Error::NonFinite { .. }), "{error}");
    assert_eq!(error.to_string(), format!("NaN or infinity in {expected}"));
}

/// `matrix` with `bad` at (1, 2), and at a place that comes earlier by columns only.
fn spoilt(matrix: &Mat<f64>, bad: f64) -> Mat<f64> {
    let mut matrix = matrix.clone();
    (matrix[(1, 2)], matrix[(3, 0)]) = (bad, bad);
    matrix
}

fn ones(rows: usize, columns: usize) -> MatRef<'static, f64> {
    MatRef::from_repeated_ref(&1.0, rows, columns)
}

#[test]
fn a_nan_or_infinity_is_named_even_if_only_zeros_multiply_it() {
    let (zero, huge) = (Mat::zeros(4, 4), Mat::full(4, 4, 1e200));
    for exec in &executors() {
        for (how, bad) in
            typical_arrangements().zip([f64::NAN, f64::INFINITY, -f64::INFINITY].repeat(2))
        {
            let mut bad = Placed::one(exec, how, &spoilt(&huge, bad));
            assert_non_finite(gemm(exec, bad.view(), &zero), "the left factor at row 1, column 2");
            assert_non_finite(gemm(exec, &zero, bad.view()), "the right factor at row 1, column 2");
            assert_non_finite(gemv(exec, bad.view(), &[0.0; 4]), "the matrix at row 1, column 2");
            // The overflow in every entry does not hide the place.
            let updated = gemm_into(exec, 1.0, &huge, &huge, 0.5, bad.view_mut());
            assert_non_finite(updated, "the output at row 1, column 2");
        }
        let bad = [0.0, 0.0, f64::NAN, 0.0];
        assert_non_finite(gemv(exec, &zero, &bad), "the vector at index 2");
        assert_non_finite(
            gemv_into(exec, 1.0, &zero, &[0.0; 4], 1.0, &mut { bad }),
            "the output at index 2",
        );
        assert_non_finite(gemm(exec, &huge, &huge), "the product");
        assert_non_finite(gemm_into(exec, f64::NAN, &zero, &zero, 0.0, zero.clone()), "alpha");
        assert_non_finite(gemm_into(exec, 1.0, &zero, &zero, f64::INFINITY, zero.clone()), "beta");
    }
}

#[test]
fn what_a_zero_scales_is_not_read() {
    for exec in &executors() {
        let (nan, mut c) = (Mat::full(2, 2, f64::NAN), Mat::ones(2, 2));
        gemm_into(exec, 0.0, &nan, &nan, 3.0, &mut c).unwrap();
        assert_eq!(c, Mat::full(2, 2, 3.0));
        let mut y = [f64::NAN; 2];
        gemv_into(exec, 1.0, ones(2, 0), &[0.0; 0], 0.0, &mut y).unwrap();
        assert_eq!(y, [0.0; 2]);
    }
}

#[test]
fn a_bad_item_is_named_and_leaves_the_others_right() {
    let (good, zero) = (Mat::ones(4, 4), Mat::zeros(4, 4));
    let bad = spoilt(&good, f64::NAN);
    for exec in &executors() {
        for how in typical_arrangements() {
            let a = Placed::new(exec, how, (4, 4), &[good.clone(), bad.clone(), good.clone()]);
            let mut c = Placed::new(exec, how, (4, 4), &vec![zero.clone(); 3]);
            let b = MatrixBatch::shared(&good);
            let outcome = batched_gemm_into(exec, 1.0, a.batch(), b, 0.0, c.batch_mut());
            assert_non_finite(outcome, "the left factor at item 1, row 1, column 2");
            assert_eq!([&c.items()[0], &c.items()[2]], [&Mat::full(4, 4, 4.0); 2]);
            let outcome = batched_gemm(exec, MatrixBatch::shared(&bad), a.batch());
            assert_non_finite(outcome, "the left factor at row 1, column 2");
        }
    }
}

#[test]
fn a_triangle_that_cannot_be_divided_by_is_named() {
    let (good, zero) = (triangular(&mut Rng::new(1), Triangle::Lower, 4), Mat::zeros(4, 4));
    for exec in &executors() {
        for how in typical_arrangements() {
            let solve = |changes: &[((usize, usize), f64)]| {
                let mut a = good.clone();
                changes.iter().for_each(|&(at, entry)| a[at] = entry);
                trsm(exec, Triangle::Lower, Placed::one(exec, how, &a).view(), &zero)
            };
            let singular = solve(&[((2, 2), -0.0), ((3, 3), 0.0)]);
            assert!(matches!(singular, Err(Error::Singular { pivot: 2, .. })), "{singular:?}");
            assert_non_finite(solve(&[((3, 3), f64::INFINITY)]), "the matrix at row 3, column 3");
            assert_non_finite(solve(&[((3, 1), f64::NAN)]), "the matrix at row 3, column 1");

            let mut b = Placed::one(exec, how, &spoilt(&zero, f64::NAN));
            let place = "the right-hand sides at row 1, column 2";
            assert_non_finite(trsm(exec, Triangle::Upper, good.transpose(), b.view()), place);
            assert_non_finite(
                trsm_inplace(exec, Triangle::Upper, good.transpose(), b.view_mut()),
                place,
            );
        }
        assert_non_finite(
            trsm(exec, Triangle::Lower, mat![[1e-200]], mat![[1e200]]),
            "the solution",
        );
    }
}

#[test]
fn wrong_shapes_are_refused() {
    let (values, mut out) = ([0.0; 3], [0.0; 3]);
    let batch = |count: usize| {
        MatrixBatch::packed(&values[..count], [count, 1, 1], Layout::ColMajor).unwrap()
    };
    for exec in &executors() {
        let three = MatrixBatchMut::packed(&mut out, [3, 1, 1], Layout::ColMajor).unwrap();
        for outcome in [
            gemm(exec, ones(1, 2), ones(3, 1)).map(drop),
            gemm_into(exec, 1.0, ones(2, 1), ones(1, 1), 0.0, Mat::zeros(3, 1)),
            gemm_into(exec, 1.0, ones(0, 1), ones(1, 2), 0.0, Mat::zeros(0, 3)),
            batched_gemm(exec, batch(2), batch(3)).map(drop),
            batched_gemm_into(exec, 1.0, batch(2), batch(2), 0.0, three),
            gemv(exec, ones(1, 2), &values).map(drop),
            gemv_into(exec, 1.0, ones(2, 3), &values, 0.0, &mut [0.0; 3]),
            trsm(exec, Triangle::Lower, ones(2, 3), ones(2, 1)).map(drop),
            trsm_inplace(exec, Triangle::Upper, ones(2, 2), Mat::zeros(3, 0)),
        ] {
            let is_refused =
                matches!(outcome, Err(Error::ShapeMismatch { expected: 2, found: 3, .. }));
            assert!(is_refused, "{outcome:?}");
        }
    }
}

#[test]
fn sizes_past_32_bits_are_named_and_a_result_too_large_is_an_error() {
    const PAST: usize = 1 << 31;
    let repeated =
        |count, order| MatrixBatch::strided(&[1.0], [count, order, order], [0; 3]).unwrap();
    for exec in &executors() {
        for (outcome, name) in [
            (gemm(exec, ones(PAST, 1), ones(1, 1)).map(drop), "number of rows"),
            (gemm(exec, ones(1, 1), ones(1, PAST)).map(drop), "number of columns"),
            (gemm(exec, ones(1, PAST), ones(PAST, 1)).map(drop), "inner dimension"),
            (gemm(exec, ones(PAST - 1, 1), ones(1, PAST - 1)).map(drop), "size"),
            (gemv(exec, ones(PAST, 1), &[1.0]).map(drop), "number of rows"),
            (batched_gemm(exec, repeated(PAST, 1), repeated(PAST, 1)).map(drop), "number of items"),
            (trsm(exec, Triangle::Lower, ones(PAST, PAST), ones(PAST, 1)).map(drop), "order"),
            (trsm(exec, Triangle::Lower, ones(1, 1), ones(1, PAST)).map(drop), "right-hand sides"),
        ] {
            let error = outcome.unwrap_err();
            assert!(
                matches!(error, Error::TooLarge { what, .. } if what.contains(name)),
                "{error}"
            );
        }
        for outcome in [
            gemm(exec, ones(1 << 28, 1), ones(1, 1 << 28)).map(drop),
            batched_gemm(exec, repeated(1 << 30, 1 << 13), repeated(1 << 30, 1 << 13)).map(drop),
            trsm(exec, Triangle::Lower, ones(1 << 28, 1 << 28), ones(1 << 28, 1 << 28)).map(drop),
        ] {
            assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
        }
    }
}
