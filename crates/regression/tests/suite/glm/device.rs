//! What crosses the bus, designs that stream, and a device that fails.

use super::{FAMILIES, Sample, assert_same_fit, fit};
use faer::Mat;
use gramlin_linalg_gpu::Stats;
use gramlin_linalg_gpu::internal::in_two_passes;
use gramlin_regression::{
    Design, DeviceVector, Executor, Family, Glm, GlmFit, GlmOutcome, Penalty,
};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{assert_close_vector, device, device_builder, expect, simulated};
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

/// The parameters after one step, which rest on every total and on the Gram.
fn first_step(glm: Glm, design: &Design, y: &[f64]) -> Vec<f64> {
    match glm.max_steps(1).fit_with_callback(design, y, |_| ControlFlow::Continue(())) {
        Ok(GlmOutcome::Unconverged(end)) => {
            [end.coefficients(), &[end.intercept(), end.deviance()]].concat()
        }
        outcome => panic!("{outcome:?}"),
    }
}

#[test]
fn a_step_of_up_to_64_columns_reads_the_design_once() {
    let n = 1024;
    for (card, p, is_fused) in [
        (Card::h100(), 16, true),
        (Card::h100(), 64, true),
        (Card::a100(), 40, true),
        (Card::h100(), 64, false),
    ] {
        let (sample, simulator) = (
            Sample::new(&Family::Poisson, (n, p), 2),
            Simulator::new(card.with_multiprocessors(1)),
        );
        let design = Design::new(&simulated(&simulator), &sample.x).unwrap();
        let mut loaded = Vec::new();
        let design = if is_fused { design } else { in_two_passes(&design) };
        let outcome =
            Glm::new(Family::Poisson).max_steps(2).fit_with_callback(&design, &sample.y, |_| {
                loaded.push(simulator.bytes_loaded());
                ControlFlow::Continue(())
            });
        assert!(outcome.is_ok());
        // The rest is the response, and a few matrices of order p.
        let readings = (loaded[1] - loaded[0]) as f64 / (8 * n * p) as f64;
        assert!(
            (0.0..0.5).contains(&(readings - if is_fused { 1.0 } else { 2.0 })),
            "{p}: {readings}"
        );
    }
}

#[test]
fn every_width_takes_the_cpus_step_on_either_route() {
    let cards = [
        (Card::h100(), &[1, 2, 15, 17, 34, 49, 64, 66, 130, 200, 384, 390][..]),
        (Card::rtx3090(), &[1, 7, 16, 23, 31, 34, 48, 55, 63]),
    ];
    let cases =
        cards.into_iter().flat_map(|(card, widths)| widths.iter().map(move |&p| (card.clone(), p)));
    for ((card, p), family) in cases.zip(FAMILIES.iter().cycle()) {
        // With one multiprocessor a warp takes several stages, of which the last is ragged.
        let n = if p <= 64 { 300 + 4000 / (p + 8) } else { 45 };
        let (sample, simulator) =
            (Sample::new(family, (n, p), 5), Simulator::new(card.with_multiprocessors(1)));
        let glm = sample.model(family).penalty(Penalty::Ridge(9.0)).intercept(p % 3 != 0);
        let expected =
            first_step(glm.clone(), &Design::new(&Executor::cpu(), &sample.x).unwrap(), &sample.y);
        let design = Design::new(&simulated(&simulator), &sample.x).unwrap();
        for design in
            [design.clone(), in_two_passes(&design)].iter().take(if p <= 34 { 2 } else { 1 })
        {
            let found = first_step(glm.clone(), design, &sample.y);
            assert_close_vector(&found, &expect::scaled_vector(&expected, |_| 1.0), 1e-12);
        }
        assert_eq!(simulator.launched().iter().any(|kernel| kernel == "sweep_narrow"), p <= 64);
    }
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
