//! What crosses the bus and what the device holds, read from the counters.

use gramlin_linalg_gpu::{
    AsVector, Design, DeviceVector, Error, Executor, Memory, Penalty, PinnedVector, Stats,
};
use gramlin_testkit::{
    Rng, assert_close, assert_same_bits, device, device_builder, executors, expect,
};

/// The cost of `step` once it has run before.
fn warm_cost(exec: &Executor, step: impl Fn()) -> Stats {
    step();
    let before = exec.stats();
    step();
    exec.stats().since(&before)
}

fn assert_solve_moves(design: &Design, w: &impl AsVector, weight_bytes: u64) {
    let rhs = vec![1.0; design.ncols()];
    let solve = || drop(design.solve_normal_equations(w, &rhs, 1.0).unwrap());
    let (cost, vector_bytes) = (warm_cost(design.executor(), solve), 8 * rhs.len() as u64);
    assert_eq!(cost.bytes_to_device, weight_bytes + vector_bytes);
    assert!((vector_bytes..=vector_bytes + 64).contains(&cost.bytes_to_host), "{cost:?}");
    assert_eq!((cost.waits, cost.device_allocations, cost.pinned_allocations), (1, 0, 0));
}

#[test]
fn a_step_moves_only_what_changed_and_waits_once() {
    for (n, p) in [(500, 12), (150, 130)] {
        let (exec, mut rng) = (device(), Rng::new(1));
        let (x, w) = (rng.matrix(n, p), rng.weights(n));
        let design = Design::new(&exec, &x).unwrap();
        assert_eq!(exec.stats().bytes_to_device, 8 * (n * p) as u64);
        assert_solve_moves(&design, &w, 8 * n as u64);
        assert_solve_moves(&design, &PinnedVector::from_slice(&exec, &w).unwrap(), 8 * n as u64);
        assert_solve_moves(&design, &DeviceVector::from_slice(&exec, &w).unwrap(), 0);
    }
}

#[test]
fn a_loop_over_resident_grams_and_factors_allocates_nothing() {
    let (exec, mut rng) = (device(), Rng::new(2));
    let design = Design::from_owned(&exec, rng.matrix(200, 40)).unwrap();
    let (w, rhs) = (DeviceVector::from_slice(&exec, &rng.weights(200)).unwrap(), rng.vector(40));
    let cost = warm_cost(&exec, || {
        let gram = design.resident_gram(&w).unwrap();
        for ridge in [0.1, 1.0] {
            gram.factor(&Penalty::Ridge(ridge)).unwrap().solve(&rhs).unwrap();
        }
    });
    assert_eq!((cost.device_allocations, cost.pinned_allocations), (0, 0));
    assert!(cost.bytes_to_device + cost.bytes_to_host < 8 * 40 * 6, "{cost:?}");
}

#[test]
fn a_design_and_its_weights_take_at_most_a_quarter_more_than_x() {
    for p in [8, 9, 17] {
        let held = |n: usize| {
            let exec = device();
            let design = Design::from_owned(&exec, Rng::new(3).matrix(n, p)).unwrap();
            assert!(exec.stats().device_bytes <= (10 * n * p) as u64);
            design.gram(&vec![1.0; n]).unwrap();
            exec.stats().device_bytes
        };
        // Scratch for partial sums stops growing once every multiprocessor has work.
        let n = if gramlin_testkit::real_gpu().is_ok() { 2_000_000 } else { 16_000 };
        assert!(held(2 * n) - held(n) <= (10 * n * p) as u64, "{p} columns");
    }
}

#[test]
fn a_limit_too_small_to_stream_in_refuses_a_design_and_the_executor_still_works() {
    let exec = device_builder().memory_limit(100_000).build().unwrap();
    let large = Design::from_owned(&exec, Rng::new(4).matrix(200, 120));
    assert!(matches!(large, Err(Error::OutOfMemory { memory: Memory::Limit(100_000), .. })));
    let small = Design::from_owned(&exec, faer::mat![[3.0]]).unwrap();
    assert_eq!(small.gram(&[2.0]).unwrap(), faer::mat![[18.0]]);
    drop(small);
    exec.trim();
    assert_eq!((exec.stats().device_bytes, exec.stats().pinned_bytes), (0, 0));
}

#[test]
fn scratch_carries_nothing_from_large_to_small_to_large() {
    let reuse = |exec: &Executor, seed| {
        let mut rng = Rng::new(seed);
        let [large, small] = [(150, 132), (9, 3)].map(|(n, p)| {
            let (x, w, rhs) = (rng.matrix(n, p), rng.weights(n), rng.vector(p));
            (expect::gram(&x, &w), Design::from_owned(exec, x).unwrap(), w, rhs)
        });
        let answers = [&large, &small, &large].map(|(expected, design, w, rhs)| {
            // Leaves NaN in every piece of scratch that this shape uses.
            design.solve_normal_equations(&vec![f64::NAN; w.len()], rhs, 1.0).unwrap_err();
            let gram = design.gram(w).unwrap();
            assert_close(&gram, expected, 1e-13);
            (gram, design.solve_normal_equations(w, rhs, 1.0).unwrap())
        });
        assert_same_bits(&answers[0].0, &answers[2].0);
        assert_eq!(answers[0].1, answers[2].1);
    };
    for exec in &executors() {
        std::thread::scope(|scope| {
            for seed in 0..3 {
                scope.spawn(move || reuse(exec, seed));
            }
        });
    }
}
