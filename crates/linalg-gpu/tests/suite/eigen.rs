//! The symmetric eigendecomposition, on the CPU and on the device.

use crate::placed::{Placed, arrangements};
use crate::spd_matrices::{diagonal, with_condition};
use gramlin_cpu_reference::{self as reference, RATIO_LIMIT, eigen_ratios};
use gramlin_linalg_gpu::faer::{Mat, MatRef, Scale, mat};
use gramlin_linalg_gpu::{
    Design, DeviceChoice, DeviceMatrix, Error, Executor, Memory, Penalty, SymmetricEigen,
    spd_solve_or_qr, symmetric_eigen,
};
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::{
    Rng, assert_close_vector, assert_same_bits, column, device_builder, device_generations,
    eager_auto, executors, expect, for_all,
};
use proptest::prelude::*;

fn indefinite(rng: &mut Rng, order: usize) -> Mat<f64> {
    let a = rng.matrix(order, order);
    &a + a.transpose()
}

#[track_caller]
fn assert_decomposes(a: &Mat<f64>, eigen: &SymmetricEigen, kind: &str) {
    assert!(eigen.values().is_sorted(), "{kind}");
    let vectors = eigen.vectors().to_mat().unwrap();
    assert_eq!(vectors.shape(), a.shape());
    let ratios = eigen_ratios(a.as_ref(), eigen.values(), vectors.as_ref());
    assert!(ratios.iter().all(|&ratio| ratio < RATIO_LIMIT), "{kind} {:?}: {ratios:?}", a.shape());
}

#[test]
fn agrees_with_the_reference_wherever_the_matrix_lies() {
    let execs = executors();
    let order = prop_oneof![0..3_usize, 3..40_usize];
    for_all(32, (order, arrangements(), any::<u64>()), |(order, placement, seed)| {
        let a = indefinite(&mut Rng::new(seed), order);
        let values = reference::eigenvalues(a.as_ref());
        // By Weyl's bound, rounding moves any eigenvalue by a share of the largest.
        let expected = expect::scaled_vector(&values, |_| column(&values).norm_max());
        for exec in &execs {
            let eigen =
                symmetric_eigen(exec, Placed::one(&execs[1], placement, &a).view()).unwrap();
            assert_close_vector(eigen.values(), &expected, 1e-12);
            assert_decomposes(&a, &eigen, "random");
        }
    });
}

fn hard_kinds(rng: &mut Rng, order: usize) -> Vec<(&'static str, Mat<f64>)> {
    let wilkinson = |i: usize, j: usize| match i.abs_diff(j) {
        0 => i.abs_diff(order / 2) as f64,
        gap => f64::from(gap == 1),
    };
    let thin = rng.matrix(order, 2);
    vec![
        ("zero", Mat::zeros(order, order)),
        ("identity", Mat::identity(order, order)),
        ("descending", diagonal(&(0..order).map(|i| -(i as f64)).collect::<Vec<_>>())),
        ("ones", Mat::ones(order, order)),
        ("rank 2", &thin * thin.transpose()),
        ("Wilkinson", Mat::from_fn(order, order, wilkinson)),
        ("graded", with_condition(rng, order, 1e16)),
        ("small", Scale(1e-20) * indefinite(rng, order)),
        ("near underflow", Scale(1e-300) * indefinite(rng, order)),
        ("near overflow", Scale(1e305) * indefinite(rng, order)),
    ]
}

#[test]
fn meets_lapacks_ratios_for_each_kind() {
    let mut rng = Rng::new(1);
    let execs = executors();
    // From order 128 faer divides and conquers.
    for (order, execs) in [(1, &execs[..]), (2, &execs), (21, &execs), (150, &execs[..1])] {
        for (kind, a) in hard_kinds(&mut rng, order) {
            for exec in execs {
                assert_decomposes(&a, &symmetric_eigen(exec, &a).unwrap(), kind);
            }
        }
    }
}

#[test]
fn threads_share_a_large_order() {
    let exec = Executor::builder().device(DeviceChoice::Cpu).threads(2).build().unwrap();
    let a = indefinite(&mut Rng::new(2), 260);
    assert_decomposes(&a, &symmetric_eigen(&exec, &a).unwrap(), "random");
}

