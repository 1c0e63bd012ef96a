//! Predicted times and verdicts.

use gramlin_policy::DispatchOp::{self, *};
use gramlin_policy::internal::{CardAttributes, Demand, Estimate, Library, Machine, Verdict};
use gramlin_policy::{GpuDispatchPolicy, Rate, Rates};

const H100: CardAttributes = CardAttributes {
    compute_capability: (9, 0),
    multiprocessors: 132,
    clock_kilohertz: 1_980_000,
    single_to_double_ratio: 2,
    memory_clock_kilohertz: 2_619_000,
    memory_bus_bits: 5120,
};
const RTX_4090: CardAttributes = CardAttributes {
    compute_capability: (8, 9),
    multiprocessors: 128,
    clock_kilohertz: 2_520_000,
    single_to_double_ratio: 64,
    memory_clock_kilohertz: 10_501_000,
    memory_bus_bits: 384,
};
const WARM: Machine = Machine {
    threads: 1,
    card: Some(H100),
    memory: usize::MAX,
    is_warm: [true; 4],
    measured: None,
};
const COLD: Machine = Machine { is_warm: [false; 4], ..WARM };

fn estimate(machine: Machine, demand: impl Into<Demand>) -> Estimate {
    Estimate::new(&GpuDispatchPolicy::default(), &machine, &demand.into())
}

fn cube(n: usize) -> DispatchOp {
    Gemm { m: n, n, k: n }
}

fn every_op(n: usize) -> [DispatchOp; 13] {
    [
        cube(n),
        BatchedGemm { batch: n, m: n, n, k: n },
        Potrf { p: n, batch: 1 },
        SmallDenseBatchedPotrf { p: n, batch: n },
        Trsm { m: n, n },
        Gemv { m: n, k: n },
        XtDiagX { n, p: n },
        BlockXtDiagX { n, dense: n, entries: n, products: n },
        XtDiagY { n, px: n, q: n },
        JointHessian2x2 { n, pa: n, pb: n },
        BatchedLuFactor { n, batch: n, rhs: n },
        BatchedLuSubstitute { n, batch: n, rhs: n },
        SymmetricEigen { p: n },
    ]
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 0.02, "{found:e} is not about {expected:e}");
}

#[test]
fn a_cards_rates_follow_from_its_attributes() {
    let (product, vector) = (Demand::new(cube(20_000)), Gemv { m: 1 << 20, k: 1 << 14 });
    let flops = |card, demand| 16e12 / estimate(Machine { card, ..WARM }, demand).gpu_seconds();
    // Four fifths of the published peaks: 66.9 with tensor cores, 1.29 and 82.6 TFLOP/s.
    assert_near(flops(Some(H100), product), 0.8 * 66.9e12);
    assert_near(flops(Some(RTX_4090), product), 0.8 * 1.29e12);
    assert_near(flops(Some(RTX_4090), product.single_precision(true)), 0.8 * 82.6e12);
    let bytes = 8.0 * (1_u64 << 34) as f64;
    assert_near(bytes / estimate(WARM, Demand::new(vector)).gpu_seconds(), 0.9 * 3.35e12);
}

#[test]
fn a_gram_counts_one_triangle() {
    let [gram, cross] = [XtDiagX { n: 9000, p: 9000 }, XtDiagY { n: 9000, px: 9000, q: 9000 }]
        .map(|op| estimate(WARM, Demand::new(op)));
    assert_near(cross.cpu_seconds(), 2.0 * gram.cpu_seconds());
    assert_near(cross.gpu_seconds(), 2.0 * gram.gpu_seconds());
}

#[test]
fn threads_speed_up_arithmetic_further_than_memory() {
    let seconds = |threads, op| estimate(Machine { threads, ..WARM }, op).cpu_seconds();
    let speed_up = |op| seconds(1, op) / seconds(64, op);
    assert_near(speed_up(cube(4000)), 64.0);
    assert_near(speed_up(Gemv { m: 10_000, k: 10_000 }), 8.0);
    assert_near(speed_up(BatchedLuFactor { n: 900, batch: 3, rhs: 0 }), 3.0);
}

