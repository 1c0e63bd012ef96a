//! Batched Cholesky on inputs with known answers, and LAPACK's acceptance ratios.

use crate::cholesky_oracle::{Batch, Entry, Number, bits, plain_failures, routes};
use faer::Mat;
use gramlin_batched_lu::Layout::{ColMajor, RowMajor};
use gramlin_batched_lu::{BatchedCholesky, DeviceVector, Error, Executor, Interleaved};
use gramlin_cpu_reference::CholeskyFailure::{
    NonFiniteMatrix, NonFiniteSolution, NotPositiveDefinite,
};
use gramlin_cpu_reference::{PlainCholesky, RATIO_LIMIT};
use gramlin_testkit::{Rng, device, executors};

fn diagonal(entries: &[f64]) -> Vec<f64> {
    let n = entries.len();
    (0..n * n).map(|at| if at % (n + 1) == 0 { entries[at / n] } else { 0.0 }).collect()
}

#[test]
fn one_bad_system_in_a_thousand_fails_alone_and_again_later() {
    for exec in routes() {
        let mut a = [4.0, 2.0, 2.0, 10.0].repeat(1000);
        a[4 * 617..][..4].copy_from_slice(&[4.0, 6.0, 6.0, 9.0]);
        let cholesky = BatchedCholesky::<f64>::new(&exec, 2, RowMajor);
        let status = cholesky.factorize(&mut a).unwrap();
        assert_eq!(plain_failures(&status), [(617, NotPositiveDefinite(1))]);

        let (mut b, mut logs) = ([6.0, 12.0].repeat(1000), vec![0.0; 1000]);
        assert_eq!(cholesky.substitute_inplace(&a, &mut b).unwrap(), status);
        assert_eq!(cholesky.log_dets(&a, &mut logs).unwrap(), status);
        assert!(b[2 * 617].is_nan() && b[2 * 617 + 1].is_nan() && logs[617].is_nan());
        for system in (0..1000).filter(|&system| system != 617) {
            assert_eq!(a[4 * system..][..4], [2.0, 0.0, 1.0, 3.0]);
            assert_eq!(b[2 * system..][..2], [1.0, 1.0]);
            assert!((logs[system] - 36_f64.ln()).abs() < 1e-15);
        }
    }
}

#[test]
fn the_pivot_that_is_not_positive_is_named() {
    for exec in routes() {
        let last_is_zero = |order: usize| [vec![1.0; order - 1], vec![0.0]].concat();
        for (entries, pivot) in
            [(vec![9.0, -1.0, 4.0], 1), (last_is_zero(17), 16), (last_is_zero(50), 49)]
        {
            let cholesky = BatchedCholesky::new(&exec, entries.len(), ColMajor);
            let status = cholesky.factorize(&mut diagonal(&entries)).unwrap();
            assert_eq!(plain_failures(&status), [(0, NotPositiveDefinite(pivot))]);
        }
    }
}

/// Pivot k is within a last place of 4·n·ε times its diagonal entry, below and then above.
fn check_the_noise_limit<T: Number>() {
    for exec in routes() {
        for (n, k) in [(2, 1), (4, 3), (8, 4), (16, 15), (32, 17), (64, 40)] {
            let tolerance = T::noise_tolerance(n).into();
            let mut batch = Batch::<T>::random(n, 3, 1);
            for (system, above) in [(0, 0.0), (2, 2.0 * T::UNIT_ROUNDOFF)] {
                // The square of 1 − tolerance / 2 leaves that pivot, less a quarter of its square.
                let mut a = diagonal(&vec![1.0; n]);
                (a[k], a[k * (n + 1)]) = (1.0 - tolerance / 2.0, 1.0 + above);
                batch.matrices[system] = a.into_iter().map(T::nearest).collect();
            }
            let outcomes = |batch: &Batch<T>| [0, 2].map(|s| batch.plain(&batch.matrices[s]).err());
            assert_eq!(outcomes(&batch), [Some(NotPositiveDefinite(k)), None]);
            batch.check(&exec, &[Entry::Solve, Entry::Substitute]);
            batch.refuse_noise_pivots = false;
            assert_eq!(outcomes(&batch), [None; 2]);
            batch.check(&exec, &[Entry::Solve]);
        }
    }
}

#[test]
fn a_pivot_that_is_only_noise_is_not_positive_unless_the_test_is_off() {
    check_the_noise_limit::<f64>();
    check_the_noise_limit::<f32>();
}

