//! What `auto()` counts as a fallback, and what it knows better than to try.

use faer::Mat;
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DispatchOp, Error, Triangle, cholesky, gemm, gemv, spd_solve,
    symmetric_eigen, trsm,
};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{eager_auto, gpu_always_wins, on_simulator};

#[test]
fn a_fallback_counts_only_if_the_cpu_answers() {
    let simulator = Simulator::new(Card::h100());
    let (exec, ones) = (eager_auto(&simulator), Mat::<f64>::ones(2, 2));
    let design = Design::new(&exec, &ones).unwrap();
    let gram = design.resident_gram(&[1.0; 2]).unwrap();
    let mut on_device = DeviceMatrix::from_matrix(&exec, &ones).unwrap();
    simulator.fail_call(1, Failure::DeviceLost);
    let outcomes = [
        gemm(&exec, &gram, &ones).map(drop),
        gram.eigen().map(drop),
        gram.factor(&gramlin_linalg_gpu::Penalty::Ridge(1.0)).map(drop),
        design.xt_diag_y_into(&design, &[1.0; 2], &mut on_device),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::Device { .. }))));
    assert_eq!(exec.stats().fallbacks, 0);

    design.gram(&[1.0; 2]).unwrap();
    assert!(matches!(cholesky(&exec, &ones), Err(Error::NotPositiveDefinite { .. })));
    assert_eq!(exec.stats().fallbacks, 2);
}

#[test]
fn what_cannot_fit_goes_straight_to_the_cpu() {
    const BYTES: usize = 100_000;
    let a = Mat::<f64>::identity(130, 130);
    for (card, limit) in [(Card::h100(), BYTES), (Card::h100().with_memory(BYTES), usize::MAX)] {
        let simulator = Simulator::new(card);
        let exec = on_simulator(&simulator).policy(gpu_always_wins()).memory_limit(limit);
        let exec = exec.build().unwrap();
        assert_eq!(gemm(&exec, &a, &a).unwrap(), a);
        assert_eq!(gemv(&exec, &a, &[2.0; 130]).unwrap(), [2.0; 130]);
        assert_eq!(trsm(&exec, Triangle::Lower, &a, &a).unwrap(), a);
        assert_eq!(spd_solve(&exec, &a, &a).unwrap(), a);
        assert_eq!(symmetric_eigen(&exec, &a).unwrap().values(), [1.0; 130]);
        assert_eq!((exec.stats().fallbacks, simulator.live().contexts), (0, 0));
        let reason = exec.explain(DispatchOp::Gemm { m: 130, n: 130, k: 130 }).reason();
        assert_eq!(reason, "it needs 405600 bytes of device memory, and at most 100000 are free");

        // A product that fits stays away while a matrix has its room.
        let part = a.submatrix(0, 0, 40, 40);
        let is_on_gpu = || {
            let before = exec.stats();
            assert_eq!(gemm(&exec, part, part).unwrap(), part);
            exec.stats().since(&before).library_calls > 0
        };
        assert!(is_on_gpu());
        let filler = DeviceMatrix::zeros(&exec, 100, 100).unwrap();
        assert!(filler.is_on_gpu() && !is_on_gpu());
        drop(filler);
        assert!(is_on_gpu());
        assert_eq!(exec.stats().fallbacks, 0);
    }
}
