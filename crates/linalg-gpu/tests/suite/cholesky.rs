//! Penalties and the factor object, on the CPU and on the device.

use crate::spd_matrices::{definite_kinds, diagonal, with_condition};
use gramlin_cpu_reference::{self as reference, RATIO_LIMIT, solve_ratio};
use gramlin_linalg_gpu::faer::{Mat, mat};
use gramlin_linalg_gpu::{CholeskyFactor, Design, Error, Executor, Penalty, Result};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, column, device, device_generations,
    executors, expect, for_all,
};
use proptest::prelude::*;

/// The factor of XᵀX plus a penalty.
fn penalised(exec: &Executor, x: &Mat<f64>, penalty: Penalty<'_>) -> Result<CholeskyFactor> {
    Design::new(exec, x.as_ref())?.resident_gram(&vec![1.0; x.nrows()])?.factor(&penalty)
}

/// The factor of `h` itself: a penalty on a Gram of zeros. An empty design would stay on the host.
fn factor_of(exec: &Executor, h: &Mat<f64>) -> CholeskyFactor {
    penalised(exec, &Mat::zeros(1, h.ncols()), Penalty::Matrix(h.as_ref())).unwrap()
}

/// Compares everything that a factor of `h` can do with the reference.
fn check_against_reference(factor: &CholeskyFactor, h: &Mat<f64>, rng: &mut Rng) {
    let order = h.nrows();
    let (b, s) = (rng.matrix(order, 3), rng.matrix(order, order));
    let inverse = reference::inverse(h.as_ref()).unwrap();
    assert_eq!(factor.order(), order);
    assert_close(factor.solve_many(b.as_ref()).unwrap(), expect::spd_solve(h, &b), 1e-14);
    assert_close_vector(
        &factor.solve(b.col_as_slice(1)).unwrap(),
        &expect::spd_solve(h, b.subcols(1, 1)),
        1e-14,
    );
    assert_close_vector(&[factor.log_det()], &expect::log_det(h), 1e-10);
    let trace = (&inverse * &s).diagonal().column_vector().sum();
    let trace = expect::scaled_vector(&[trace], |_| inverse.norm_l2() * s.norm_l2());
    assert_close_vector(&[factor.trace_of_solve(s.as_ref()).unwrap()], &trace, 1e-12);
    let found = factor.inverse().unwrap();
    assert_close(&found, expect::covariance(&inverse), 1e-10);
    assert_same_bits(&found, found.transpose());
}

#[test]
fn agrees_with_the_reference_under_each_penalty() {
    let execs = executors();
    for_all(8, (1..48_usize, any::<u64>()), |(order, seed)| {
        let mut rng = Rng::new(seed);
        let (x, w) = (rng.matrix(2 * order + 5, order), vec![0.5; 2 * order + 5]);
        let gram = reference::gram(x.as_ref(), &w);
        let entries: Vec<f64> = (0..order).map(|j| (j % 4) as f64).collect();
        let full = with_condition(&mut rng, order, 10.0);
        for exec in &execs {
            let resident = Design::new(exec, x.as_ref()).unwrap().resident_gram(&w).unwrap();
            for (penalty, h) in [
                (Penalty::Ridge(0.7), &gram + diagonal(&vec![0.7; order])),
                (Penalty::Diagonal(&entries), &gram + diagonal(&entries)),
                (Penalty::Matrix(full.transpose()), &gram + &full),
                (Penalty::None, gram.clone()),
            ] {
                check_against_reference(&resident.factor(&penalty).unwrap(), &h, &mut rng);
            }
        }
    });
}

