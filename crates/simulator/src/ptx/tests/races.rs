//! The race check: what it must catch in any order, and what it must allow.

use super::{assert_fault, assert_threads};

const WRITE_OWN: &str = "cvt.u64.u32 %d0, %t; st.shared.u64 [%slot], %d0;";
const OVERWRITE_OWN: &str = "st.shared.u64 [%slot], 99;";
const SYNC_HALVES: &str =
    "setp.lt.u32 %p0, %t, 16; selp.b32 %r1, 0xffff, 0xffff0000, %p0; bar.warp.sync %r1;";

/// Reads the slot of thread `%t ^ distance`.
fn read_partner(distance: u64) -> String {
    format!("xor.b32 %r0, %slot, {}; ld.shared.u64 %x, [%r0];", 8 * distance)
}

#[test]
fn another_warps_write_needs_a_block_barrier() {
    let exchange = |sync: &str| format!("{WRITE_OWN} {sync} {}", read_partner(32));
    assert_threads(64, &exchange("bar.sync 0;"), |t| t ^ 32);
    assert_threads(64, &exchange("barrier.sync 3, 64;"), |t| t ^ 32);
    for weak in ["", "bar.warp.sync -1;", "membar.cta;", "bar.sync %warpid, 32;"] {
        assert_fault(64, &exchange(weak), "race");
    }
}

#[test]
fn another_lanes_write_needs_a_warp_barrier_that_covers_both() {
    let exchange = |sync: &str, distance| format!("{WRITE_OWN} {sync} {}", read_partner(distance));
    assert_threads(32, &exchange("bar.warp.sync -1;", 16), |t| t ^ 16);
    assert_threads(32, &exchange(SYNC_HALVES, 8), |t| t ^ 8);
    assert_fault(32, &exchange(SYNC_HALVES, 16), "race");
    assert_fault(32, &exchange("", 1), "race");
    assert_fault(32, &exchange("shfl.sync.idx.b32 %r2, %t, 0, 31, -1;", 1), "race");
}

#[test]
fn warp_barriers_order_accesses_transitively() {
    let sync_parities = "and.b32 %r2, %t, 1; shl.b32 %r2, 0x55555555, %r2; bar.warp.sync %r2;";
    let body = format!("{WRITE_OWN} {SYNC_HALVES} {sync_parities} {}", read_partner(17));
    assert_threads(32, &body, |t| t ^ 17);
}

#[test]
fn overwriting_what_others_read_needs_a_barrier_too() {
    for distance in [1, 32] {
        let read = format!("{WRITE_OWN} bar.sync 0; {}", read_partner(distance));
        assert_threads(64, &format!("{read} bar.sync 0; {OVERWRITE_OWN}"), |t| t ^ distance);
        assert_fault(64, &format!("{read} {OVERWRITE_OWN}"), "race");
        assert_fault(64, &format!("{read} cp.async.ca.shared.global [%slot], [%mine], 8;"), "race");
    }
}

#[test]
fn a_warps_own_reads_do_not_hide_those_of_another() {
    let read = "ld.shared.u64 %x, [tile]; bar.warp.sync -1;";
    let body = format!("{read} {read} {read} setp.eq.u32 %p0, %t, 0; @%p0 {OVERWRITE_OWN}");
    assert_threads(32, &body, |_| u64::MAX);
    assert_fault(64, &body, "race");
}

#[test]
fn every_lane_of_a_broadcast_counts_as_a_reader() {
    let body = "ld.shared.u64 %x, [tile]; setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u64 [tile], 1;";
    assert_fault(2, body, "a read by thread 1");
}

#[test]
fn threads_may_store_one_value_but_not_several() {
    assert_threads(64, "st.shared.u64 [tile], 6; bar.sync 0; ld.shared.u64 %x, [tile];", |_| 6);
    assert_fault(2, "st.shared.u32 [tile], %t;", "race");
}

#[test]
fn neighbouring_bytes_do_not_conflict() {
    let body = "mov.u32 %r0, tile; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t;
        bar.sync 0; ld.shared.u64 %x, [tile];";
    assert_threads(64, body, |_| 0x0706_0504_0302_0100);
}

#[test]
fn atomics_conflict_only_with_plain_accesses() {
    let count = |before: &str, after: &str| {
        format!(
            "setp.eq.u32 %p0, %t, 0; @%p0 st.shared.u64 [tile], 0; {before}
            red.shared.add.u64 [tile], 1; {after} ld.shared.u64 %x, [tile];"
        )
    };
    assert_threads(64, &count("bar.sync 0;", "bar.sync 0;"), |_| 64);
    assert_fault(64, &count("", "bar.sync 0;"), "race");
    assert_fault(64, &count("bar.sync 0;", ""), "race");
    assert_fault(64, &count("bar.sync 0;", "bar.warp.sync -1; @%p0"), "race");
}

#[test]
fn another_threads_copy_needs_its_wait_and_then_a_barrier() {
    let staged = |sync: &str| {
        format!("cp.async.ca.shared.global [%slot], [%mine], 8; {sync} {}", read_partner(32))
    };
    assert_threads(64, &staged("cp.async.wait_all; bar.sync 0;"), |t| 1000 + (t ^ 32));
    for weak in ["cp.async.wait_all;", "bar.sync 0;", "bar.sync 0; cp.async.wait_all;"] {
        assert_fault(64, &staged(weak), "race");
    }
}

#[test]
fn a_producer_hands_over_without_waiting() {
    let body = format!(
        "{WRITE_OWN} mov.u64 %x, 0; setp.lt.u32 %p0, %t, 32; @%p0 bar.arrive 1, 64; @%p0 bra done;
        bar.sync 1, 64; {} done:",
        read_partner(32)
    );
    assert_threads(64, &body, |t| t.saturating_sub(32));
}