#[test]
fn a_few_large_systems_keep_only_a_few_multiprocessors_busy() {
    let ops: [fn(usize) -> DispatchOp; 2] = [
        |batch| BatchedLuFactor { n: 2000, batch, rhs: 1 },
        |batch| SmallDenseBatchedPotrf { p: 2000, batch },
    ];
    for (op, card) in ops.into_iter().flat_map(|op| [(op, H100), (op, RTX_4090)]) {
        let machine = Machine { card: Some(card), threads: 8, ..WARM };
        let seconds = |batch| estimate(machine, Demand::new(op(batch))).gpu_seconds();
        let full = card.multiprocessors as usize;
        assert_near(seconds(1), seconds(full));
        assert_near(seconds(3 * full), 3.0 * seconds(full));
        assert_eq!(estimate(machine, op(2)).verdict(0.0), Verdict::CpuIsFaster);
        assert_eq!(estimate(machine, op(full)).verdict(0.0), Verdict::GpuIsFaster);
    }
}

#[test]
fn very_many_right_hand_sides_fill_the_card() {
    let seconds = |batch, rhs| {
        estimate(WARM, Demand::new(BatchedLuSubstitute { n: 500, batch, rhs })).gpu_seconds()
    };
    assert_near(seconds(1, 132_000), seconds(132, 1000));
}

#[test]
fn the_card_factors_a_batch_of_matrices_in_turn() {
    let seconds = |batch| estimate(WARM, Demand::new(Potrf { p: 2000, batch })).gpu_seconds();
    assert_near(seconds(100), 100.0 * seconds(1));
    assert_eq!(estimate(WARM, Potrf { p: 64, batch: 10_000 }).verdict(0.0), Verdict::CpuIsFaster);
}

#[test]
fn the_bus_is_charged_to_the_side_that_lacks_the_data() {
    let (demand, bytes) = (Demand::new(Gemv { m: 10_000, k: 10_000 }), 800_000_000);
    let machine = Machine { threads: 4, ..WARM };
    let [ordinary, pinned, resident] =
        [demand.upload(bytes), demand.pinned(bytes), demand.resident(bytes)]
            .map(|demand| estimate(machine, demand));
    assert_eq!(ordinary.verdict(0.0), Verdict::CpuIsFaster);
    assert_near(pinned.gpu_seconds(), 0.8 / 40.0);
    assert_near(resident.cpu_seconds(), ordinary.cpu_seconds() + ordinary.gpu_seconds());
    assert_eq!(resident.verdict(0.0), Verdict::GpuIsFaster);
}

#[test]
fn only_what_is_needed_and_cold_costs_start_up() {
    let (plain, after_blas) =
        (Demand::new(cube(100)), Machine { is_warm: [true, true, false, true], ..WARM });
    let both = plain.needs(Library::Blas).needs(Library::Solver);
    assert_near(estimate(COLD, plain).start_up(), 0.26);
    assert_near(estimate(COLD, both).start_up(), 0.26 + 0.55 + 0.45);
    assert_near(estimate(after_blas, both).start_up(), 0.45);
    assert_eq!(estimate(WARM, both).start_up(), 0.0);

    let older = Some(CardAttributes { compute_capability: (7, 0), ..H100 });
    let gram = XtDiagX { n: 1000, p: 10 };
    assert_near(estimate(COLD, gram).start_up(), 0.26 + 0.4);
    assert_near(estimate(Machine { card: older, ..COLD }, gram).start_up(), 0.26 + 0.55 + 0.4);
}

#[test]
fn each_class_of_small_systems_is_compiled_apart_and_large_ones_take_longer() {
    let lu = |n| Demand::from(BatchedLuFactor { n, batch: 1000, rhs: 1 });
    let uncompiled = Machine { is_warm: [true, true, true, false], ..WARM };
    assert_near(estimate(uncompiled, lu(3)).start_up(), 0.4);
    assert_near(estimate(uncompiled, lu(48)).start_up(), 4.1);
    let group = |demand: Demand| demand.kernels().group;
    assert_eq!(group(lu(41)), group(lu(48)));
    assert_ne!(group(lu(40)), group(lu(41)));
    assert_ne!(group(lu(3)), group(lu(3).single_precision(true)));
}

