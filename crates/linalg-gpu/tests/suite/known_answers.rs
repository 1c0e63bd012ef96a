//! Small inputs whose answers are known, on the CPU and with the device forced.

use faer::{Mat, MatRef, mat};
use gramlin_linalg_gpu::{Design, DeviceVector, Error, Layout, Penalty, Place};
use gramlin_testkit::{assert_close_vector, assert_same_bits, executors};

fn line() -> Mat<f64> {
    mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]]
}

#[test]
fn signed_weights_are_used_as_they_are() {
    for exec in executors() {
        let design = Design::from_owned(&exec, line()).unwrap();
        let w = [2.0, -0.25, 2.0];
        assert_eq!(design.gram(&w).unwrap(), mat![[3.75, 3.75], [3.75, 7.75]]);
        let beta = design.solve_normal_equations(&w, &[7.5, 11.5], 0.0).unwrap();
        assert_close_vector(&beta, &[1.0, 1.0], 1e-14);
    }
}

#[test]
fn a_failed_solve_names_its_pivot_and_changes_nothing() {
    for exec in executors() {
        let design = Design::from_owned(&exec, line()).unwrap();
        let w = [1.0, -3.0, 1.0];
        let before = design.gram(&w).unwrap();
        assert_eq!(before, mat![[-1.0, -1.0], [-1.0, 1.0]]);
        let failed = design.solve_normal_equations(&w, &[1.0, 1.0], 0.0);
        assert!(matches!(failed, Err(Error::NotPositiveDefinite { pivot: 0, .. })), "{failed:?}");
        assert_same_bits(design.gram(&w).unwrap(), before);
    }
}

#[test]
fn with_no_weight_the_ridge_alone_decides() {
    for exec in executors() {
        for x in [line(), Mat::zeros(0, 2)] {
            let (design, w) = (Design::new(&exec, &x).unwrap(), vec![0.0; x.nrows()]);
            let beta = design.solve_normal_equations(&w, &[4.0, 6.0], 2.0).unwrap();
            assert_close_vector(&beta, &[2.0, 3.0], 1e-15);
        }
    }
}

#[test]
fn dependent_columns_need_a_ridge() {
    for exec in executors() {
        for (ratio, expected) in [(1.0, [0.45, 0.45]), (0.1, [0.811542, 0.0811542])] {
            let y = [1.0, 2.0, 2.0];
            let x = Mat::from_fn(3, 2, |i, j| y[i] * [1.0, ratio][j]);
            let design = Design::new(&exec, &x).unwrap();
            let rhs = design.transpose_mul(&y).unwrap();
            let beta = design.solve_normal_equations(&[1.0; 3], &rhs, 2.0).unwrap();
            assert_close_vector(&beta, &expected, 1e-6);
            let bare = design.solve_normal_equations(&[1.0; 3], &rhs, 0.0);
            assert!(matches!(bare, Err(Error::NotPositiveDefinite { pivot: 1, .. })), "{bare:?}");
        }
    }
}

/// Written against the trait, as a fit would be.
fn centred_slope(design: &Design, mean: f64, y: &[f64]) -> f64 {
    let centred = design.shifted(&[0.0, mean - 1.0]).unwrap().shifted(&[0.0, 1.0]).unwrap();
    let gram = centred.resident_gram(&vec![1.0; centred.nrows()]).unwrap();
    assert_eq!(gram.to_mat().unwrap(), mat![[5.0, 0.0], [0.0, 10.0]]);
    gram.factor(&Penalty::None).unwrap().solve(&centred.transpose_mul(y).unwrap()).unwrap()[1]
}

#[test]
fn centring_comes_before_the_product() {
    let x = Mat::from_fn(5, 2, |i, j| [1.0, 1e9 + 1.0 + i as f64][j]);
    for exec in executors() {
        let design = Design::new(&exec, &x).unwrap();
        let slope = centred_slope(&design, 1e9 + 3.0, &[3.0, 5.0, 7.0, 9.0, 11.0]);
        assert_close_vector(&[slope], &[2.0], 5e-15);
    }
}

