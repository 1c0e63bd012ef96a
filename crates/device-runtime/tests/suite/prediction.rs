//! How `auto()` follows the time model: cards, a cold start, explanations and calibration.

use gramlin_device_runtime::DispatchOp::{self, Gemm, Gemv, Potrf, XtDiagX};
use gramlin_device_runtime::internal::{Demand, ExecutorInternals};
use gramlin_device_runtime::{Error, Executor, GpuDispatchPolicy, Rate, Rates};
use gramlin_simulator::{Card, Failure, Library, Simulator};
use gramlin_testkit::{device_builder, eager_auto, on_simulator, simulated};
use std::sync::Arc;

/// A warm H100 saves a few hundredths of a second on this.
const MODEST: DispatchOp = Gemm { m: 1000, n: 1000, k: 1000 };
const HUGE: DispatchOp = Gemm { m: 20_000, n: 20_000, k: 20_000 };

fn auto(card: Card, threads: usize) -> (Arc<Simulator>, Executor) {
    let simulator = Simulator::new(card);
    let exec = on_simulator(&simulator).threads(threads).build().unwrap();
    (simulator, exec)
}

fn runs_on_gpu(exec: &Executor, demand: impl Into<Demand> + Copy) -> bool {
    exec.run(demand, || Ok(false), |_| Ok(true)).unwrap()
}

fn calls_on_the_cpu_first(exec: &Executor, op: DispatchOp) -> usize {
    (0..100_000).position(|_| runs_on_gpu(exec, op)).expect("the GPU takes over")
}

fn has_context(simulator: &Simulator) -> bool {
    simulator.calls().contains(&"cuDevicePrimaryCtxRetain")
}

#[test]
fn each_card_gets_the_work_that_it_is_good_at() {
    let (narrow, wide) = (XtDiagX { n: 100_000_000, p: 16 }, XtDiagX { n: 500_000, p: 2048 });
    for (card, expected) in [
        (Card::h100(), [true, true, true]),
        (Card::v100(), [true, true, true]),
        // Its memory is fast, but 32 threads outrun its `f64` arithmetic.
        (Card::rtx3090(), [false, false, false]),
        // The product does not fit, and a design that streams needs more work for each byte.
        (Card::h100().with_memory(64 << 20), [false, false, true]),
    ] {
        let (simulator, exec) = auto(card.clone(), 32);
        let ops = [HUGE, narrow, wide];
        assert_eq!(ops.map(|op| exec.explain(op).is_on_gpu()), expected, "{card:?}");
        assert!(!has_context(&simulator));
        assert_eq!(ops.map(|op| runs_on_gpu(&exec, op)), expected, "{card:?}");
    }
    assert!(auto(Card::rtx3090(), 4).1.explain(narrow).is_on_gpu());
}

#[test]
fn work_that_no_card_could_win_never_touches_cuda() {
    let (simulator, exec) = auto(Card::h100(), 8);
    let bound_by_the_bus = Gemv { m: 30_000, k: 30_000 };
    assert!((0..1000).all(|_| !runs_on_gpu(&exec, bound_by_the_bus)));
    let placement = exec.explain(bound_by_the_bus);
    assert_eq!(placement.reason(), "it is predicted to be faster");
    assert!(placement.to_string().contains("GPU at best"), "{placement}");
    assert!(simulator.opened().is_empty());
}

#[test]
fn a_card_that_would_lose_gets_no_context() {
    let (simulator, exec) = auto(Card::t4(), 16);
    assert!((0..1000).all(|_| !runs_on_gpu(&exec, HUGE)));
    assert!(!simulator.opened().is_empty() && !has_context(&simulator));
}

#[test]
fn a_long_run_of_modest_calls_starts_cuda_and_then_each_library() {
    let (simulator, exec) = auto(Card::h100(), 1);
    // Asking forgoes nothing.
    for _ in 0..100 {
        let reason = exec.explain(MODEST).reason();
        assert_eq!(reason, "starting CUDA and cuBLAS would take longer than the GPU saves");
    }
    assert!(!runs_on_gpu(&exec, MODEST) && simulator.opened().is_empty());

    let assert_waits = |op, calls: usize, start_up: f64| {
        let warm = exec.explain(op);
        let saving = warm.cpu_seconds().unwrap() - warm.gpu_seconds().unwrap();
        assert!((calls as f64 - start_up / saving).abs() <= 2.0, "{calls} calls; {warm}");
        assert!((0..100).all(|_| runs_on_gpu(&exec, op)));
    };
    assert_waits(MODEST, 1 + calls_on_the_cpu_first(&exec.clone(), MODEST), 0.26 + 0.55);

    // What was forgone is spent, so cuSOLVER waits its own turn.
    let factor = Potrf { p: 1500, batch: 1 };
    assert!(exec.explain(factor).reason().starts_with("starting cuSOLVER would"));
    assert_waits(factor, calls_on_the_cpu_first(&exec, factor), 0.45);
}

