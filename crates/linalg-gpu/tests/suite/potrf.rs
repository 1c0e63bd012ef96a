//! Factoring given matrices, alone and in batches, and the factor's results on either side.

use crate::placed::{Placed, arrangements, typical_arrangements};
use crate::spd_matrices::{definite_kinds, diagonal, with_condition};
use gramlin_cpu_reference::{RATIO_LIMIT, cholesky_ratio};
use gramlin_linalg_gpu::faer::{Mat, MatRef};
use gramlin_linalg_gpu::{
    DeviceChoice, DeviceMatrix, Error, Executor, Place, Triangle, cholesky, cholesky_batch,
    spd_solve, symmetric_eigen, trsm_inplace,
};
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, device, device_generations,
    eager_auto, executors, expect, for_all,
};
use proptest::prelude::*;

/// One order for our own kernel, and one for cuSOLVER.
const ROUTE_ORDERS: [usize; 2] = [5, 130];

/// An output whose every entry must be overwritten.
fn poisoned(home: &Executor, rows: usize, columns: usize) -> DeviceMatrix {
    DeviceMatrix::from_matrix(home, Mat::full(rows, columns, f64::NAN)).unwrap()
}

#[test]
fn agrees_with_the_reference_wherever_operands_and_results_lie() {
    let (execs, other) = (executors(), device());
    let order = prop_oneof![0..3_usize, 3..70_usize, 127..132_usize];
    let cases = (order, 0..4_usize, arrangements(), any::<bool>(), any::<u64>());
    for_all(24, cases, |(order, count, placement, is_foreign, seed)| {
        let mut rng = Rng::new(seed);
        let (a, b) = (with_condition(&mut rng, order, 1e3), rng.matrix(order, count));
        let (l, x) = (expect::cholesky(&a), expect::spd_solve(&a, &b));
        let home = if is_foreign { &other } else { &execs[1] };
        let place = |matrix: &Mat<f64>| Placed::one(home, placement, matrix);
        let (placed_a, placed_b) = (place(&a), place(&b));
        for exec in &execs {
            let factor = cholesky(exec, placed_a.view()).unwrap();
            assert_close_vector(&[factor.log_det()], &expect::log_det(&a), 1e-11);
            assert_close(factor.lower().unwrap(), &l, 1e-10);
            let mut lower = place(&Mat::full(order, order, f64::NAN));
            factor.lower_into(lower.view_mut()).unwrap();
            assert_close(&lower.items()[0], &l, 1e-10);

            let mut out = place(&Mat::full(order, count, f64::NAN));
            factor.solve_many_into(placed_b.view(), out.view_mut()).unwrap();
            assert_close(&out.items()[0], &x, 1e-14);
            assert_close(spd_solve(exec, placed_a.view(), placed_b.view()).unwrap(), &x, 1e-14);
        }
    });
}

#[test]
fn the_factor_meets_lapacks_ratio_for_each_kind() {
    let mut rng = Rng::new(1);
    let execs = executors();
    for order in [1, 2, 3, 10, 50, 129] {
        for (kind, a) in definite_kinds(&mut rng, order) {
            for exec in &execs {
                let lower = cholesky(exec, &a).unwrap().lower().unwrap();
                let ratio = cholesky_ratio(a.as_ref(), lower.as_ref());
                assert!(ratio < RATIO_LIMIT, "{kind}, order {order}: {ratio}");
            }
        }
    }
}

