//! Real work on the side that the time model picks for each card.

use gramlin_linalg_gpu::{Design, GpuDispatchPolicy, Rate, Rates};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{Rng, assert_close, expect, on_simulator};

/// No fixed costs, so that a small problem is placed like a large one. The CPU stands for a large
/// server, and the cards keep the rates of their attributes.
fn scaled_down() -> GpuDispatchPolicy {
    let free = [Rate::Latency, Rate::CudaStartUp, Rate::BlasStartUp, Rate::KernelStartUp];
    let rates = free.into_iter().fold(Rates::default(), |rates, time| rates.with(time, 0.0));
    let host = rates.with(Rate::CpuFlops, 2e12).with(Rate::CpuBandwidth, 4e11);
    GpuDispatchPolicy::default().gemm_min_flops(0).rates(host.with(Rate::OrdinaryBus, 1e11))
}

#[test]
fn each_card_takes_its_route_and_gives_the_right_gram() {
    let mut rng = Rng::new(1);
    let (x, w) = (rng.matrix(400, 96), rng.weights(400));
    let expected = expect::gram(&x, &w);
    for (card, on_gpu, by_cublas) in [
        (Card::h100(), true, false),
        (Card::v100(), true, true),
        (Card::rtx3090(), false, false),
        (Card::h100().with_memory(64 << 10), false, false),
    ] {
        let simulator = Simulator::new(card.clone());
        let exec = on_simulator(&simulator).policy(scaled_down()).threads(1).build().unwrap();
        let design = Design::new(&exec, &x).unwrap();
        assert_close(design.gram(&w).unwrap(), &expected, 1e-13);

        let (placement, stats) = (design.placement(), exec.stats());
        assert_eq!(placement.reason(), "it is predicted to be faster", "{card:?}");
        let route = (placement.is_on_gpu(), stats.launches > 0, stats.library_calls > 0);
        assert_eq!(route, (on_gpu, on_gpu, by_cublas), "{card:?}: {placement}");
        assert_eq!(stats.fallbacks, 0);
    }
}

#[test]
fn a_loop_moves_to_the_gpu_once_it_has_paid_for_the_start() {
    let mut rng = Rng::new(2);
    let (x, w) = (rng.matrix(100, 8), rng.weights(100));
    // Each design loses about a tenth of the start-up over its 50 uses.
    let rates = Rates::default().with(Rate::CpuFlops, 2.8e7);
    let policy = GpuDispatchPolicy::default().gemm_min_flops(0).rates(rates);
    let exec =
        on_simulator(&Simulator::new(Card::h100())).policy(policy).threads(1).build().unwrap();
    let sides = [(); 15].map(|()| {
        let design = Design::new(&exec, &x).unwrap();
        assert_close(design.gram(&w).unwrap(), expect::gram(&x, &w), 1e-13);
        design.placement().is_on_gpu()
    });
    assert!(sides.is_sorted() && !sides[5] && sides[14], "{sides:?}");
}
