//! Where work runs, and what happens when the machine lacks something or fails.

use faer::Mat;
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{Design, Error, Executor, Penalty};
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, expect, gpu_always_wins, in_own_process, on_simulator,
    simulated,
};
use std::sync::Arc;

/// An automatic executor for which 10,000 flops are enough.
fn eager(simulator: &Arc<Simulator>) -> Executor {
    let policy = gpu_always_wins().gemm_min_flops(10_000);
    on_simulator(simulator).policy(policy).build().unwrap()
}

fn assert_solves(design: &Design, x: &Mat<f64>) {
    let (w, rhs) = (vec![1.0; x.nrows()], Mat::ones(x.ncols(), 1));
    let penalised = reference::gram(x.as_ref(), &w) + Mat::<f64>::identity(x.ncols(), x.ncols());
    let expected = expect::spd_solve(penalised, &rhs);
    let beta = design.solve_normal_equations(&w, rhs.col_as_slice(0), 1.0).unwrap();
    assert_close_vector(&beta, &expected, 1e-14);
    let factor = design.resident_gram(&w).unwrap().factor(&Penalty::Ridge(1.0)).unwrap();
    assert_close(factor.solve_many(&rhs).unwrap(), expected, 1e-14);
}

#[test]
fn cuda_starts_only_for_a_design_that_is_large_enough() {
    let simulator = Simulator::new(Card::h100());
    let (exec, x) = (eager(&simulator), Rng::new(1).matrix(50, 10));
    let small = Design::new(&exec, x.subrows(0, 49)).unwrap();
    small.gram(&[1.0; 49]).unwrap();
    assert_eq!(
        small.placement().to_string(),
        "CPU: 9800 flops are below the GPU threshold of 10000"
    );
    assert!(simulator.opened().is_empty());

    let large = Design::new(&exec, &x).unwrap();
    let placement = large.placement().to_string();
    assert!(placement.starts_with("GPU 0 (Simulated H100): it is predicted"), "{placement}");
    assert_solves(&large, &x);
    assert_eq!(simulator.opened(), ["libcuda.so.1"]);
    assert_eq!(exec.stats().fallbacks, 0);
}

#[test]
fn an_unusable_machine_gives_the_cpus_answer_and_the_reason() {
    let x = Rng::new(2).matrix(50, 10);
    for (machine, reason) in [
        (Simulator::builder().without(Library::Driver), "no CUDA driver (libcuda.so.1 not found)"),
        (Simulator::builder().without_symbols(Library::Driver), "libcuda.so.1 lacks"),
        (Simulator::builder().without_symbol("cuMemAlloc_v2"), "lacks the function cuMemAlloc_v2"),
        (
            Simulator::builder().driver_version(11, 8),
            "supports CUDA 11.8, but the kernels need CUDA 12.1",
        ),
        (Simulator::builder().cards([]), "cuInit failed with code 100"),
        (
            Simulator::builder().cards([Card::h100().with_memory(1000)]),
            "cannot allocate 4000 bytes",
        ),
    ] {
        let design = Design::new(&eager(&machine.build()), &x).unwrap();
        let placement = design.placement();
        assert!(!placement.is_on_gpu() && placement.reason().contains(reason), "{placement}");
        assert_solves(&design, &x);
    }
}

#[test]
fn a_missing_library_falls_back_or_is_named() {
    for (card, library, name, p) in [
        (Card::t4(), Library::Cublas, "libcublas.so", 20),
        (Card::h100(), Library::Cusolver, "libcusolver.so", 129),
    ] {
        let simulator = Simulator::builder().cards([card]).without(library).build();
        let (exec, x) = (eager(&simulator), Rng::new(3).matrix(30, p));
        assert_solves(&Design::new(&exec, &x).unwrap(), &x);
        assert_eq!(exec.stats().fallbacks, 2);

        let demanded = Design::new(&simulated(&simulator), &x).unwrap();
        let error = demanded.solve_normal_equations(&[1.0; 30], &vec![1.0; p], 1.0).unwrap_err();
        assert!(matches!(error, Error::GpuUnavailable { .. }), "{error}");
        assert!(error.to_string().contains(name), "{error}");
    }
}

/// The machine's own libraries, not the simulator's. A driver, if there is one, sees no card.
#[test]
fn with_no_gpu_a_program_that_aborts_on_panic_gets_the_cpus_answer() {
    in_own_process(&[("CUDA_VISIBLE_DEVICES", "")], || {
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::abort();
        }));
        let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(!loaded.contains("libcu"), "CUDA is linked at load time:\n{loaded}");

        let design =
            Design::from_owned(&Executor::auto().unwrap(), Mat::ones(200_000, 64)).unwrap();
        assert_eq!(design.gram(&vec![1.0; 200_000]).unwrap(), Mat::full(64, 64, 200_000.0));
        let placement = design.placement().to_string();
        assert!(placement.starts_with("CPU: ") && placement.contains("CUDA"), "{placement}");
    });
}
