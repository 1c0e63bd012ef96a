//! The executors that a test runs on.

use gramlin_device_runtime::internal::{BuilderInternals, CardCeiling, Source};
use gramlin_device_runtime::{
    DeviceChoice, Executor, ExecutorBuilder, GpuDispatchPolicy, Rate, Rates, Result,
};
use gramlin_simulator::{Card, Simulator};
use std::sync::{Arc, LazyLock};

/// Few enough that small inputs make each block loop, as large ones do on a real card.
const SIMULATED_MULTIPROCESSORS: u32 = 6;

/// Whether `GRAMLIN_REQUIRE_GPU=1` forbids going on without a real GPU.
pub fn gpu_is_required() -> bool {
    std::env::var_os("GRAMLIN_REQUIRE_GPU").is_some_and(|value| value == "1")
}

/// The machine's GPU, or why there is none. Holding it keeps CUDA started between tests.
///
/// # Panics
/// When there is none and `GRAMLIN_REQUIRE_GPU=1`.
pub fn real_gpu() -> Result<Executor> {
    static GPU: LazyLock<Result<Executor>> = LazyLock::new(|| Executor::gpu(0));
    if let Err(reason) = &*GPU {
        assert!(!gpu_is_required(), "GRAMLIN_REQUIRE_GPU=1, but {reason}");
    }
    GPU.clone()
}

/// A builder whose CUDA is `simulator`.
pub fn on_simulator(simulator: &Arc<Simulator>) -> ExecutorBuilder {
    Executor::builder().source(Source::new(simulator.clone()))
}

/// A policy under which `auto()` sends all work that is not empty to the GPU, and still falls back.
pub fn gpu_always_wins() -> GpuDispatchPolicy {
    // Time is still predicted, for a CPU that takes days over a flop.
    let rates = Rates::default().with(Rate::CpuFlops, 1e-6);
    GpuDispatchPolicy::default().gemm_min_flops(0).potrf_min_order(0).rates(rates)
}

/// An `auto()` executor on `simulator` that follows [`gpu_always_wins`].
pub fn eager_auto(simulator: &Arc<Simulator>) -> Executor {
    build(on_simulator(simulator).policy(gpu_always_wins()))
}

/// An executor that runs everything on `simulator`'s first card.
pub fn simulated(simulator: &Arc<Simulator>) -> Executor {
    build(on_simulator(simulator).device(DeviceChoice::Gpu(0)))
}

/// The options behind [`device`].
pub fn device_builder() -> ExecutorBuilder {
    real_or(Card::h100())
}

/// A new executor on the real GPU, or where there is none, on a simulated H100.
pub fn device() -> Executor {
    build(device_builder())
}

/// The CPU, and [`device`].
pub fn executors() -> [Executor; 2] {
    [Executor::cpu(), device()]
}

/// A device for each route: sm_90, sm_80, sm_86 and sm_75. A real GPU plays those up to its own.
pub fn device_generations() -> Vec<Executor> {
    let generations = [
        (Card::h100(), (9, 0), 227),
        (Card::a100(), (8, 0), 163),
        (Card::rtx3090(), (8, 6), 99),
        (Card::t4(), (7, 5), 64),
    ];
    let executor = |(card, compute_capability, kibibytes): (Card, _, usize)| {
        let ceiling = CardCeiling { compute_capability, shared_memory_per_block: kibibytes << 10 };
        build(real_or(card).card_ceiling(ceiling))
    };
    generations.map(executor).into()
}

fn real_or(card: Card) -> ExecutorBuilder {
    let builder = match real_gpu() {
        Ok(_) => Executor::builder(),
        Err(_) => {
            on_simulator(&Simulator::new(card.with_multiprocessors(SIMULATED_MULTIPROCESSORS)))
        }
    };
    builder.device(DeviceChoice::Gpu(0))
}

fn build(builder: ExecutorBuilder) -> Executor {
    builder.build().expect("the test device starts")
}
