//! Factors that stay where they were made, and pivots in LAPACK's form.

use crate::allocations::allocations_in;
use crate::sample::{Sample, bits, cost, failed};
use gramlin_batched_lu::{
    CooperativeLUpp, DeviceVector, Error, Executor, Layout, RowInterchange, Strided,
};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{Rng, device, device_builder, executors, gpu_always_wins, on_simulator};

#[test]
fn factors_solve_and_remember_their_failures() {
    let sample = Sample::new(5, 33, 2, &[0, 20]);
    let padded: Vec<f64> = sample.a.iter().flat_map(|&entry| [entry, f64::NAN]).collect();
    for exec in executors() {
        let lu = sample.solver(&exec).row_interchange(RowInterchange::Logical);
        let resident = Strided::new(DeviceVector::from_slice(&exec, &padded).unwrap(), 33, 50, 2);
        for factors in [lu.factors(&sample.a).unwrap(), lu.factors(&resident).unwrap()] {
            let mut x = vec![0.0; sample.x.len()];
            let status = factors.solve(&sample.b, &mut x).unwrap();
            sample.assert_solutions(&status, &x);
            assert_eq!((factors.status(), factors.systems()), (&status, 33));

            let (mut b, active) =
                (sample.b.clone(), (0..33).map(|k| k % 2 == 1).collect::<Vec<_>>());
            assert!(factors.only(&active).solve_inplace(&mut b).unwrap().is_ok());
            assert_eq!(b, sample.blend(&active, &sample.x, &sample.b));

            let mut canonical = vec![0.0; 33 * 5];
            let mut explicit: Vec<f64> = (0..33 * 5).map(|k| f64::from(k % 5 == 3)).collect();
            assert_eq!(factors.solve_canonical(3..4, &mut canonical).unwrap(), status);
            assert_eq!(factors.right_hand_sides(1).solve_inplace(&mut explicit).unwrap(), status);
            assert_eq!(bits(&canonical), bits(&explicit));
        }
    }
}

#[test]
fn only_right_hand_sides_and_solutions_cross_the_bus() {
    let (exec, sample) = (device(), Sample::new(6, 20, 1, &[]));
    let factors = sample.solver(&exec).factors(&sample.a).unwrap();
    assert!(factors.placement().is_on_gpu());
    assert_eq!((exec.stats().bytes_to_device, exec.stats().bytes_to_host), (20 * 36 * 8, 4));
    let mut x = vec![0.0; 120];
    let stats =
        cost(&exec, || sample.assert_solutions(&factors.solve(&sample.b, &mut x).unwrap(), &x));
    assert_eq!((stats.bytes_to_device, stats.bytes_to_host), (120 * 8, 120 * 8 + 4));
    assert_eq!((stats.waits, stats.device_allocations, stats.pinned_allocations), (1, 0, 0));
    let stats = cost(&exec, || assert_eq!(factors.determinants().unwrap().len(), 20));
    assert_eq!((stats.bytes_to_device, stats.bytes_to_host), (0, 20 * 16 + 4));
}

#[test]
fn factors_that_nearly_fill_the_card_are_made_and_used_in_pieces() {
    let sample = Sample::new(3, 200, 1, &[150]);
    let exec = device_builder().memory_limit(200 * 84 + 4000).build().unwrap();
    let (factors, mut x) = (sample.solver(&exec).factors(&sample.a).unwrap(), sample.b.clone());
    sample.assert_solutions(&factors.solve_inplace(&mut x).unwrap(), &x);
    assert_eq!(failed(factors.status()), [150]);
}

#[test]
fn factors_that_fell_back_stay_on_the_cpu() {
    let (sample, simulator) = (Sample::new(3, 9, 1, &[4]), Simulator::new(Card::h100()));
    let exec = on_simulator(&simulator).policy(gpu_always_wins()).build().unwrap();
    simulator.fail_next("cuStreamSynchronize", Failure::LaunchFailed);
    let factors = sample.solver(&exec).factors(&sample.a).unwrap();
    assert!(factors.placement().to_string().starts_with("CPU: the GPU failed"));
    let mut b = DeviceVector::from_slice(&exec, &sample.b).unwrap();
    let solve =
        || sample.assert_solutions(&factors.solve_inplace(&mut b).unwrap(), &b.to_vec().unwrap());
    assert_eq!(cost(&exec, solve).launches, 0);
}

#[test]
fn the_inverse_has_the_layout_of_the_matrix() {
    let (a, expected) = ([0.0, 2.0, 4.0, 8.0], [-1.0, 0.25, 0.5, 0.0]);
    for exec in executors() {
        for layout in [Layout::ColMajor, Layout::RowMajor] {
            let (lu, mut inverse) = (CooperativeLUpp::<f32>::new(&exec, 2, layout), [0.0; 4]);
            assert!(lu.factors(&a).unwrap().inverse(&mut inverse).unwrap().is_ok());
            assert_eq!(inverse, expected);
        }
    }
}

#[test]
fn determinants_match_faer_and_have_the_same_bits_on_both_sides() {
    for order in [1, 2, 3, 7] {
        let sample = Sample::new(order, 40, 1, &[11]);
        let [on_cpu, on_device] = executors()
            .map(|exec| sample.solver(&exec).factors(&sample.a).unwrap().determinants().unwrap());
        for (system, matrix) in sample.a.chunks(order * order).enumerate() {
            let found = on_cpu[system];
            if system == 11 {
                assert!([found.value(), found.sign(), found.ln_abs()].iter().all(|x| x.is_nan()));
                continue;
            }
            let expected =
                faer::MatRef::from_column_major_slice(matrix, order, order).determinant();
            assert!((found.value() / expected - 1.0).abs() < 1e-11, "{found:?} for {expected}");
            assert!((found.ln_abs() - expected.abs().ln()).abs() < 1e-11);
            assert_eq!((found.sign(), found), (expected.signum(), on_device[system]));
        }
    }
}

