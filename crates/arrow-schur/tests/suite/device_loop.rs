//! What the matrix-free route moves, allocates and waits for, and what it does when a device fails.

use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Error, Executor, LadderOutcome, Method, Outcome, Pcg, Result,
    Ridges, Solution, Stats,
};
use gramlin_cpu_reference::PlainArrow;
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{assert_same_bits, column, device, executors};

const RIDGES: Ridges = Ridges::new(0.5, 1.0);

fn lanes() -> [(PlainArrow, Form); 2] {
    let shape = SaeShape {
        rows: 24,
        orders: 0..=4,
        active: 0..=3,
        channels: 8,
        basis: vec![5; 4],
        seed: 3,
    };
    [(shape.sparse(), Form::Sparse), (shape.framed(&[2, 3, 1, 4]), Form::ActiveAtoms)]
}

fn pcg() -> Method {
    Method::Pcg(Pcg::new())
}

fn solve(system: &ArrowSystem) -> Result<Solution> {
    system.solve(RIDGES, &pcg())?.into_solution()
}

fn counted<R>(executor: &Executor, work: impl FnOnce() -> R) -> (R, Stats) {
    let before = executor.stats();
    (work(), executor.stats().since(&before))
}

#[track_caller]
fn assert_same_solution(found: &Solution, expected: &Solution) {
    assert_same_bits(column(found.beta()), column(expected.beta()));
    assert_same_bits(column(found.t()), column(expected.t()));
}

#[test]
fn a_solve_uploads_nothing_and_looks_in_only_every_few_iterations() {
    for (plain, form) in lanes() {
        let executor = device();
        let system = ArrowSystem::new(&executor, &describe(&plain, form).unwrap()).unwrap();
        assert_eq!(system.bytes_uploaded() as u64, executor.stats().bytes_to_device);
        let first = solve(&system).unwrap();

        let (second, stats) = counted(&executor, || solve(&system).unwrap());
        assert_same_solution(&second, &first);
        let moved = (stats.bytes_to_device, stats.device_allocations, stats.pinned_allocations);
        assert_eq!((moved, stats.library_calls), ((0, 0, 0), 0));
        // The true residual at each end, and then the answer.
        let iterations = second.convergence().unwrap().iterations();
        assert!(iterations > 4);
        assert_eq!(stats.waits as usize, iterations.div_ceil(8) + 3);
        let answer = 8 * (system.beta_dim() + system.private_dim()) as u64;
        const STATUS_BYTES: u64 = 96;
        assert!(stats.bytes_to_host <= answer + STATUS_BYTES * stats.waits);
    }
}

#[test]
fn a_ladder_of_several_rungs_uploads_no_operand_twice() {
    for (mut plain, form) in lanes() {
        // An atom that nothing else touches, whose curvature only the rung of 10⁻⁴ makes positive.
        let (offset, channels) = (plain.beta_dim(), plain.atoms[0].channels);
        plain.smooth_blocks.push((plain.atoms.len(), vec![-5e-5]));
        plain.atoms.push(gramlin_cpu_reference::Atom { offset, basis: 1, channels });
        plain.beta_gradient.resize(offset + channels, 0.0);
        let executor = device();
        let system = ArrowSystem::new(&executor, &describe(&plain, form).unwrap()).unwrap();
        let uploaded = system.bytes_uploaded();

        let climb = || system.solve_with_ladder(Ridges::new(0.5, 0.0), &pcg()).unwrap();
        let (outcome, stats) = counted(&executor, climb);
        let LadderOutcome::Held { rung: 5, attempts: 6, ridges, .. } = outcome else {
            panic!("{outcome:?}");
        };
        assert_eq!((stats.bytes_to_device, system.bytes_uploaded()), (0, uploaded));
        // The rungs that failed leave nothing behind.
        let alone = system.solve(ridges, &pcg()).unwrap().into_solution().unwrap();
        assert_same_solution(&outcome.into_solution().unwrap(), &alone);
    }
}

