//! Instructions that threads execute together.

use super::{assert_fault, assert_threads};

const LOW_HALF: &str = "setp.lt.u32 %p0, %t, 16;";

/// `code` leaves its result in `%r0`.
#[track_caller]
fn assert_lanes(code: &str, expected: impl Fn(u64) -> u64) {
    assert_threads(32, &format!("{code} cvt.u64.u32 %x, %r0;"), expected);
}

#[test]
fn shuffles_stay_within_their_segments() {
    assert_lanes("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", |t| t ^ 5);
    assert_lanes("shfl.sync.idx.b32 %r0, %t, 11, 0x181f, -1;", |t| t / 8 * 8 + 3);
    assert_lanes("shfl.sync.up.b32 %r0, %t, 2, 0x1800, -1;", |t| if t % 8 < 2 { t } else { t - 2 });
    let down = "shfl.sync.down.b32 %r0|%p0, %t, 3, 0x101f, -1; @!%p0 mov.u32 %r0, 99;";
    assert_lanes(down, |t| if t % 16 < 13 { t + 3 } else { 99 });
}

#[test]
fn a_shuffle_from_an_absent_lane_gives_poison() {
    let body = "shfl.sync.down.b32 %r0, %t, 1, 31, -1; cvt.u64.u32 %x, %r0;";
    assert_threads(3, body, |t| if t < 2 { t + 1 } else { u32::MAX.into() });
}

#[test]
fn groups_with_different_masks_share_one_instruction() {
    let eights = "and.b32 %r1, %t, 24; shl.b32 %r1, 255, %r1; setp.lt.u32 %p0, %t, 12;";
    let with = |code: &str| format!("{eights} {code}");
    let vote =
        |mode| with(&format!("vote.sync.{mode}.pred %p1, %p0, %r1; selp.u32 %r0, 1, 0, %p1;"));
    assert_lanes(&with("redux.sync.add.s32 %r0, %t, %r1;"), |t| t / 8 * 64 + 28);
    assert_lanes(&with("redux.sync.max.u32 %r0, %t, %r1;"), |t| t | 7);
    assert_lanes(&with("vote.sync.ballot.b32 %r0, %p0, %r1;"), |t| 0xfff & 255 << (t & 24));
    assert_lanes(&vote("all"), |t| (t < 8).into());
    assert_lanes(&vote("any"), |t| (t < 16).into());
    assert_lanes(&vote("uni"), |t| (t / 8 != 1).into());
    assert_lanes(&with("match.any.sync.b32 %r0, %r1, -1;"), |t| 255 << (t & 24));
    assert_lanes(&with("match.all.sync.b32 %r0|%p1, %r1, -1;"), |_| 0);
}

#[test]
fn lanes_meet_across_branches_and_do_not_wait_for_the_exited() {
    let apart = format!(
        "{LOW_HALF} @%p0 bra low; shfl.sync.bfly.b32 %r0, 7, 16, 31, -1; bra done;
        low: shfl.sync.bfly.b32 %r0, %t, 16, 31, -1; done:"
    );
    assert_lanes(&apart, |t| if t < 16 { 7 } else { t - 16 });
    let leaving = format!(
        "{LOW_HALF} @!%p0 bra out; vote.sync.ballot.b32 %r0, 1, -1; bra done; out: exit; done:"
    );
    assert_lanes(&leaving, |t| if t < 16 { 0xffff } else { 1000 + t });
    let active = format!("{LOW_HALF} mov.u32 %r0, 0; @%p0 activemask.b32 %r0;");
    assert_lanes(&active, |t| if t < 16 { 0xffff } else { 0 });
}

#[test]
fn a_collective_needs_all_its_members() {
    let shuffle = "shfl.sync.idx.b32 %r0, %t, 0, 31, -1;";
    assert_fault(32, &format!("{LOW_HALF} @%p0 {shuffle} bar.sync 0;"), "deadlock");
    assert_fault(32, &format!("{LOW_HALF} @%p0 {shuffle} bar.warp.sync -1;"), "deadlock");
    assert_fault(32, "vote.sync.any.pred %p0, 1, 0xffff;", "not in its mask");
}