#[test]
fn on_every_card_a_resident_gram_and_its_vectors_stay_there() {
    let x = Rng::new(3).matrix(40, 12);
    for exec in device_generations().into_iter().chain([Executor::cpu()]) {
        let design = Design::new(&exec, &x).unwrap();
        let gram = design.resident_gram(&[1.0; 40]).unwrap();
        let (copy, before) = (gram.to_mat().unwrap(), exec.stats());
        let eigen = gram.eigen().unwrap();
        let used = exec.stats().since(&before);
        assert!(used.bytes_to_device == 0 && used.bytes_to_host <= 2 * 12 * 8 + 4, "{used:?}");
        assert_eq!(eigen.vectors().is_on_gpu(), design.placement().is_on_gpu());
        assert_decomposes(&copy, &eigen, "Gram");
        assert_eq!(symmetric_eigen(&exec, &gram).unwrap().into_parts().0, eigen.values());
        assert_same_bits(gram.to_mat().unwrap(), copy);
    }
}

#[test]
fn without_cusolver_auto_fetches_a_resident_gram() {
    let simulator = Simulator::builder().cards([Card::h100()]).without(Library::Cusolver).build();
    let (exec, x) = (eager_auto(&simulator), mat![[1.0, 0.0], [0.0, 1.0]]);
    let gram = Design::new(&exec, &x).unwrap().resident_gram(&[3.0, -1.0]).unwrap();
    assert_eq!(gram.eigen().unwrap().values(), [-1.0, 3.0]);
    assert_eq!(exec.stats().fallbacks, 1);
}

#[test]
fn within_rounding_the_lower_triangle_is_used() {
    for exec in executors() {
        let eigen = symmetric_eigen(&exec, mat![[2.0, 1e-9], [0.0, 2.0]]).unwrap();
        assert_eq!(eigen.values(), [2.0, 2.0]);
    }
}

#[test]
fn rounding_beside_a_zero_diagonal_passes_and_a_single_triangle_does_not() {
    let rounded = [
        mat![[0.0, 1.0 + 1e-12], [1.0, 0.0]],
        mat![[0.0, 0.0], [1e-17, 1.0]],
        mat![[3e-17, 2e-17, 0.0], [-1e-17, 1e-17, 1e-16], [0.0, 0.0, 1.0]],
    ];
    let faulty = [
        mat![[0.0, 1.0], [0.0, 0.0]],
        mat![[0.0, 1e-10], [2e-10, 1.0]],
        mat![[1e-20, 0.5e-20, 0.0], [0.0, 1e-20, 0.0], [0.0, 0.0, 1.0]],
        mat![[1e-12, 1e-14, 0.0], [2e-14, 1e-12, 0.0], [0.0, 0.0, 1.0]],
    ];
    for exec in executors() {
        for scale in [1e-200, 1.0, 1e200] {
            for (matrices, passes) in [(&rounded[..], true), (&faulty[..], false)] {
                for a in matrices.iter().map(|a| a * Scale(scale)) {
                    let on_device = DeviceMatrix::from_matrix(&exec, &a).unwrap();
                    for outcome in [symmetric_eigen(&exec, &a), symmetric_eigen(&exec, &on_device)]
                    {
                        let is_refused =
                            matches!(outcome, Err(Error::NotSymmetric { row: 1, column: 0, .. }));
                        assert!(if passes { outcome.is_ok() } else { is_refused }, "{a:?}");
                    }
                }
            }
        }
        let gram =
            Design::new(&exec, &Mat::identity(2, 2)).unwrap().resident_gram(&[1.0; 2]).unwrap();
        gram.factor(&Penalty::Matrix(rounded[1].as_ref())).unwrap();
        spd_solve_or_qr(&exec, &rounded[0], mat![[1.0], [1.0]]).unwrap();
    }
}

#[test]
fn bad_shapes_and_overflow_are_errors() {
    let ones = |rows, columns| MatRef::from_repeated_ref(&1.0, rows, columns);
    for exec in executors() {
        let error = symmetric_eigen(&exec, ones(2, 3)).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 2, found: 3, .. }), "{error}");
        let error = symmetric_eigen(&exec, ones(20_001, 20_001)).unwrap_err();
        assert!(matches!(error, Error::TooLarge { limit: 20_000, .. }), "{error}");
        let error = symmetric_eigen(&exec, Mat::full(3, 3, 1e308)).unwrap_err();
        assert_eq!(error.to_string(), "NaN or infinity in the eigenvalues");
    }
}

#[test]
fn a_workspace_past_the_memory_limit_is_an_error() {
    let exec = device_builder().memory_limit(400_000).build().unwrap();
    let error = symmetric_eigen(&exec, Mat::identity(200, 200)).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { memory: Memory::Limit(_), .. }), "{error}");
}