#[test]
fn an_update_sends_only_what_changed() {
    for (mut plain, form) in lanes() {
        let executor = device();
        let mut system = ArrowSystem::new(&executor, &describe(&plain, form).unwrap()).unwrap();
        let gradients = 8 * (system.beta_dim() + system.private_dim()) as u64;
        let blocks: u64 = plain.rows.iter().map(|row| 8 * row.block.len() as u64).sum();

        plain.rows.iter_mut().flat_map(|row| &mut row.block).for_each(|entry| *entry *= 2.0);
        let problem = describe(&plain, form).unwrap();
        let ((), stats) = counted(&executor, || system.replace_values(&problem).unwrap());
        assert_eq!((stats.bytes_to_device, stats.device_allocations), (gradients + blocks, 0));

        plain.beta_gradient.reverse();
        let set = || system.set_gradients(&plain.row_gradients(), &plain.beta_gradient).unwrap();
        let ((), stats) = counted(&executor, set);
        assert_eq!((stats.bytes_to_device, stats.device_allocations), (gradients, 0));
        assert_eq!(system.bytes_uploaded() as u64, executor.stats().bytes_to_device);

        let fresh = ArrowSystem::new(&executor, &describe(&plain, form).unwrap()).unwrap();
        assert_same_solution(&solve(&system).unwrap(), &solve(&fresh).unwrap());
    }
}

#[test]
fn bits_repeat_whatever_order_the_warps_run_in() {
    for (plain, form) in lanes() {
        let problem = describe(&plain, form).unwrap();
        let [first, others @ ..] = [1, 2, 3].map(|seed| {
            let card = Card::h100().with_multiprocessors(3);
            let simulator = Simulator::builder().cards([card]).seed(seed).build();
            solve(&ArrowSystem::new(&gramlin_testkit::simulated(&simulator), &problem).unwrap())
                .unwrap()
        });
        others.iter().for_each(|other| assert_same_solution(other, &first));
    }
}

#[test]
fn each_kind_of_failure_is_the_same_on_both_sides() {
    let outcome = |executor: &Executor, blocks: &[[f64; 4]], cross: f64, border: [f64; 4]| {
        let mut problem = ArrowProblem::plain(&[1, 1])?;
        for (row, block) in blocks.iter().enumerate() {
            // Packing puts the rows of atom 0 first.
            problem.push_active_row(block, &[1.0; 2], &[1 - row % 2], &[cross; 2])?;
        }
        problem.add_dense_border(&border)?;
        problem.set_beta_gradient(&[1.0, -1.0])?;
        ArrowSystem::new(executor, &problem)?.solve(Ridges::new(0.0, 0.0), &pcg())
    };
    let (good, singular) = ([2.0, 1.0, 1.0, 2.0], [1.0, 0.1, 0.1, 0.1 * 0.1 + 2e-18]);
    for executor in executors() {
        let found = outcome(&executor, &[good, good, singular, [-1.0; 4]], 0.1, good);
        assert!(matches!(found, Ok(Outcome::RowNotPositiveDefinite { row: 2, .. })), "{found:?}");
        // The preconditioner shows the first, and only a curvature the second.
        for border in [[1.0, 0.0, 0.0, -1.0], [1.0, 2.0, 2.0, 1.0]] {
            let found = outcome(&executor, &[good; 2], 0.1, border);
            assert!(matches!(found, Ok(Outcome::SchurNotPositiveDefinite)), "{found:?}");
        }
        // t is −2·10³¹¹.
        let found = outcome(
            &executor,
            &[[1e-305, 0.0, 0.0, 1e-305]],
            1e-100,
            [1.0, 0.0, 0.0, 2.000001e105],
        );
        assert!(matches!(found, Err(Error::NonFinite { place: None, .. })), "{found:?}");
    }
}