#[test]
fn both_sides_of_the_switch_to_cusolver() {
    let mut rng = Rng::new(1);
    // The last card has the least shared memory.
    let execs = [Executor::cpu(), device_generations().pop().unwrap()];
    for order in [128, 129] {
        let x = rng.matrix(6, order);
        let gram = reference::gram(x.as_ref(), &[1.0; 6]);
        let entries: Vec<f64> = (0..order).map(|j| 1.0 + j as f64).collect();
        let full = with_condition(&mut rng, order, 10.0);
        let rhs = rng.vector(order);
        let solution = |h: Mat<f64>| expect::spd_solve(h, column(&rhs));
        for exec in &execs {
            let factor = penalised(exec, &x, Penalty::Matrix(full.as_ref())).unwrap();
            check_against_reference(&factor, &(&gram + &full), &mut rng);

            let factor = penalised(exec, &x, Penalty::Diagonal(&entries)).unwrap();
            let expected = solution(&gram + diagonal(&entries));
            assert_close_vector(&factor.solve(&rhs).unwrap(), &expected, 1e-14);

            let design = Design::new(exec, x.as_ref()).unwrap();
            let found = design.solve_normal_equations(&[1.0; 6], &rhs, 0.5).unwrap();
            let expected = solution(&gram + diagonal(&vec![0.5; order]));
            assert_close_vector(&found, &expected, 1e-14);
        }
    }
}

#[test]
fn solves_and_log_determinants_hold_for_lapacks_kinds() {
    let mut rng = Rng::new(2);
    let execs = executors();
    for order in [1, 2, 3, 5, 10, 50, 129] {
        for (kind, h) in definite_kinds(&mut rng, order) {
            let b = &h * rng.matrix(order, 1);
            for exec in &execs {
                let factor = factor_of(exec, &h);
                let x = factor.solve(b.col_as_slice(0)).unwrap();
                let ratio = solve_ratio(h.as_ref(), column(&x), b.as_ref());
                assert!(ratio < RATIO_LIMIT, "{kind}, order {order}: {ratio}");
                assert_close_vector(&[factor.log_det()], &expect::log_det(&h), 1e-8);
            }
        }
    }
}

#[test]
fn statistics_of_a_small_ridge_fit() {
    let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
    for exec in executors() {
        let resident =
            Design::new(&exec, x.as_ref()).unwrap().resident_gram(&[1.0, 2.0, 3.0]).unwrap();
        let factor = resident.factor(&Penalty::Ridge(1.0)).unwrap();
        assert_close_vector(&[factor.log_det()], &[41_f64.ln()], 1e-14);
        let leverages = &x * factor.solve_many(x.transpose()).unwrap();
        let leverages = [0, 1, 2].map(|i| leverages[(i, i)]);
        assert_close_vector(&leverages, &[15.0 / 41.0, 6.0 / 41.0, 11.0 / 41.0], 1e-14);
        let trace = factor.trace_of_solve(Mat::identity(2, 2).as_ref()).unwrap();
        assert_close_vector(&[trace], &[22.0 / 41.0], 1e-14);
    }
}

#[test]
fn dependent_columns_need_a_penalty() {
    for exec in executors() {
        for (ratio, expected) in [(1.0, [0.45, 0.45]), (0.1, [9.0 / 11.09, 0.9 / 11.09])] {
            let x = mat![[1.0, ratio], [2.0, 2.0 * ratio], [2.0, 2.0 * ratio]];
            let factor = penalised(&exec, &x, Penalty::Ridge(2.0)).unwrap();
            assert_close_vector(&factor.solve(&[9.0, 9.0 * ratio]).unwrap(), &expected, 1e-14);
            let error = penalised(&exec, &x, Penalty::Ridge(0.0)).unwrap_err();
            assert!(matches!(error, Error::NotPositiveDefinite { pivot: 1, .. }), "{error}");
        }
    }
}

#[test]
fn the_pivot_rule_uses_the_penalised_diagonal() {
    for exec in executors() {
        for order in [2, 130] {
            // Pivot 1 is 2: large beside XᵀX, but lost beside this penalty of rank one.
            let penalty = Mat::full(order, order, 4e15);
            let x = Mat::<f64>::identity(2, order);
            let error = penalised(&exec, &x, Penalty::Matrix(penalty.as_ref())).unwrap_err();
            assert!(matches!(error, Error::NotPositiveDefinite { pivot: 1, .. }), "{error}");
        }
    }
}

