//! What crosses the bus, what memory a fit takes, and what happens when the device fails.

use super::oracle::Problem;
use super::{scores, summary, terms};
use gramlin_linalg_gpu::{
    DeviceChoice, DeviceMatrix, DeviceVector, GpuDispatchPolicy, Rate, Rates,
};
use gramlin_regression::{Criterion, Design, Executor, Folds, Result, Ridge, RidgePath};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{
    assert_close, assert_close_vector, device, device_builder, in_own_process, on_simulator,
};

fn fit(executor: &Executor, problem: &Problem, ridge: &Ridge) -> Result<RidgePath> {
    ridge.fit_many(&Design::new(executor, &problem.x)?, &problem.y)
}

#[track_caller]
fn assert_same_path(problem: &Problem, found: &RidgePath, expected: &RidgePath) {
    assert_close_vector(&terms(found, 0, 0), &terms(expected, 0, 0), 1e-10);
    assert_close_vector(&summary(found, 0), &summary(expected, 0), 1e-10);
    let [a, b] = [found, expected].map(|path| scores(path, Criterion::KFold, 0));
    assert_close_vector(&a, &b, 1e-10);
    assert_close(
        found.out_of_fold(0).unwrap(),
        problem.predictions(expected.out_of_fold(0).unwrap(), |_| 0),
        1e-10,
    );
}

#[test]
fn x_stays_on_the_device_and_a_second_fit_allocates_nothing() {
    let lambdas = Vec::from_iter((1..=12).map(f64::from));
    for shape in [[3000, 40, 1], [120, 2000, 1]] {
        let (problem, executor) = (Problem::new(1, shape), device());
        let design = Design::new(&executor, &problem.x).unwrap();
        problem.ridge(&lambdas).fit_many(&design, &problem.y).unwrap();
        let before = executor.stats();
        problem.ridge(&lambdas).fit_many(&design, &problem.y).unwrap();
        let (moved, x_bytes) = (executor.stats().since(&before), (8 * shape[0] * shape[1]) as u64);
        assert!(
            moved.bytes_to_host < x_bytes / 3 && moved.bytes_to_device < x_bytes / 2,
            "{moved:?}"
        );
        assert_eq!((moved.device_allocations, moved.fallbacks), (0, 0), "{moved:?}");
    }
}

#[test]
fn a_design_that_streams_gives_the_same_path_within_the_memory_limit() {
    // The first has more fitted values than the limit holds, the second is wide by its weights, and
    // the third is resident but takes many slabs. cuSOLVER's workspace alone takes 570 KiB.
    for (shape, step, limit) in
        [([27_000, 8, 1], 1, 1500), ([27_000, 8, 1], 3300, 1500), ([40, 900, 1], 1, 1400)]
    {
        let mut problem = Problem { scales: true, ..Problem::new(2, shape) };
        problem.weights = problem.without(|row| row % step != 0);
        let lambdas = Vec::from_iter((1..=12).map(f64::from));
        let ridge = problem.ridge(&lambdas).folds(Folds::seeded(2, 1)).keep_folds(true);
        let executor = device_builder().memory_limit(limit << 10).build().unwrap();
        let design = Design::new(&executor, &problem.x).unwrap();
        assert!(shape[0] < shape[1] || design.resident_rows() < shape[0]);
        let found = ridge.fit_many(&design, &problem.y).unwrap();
        assert_same_path(&problem, &found, &fit(&Executor::cpu(), &problem, &ridge).unwrap());
    }
}

#[test]
fn operands_may_lie_on_the_device() {
    let (problem, executor) = (Problem::new(3, [20, 4, 2]), device());
    let design = Design::new(&executor, &problem.x).unwrap();
    let weights = DeviceVector::from_slice(&executor, &problem.weights).unwrap();
    let y = DeviceMatrix::from_matrix(&executor, &problem.y).unwrap();
    let found = Ridge::new(&[1.0]).weights(&weights).fit_many(&design, &y).unwrap();
    let expected = problem.ridge(&[1.0]).fit_many(&design, &problem.y).unwrap();
    assert_eq!(found.model(0, 1), expected.model(0, 1));
}

#[test]
fn dual_solves_reach_the_gpu_from_order_256() {
    let is_factored_there = |rows, columns| {
        let simulator = Simulator::new(Card::h100());
        let rates = Rates::default().with(Rate::CpuFlops, 1e-6);
        let policy = GpuDispatchPolicy::default().gemm_min_flops(u128::MAX).rates(rates);
        let executor = on_simulator(&simulator).policy(policy).build().unwrap();
        let problem = Problem::new(5, [rows, columns, 1]);
        fit(&executor, &problem, &Ridge::new(&[1.0]).intercept(false)).unwrap();
        simulator.calls().iter().any(|call| call.contains("potrf"))
    };
    assert!(is_factored_there(256, 260));
    assert!(!is_factored_there(255, 260));
    assert!(!is_factored_there(270, 260));
}

#[cfg(target_os = "linux")]
#[test]
fn host_memory_grows_neither_as_x_nor_as_rows_times_penalties() {
    let peak_bytes = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
    };
    for (name, shape, lambdas) in [("tall", [80_000, 64, 1], 64), ("wide", [256, 40_000, 1], 4)] {
        in_own_process(&[("SHAPE", name)], || {
            let executor =
                Executor::builder().device(DeviceChoice::Cpu).threads(2).build().unwrap();
            let (problem, lambdas) =
                (Problem::new(6, shape), Vec::from_iter((1..=lambdas).map(f64::from)));
            let before = peak_bytes();
            fit(
                &executor,
                &problem,
                &problem.ridge(&lambdas).scale(true).folds(Folds::seeded(2, 1)),
            )
            .unwrap();
            let (growth, x_bytes) = (peak_bytes() - before, 8 * shape[0] * shape[1]);
            assert!(growth < x_bytes / 2, "{growth} bytes beside an X of {x_bytes}");
        });
    }
}
