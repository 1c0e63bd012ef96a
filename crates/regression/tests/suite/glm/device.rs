//! What crosses the bus, designs that stream, and a device that fails.

use super::{FAMILIES, Sample, assert_same_fit, fit};
use faer::Mat;
use gramlin_linalg_gpu::Stats;
use gramlin_regression::{Design, DeviceVector, Executor, Family, Glm, GlmFit, Penalty};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{assert_close_vector, device, device_builder, simulated};
use std::ops::ControlFlow;

/// The fit, and what each of its steps but the first asked of the device.
fn counted(glm: &Glm, design: &Design, y: &[f64]) -> (GlmFit, Vec<Stats>) {
    let mut seen = Vec::new();
    let outcome = glm.fit_with_callback(design, y, |step| {
        assert_eq!(step.halvings(), 0);
        seen.push(design.executor().stats());
        ControlFlow::Continue(())
    });
    assert!(seen.len() > 1);
    let steps = seen.windows(2).map(|pair| pair[1].since(&pair[0])).collect();
    (outcome.unwrap().converged().unwrap(), steps)
}

#[test]
fn a_step_moves_order_p_bytes_waits_once_and_allocates_nothing() {
    let shapes = [(900, 20), (300, 20), (200, 33), (100, 130)];
    for (family, shape @ (_, p)) in FAMILIES.iter().rev().zip(shapes) {
        let (sample, executor) = (Sample::new(family, shape, 1), device());
        let penalty = Mat::from_fn(p, p, |i, j| if i == j { 3.0 } else { 0.5 });
        let glm = sample.model(family).penalty(Penalty::Matrix(penalty.as_ref()));
        let (fit, steps) = counted(&glm, &Design::new(&executor, &sample.x).unwrap(), &sample.y);
        assert!(fit.weights().is_on_gpu() && fit.factor().is_on_gpu());
        for step in steps {
            assert_eq!(step.bytes_to_device as usize, 8 * 4 * p);
            assert!(step.bytes_to_host as usize <= 8 * (3 * p + 10), "{step:?}");
            assert_eq!((step.waits, step.device_allocations, step.pinned_allocations), (1, 0, 0));
        }
    }
}

#[test]
fn a_step_reads_the_design_twice() {
    let (sample, simulator) =
        (Sample::new(&Family::Poisson, (100, 64), 2), Simulator::new(Card::h100()));
    let glm = sample.model(&Family::Poisson).penalty(Penalty::Ridge(9.0));
    let mut launched = Vec::new();
    let design = Design::new(&simulated(&simulator), &sample.x).unwrap();
    let outcome = glm.fit_with_callback(&design, &sample.y, |_| {
        launched.push(simulator.launched());
        ControlFlow::Continue(())
    });
    outcome.unwrap().converged().unwrap();
    let step = &launched[1][launched[0].len()..];
    let expected =
        ["sweep_pass", "sweep_gather", "gram_", "gram_gather", "sweep_reduce", "cholesky_factor"];
    assert_eq!(step.len(), expected.len(), "{step:?}");
    assert!(step.iter().zip(expected).all(|(name, start)| name.starts_with(start)), "{step:?}");
}

#[test]
fn a_loop_of_fits_allocates_nothing_and_holds_no_more_than_vectors() {
    let (n, p) = (1000, 24);
    let (sample, executor) = (Sample::new(&Family::Poisson, (n, p), 3), device());
    let design = Design::new(&executor, &sample.x).unwrap();
    let y = DeviceVector::from_slice(&executor, &sample.y).unwrap();
    let after = |ridge| {
        let fit = sample.model(&Family::Poisson).penalty(Penalty::Ridge(ridge)).fit(&design, &y);
        design.gram(fit.unwrap().weights()).unwrap();
        executor.stats()
    };
    let [_, warm, last] = [1.0, 2.0, 3.0].map(after);
    assert_eq!(last.since(&warm).device_allocations, 0);
    assert!((last.device_bytes as usize) < 2 * 8 * n * p, "{last:?}");
}

#[test]
fn a_streamed_design_crosses_the_bus_once_a_step() {
    // The first has room for its vectors on the device, and the second has not.
    for (shape @ (n, p), limit, has_room) in
        [((700, 32), 170_000, true), ((3001, 8), 160_000, false)]
    {
        let sample = Sample::new(&Family::Poisson, shape, 4);
        let glm = match has_room {
            true => Glm::new(Family::Poisson),
            false => sample.model(&Family::Poisson),
        };
        let executor = device_builder().memory_limit(limit).build().unwrap();
        let design = Design::new(&executor, &sample.x).unwrap();
        let streamed = n - design.resident_rows();
        assert!(streamed > 0, "{design:?}");

        let (found, steps) = counted(&glm, &design, &sample.y);
        let expected = fit(&glm, &Executor::cpu(), &sample.x, &sample.y).unwrap();
        assert_same_fit(&found, &expected, 1e-10);
        let weights = [&found, &expected].map(|fit| fit.weights().to_vec().unwrap());
        assert_close_vector(&weights[0], &weights[1], 1e-10);
        assert_eq!(found.weights().is_on_gpu(), has_room);
        let vectors = if has_room { 0 } else { 3 * n };
        assert_eq!(steps[0].bytes_to_device as usize, 8 * (streamed * p + vectors + 4 * p));
    }
}