#[test]
fn a_bad_penalty_is_named() {
    let x = Mat::identity(2, 2);
    let (wide, tall) = (Mat::zeros(2, 3), Mat::zeros(3, 2));
    let (skew, infinite) = (mat![[1.0, 0.5], [0.0, 1.0]], mat![[1.0, f64::INFINITY], [0.0, 1.0]]);
    for exec in executors() {
        for (penalty, message) in [
            (Penalty::Ridge(-1.0), "invalid ridge: -1.0; it must not be negative"),
            (Penalty::Ridge(f64::NAN), "NaN or infinity in the ridge"),
            (Penalty::Diagonal(&[1.0]), "the length of the diagonal penalty is 1, but must be 2"),
            (Penalty::Diagonal(&[1.0, -0.5]), "invalid diagonal penalty: -0.5 at index 1"),
            (Penalty::Diagonal(&[1.0, f64::NAN]), "in the diagonal penalty at index 1"),
            (Penalty::Matrix(wide.as_ref()), "columns of the penalty matrix is 3, but must be 2"),
            (Penalty::Matrix(tall.as_ref()), "rows of the penalty matrix is 3, but must be 2"),
            (Penalty::Matrix(skew.as_ref()), "the penalty matrix is not symmetric: entry (1, 0)"),
            (Penalty::Matrix(infinite.as_ref()), "in the penalty matrix at row 0, column 1"),
        ] {
            let error = penalised(&exec, &x, penalty).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}

#[test]
fn a_bad_operand_is_named_and_the_factor_still_works() {
    let bad = mat![[1.0, 0.0], [f64::NAN, 1.0]];
    for exec in executors() {
        let factor = factor_of(&exec, &diagonal(&[4.0, 16.0]));
        for (error, message) in [
            (factor.solve(&[1.0; 3]).err(), "right-hand side is 3, but must be 2"),
            (factor.solve(&[1.0, f64::INFINITY]).err(), "in the right-hand side at index 1"),
            (factor.solve_many(bad.get(..1, ..)).err(), "right-hand sides is 1, but must be 2"),
            (factor.solve_many(bad.as_ref()).err(), "in the right-hand sides at row 1, column 0"),
            (
                factor.trace_of_solve(bad.get(..1, ..)).err(),
                "rows of the matrix is 1, but must be 2",
            ),
            (
                factor.trace_of_solve(bad.get(.., 1..)).err(),
                "columns of the matrix is 1, but must be 2",
            ),
            (factor.trace_of_solve(bad.as_ref()).err(), "in the matrix at row 1, column 0"),
        ] {
            let error = error.expect(message).to_string();
            assert!(error.contains(message), "{error}");
        }
        assert_eq!(factor.solve(&[4.0, 32.0]).unwrap(), [1.0, 2.0]);
    }
}

#[test]
fn overflow_is_an_error_with_no_place() {
    let message = |what| Some(format!("NaN or infinity in {what}"));
    let text = |error: Option<Error>| error.map(|error| error.to_string());
    for exec in executors() {
        for order in [3, 129] {
            // The last diagonal entry overflows, and that comes before the zero first pivot.
            let x = Mat::from_fn(1, order, |_, j| if j == order - 1 { 1e154 } else { 0.0 });
            let mut entries = vec![0.0; order];
            entries[order - 1] = 1e308;
            let full = diagonal(&entries);
            for penalty in
                [Penalty::Ridge(1e308), Penalty::Diagonal(&entries), Penalty::Matrix(full.as_ref())]
            {
                assert_eq!(
                    text(penalised(&exec, &x, penalty).err()),
                    message("the penalised matrix")
                );
            }

            let tiny = diagonal(&vec![1e-310; order]);
            let (factor, ones) = (factor_of(&exec, &tiny), Mat::ones(order, order));
            assert_eq!(text(factor.solve(ones.col_as_slice(0)).err()), message("the solution"));
            assert_eq!(text(factor.solve_many(ones.as_ref()).err()), message("the solution"));
            assert_eq!(text(factor.inverse().err()), message("the inverse"));
            assert_eq!(text(factor.trace_of_solve(ones.as_ref()).err()), message("the trace"));
            assert_close_vector(
                &[factor.trace_of_solve(tiny.as_ref()).unwrap()],
                &[order as f64],
                1e-8,
            );
        }
    }
}

#[test]
fn order_zero_gives_empty_answers() {
    let empty = Mat::zeros(0, 0);
    for exec in executors() {
        let factor = penalised(&exec, &Mat::zeros(4, 0), Penalty::Ridge(1.0)).unwrap();
        assert_eq!((factor.order(), factor.log_det()), (0, 0.0));
        assert_eq!(factor.solve(&[0.0; 0]), Ok(vec![]));
        assert_eq!(factor.solve_many(Mat::zeros(0, 5).as_ref()).unwrap().shape(), (0, 5));
        assert_eq!(factor.inverse().unwrap(), empty);
        assert_eq!(factor.trace_of_solve(empty.as_ref()), Ok(0.0));
    }
}

#[test]
fn inverse_and_trace_span_several_blocks_of_columns() {
    let entries: Vec<f64> = (0..1030).map(|j| f64::from(1 + j)).collect();
    let reciprocals: Vec<f64> = entries.iter().map(|entry| entry.recip()).collect();
    let squares: Vec<f64> = entries.iter().map(|entry| entry * entry).collect();
    for exec in executors() {
        let factor = penalised(&exec, &Mat::zeros(1, 1030), Penalty::Diagonal(&entries)).unwrap();
        assert_close(factor.inverse().unwrap(), diagonal(&reciprocals), 1e-14);
        let trace = factor.trace_of_solve(diagonal(&squares).as_ref()).unwrap();
        assert_close_vector(&[trace], &[1030.0 * 1031.0 / 2.0], 1e-12);
    }
}

#[test]
fn a_factor_outlives_its_design_and_serves_many_threads() {
    let mut rng = Rng::new(3);
    for order in [20, 129] {
        let (h, rhs) = (with_condition(&mut rng, order, 10.0), rng.vector(order));
        for factor in executors().map(|exec| factor_of(&exec, &h)) {
            let expected = factor.solve(&rhs).unwrap();
            std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| assert_eq!(factor.solve(&rhs).unwrap(), expected));
                }
            });
            std::thread::spawn(move || drop(factor)).join().unwrap();
        }
    }
}