#[test]
fn a_singular_matrix_whose_last_pivot_rounds_above_zero_fails() {
    for exec in routes() {
        let (cholesky, a) = (BatchedCholesky::new(&exec, 2, ColMajor), [2.0; 4]);
        let status = cholesky.solve_once(&a, &[1.0, 0.0], &mut [0.0; 2]).unwrap();
        assert_eq!(plain_failures(&status), [(0, NotPositiveDefinite(1))]);
        assert!(cholesky.refuse_noise_pivots(false).factorize(&mut { a }).unwrap().is_ok());
    }
}

#[test]
fn nan_or_infinity_anywhere_in_the_triangle_is_reported() {
    let [cpu, newest, oldest] = routes();
    for (exec, orders) in [(cpu, &[3, 40, 600][..]), (newest, &[3, 40]), (oldest, &[3, 40])] {
        for (&n, bad) in orders.iter().flat_map(|n| [f64::NAN, f64::INFINITY].map(|bad| (n, bad))) {
            let mut a = diagonal(&vec![5.0; n]).repeat(3);
            for (matrix, at) in a.chunks_mut(n * n).zip([0, n * n - 1, 2]) {
                matrix[at] = bad;
            }
            let status = BatchedCholesky::new(&exec, n, ColMajor).factorize(&mut a).unwrap();
            let expected = [0, n - 1, 2].map(NonFiniteMatrix).into_iter().enumerate();
            assert_eq!(plain_failures(&status), expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn one_overflow_makes_all_of_a_systems_solutions_nan() {
    for exec in routes() {
        let mut b = vec![1.0; 200];
        b[99] = 1e300;
        let cholesky = BatchedCholesky::new(&exec, 1, ColMajor).right_hand_sides(100);
        let status = cholesky.solve_inplace(&mut [1e-20, 4.0], &mut b).unwrap();
        assert_eq!(plain_failures(&status), [(0, NonFiniteSolution)]);
        assert_eq!(bits(&b), bits(&[[f64::NAN; 100], [0.25; 100]].concat()));
    }
}

#[test]
fn batches_past_65535_systems() {
    for (exec, systems) in [(Executor::cpu(), 1_100_000), (device(), 65_537)] {
        let a: Vec<f64> = [2.0, 1.0, 1.0, 2.0]
            .into_iter()
            .flat_map(|entry| (1..=systems).map(move |k| entry * k as f64))
            .collect();
        let (b, mut x) = (vec![3.0; 2 * systems], vec![0.0; 2 * systems]);
        let cholesky = BatchedCholesky::new(&exec, 2, ColMajor);
        assert!(cholesky.solve_once(&Interleaved(a), &b, &mut x).unwrap().is_ok());
        for (at, entry) in x.into_iter().enumerate() {
            assert!((entry * (at / 2 + 1) as f64 - 1.0).abs() < 2e-15, "element {at}");
        }
    }
}

/// Diagonal, random, two condition numbers, and norms near underflow and near overflow.
fn lapack_kinds<T: Number>(n: usize, rng: &mut Rng) -> [Vec<T>; 6] {
    let epsilon = T::UNIT_ROUNDOFF;
    let small = 0.25 * T::MIN_POSITIVE.into() / epsilon;
    let kinds = [
        (false, 2.0, 1.0),
        (true, 2.0, 1.0),
        (true, (0.1 / epsilon).sqrt(), 1.0),
        (true, 0.1 / epsilon, 1.0),
        (true, 2.0, small),
        (true, 2.0, 1.0 / small),
    ];
    kinds.map(|(rotated, condition, norm): (bool, f64, f64)| {
        let q = if rotated { rng.matrix(n, n).qr().compute_Q() } else { Mat::identity(n, n) };
        let value = |k| condition.powf(-(k as f64) / (n.max(2) - 1) as f64);
        let entry = |i, j| (0..n).map(|k| q[(i, k)] * q[(j, k)] * value(k)).sum::<f64>();
        (0..n * n).map(|at| T::nearest(norm * entry(at % n, at / n))).collect()
    })
}

fn ratios<T: Number>(exec: &Executor) {
    for n in [1, 2, 3, 5, 10, 50] {
        let mut batch = Batch::<T>::random(n, 6, 2);
        batch.matrices = lapack_kinds(n, &mut Rng::new(n as u64)).into();
        batch.refuse_noise_pivots = false; // The fourth kind is singular to working precision.
        // The fast versions have the plain one's bits, and so its ratios.
        batch.check(exec, &[Entry::Solve]);
        for (kind, (a, b)) in batch.matrices.iter().zip(&batch.rhs).enumerate() {
            let plain = batch.plain(a).unwrap();
            let ratios = [plain.factor_ratio(a), plain.solve_ratio(a, &plain.solve(b).unwrap(), b)];
            assert!(ratios.iter().all(|&r| r < RATIO_LIMIT), "order {n}, kind {kind}: {ratios:?}");
        }
    }
}

#[test]
fn lapack_matrix_kinds_pass_lapack_ratios() {
    for exec in executors() {
        ratios::<f64>(&exec);
        ratios::<f32>(&exec);
    }
}

fn log_dets<T: Number>() {
    for n in [1, 7, 50] {
        let matrices = lapack_kinds::<T>(n, &mut Rng::new(9));
        let plain =
            matrices.map(|a| PlainCholesky::with_tolerance(n, &a, T::nearest(0.0)).unwrap());
        let factors: Vec<T> = plain.iter().flat_map(PlainCholesky::factor).copied().collect();
        let found = executors().map(|exec| {
            let mut logs = [T::nearest(7.0); 6];
            let cholesky = BatchedCholesky::new(&exec, n, ColMajor);
            let active = [false, true, true, true, true, true];
            assert!(cholesky.only(&active).log_dets(&factors, &mut logs).unwrap().is_ok());
            logs
        });
        assert_eq!(bits(&found[0]), bits(&found[1]));
        assert_eq!(found[0][0].into(), 7.0);
        for (&found, plain) in found[0].iter().zip(&plain).skip(1) {
            let expected = plain.log_determinant();
            let allowed = 2.0 * (n as f64 + 1.0) * T::UNIT_ROUNDOFF * expected.abs().max(1.0);
            assert!((found.into() - expected).abs() <= allowed, "{found} is not {expected}");
        }
    }
}

#[test]
fn log_determinants_stay_in_range_and_agree_bit_for_bit() {
    log_dets::<f64>();
    log_dets::<f32>();
}

#[test]
fn factors_stay_on_the_device() {
    let (exec, batch) = (device(), Batch::<f64>::random(4, 100, 3));
    let cholesky = BatchedCholesky::new(&exec, 4, ColMajor).right_hand_sides(3);
    let mut a = DeviceVector::from_slice(&exec, &batch.matrices.concat()).unwrap();
    let b = DeviceVector::from_slice(&exec, &batch.rhs.concat()).unwrap();
    let [mut x, mut logs] = [1200, 100].map(|len| DeviceVector::zeros(&exec, len).unwrap());
    assert!(cholesky.factorize(&mut a).unwrap().is_ok());

    let before = exec.stats();
    assert!(cholesky.forward_substitute(&a, &b, &mut x).unwrap().is_ok());
    assert!(cholesky.back_substitute_inplace(&a, &mut x).unwrap().is_ok());
    assert!(cholesky.log_dets(&a, &mut logs).unwrap().is_ok());
    let spent = exec.stats().since(&before);
    assert_eq!((spent.launches, spent.waits, spent.library_calls), (3, 3, 0));
    // Each call brings back one word, which says that no system failed.
    assert_eq!((spent.bytes_to_device, spent.bytes_to_host, spent.device_allocations), (0, 12, 0));

    let (before, mut on_host) = (exec.stats(), batch.rhs.concat());
    assert!(cholesky.substitute_inplace(&a, &mut on_host).unwrap().is_ok());
    assert_eq!(exec.stats().since(&before).bytes_to_device, 8 * 1200);
    assert_eq!(bits(&x.to_vec().unwrap()), bits(&on_host));
}

#[test]
fn empty_batches_succeed_and_wrong_sizes_touch_nothing() {
    for exec in executors() {
        let solver = |order| BatchedCholesky::<f64>::new(&exec, order, ColMajor);
        for order in [0, 3] {
            assert!(solver(order).solve_inplace(&mut [0.0; 0], &mut [0.0; 0]).unwrap().is_ok());
            assert!(solver(order).log_dets(&[0.0; 0], &mut [0.0; 0]).unwrap().is_ok());
        }
        let mut a = [4.0, 2.0, 2.0, 10.0];
        let mismatches = [
            solver(2).factorize(&mut a[..3]),
            solver(2).solve_inplace(&mut a, &mut [1.0; 3]),
            solver(2).right_hand_sides(2).solve(&mut a, &[1.0; 4], &mut [0.0; 2]),
            solver(2).only(&[true; 2]).factorize(&mut a),
            solver(2).log_dets(&a, &mut [0.0; 2]),
        ];
        assert!(mismatches.iter().all(|it| matches!(it, Err(Error::ShapeMismatch { .. }))));
        assert!(matches!(solver(46_341).factorize(&mut a), Err(Error::TooLarge { .. })));
        assert_eq!(a, [4.0, 2.0, 2.0, 10.0]);
    }
}
