//! A design's leverages, on the CPU and on the device.

use crate::spd_matrices::{diagonal, with_condition};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::faer::{Mat, mat};
use gramlin_linalg_gpu::{
    Design, DeviceChoice, DeviceVector, Error, Executor, Penalty, Place, cholesky,
};
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::{
    Rng, assert_close_vector, device, device_builder, device_generations, eager_auto, executors,
    for_all,
};
use proptest::prelude::*;

#[test]
fn a_known_answer() {
    let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
    for exec in executors() {
        let design = Design::new(&exec, &x).unwrap();
        let gram = design.resident_gram(&[1.0, 2.0, 3.0]).unwrap();
        let leverages = design.leverages(&gram.factor(&Penalty::Ridge(1.0)).unwrap()).unwrap();
        assert_close_vector(&leverages, &[15.0 / 41.0, 6.0 / 41.0, 11.0 / 41.0], 1e-14);
    }
}

#[test]
fn agrees_with_the_reference_wherever_the_factor_and_the_output_lie() {
    let homes = [Executor::cpu(), device(), device()];
    let rows = prop_oneof![0..3_usize, 3..300_usize];
    let columns = prop_oneof![0..3_usize, 3..40_usize];
    let cases = (rows, columns, [0..3_usize, 0..3], any::<[bool; 2]>(), any::<u64>());
    for_all(40, cases, |(n, p, [factor_home, out_home], [by_rows, is_shifted], seed)| {
        let mut rng = Rng::new(seed);
        let stored = if by_rows { rng.matrix(p, n) } else { rng.matrix(n, p) };
        let x = if by_rows { stored.transpose() } else { stored.as_ref() };
        let shift = if is_shifted { rng.vector(p) } else { vec![0.0; p] };
        let h = with_condition(&mut rng, p, 1e3);
        let expected = reference::leverages(h.as_ref(), reference::shifted(x, &shift).as_ref());
        let factor = cholesky(&homes[factor_home], &h).unwrap();
        for exec in &homes[..2] {
            let design = Design::new(exec, x).unwrap();
            let design = if is_shifted { design.shifted(&shift).unwrap() } else { design };
            let found = design.leverages(&factor).unwrap();
            assert_close_vector(&found, expected.as_ref().unwrap(), 1e-10);
            let mut out = DeviceVector::from_slice(&homes[out_home], &vec![f64::NAN; n]).unwrap();
            design.leverages_into(&factor, &mut out).unwrap();
            assert_eq!(out.to_vec().unwrap(), found);
        }
    });
}

#[test]
fn on_every_card_each_route_keeps_its_operands_on_the_device() {
    let mut rng = Rng::new(1);
    for exec in device_generations() {
        for p in [8, 9, 16, 17, 32, 33, 129] {
            let (x, h) = (rng.matrix(131, p), with_condition(&mut rng, p, 10.0));
            let (design, factor) = (Design::new(&exec, &x).unwrap(), cholesky(&exec, &h).unwrap());
            let mut out = DeviceVector::zeros(&exec, 131).unwrap();
            let before = exec.stats();
            design.leverages_into(&factor, &mut out).unwrap();
            let used = exec.stats().since(&before);
            assert_eq!((used.bytes_to_device, used.bytes_to_host, used.waits), (0, 4, 1));
            assert_eq!(used.library_calls, u64::from(p > 32));
            let expected = reference::leverages(h.as_ref(), x.as_ref()).unwrap();
            assert_close_vector(&out.to_vec().unwrap(), &expected, 1e-12);
        }
    }
}

#[test]
fn a_design_that_fills_or_outgrows_the_memory_limit_goes_in_runs() {
    let mut rng = Rng::new(2);
    for (n, p) in [(2_000, 41), (6_000, 41), (20_000, 9)] {
        let exec = device_builder().memory_limit(1 << 20).build().unwrap();
        let (x, h) = (rng.matrix(n, p), with_condition(&mut rng, p, 10.0));
        let factor = cholesky(&exec, &h).unwrap();
        let found = Design::new(&exec, &x).unwrap().leverages(&factor).unwrap();
        assert_close_vector(&found, &reference::leverages(h.as_ref(), x.as_ref()).unwrap(), 1e-12);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let mut rng = Rng::new(3);
    let (x, h) = (rng.matrix(5_001, 45), with_condition(&mut rng, 45, 10.0));
    let factor = cholesky(&Executor::cpu(), &h).unwrap();
    let [alone, shared] = [1, 3].map(|threads| {
        let exec = Executor::builder().device(DeviceChoice::Cpu).threads(threads).build().unwrap();
        Design::new(&exec, &x).unwrap().leverages(&factor).unwrap()
    });
    assert_eq!(alone, shared);
    assert_close_vector(&alone, &reference::leverages(h.as_ref(), x.as_ref()).unwrap(), 1e-12);
}

#[test]
fn a_large_offset_is_subtracted_first() {
    for exec in executors() {
        for p in [1, 33] {
            let x = Mat::from_fn(3, p, |i, _| 1e15 + i as f64);
            let design = Design::new(&exec, &x).unwrap().shifted(&vec![1e15; p]).unwrap();
            let factor = cholesky(&exec, diagonal(&vec![p as f64; p])).unwrap();
            assert_close_vector(&design.leverages(&factor).unwrap(), &[0.0, 1.0, 4.0], 1e-14);
        }
    }
}

#[test]
fn bad_input_is_named() {
    for exec in executors() {
        for p in [3, 35] {
            let factor = cholesky(&exec, Mat::identity(p, p)).unwrap();
            let at = Some(Place::Entry(140, 2));
            for (entry, expected) in [(f64::NAN, at), (f64::NEG_INFINITY, at), (1e200, None)] {
                let mut x = Mat::ones(150, p);
                x[(140, 2)] = entry;
                let error = Design::new(&exec, &x).unwrap().leverages(&factor).unwrap_err();
                assert!(matches!(error, Error::NonFinite { place, .. } if place == expected));
            }
        }
        let (x, factor) = (Mat::ones(4, 2), cholesky(&exec, Mat::identity(2, 2)).unwrap());
        let error = Design::new(&exec, x.transpose()).unwrap().leverages(&factor).unwrap_err();
        assert!(matches!(error, Error::ShapeMismatch { expected: 4, found: 2, .. }), "{error}");
        let error = Design::new(&exec, &x).unwrap().leverages_into(&factor, &mut [0.0; 5]);
        assert!(matches!(error, Err(Error::ShapeMismatch { expected: 4, found: 5, .. })));
    }
}

#[test]
fn without_cublas_auto_answers_on_the_cpu() {
    let simulator = Simulator::builder().cards([Card::h100()]).without(Library::Cublas).build();
    let (exec, x) = (eager_auto(&simulator), Mat::ones(3, 40));
    let factor = cholesky(&exec, diagonal(&[4.0; 40])).unwrap();
    let leverages = Design::new(&exec, &x).unwrap().leverages(&factor).unwrap();
    assert_close_vector(&leverages, &[10.0; 3], 1e-14);
    assert_eq!(exec.stats().fallbacks, 1);
}
