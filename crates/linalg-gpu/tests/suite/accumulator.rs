//! Grams of rows that arrive in chunks.

use faer::{Mat, MatRef, mat};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{DeviceVector, Error, Executor, GramAccumulator, Penalty, Place};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, column, device, device_builder, device_generations,
    executors, expect, for_all, simulated,
};
use proptest::collection::vec;
use proptest::prelude::any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// More than half of a narrow accumulator's backlog, so that it is summed at once.
const LARGE: usize = 33_000;

fn sums(accumulator: &GramAccumulator) -> (Mat<f64>, Option<Vec<f64>>) {
    let (gram, response) = accumulator.finish().unwrap();
    (gram.to_mat().unwrap(), response)
}

fn assert_sums(accumulator: &GramAccumulator, x: MatRef<f64>, w: &[f64], y: &[f64]) {
    let (gram, response) = sums(accumulator);
    assert_eq!(accumulator.nrows(), x.nrows());
    assert_close(&gram, expect::gram(x, w), 1e-13);
    assert_eq!(gram, gram.transpose());
    assert_close_vector(&response.unwrap(), &expect::xt_diag_y(x, w, column(y)), 1e-14);
}

#[test]
fn any_chunks_in_any_layout_add_up_to_the_whole() {
    let executors: Vec<_> = [Executor::cpu()].into_iter().chain(device_generations()).collect();
    let cases = (0..20_usize, vec(0..40_usize, 1..5), any::<[bool; 2]>(), any::<u64>());
    for_all(24, cases, |(p, heights, [by_rows, shifts], seed)| {
        let (n, mut rng) = (heights.iter().sum(), Rng::new(seed));
        let (tall, wide) = (rng.matrix(n, p), rng.matrix(p, n));
        let x = if by_rows { wide.transpose().reverse_rows() } else { tall.as_ref() };
        let (w, y) = (rng.weights(n), rng.vector(n));
        let shift = if shifts { rng.vector(p) } else { vec![0.0; p] };
        for exec in &executors {
            let mut accumulator = match shifts {
                true => GramAccumulator::with_shift(exec, &shift).unwrap(),
                false => GramAccumulator::new(exec, p).unwrap(),
            };
            for &height in &heights {
                let rows = accumulator.nrows()..accumulator.nrows() + height;
                let chunk = x.subrows(rows.start, height);
                accumulator.add_with_response(chunk, &w[rows.clone()], &y[rows]).unwrap();
            }
            assert_sums(&accumulator, reference::shifted(x, &shift).as_ref(), &w, &y);
        }
    });
}

#[test]
fn a_chunk_larger_than_the_memory_limit_streams_and_reports() {
    let (exec, mut rng) = (device_builder().memory_limit(400_000).build().unwrap(), Rng::new(1));
    let (x, w, y) = (rng.matrix(LARGE, 3), rng.weights(LARGE), rng.vector(LARGE));
    let done = Arc::new(AtomicUsize::new(0));
    let listener = done.clone();
    let mut accumulator = GramAccumulator::new(&exec, 3)
        .unwrap()
        .progress(move |at| listener.store(at.rows_done, Ordering::Relaxed));
    accumulator.add_with_response(&x, &DeviceVector::from_slice(&exec, &w).unwrap(), &y).unwrap();
    assert_eq!(done.load(Ordering::Relaxed), LARGE);
    assert_sums(&accumulator, x.as_ref(), &w, &y);
}

#[test]
fn small_chunks_share_a_pass_and_memory_does_not_grow() {
    let exec = device();
    let mut accumulator = GramAccumulator::new(&exec, 1).unwrap();
    let mut feed = |chunks: usize| {
        let before = exec.stats();
        for _ in 0..chunks {
            accumulator.add(MatRef::from_repeated_ref(&2.0, 16, 1), &[0.5; 16]).unwrap();
        }
        exec.stats().since(&before)
    };
    assert_eq!(feed(4096), Default::default());
    let (one_pass, two_more) = (feed(1), feed(2 * 4096));
    assert_eq!(two_more.launches, 2 * one_pass.launches);
    assert_eq!((two_more.device_allocations, two_more.pinned_allocations), (0, 0));
    assert_eq!(sums(&accumulator), (mat![[2.0 * accumulator.nrows() as f64]], None));
}