#[test]
fn a_step_waits_once_allocates_nothing_and_moves_only_vectors() {
    for order in [128, 129] {
        let (exec, x) = (device(), Mat::ones(1, order));
        let resident = Design::new(&exec, x.as_ref()).unwrap().resident_gram(&[1.0]).unwrap();
        let ones = vec![1.0; order];
        let step = || resident.factor(&Penalty::Diagonal(&ones)).unwrap().solve(&ones).unwrap();
        let first = step();
        let before = exec.stats();
        assert_eq!(step(), first);
        let after = exec.stats();
        assert_eq!(after.waits - before.waits, 2, "one to factor and one to solve");
        assert_eq!(after.device_allocations, before.device_allocations);
        assert_eq!(after.bytes_to_device - before.bytes_to_device, 16 * order as u64);
        assert!(after.bytes_to_host - before.bytes_to_host <= 8 * order as u64 + 32);
    }
}

#[test]
fn up_to_order_128_no_library_is_called_and_a_trace_is_one_number() {
    let (exec, h) = (device(), diagonal(&[2.0; 128]));
    let factor = factor_of(&exec, &h);
    let before = exec.stats().bytes_to_host;
    assert_close_vector(&[factor.trace_of_solve(h.as_ref()).unwrap()], &[128.0], 1e-14);
    assert_eq!(exec.stats().bytes_to_host - before, 8);
    factor.solve(&[1.0; 128]).unwrap();
    factor.inverse().unwrap();
    assert_eq!(exec.stats().library_calls, 0);
}
