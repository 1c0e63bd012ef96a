//! Where a system is put, what its updates send, and what happens when the device fails.

use crate::checks::{assert_solves, every_method, pcg_methods, solve, system};
use gramlin_arrow_schur::{ArrowSystem, Executor, Method, Pcg, Ridges};
use gramlin_cpu_reference::{Cross, PlainArrow};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{Rng, device, eager_auto, executors, on_simulator, simulated};

const RIDGES: [f64; 2] = [0.25, 0.5];

fn model(seed: u64) -> PlainArrow {
    SaeShape { rows: 8, orders: 2..=2, active: 1..=2, channels: 2, basis: vec![2; 3], seed }
        .sparse()
}

fn with_new_gradients(mut plain: PlainArrow) -> PlainArrow {
    let mut rng = Rng::new(9);
    plain.rows.iter_mut().for_each(|row| row.gradient = rng.vector(2));
    PlainArrow { beta_gradient: rng.vector(12), ..plain }
}

fn with_smaller_jacobians(mut plain: PlainArrow) -> PlainArrow {
    for row in &mut plain.rows {
        if let Cross::Sparse { local_jac, .. } = &mut row.cross {
            local_jac.iter_mut().for_each(|entry| *entry *= 0.5);
        }
    }
    plain
}

#[test]
fn updates_give_the_new_systems_answers() {
    for executor in executors() {
        let mut system = system(&executor, &model(1), Form::Sparse);
        let check = |system: &ArrowSystem, plain: &PlainArrow| {
            every_method()
                .iter()
                .for_each(|method| assert_solves(&solve(system, RIDGES, method), plain, RIDGES));
        };
        let plain = with_new_gradients(model(1));
        system.set_gradients(&plain.row_gradients(), &plain.beta_gradient).unwrap();
        check(&system, &plain);
        let plain = with_smaller_jacobians(model(1));
        system.replace_values(&describe(&plain, Form::Sparse).unwrap()).unwrap();
        check(&system, &plain);
        assert_eq!(system.bytes_uploaded() > 0, system.placement().is_on_gpu());
    }
}

#[test]
fn only_what_changed_is_uploaded_and_it_is_all_counted() {
    let executor = device();
    let mut system = system(&executor, &model(1), Form::Sparse);
    let mut step = |update: &dyn Fn(&mut ArrowSystem)| {
        let before = executor.stats();
        update(&mut system);
        assert_eq!(system.bytes_uploaded() as u64, executor.stats().bytes_to_device);
        let moved = executor.stats().since(&before);
        (moved.bytes_to_device, moved.device_allocations)
    };
    let replace = |plain: PlainArrow| {
        move |system: &mut ArrowSystem| {
            system.replace_values(&describe(&plain, Form::Sparse).unwrap()).unwrap()
        }
    };
    let (gradients, jacobians) = (8 * (16 + 12), 8 * 16 * 2);
    assert_eq!(
        step(&|system| system.set_gradients(&[1.0; 16], &[1.0; 12]).unwrap()),
        (gradients, 0)
    );
    assert_eq!(step(&replace(model(1))), (gradients, 0));
    assert_eq!(step(&replace(with_smaller_jacobians(model(1)))), (gradients + jacobians, 0));
}

#[test]
fn auto_keeps_a_small_system_on_the_cpu_without_starting_cuda() {
    let simulator = Simulator::new(Card::h100());
    let system = system(&on_simulator(&simulator).build().unwrap(), &model(1), Form::Sparse);
    every_method().iter().for_each(|method| drop(solve(&system, RIDGES, method)));
    assert!(system.placement().to_string().contains("below the GPU threshold"), "{system:?}");
    assert!(simulator.opened().is_empty());
}

#[test]
fn auto_spreads_the_upload_over_the_expected_uses() {
    let shape =
        SaeShape { rows: 200, orders: 4..=4, active: 1..=1, channels: 16, basis: vec![2], seed: 1 };
    let problem = describe(&shape.sparse(), Form::Sparse).unwrap();
    let [few, many] = [1, 1000].map(|uses| {
        let builder = ArrowSystem::builder(&eager_auto(&Simulator::new(Card::h100())));
        builder.expected_uses(uses).build(&problem).unwrap().placement().gpu_seconds().unwrap()
    });
    assert!(few > 100.0 * many, "{few} s against {many} s");
}

#[test]
fn after_a_failure_the_whole_ladder_is_the_cpus() {
    let second = with_new_gradients(with_smaller_jacobians(model(1)));
    let expected = system(&Executor::cpu(), &second, Form::Sparse);
    for method in every_method() {
        let simulator = Simulator::new(Card::h100());
        let system = system(&eager_auto(&simulator), &second, Form::Sparse);
        simulator.fail_next("cuLaunchKernel", Failure::DeviceLost);
        let ladder =
            |system: &ArrowSystem| system.solve_with_ladder(Ridges::default(), &method).unwrap();
        assert_eq!(ladder(&system), ladder(&expected));
        assert!(system.placement().is_on_gpu() && system.executor().stats().fallbacks == 1);
    }
}

#[test]
fn after_a_failed_update_a_demanded_gpu_solves_nothing_until_one_succeeds() {
    let (simulator, [method, _]) = (Simulator::new(Card::h100()), pcg_methods());
    let (mut system, plain) =
        (system(&simulated(&simulator), &model(1), Form::Sparse), with_new_gradients(model(1)));
    let update = |system: &mut ArrowSystem| {
        system.set_gradients(&plain.row_gradients(), &plain.beta_gradient)
    };
    simulator.fail_next("cuMemcpyHtoDAsync_v2", Failure::OutOfMemory);
    let error = update(&mut system).unwrap_err();
    assert_eq!(system.solve(Ridges::default(), &method), Err(error));
    update(&mut system).unwrap();
    assert_solves(&solve(&system, RIDGES, &method), &plain, RIDGES);
}

#[test]
fn threads_share_a_system_and_get_the_same_bits() {
    for executor in executors() {
        let (system, method) =
            (system(&executor, &model(1), Form::Sparse), Method::Pcg(Pcg::new()));
        let expected = solve(&system, RIDGES, &method);
        std::thread::scope(|scope| {
            (0..4).for_each(|_| {
                _ = scope.spawn(|| assert_eq!(solve(&system, RIDGES, &method), expected))
            });
        });
        std::thread::spawn(move || drop(system)).join().unwrap();
    }
}