#[test]
fn a_bad_chunk_is_named_and_changes_nothing() {
    for exec in executors() {
        let mut accumulator = GramAccumulator::new(&exec, 2).unwrap();
        // Near overflow, so that one more like it is too many.
        let (huge, x) = (mat![[1.2e154, 0.0]], mat![[1.0, 2.0], [3.0, 4.0]]);
        accumulator.add_with_response(&huge, &[1.0], &[1.0]).unwrap();
        accumulator.add_with_response(&x, &[1.0, 2.0], &[1.0, 1.0]).unwrap();
        let before = sums(&accumulator);

        let (ones, bad, spoilt) =
            ([1.0; 2], [1.0, f64::NAN], mat![[1.0, 2.0], [f64::INFINITY, 4.0]]);
        let mut add = |x, w: &[f64], y: &[f64]| accumulator.add_with_response(x, w, y).unwrap_err();
        for (error, expected) in [
            (add(&x, &bad, &ones), "the weights at index 1"),
            (add(&x, &ones, &bad), "the response at index 1"),
            (add(&spoilt, &[1.0, 0.0], &ones), "the design matrix at row 1, column 0"),
            (add(&huge, &[1.0], &[1.0]), "the Gram matrix"),
            (add(&x, &ones, &[1e308; 2]), "the product with the response"),
        ] {
            assert_eq!(error.to_string(), format!("NaN or infinity in {expected}"));
        }
        let narrow = Mat::ones(2, 1);
        for error in [add(&narrow, &ones, &ones), add(&x, &[1.0], &ones), add(&x, &ones, &[1.0])] {
            assert!(matches!(error, Error::ShapeMismatch { expected: 2, found: 1, .. }));
        }
        assert!(matches!(accumulator.add(&x, &ones), Err(Error::InvalidArgument { .. })));
        assert_eq!((sums(&accumulator), accumulator.nrows()), (before, 3));
    }
}

#[test]
fn bad_options_are_errors() {
    let exec = Executor::cpu();
    assert!(matches!(GramAccumulator::new(&exec, 46_341), Err(Error::TooLarge { .. })));
    let error = GramAccumulator::with_shift(&exec, &[0.0, f64::NAN]).unwrap_err();
    assert!(matches!(error, Error::NonFinite { place: Some(Place::Index(1)), .. }));
}

#[test]
fn accumulators_merge_across_threads_and_executors() {
    let (mut rng, executors) = (Rng::new(2), [device(), Executor::cpu(), device()]);
    let (x, w, y, shift) = (rng.matrix(300, 9), rng.weights(300), rng.vector(300), rng.vector(9));
    let part = |k: usize| {
        let (mut part, rows) =
            (GramAccumulator::with_shift(&executors[k], &shift)?, 100 * k..100 * (k + 1));
        part.add_with_response(x.subrows(rows.start, 100), &w[rows.clone()], &y[rows])
            .map(|()| part)
    };
    let parts = std::thread::scope(|scope| {
        [0, 1, 2]
            .map(|k| scope.spawn(move || part(k)))
            .map(|thread| thread.join().unwrap().unwrap())
    });
    for exec in &executors[..2] {
        let mut all = GramAccumulator::with_shift(exec, &shift).unwrap();
        parts.iter().for_each(|part| all.merge(part).unwrap());
        all.merge(&GramAccumulator::with_shift(exec, &shift).unwrap()).unwrap();

        let mut without_response = GramAccumulator::with_shift(exec, &shift).unwrap();
        without_response.add(&x, &w).unwrap();
        for unlike in [without_response, GramAccumulator::new(exec, 9).unwrap()] {
            assert!(matches!(all.merge(&unlike), Err(Error::InvalidArgument { .. })));
        }
        let narrow = GramAccumulator::new(exec, 8).unwrap();
        assert!(matches!(all.merge(&narrow), Err(Error::ShapeMismatch { .. })));

        let shifted = reference::shifted(x.as_ref(), &shift);
        assert_sums(&all, shifted.as_ref(), &w, &y);
        let log_det = all.finish().unwrap().0.factor(&Penalty::None).unwrap().log_det();
        let expected = reference::log_det(reference::gram(shifted.as_ref(), &w).as_ref()).unwrap();
        assert_close_vector(&[log_det], &[expected], 1e-12);
    }
}

#[test]
fn the_sums_outlast_a_lost_device() {
    let (simulator, x) = (Simulator::new(Card::h100()), MatRef::from_repeated_ref(&1.0, LARGE, 1));
    let mut accumulator = GramAccumulator::new(&simulated(&simulator), 1).unwrap();
    accumulator.add(x, &vec![1.0; LARGE]).unwrap();
    simulator.fail_call(5, Failure::DeviceLost);
    assert!(matches!(accumulator.add(x, &vec![1.0; LARGE]), Err(Error::Device { .. })));

    let mut rescued = GramAccumulator::new(&Executor::cpu(), 1).unwrap();
    rescued.merge(&accumulator).unwrap();
    assert_eq!(sums(&rescued).0, mat![[LARGE as f64]]);
}
