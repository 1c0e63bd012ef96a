//! Where the operands lie, what crosses the bus, and what happens when the device fails.

use super::{fit_on, parameters};
use gramlin_linalg_gpu::DeviceVector;
use gramlin_regression::faer::MatRef;
use gramlin_regression::{Design, Executor, LeastSquares};
use gramlin_testkit::{Rng, assert_close_vector, device, device_builder, device_generations};

#[test]
fn the_normal_equations_leave_the_rows_on_the_device() {
    let ((n, p), executor, mut rng) = ((4000, 12), device(), Rng::new(9));
    let (x, y, weights) = (rng.matrix(n, p), rng.vector(n), rng.weights(n));
    let (design, options) =
        (Design::new(&executor, &x).unwrap(), LeastSquares::new().weights(&weights));
    let first = options.fit(&design, &y).unwrap();
    let before = executor.stats();
    let second = options.fit(&design, &y).unwrap();
    let after = executor.stats();
    assert_eq!((second.refinements(), parameters(&second)), (2, parameters(&first)));
    assert!(after.bytes_to_host - before.bytes_to_host < 8 * (3 * p * p) as u64);
    assert!(after.bytes_to_device - before.bytes_to_device < 8 * (7 * n) as u64);
    assert_eq!(after.device_allocations, before.device_allocations);

    let [y, weights] = [&y, &weights].map(|v| DeviceVector::from_slice(&executor, v).unwrap());
    let resident = LeastSquares::new().weights(&weights).fit(&design, &y).unwrap();
    assert_eq!(parameters(&resident), parameters(&first));
}

#[test]
fn every_card_and_a_streamed_design_give_the_cpus_answer() {
    let ((n, p), mut rng) = ((9000, 7), Rng::new(10));
    let (x, y, weights) = (rng.matrix(n, p), rng.vector(n), rng.weights(n));
    let options = LeastSquares::new().weights(&weights);
    let expected = parameters(&fit_on(&Executor::cpu(), &options, &x, &y).unwrap());
    let cramped = device_builder().memory_limit(400 << 10).build().unwrap();
    assert!(Design::new(&cramped, &x).unwrap().resident_rows() < n);
    for executor in device_generations().into_iter().chain([cramped]) {
        let fit = fit_on(&executor, &options, &x, &y).unwrap();
        assert_close_vector(&parameters(&fit), &expected, 1e-15);
    }
}

#[test]
fn the_bits_depend_on_neither_threads_nor_layout() {
    let ((n, p), mut rng) = ((30_000, 18), Rng::new(11));
    let (entries, y) = (rng.vector(n * p), rng.vector(n));
    let by_rows = MatRef::from_row_major_slice(&entries, n, p);
    for qr in [false, true] {
        let fit = |threads, x: MatRef<f64>| {
            let choice = gramlin_linalg_gpu::DeviceChoice::Cpu;
            let executor = Executor::builder().device(choice).threads(threads).build().unwrap();
            LeastSquares::new().always_qr(qr).fit(&Design::new(&executor, x).unwrap(), &y).unwrap()
        };
        let (one, three) = (fit(1, by_rows), fit(3, by_rows));
        assert_eq!((parameters(&one), one.covariance()), (parameters(&three), three.covariance()));
        assert_eq!(parameters(&one), parameters(&fit(2, by_rows.to_owned().as_ref())));
    }
}
