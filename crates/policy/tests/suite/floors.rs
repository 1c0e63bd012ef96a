//! Flop counts and thresholds.

use gramlin_policy::DispatchOp::*;
use gramlin_policy::GpuDispatchPolicy;
use gramlin_policy::internal::Demand;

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
fn a_demand_reaches_the_floor_by_either_operation_or_by_being_resident() {
    let reaches = |demand: Demand| demand.floor(&GpuDispatchPolicy::default()).use_gpu();
    let factor = Demand::new(Potrf { p: 100, batch: 1 });
    assert!(!reaches(factor.followed_by(Trsm { m: 100, n: 9999 })));
    assert!(reaches(factor.followed_by(Trsm { m: 100, n: 10_000 })));
    assert!(reaches(factor.resident(1)));
    assert!(!reaches(Demand::new(Gemv { m: 0, k: 5 }).resident(40)));

    // A small batch is held to the flops, whatever its order.
    assert!(!reaches(SmallDenseBatchedPotrf { p: 8, batch: 1000 }.into()));
    assert!(reaches(SmallDenseBatchedPotrf { p: 100, batch: 300 }.into()));
}

#[test]
fn a_dual_solve_has_its_own_floor_unless_that_of_any_cholesky_is_lower() {
    let least_order = |policy: GpuDispatchPolicy| {
        (0..)
            .find(|&p| Demand::new(Potrf { p, batch: 1 }).dual_solve(true).floor(&policy).use_gpu())
    };
    let policy = GpuDispatchPolicy::default;
    assert_eq!(least_order(policy()), Some(256));
    assert_eq!(least_order(policy().dual_solve_min_order(300)), Some(300));
    assert_eq!(least_order(policy().dual_solve_min_order(600)), Some(512));
    assert_eq!(least_order(policy().potrf_min_order(0)), Some(1));
}