#[test]
fn on_every_card_a_chain_on_the_device_moves_only_its_statuses() {
    let mut rng = Rng::new(2);
    for exec in device_generations() {
        for order in ROUTE_ORDERS {
            let a = with_condition(&mut rng, order, 10.0);
            let resident = DeviceMatrix::from_matrix(&exec, &a).unwrap();
            let (mut lower, mut x) = (poisoned(&exec, order, order), poisoned(&exec, order, 2));
            let before = exec.stats();
            let factor = cholesky(&exec, &resident).unwrap();
            factor.lower_into(&mut lower).unwrap();
            let two_columns = resident.view().submatrix(0, 0, order, 2).unwrap();
            factor.solve_many_into(two_columns, &mut x).unwrap();
            let used = exec.stats().since(&before);
            assert!(factor.is_on_gpu());
            assert!(used.bytes_to_device == 0 && used.bytes_to_host <= 32, "{used:?}");
            assert_eq!(used.library_calls > 0, order > 128);
            assert_close(lower.to_mat().unwrap(), expect::cholesky(&a), 1e-12);
            let units = expect::solution(&a, Mat::identity(order, 2));
            assert_close(x.to_mat().unwrap(), &units, 1e-14);
            trsm_inplace(&exec, Triangle::Lower, &lower, &mut x).unwrap();
            assert_close(lower.to_mat().unwrap() * x.to_mat().unwrap(), &units, 1e-14);
            assert_same_bits(resident.to_mat().unwrap(), &a);
            assert!((factor.trace_of_solve(&resident).unwrap() - order as f64).abs() < 1e-10);
        }
    }
}

/// Matrices with one fault each, and how the error reads.
fn faulty(order: usize) -> Vec<(Mat<f64>, String)> {
    let last = order - 1;
    let with = |entries: &[((usize, usize), f64)]| {
        let mut a = Mat::identity(order, order);
        entries.iter().for_each(|&(place, value)| a[place] = value);
        a
    };
    let lost = 1.0 + 0.9 * 4.0 * order as f64 * f64::EPSILON;
    vec![
        (with(&[((2, 2), -1.0)]), "not positive definite at pivot 2".to_owned()),
        (
            with(&[((last, 0), 1.0), ((0, last), 1.0), ((last, last), lost)]),
            format!("not positive definite at pivot {last}"),
        ),
        (with(&[((1, last), f64::NAN)]), format!("at row 1, column {last}")),
        (with(&[((1, 1), f64::INFINITY)]), "at row 1, column 1".to_owned()),
        (with(&[((2, last), 1.1e-8)]), format!("entry ({last}, 2) differs")),
    ]
}

#[test]
fn faults_give_the_same_errors_on_either_side() {
    let execs = executors();
    for order in ROUTE_ORDERS {
        for (a, text) in faulty(order) {
            for placed in typical_arrangements().map(|how| Placed::one(&execs[1], how, &a)) {
                for exec in &execs {
                    let error = cholesky(exec, placed.view()).unwrap_err();
                    assert!(error.to_string().contains(&text), "{error}");
                    assert_eq!(
                        spd_solve(exec, placed.view(), Mat::ones(order, 1)).unwrap_err(),
                        error
                    );
                    if !matches!(error, Error::NotPositiveDefinite { .. }) {
                        assert_eq!(symmetric_eigen(exec, placed.view()).unwrap_err(), error);
                    }
                }
            }
        }
    }
}

#[test]
fn within_rounding_a_device_matrix_is_not_read_back() {
    let exec = device();
    let mut a = diagonal(&[1e200, 1e200, 1e-200]);
    (a[(0, 1)], a[(1, 2)]) = (0.9e192, 0.9e-8);
    let (resident, before) = (DeviceMatrix::from_matrix(&exec, &a).unwrap(), exec.stats());
    let factor = cholesky(&exec, &resident).unwrap();
    assert!(exec.stats().since(&before).bytes_to_host < 9 * 8);
    assert_eq!(factor.lower().unwrap()[(1, 0)], 0.0);
}

#[test]
fn a_failed_item_leaves_the_bits_of_the_others() {
    let mut rng = Rng::new(3);
    let threaded = Executor::builder().device(DeviceChoice::Cpu).threads(3);
    let [cpu, gpu] = executors();
    for exec in [threaded.build().unwrap(), cpu, gpu.clone()] {
        for order in ROUTE_ORDERS {
            let (good, faults) = (with_condition(&mut rng, order, 10.0), faulty(order));
            let alone = cholesky(&exec, &good).unwrap().lower().unwrap();
            // Items take turns between the host and the device, or all stay on the host.
            for homes in [[&gpu, &Executor::cpu()], [&Executor::cpu(); 2]] {
                let batch: Vec<_> = (faults.iter().enumerate())
                    .flat_map(|(k, (bad, _))| [(k, bad), (k + 1, &good)])
                    .map(|(k, a)| DeviceMatrix::from_matrix(homes[k % 2], a).unwrap())
                    .collect();
                let items = cholesky_batch(&exec, &batch).unwrap();
                assert_eq!(items.len(), batch.len());
                for (pair, (_, text)) in items.chunks(2).zip(&faults) {
                    assert!(pair[0].as_ref().unwrap_err().to_string().contains(text));
                    assert_same_bits(pair[1].as_ref().unwrap().lower().unwrap(), &alone);
                }
            }
        }
    }
}