#[test]
fn a_hint_of_many_uses_pays_for_the_start_at_once() {
    let (_, exec) = auto(Card::h100(), 2);
    let design = Demand::from(XtDiagX { n: 100_000, p: 32 });
    let place = |demand| exec.place(demand, |_| Ok(())).unwrap().1;
    assert!(!place(design).is_on_gpu());
    let placement = place(design.expected_uses(1000));
    assert!(placement.is_on_gpu() && placement.gpu_seconds() < placement.cpu_seconds());
    assert!(placement.to_string().ends_with("of start-up, for each of 1000 uses)"), "{placement}");
    assert!(place(design).is_on_gpu());
}

#[test]
fn resident_operands_are_not_held_to_the_floor() {
    let (_, exec) = auto(Card::h100(), 1);
    let small = Demand::new(Gemm { m: 50, n: 50, k: 50 });
    assert!(runs_on_gpu(&exec, HUGE));
    assert!(!runs_on_gpu(&exec, small) && runs_on_gpu(&exec, small.resident(20_000)));
}

#[test]
fn an_explanation_agrees_with_the_placement_on_every_executor() {
    let (op, (simulator, exec)) = (XtDiagX { n: 1_000_000, p: 64 }, auto(Card::h100(), 2));
    let explained = exec.explain(op).to_string();
    assert_eq!(exec.place(op, |_| Ok(())).unwrap().1.to_string(), explained);
    assert!(explained.starts_with("GPU 0 (Simulated H100): it is predicted to be faster (CPU "));

    let driverless = on_simulator(&Simulator::builder().without(Library::Driver).build());
    for (exec, op, start) in [
        (exec, Gemv { m: 3, k: 7 }, "CPU: 42 flops are below the GPU threshold of 100000000 (CPU"),
        (Executor::cpu(), HUGE, "CPU: the program asked for it (CPU"),
        (simulated(&simulator), Gemv { m: 3, k: 7 }, "GPU 0 (Simulated H100): the program asked"),
        (driverless.build().unwrap(), HUGE, "CPU: no CUDA driver (libcuda.so.1 not found) (CPU"),
    ] {
        let placement = exec.explain(op);
        assert!(placement.to_string().starts_with(start), "{placement}");
        assert!(placement.cpu_seconds() > Some(0.0) && placement.gpu_seconds() > Some(0.0));
    }
}

#[test]
fn a_missing_library_is_tried_once() {
    let exec = eager_auto(&Simulator::builder().without(Library::Cublas).build());
    for _ in 0..3 {
        exec.run(MODEST, || Ok(()), |call| call.blas("nothing", |_, _| 0)).unwrap();
    }
    assert_eq!(exec.stats().fallbacks, 1);
    assert!(exec.explain(MODEST).reason().contains("no cuBLAS"));
    assert!(runs_on_gpu(&exec, XtDiagX { n: 10, p: 10 }));
}

#[test]
fn an_impossible_rate_is_refused_by_name() {
    let build = |rate, value| {
        let policy = GpuDispatchPolicy::default().rates(Rates::default().with(rate, value));
        Executor::builder().policy(policy).build()
    };
    for value in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        let error = build(Rate::PinnedBus, value).unwrap_err();
        assert!(matches!(error, Error::InvalidArgument { .. }));
        assert!(error.to_string().contains("PinnedBus"), "{error}");
        assert_eq!(build(Rate::Latency, value).is_ok(), value == 0.0);
    }
}

#[test]
fn a_calibration_measures_once_within_the_limit_and_is_then_followed() {
    let exec = device_builder().memory_limit(1 << 20).threads(1).build().unwrap();
    let rates = exec.calibrate().unwrap();
    let given = GpuDispatchPolicy::default().rates(rates);
    let twin = device_builder().memory_limit(1 << 20).threads(1).policy(given).build().unwrap();
    use Rate::*;
    for rate in [CpuFlops, CpuBandwidth, GpuFlops, OrdinaryBus, PinnedBus, Latency] {
        assert!(rates.get(rate) > Some(0.0), "{rate:?}");
    }
    let op = XtDiagX { n: 1000, p: 100 };
    let seconds =
        |exec: &Executor| (exec.explain(op).cpu_seconds(), exec.explain(op).gpu_seconds());
    assert_eq!(seconds(&exec), seconds(&twin));
    let before = exec.stats();
    assert_eq!((exec.calibrate().unwrap(), exec.stats()), (rates, before));
}

#[test]
fn a_calibration_leaves_out_what_the_machine_lacks() {
    let measured = |library| {
        let simulator = Simulator::builder().without(library).build();
        let rates = on_simulator(&simulator).memory_limit(1 << 20).build().unwrap().calibrate();
        [Rate::CpuFlops, Rate::PinnedBus, Rate::GpuFlops]
            .map(|rate| rates.as_ref().unwrap().get(rate).is_some())
    };
    assert_eq!(measured(Library::Driver), [true, false, false]);
    assert_eq!(measured(Library::Cublas), [true, true, false]);

    let simulator = Simulator::new(Card::h100());
    simulator.fail_next("cuMemAlloc_v2", Failure::DeviceLost);
    assert!(matches!(simulated(&simulator).calibrate(), Err(Error::Device { .. })));
}