#[test]
fn empty_shapes_give_the_empty_or_zero_answer() {
    for exec in executors() {
        for (n, p) in [(0, 0), (0, 3), (4, 0)] {
            let design = Design::from_owned(&exec, Mat::zeros(n, p)).unwrap();
            let (w, beta) = (vec![1.0; n], vec![1.0; p]);
            assert_eq!(design.gram(&w).unwrap(), Mat::<f64>::zeros(p, p));
            assert_eq!(design.solve_normal_equations(&w, &beta, 1.0).unwrap(), beta);
            assert_eq!(design.shifted(&beta).unwrap().mul(&beta).unwrap(), vec![0.0; n]);
            assert_eq!(design.transpose_mul(&w).unwrap(), vec![0.0; p]);
        }
    }
}

#[test]
fn a_wrong_number_of_weights_names_both_lengths() {
    for exec in executors() {
        let design = Design::from_owned(&exec, Mat::ones(7, 1)).unwrap();
        for found in [6, 8] {
            let error = design.gram(&vec![1.0; found]).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!("the number of weights is {found}, but must be 7")
            );
            assert_eq!(design.resident_gram(&vec![1.0; found]).unwrap_err(), error);
            assert_eq!(design.solve_normal_equations(&vec![1.0; found], &[1.0], 0.0), Err(error));
        }
        assert_eq!(design.gram(&[1.0; 7]).unwrap(), mat![[7.0]]);
    }
}

#[test]
fn a_non_finite_entry_is_named_the_same_on_both_sides() {
    let cases = [
        ((1.0, f64::NAN), "the weights", Some(Place::Index(2))),
        ((1.0, f64::NEG_INFINITY), "the weights", Some(Place::Index(2))),
        ((f64::NAN, 0.0), "the design matrix", Some(Place::Entry(2, 1))),
        ((f64::INFINITY, 1.0), "the design matrix", Some(Place::Entry(2, 1))),
        ((1e200, 1.0), "the Gram matrix", None),
    ];
    for exec in executors() {
        for ((entry, weight), operand, at) in cases {
            let mut x = line();
            x[(2, 1)] = entry;
            let (design, w) = (Design::new(&exec, &x).unwrap(), [1.0, 1.0, weight]);
            let error = design.gram(&w).unwrap_err();
            let named = matches!(error, Error::NonFinite { what, place, .. } if (what, place) == (operand, at));
            assert!(named, "{error}");
            assert_eq!(design.resident_gram(&w).unwrap_err(), error);
            assert_eq!(design.solve_normal_equations(&w, &[1.0, 1.0], 1.0), Err(error));
        }
    }
}

#[test]
fn a_bad_ridge_or_right_hand_side_is_refused_before_any_work() {
    for exec in executors() {
        let design = Design::from_owned(&exec, line()).unwrap();
        let solve = |rhs: &[f64], ridge| design.solve_normal_equations(&[1.0; 3], rhs, ridge);
        assert!(matches!(solve(&[1.0], 0.0), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(solve(&[1.0, f64::NAN], 0.0), Err(Error::NonFinite { .. })));
        assert!(matches!(solve(&[1.0, 1.0], -1.0), Err(Error::InvalidArgument { .. })));
        assert!(solve(&[1.0, 1.0], f64::NAN).is_err());
        assert_eq!(exec.stats().launches, 0);
    }
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let [cpu, device] = executors();
    for exec in [&cpu, &device] {
        let wide = Design::new(exec, MatRef::from_repeated_ref(&1.0, 2, 46_341));
        assert!(matches!(wide, Err(Error::TooLarge { limit: 46_340, .. })), "{wide:?}");
        let nothing = DeviceVector::zeros(exec, 0).unwrap();
        for (rows, columns) in [(1 << 60, 64), (usize::MAX, 1), (usize::MAX, 0)] {
            let viewed = Design::new(exec, MatRef::from_repeated_ref(&1.0, rows, columns));
            assert!(matches!(viewed, Err(Error::TooLarge { .. })), "{viewed:?}");
            let packed = Design::from_device(exec, &nothing, rows, columns, Layout::RowMajor);
            assert_eq!(packed.err(), viewed.err());
        }
        let empty = Design::from_device(exec, &nothing, 1 << 56, 0, Layout::RowMajor).unwrap();
        assert!(matches!(empty.mul(&[0.0; 0]), Err(Error::OutOfMemory { .. })));
    }
    let tall = |rows| MatRef::from_repeated_ref(&1.0, rows, 64);
    let small_device = gramlin_testkit::device_builder().memory_limit(1 << 20).build().unwrap();
    for exec in [&cpu, &small_device] {
        let product = Design::new(exec, tall(1 << 50)).unwrap().mul(&[1.0; 64]);
        assert!(matches!(product, Err(Error::OutOfMemory { .. })));
    }
}