#[test]
fn barriers_reduce_over_the_block() {
    let some = "setp.lt.u32 %p0, %t, 40;";
    let reduce = |op| format!("{some} bar.red.{op}.pred %p1, 0, %p0; selp.u64 %x, 1, 0, %p1;");
    assert_threads(
        70,
        &format!("{some} bar.red.popc.u32 %r0, 0, !%p0; cvt.u64.u32 %x, %r0;"),
        |_| 30,
    );
    assert_threads(70, &reduce("or"), |_| 1);
    assert_threads(70, &reduce("and"), |_| 0);
    assert_threads(40, &reduce("and"), |_| 1);
}

#[test]
fn only_an_unaligned_barrier_may_be_reached_at_two_places() {
    for split in [16, 32] {
        let apart = |barrier: &str| {
            format!(
                "mov.u64 %x, 1; setp.lt.u32 %p0, %t, {split}; @%p0 bra other; {barrier} 0; bra done;
                other: {barrier} 0; done:"
            )
        };
        assert_threads(64, &apart("barrier.sync"), |_| 1);
        assert_fault(64, &apart("bar.sync"), "divergent barrier");
        assert_fault(64, &apart("barrier.sync.aligned"), "divergent barrier");
    }
}

#[test]
fn a_barrier_waits_for_every_thread_that_has_not_exited() {
    let leaving = format!("{LOW_HALF} @!%p0 exit; bar.sync 0; mov.u64 %x, 1;");
    assert_threads(96, &leaving, |t| if t < 16 { 1 } else { 1000 + t });
    assert_fault(64, "bar.sync %warpid;", "deadlock");
    assert_fault(64, "bar.sync 1, 96;", "deadlock");
    assert_fault(32, "bar.sync 16;", "no barrier 16");
}

/// Every lane's register `%d{index}` gets `1 / (3 + 32 * index + lane)`, whose products all round.
fn fragment(index: usize, lane: usize) -> f64 {
    1.0 / (3 + 32 * index + lane) as f64
}

#[test]
fn mma_is_a_chain_of_fused_multiply_adds() {
    let list = |first: usize, count: usize| {
        (first..first + count).map(|index| format!("%d{index}")).collect::<Vec<_>>().join(",")
    };
    let fill: String = (0..16)
        .map(|i| {
            format!(
                "add.u32 %r0, %t, {}; cvt.rn.f64.u32 %d{i}, %r0; rcp.rn.f64 %d{i}, %d{i};",
                3 + 32 * i
            )
        })
        .collect();
    for (m, depth) in [(8, 4), (16, 4), (16, 8), (16, 16)] {
        let (a, b, c) = (list(0, m * depth / 32), list(8, depth / 4), list(12, m / 4));
        let mma = format!(
            "mma.sync.aligned.m{m}n8k{depth}.row.col.f64.f64.f64.f64 {{{c}}}, {{{a}}}, {{{b}}}, {{{c}}};"
        );
        for held in 0..m / 4 {
            assert_threads(32, &format!("{fill} {mma} mov.b64 %x, %d{};", 12 + held), |lane| {
                let lane = lane as usize;
                let (row, column) = (lane / 4 + held / 2 * 8, lane % 4 * 2 + held % 2);
                let sum = (0..depth).fold(fragment(12 + held, lane), |sum, k| {
                    let a = fragment(row / 8 + k / 4 * (m / 8), row % 8 * 4 + k % 4);
                    a.mul_add(fragment(8 + k / 4, column * 4 + k % 4), sum)
                });
                sum.to_bits()
            });
        }
    }
}

#[test]
fn mma_needs_the_whole_warp() {
    let mma =
        "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%x, %d0}, {1.0}, {2.0}, {0.0, 0.0};";
    let rejoined =
        format!("{LOW_HALF} @%p0 bra detour; join: {mma} bra done; detour: bra join; done:");
    assert_threads(32, &rejoined, |_| 8_f64.to_bits());
    assert_fault(31, mma, "deadlock");
    assert_fault(32, &format!("{LOW_HALF} @%p0 {mma}"), "deadlock");
}