#[test]
fn a_card_that_is_slow_in_f64_pays_for_padded_columns() {
    let (card, n) = (Some(RTX_4090), 1 << 26);
    let seconds =
        |p| estimate(Machine { card, ..WARM }, Demand::new(XtDiagX { n, p })).gpu_seconds();
    assert_eq!(seconds(33), seconds(40));
    // Fifteen blocks of 8 × 8.
    assert_near(seconds(33), (n * 15 * 128) as f64 / (0.8 * 1.29e12));
}

#[test]
fn uses_share_the_start_up_and_what_stays_on_the_card() {
    let design = Demand::from(XtDiagX { n: 200_000, p: 64 });
    let verdict = |machine, uses| estimate(machine, design.expected_uses(uses)).verdict(0.0);
    assert_eq!(design, design.expected_uses(50));
    assert!(matches!(verdict(COLD, 2), Verdict::TooCold(_)));
    assert_eq!(verdict(COLD, 50), Verdict::GpuIsFaster);
    let eight = Machine { threads: 8, ..WARM };
    assert_eq!(
        [0, 1].map(|uses| verdict(Machine { threads: 32, ..WARM }, uses)),
        [Verdict::CpuIsFaster; 2]
    );

    let seconds = |memory| estimate(Machine { memory, ..eight }, design).gpu_seconds();
    let once = estimate(eight, design.expected_uses(1)).gpu_seconds();
    assert_near(seconds(0), once);
    assert_near(seconds(200_000 * 64 * 4), (once + seconds(usize::MAX)) / 2.0);
}

#[test]
fn forgone_time_starts_only_a_gpu_that_would_win() {
    let cold = estimate(COLD, cube(1000));
    let missing = cold.start_up() - cold.saving();
    assert_eq!(
        [0.99, 1.01].map(|share| cold.verdict(share * missing).to_string()),
        [
            "starting CUDA and cuBLAS would take longer than the GPU saves",
            "earlier calls have lost as much time as starting CUDA and cuBLAS takes",
        ]
    );
    assert_eq!(estimate(COLD, cube(8)).verdict(1e9), Verdict::CpuIsFaster);
}

#[test]
fn given_rates_come_before_measured_ones_and_those_before_defaults() {
    let measured = Rates::default().with(Rate::CpuFlops, 1e9).with(Rate::GpuFlops, 1e9);
    let policy = GpuDispatchPolicy::default().rates(Rates::default().with(Rate::GpuFlops, 4e9));
    let machine = Machine { measured: Some(&measured), ..WARM };
    let found = Estimate::new(&policy, &machine, &Demand::new(cube(1000)).followed_by(cube(1000)));
    assert_near(found.cpu_seconds(), 4.0);
    assert_near(found.gpu_seconds(), 1.0);
    assert_eq!(found.to_string(), "CPU 4.0 s, GPU 1.0 s");
}

#[test]
fn any_size_has_finite_times_and_no_card_beats_the_unknown_one() {
    let sizes = [0, 1, 2, 31, 1000, 1 << 20, 1 << 40, usize::MAX];
    let ops =
        sizes.into_iter().flat_map(every_op).chain([BatchedLuFactor { n: 900, batch: 1, rhs: 0 }]);
    for (op, threads) in ops.zip([1, 0, 7, 256, 2].into_iter().cycle()) {
        let [best, real @ ..] = [None, Some(H100), Some(RTX_4090)]
            .map(|card| estimate(Machine { card, threads, ..COLD }, op));
        for real in real {
            assert!(real.cpu_seconds().is_finite() && real.gpu_seconds().is_finite(), "{op:?}");
            assert!(best.gpu_seconds() <= real.gpu_seconds(), "{op:?}");
        }
    }
}