#[test]
fn determinants_out_of_range_keep_their_logarithm() {
    let diagonal = |[a, b, c]: [f64; 3]| [a, 0.0, 0.0, 0.0, b, 0.0, 0.0, 0.0, c];
    let subnormal = f64::MIN_POSITIVE / 2.0;
    let diagonals =
        [[1e300, -1e300, 1e300], [1e-300; 3], [1e300, 1e300, 1e-300], [subnormal, 1.0, 0.25]];
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 3, Layout::ColMajor).singular_floor(subnormal);
        let found =
            lu.factors(diagonals.map(diagonal).as_flattened()).unwrap().determinants().unwrap();
        assert_eq!(
            (found[0].value(), found[0].sign(), found[1].value()),
            (-f64::INFINITY, -1.0, 0.0)
        );
        assert!((found[0].ln_abs() / 1e300_f64.ln() - 3.0).abs() < 1e-15);
        assert!((found[1].ln_abs() / 1e300_f64.ln() + 3.0).abs() < 1e-15);
        assert!((found[2].value() / 1e300 - 1.0).abs() < 1e-15);
        assert_eq!(found[3].value(), subnormal / 4.0);

        let lu = CooperativeLUpp::<f32>::new(&exec, 2, Layout::ColMajor);
        let found =
            lu.factors(&[0.0, 2_f32.powi(100), 2_f32.powi(120), 0.0]).unwrap().determinants();
        assert_eq!(found.unwrap()[0].value(), -2_f64.powi(220));
    }
}

#[test]
fn many_small_solves_on_the_cpu_neither_allocate_nor_start_cuda() {
    const SYSTEMS: usize = 100_000;
    let simulator = Simulator::new(Card::h100());
    let exec = on_simulator(&simulator).threads(1).build().unwrap();
    let lu = CooperativeLUpp::<f64>::new(&exec, 3, Layout::ColMajor);
    let mut a = [0.0, 2.0, 0.0, 0.0, 0.0, 4.0, 8.0, 0.0, 0.0].repeat(SYSTEMS);
    let (b, mut x) = ([8.0; 3].repeat(SYSTEMS), vec![0.0; 3 * SYSTEMS]);
    let (factors, mut pivots) = (lu.factors(&a).unwrap(), vec![0; 3 * SYSTEMS]);
    assert!(lu.factorize(&mut a, &mut pivots).unwrap().is_ok());
    let allocations = allocations_in(|| {
        for _ in 0..4 {
            assert!(factors.solve(&b, &mut x).unwrap().is_ok());
            assert!(lu.substitute(&a, &pivots, &b, &mut x).unwrap().is_ok());
        }
    });
    assert_eq!(x, [4.0, 2.0, 1.0].repeat(SYSTEMS));
    assert_eq!(allocations, 0);
    assert!(simulator.opened().is_empty());
}

fn solver(order: usize, interchange: RowInterchange) -> CooperativeLUpp<f64> {
    CooperativeLUpp::new(&Executor::cpu(), order, Layout::ColMajor).row_interchange(interchange)
}

#[test]
fn pivots_convert_to_and_from_lapacks() {
    let (physical, logical) =
        (solver(3, RowInterchange::Physical), solver(3, RowInterchange::Logical));
    assert_eq!(physical.pivots_to_lapack(&[2, 0, 1, 0, 1, 2]).unwrap(), [3, 3, 3, 1, 2, 3]);
    assert_eq!(logical.pivots_to_lapack(&[1, 2, 0]).unwrap(), [3, 3, 3]);
    assert_eq!(logical.pivots_from_lapack(&[3, 3, 3]).unwrap(), [1, 2, 0]);

    let mut rng = Rng::new(3);
    for order in 1..12 {
        let swap = |k: usize| (k % order + 1 + rng.bits() as usize % (order - k % order)) as i32;
        let swaps: Vec<i32> = (0..20 * order).map(swap).collect();
        for lu in
            [RowInterchange::Physical, RowInterchange::Logical].map(|form| solver(order, form))
        {
            let pivots = lu.pivots_from_lapack(&swaps).unwrap();
            assert_eq!(lu.pivots_to_lapack(&pivots).unwrap(), swaps);
        }
    }
}

#[test]
fn pivots_that_convert_to_nothing_are_refused() {
    let lu = solver(2, RowInterchange::Physical);
    for bad in [[0, 0], [0, 2], [-1, 1], [i32::MIN, i32::MAX]] {
        let error = lu.pivots_to_lapack(&[[1, 0], bad].concat()).unwrap_err();
        assert!(error.to_string().contains("system 1 are not a permutation"), "{error}");
    }
    for bad in [[0, 2], [3, 2], [2, 1], [i32::MIN, 2]] {
        assert!(matches!(lu.pivots_from_lapack(&bad), Err(Error::InvalidArgument { .. })));
    }
    assert!(matches!(lu.pivots_to_lapack(&[0, 1, 0]), Err(Error::ShapeMismatch { .. })));
}
