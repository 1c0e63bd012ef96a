//! Flop counts and thresholds.

use gramlin_policy::DispatchOp::*;
use gramlin_policy::GpuDispatchPolicy;

const MAX: usize = usize::MAX;

#[test]
fn flops_follow_the_formulas() {
    const GEMM: u128 = Gemm { m: 3, n: 5, k: 7 }.flops();
    assert_eq!(GEMM, 210);
    assert_eq!(BatchedGemm { batch: 2, m: 3, n: 5, k: 7 }.flops(), 420);
    assert_eq!(Trsm { m: 3, n: 5 }.flops(), 45);
    assert_eq!(Gemv { m: 3, k: 7 }.flops(), 42);
    assert_eq!(XtDiagX { n: 5, p: 3 }.flops(), 90);
    assert_eq!(XtDiagY { n: 5, px: 3, q: 7 }.flops(), 210);
    assert_eq!(JointHessian2x2 { n: 5, pa: 3, pb: 7 }.flops(), 1000);
    for (p, batch) in (0..9).flat_map(|p| (0..9).map(move |batch| (p, batch))) {
        let expected = (batch * p * p * p / 3) as u128;
        assert_eq!(Potrf { p, batch }.flops(), expected);
        assert_eq!(SmallDenseBatchedPotrf { p, batch }.flops(), expected);
    }
}

#[test]
fn flops_saturate_and_a_zero_still_wins() {
    assert_eq!(Gemm { m: MAX, n: MAX, k: MAX }.flops(), u128::MAX);
    assert_eq!(Potrf { p: MAX, batch: MAX }.flops(), u128::MAX);
    assert_eq!(JointHessian2x2 { n: 1, pa: MAX, pb: MAX }.flops(), u128::MAX);
    assert_eq!(JointHessian2x2 { n: 0, pa: MAX, pb: MAX }.flops(), 0);
    assert_eq!(BatchedGemm { batch: 0, m: MAX, n: MAX, k: MAX }.flops(), 0);
    assert_eq!(Potrf { p: 1 << 43, batch: 1 }.flops(), u128::MAX / 3 * 2);
}

#[test]
fn thresholds_are_inclusive() {
    let policy = GpuDispatchPolicy::default();
    for (admitted, refused) in [
        (Gemm { m: 500, n: 500, k: 200 }, Gemm { m: 500, n: 500, k: 199 }),
        (XtDiagX { n: 500_000, p: 10 }, XtDiagX { n: 499_999, p: 10 }),
        (Trsm { m: 1000, n: 100 }, Trsm { m: 1000, n: 99 }),
        (Gemv { m: 10_000, k: 5000 }, Gemv { m: 9999, k: 5000 }),
        (Potrf { p: 512, batch: 1 }, Potrf { p: 511, batch: 1 }),
        (Potrf { p: 512, batch: 2 }, Potrf { p: 512, batch: 0 }),
        (Potrf { p: 100, batch: 300 }, Potrf { p: 100, batch: 299 }),
        (SmallDenseBatchedPotrf { p: 32, batch: 8 }, SmallDenseBatchedPotrf { p: 33, batch: 8 }),
        (SmallDenseBatchedPotrf { p: 1, batch: 8 }, SmallDenseBatchedPotrf { p: 1, batch: 7 }),
    ] {
        assert!(policy.decide(admitted).use_gpu(), "{admitted:?}");
        assert!(!policy.decide(refused).use_gpu(), "{refused:?}");
    }
}

#[test]
fn each_decision_says_why() {
    let policy = GpuDispatchPolicy::default()
        .gemm_min_flops(50)
        .potrf_min_order(9)
        .small_potrf_max_order(4)
        .small_potrf_min_batch(3);
    let small = |p, batch| SmallDenseBatchedPotrf { p, batch };
    for (op, reason) in [
        (Gemv { m: 3, k: 7 }, "42 flops are below the GPU threshold of 50"),
        (Gemv { m: 0, k: 7 }, "the operation is empty"),
        (Potrf { p: 9, batch: 1 }, "order 9 reaches the GPU threshold of 9"),
        (small(5, 3), "order 5 is above the limit of 4 for small batches"),
        (small(4, 2), "a batch of 2 is below the GPU threshold of 3"),
    ] {
        assert_eq!(policy.decide(op).to_string(), reason);
    }
}

#[test]
fn batched_lu_counts_its_factorization_and_its_solves() {
    assert_eq!(BatchedLuFactor { n: 4, batch: 5, rhs: 0 }.flops(), 213);
    assert_eq!(BatchedLuSubstitute { n: 4, batch: 5, rhs: 3 }.flops(), 480);
    assert_eq!(SymmetricEigen { p: 10 }.flops(), 4666);
    assert_eq!(BatchedLuFactor { n: 4, batch: 5, rhs: 3 }.flops(), 213 + 480);
    assert_eq!(BatchedLuFactor { n: MAX, batch: 1, rhs: 0 }.flops(), u128::MAX);
    assert_eq!(BatchedLuFactor { n: MAX, batch: 0, rhs: MAX }.flops(), 0);
}

#[test]
fn streamed_work_needs_enough_flops_in_all_and_for_each_byte() {
    let policy = GpuDispatchPolicy::default().gemm_min_flops(200);
    let solves = |batch| BatchedLuSubstitute { n: 5, batch, rhs: 1 };
    let decide = |op, bytes| policy.decide_streamed(op, bytes);
    assert!(decide(solves(4), 50).use_gpu());
    assert!(!decide(solves(4), u128::MAX).use_gpu());
    assert_eq!(
        decide(solves(4), 51).to_string(),
        "200 flops for 51 bytes across the bus are below the GPU threshold of 4 flops a byte"
    );
    assert_eq!(decide(solves(3), 1).to_string(), "150 flops are below the GPU threshold of 200");
    assert_eq!(decide(solves(0), 0).to_string(), "the operation is empty");

    // A batch that `decide` admits can still be bound by the bus.
    let small = SmallDenseBatchedPotrf { p: 8, batch: 1000 };
    assert!(policy.decide(small).use_gpu() && !decide(small, 2 * 1000 * 64 * 8).use_gpu());
}