#[test]
fn a_batch_shares_its_waits() {
    let exec = device();
    for order in ROUTE_ORDERS {
        let on_host: Vec<_> = (1..7).map(|k| diagonal(&vec![f64::from(k); order])).collect();
        let resident: Vec<_> =
            on_host.iter().map(|a| DeviceMatrix::from_matrix(&exec, a).unwrap()).collect();
        let before = exec.stats();
        let items = cholesky_batch(&exec, &on_host).unwrap();
        assert_eq!(exec.stats().since(&before).waits, 1);
        let more = cholesky_batch(&exec, &resident).unwrap();
        assert_eq!(exec.stats().since(&before).waits, 3);
        for (k, item) in (1..7).cycle().zip(items.into_iter().chain(more)) {
            assert!((item.unwrap().log_det() - order as f64 * f64::from(k).ln()).abs() < 1e-10);
        }
    }
}

#[test]
fn shapes_are_checked_before_entries() {
    let ones = |rows, columns| MatRef::from_repeated_ref(&1.0, rows, columns);
    for exec in executors() {
        assert!(cholesky_batch(&exec, &Vec::<Mat<f64>>::new()).unwrap().is_empty());
        let error = cholesky(&exec, ones(2, 3)).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 2, found: 3, .. }), "{error}");
        let error = cholesky_batch(&exec, &[ones(1, 1), ones(4, 4)]).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 1, found: 4, .. }), "{error}");
        let error = cholesky(&exec, ones(46_341, 46_341)).unwrap_err();
        assert!(matches!(error, Error::TooLarge { limit: 46_340, .. }), "{error}");

        let factor = cholesky(&exec, ones(1, 1)).unwrap();
        let error = factor.lower_into(&mut Mat::zeros(1, 2)).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 1, found: 2, .. }), "{error}");
        let error = factor.solve_many_into(ones(1, 3), &mut Mat::zeros(1, 2)).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 3, found: 2, .. }), "{error}");
        let error = factor.solve_many(ones(1, 1 << 50)).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    }
}

#[test]
fn a_solve_on_the_device_names_a_bad_entry_or_an_overflow() {
    let execs = executors();
    for (exec, order) in execs.iter().flat_map(|exec| ROUTE_ORDERS.map(|order| (exec, order))) {
        let factor = cholesky(exec, diagonal(&vec![1e-300; order])).unwrap();
        for (entry, expected) in [(f64::INFINITY, Some(Place::Entry(3, 1))), (1e10, None)] {
            let mut b = Mat::ones(order, 2);
            b[(3, 1)] = entry;
            let mut out = poisoned(&execs[1], order, 2);
            let b = DeviceMatrix::from_matrix(&execs[1], b).unwrap();
            let error = factor.solve_many_into(&b, &mut out);
            assert!(matches!(error, Err(Error::NonFinite { place, .. }) if place == expected));
        }
    }
}

#[test]
fn without_cusolver_auto_answers_on_the_cpu() {
    let simulator = Simulator::builder().cards([Card::h100()]).without(Library::Cusolver).build();
    let (exec, a) = (eager_auto(&simulator), diagonal(&[4.0; 130]));
    let items = cholesky_batch(&exec, &[&a, &a]).unwrap();
    assert!(items.iter().all(|item| !item.as_ref().unwrap().is_on_gpu()));
    assert_eq!(spd_solve(&exec, &a, &a).unwrap(), Mat::<f64>::identity(130, 130));
    assert_eq!(symmetric_eigen(&exec, &a).unwrap().values(), [4.0; 130]);
    assert!(exec.stats().fallbacks > 0);
    assert_eq!(simulator.violations(), [""; 0]);
}
