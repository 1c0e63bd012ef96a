//! State spaces, atomics and asynchronous copies.

use super::{assert_fault, assert_threads, launch, module, run_module};

#[test]
fn loads_extend_and_vectors_keep_their_order() {
    assert_threads(4, "ld.global.nc.s8 %x, [%mine];", |t| (1000 + t) as i8 as u64);
    assert_threads(4, "ld.global.u8 %x, [%mine+1];", |_| 3);
    let swap = "ld.global.v2.u64 {%d0, %d1}, [%data+16]; st.shared.v2.u64 [tile], {%d1, %d0};
        ld.shared.v4.u32 {%r0, _, %r1, _}, [tile]; mov.b64 %x, {%r0, %r1};";
    assert_threads(1, swap, |_| 1002 << 32 | 1003);
}

#[test]
fn one_generic_access_reaches_a_different_space_in_each_lane() {
    let declarations = ".global .u64 fixed = 77;";
    let body = ".local .u64 own; mov.u64 %d0, %mine;
        cvt.u64.u32 %d1, %t; st.local.u64 [own], %d1; st.shared.u64 [%slot], 55;
        setp.eq.u32 %p0, %t, 1; @%p0 cvta.shared.u64 %d0, tile; @%p0 add.u64 %d0, %d0, 8;
        setp.eq.u32 %p0, %t, 2; @%p0 cvta.global.u64 %d0, fixed;
        setp.ge.u32 %p0, %t, 3; @%p0 cvta.local.u64 %d0, own;
        ld.u64 %x, [%d0];";
    let data = run_module(&module(90, declarations, body), &launch(40, 0)).unwrap();
    assert_eq!(data[..40], [1000, 55, 77].into_iter().chain(3..40).collect::<Vec<_>>());
}

#[test]
fn every_space_checks_bounds() {
    for body in [
        "ld.global.u64 %x, [%data+2048];",
        "st.global.u8 [%data+-1], 0;",
        "ld.global.u64 %x, [%mine+1800];",
        "ld.global.u64 %x, [%d0+1];",
        ".shared .u64 next; ld.shared.u64 %x, [tile+512];",
        "ld.shared.u64 %x, [%data];",
        "cvta.shared.u64 %d0, tile; ld.global.u64 %x, [%d0];",
        ".local .u64 own[2]; st.local.u64 [own+16], 0;",
        ".local .align 16 .u64 own; ld.local.v2.u64 {%d0, %d1}, [own];",
        ".const .u64 table[2]; ld.const.u64 %x, [table+16];",
        "ld.param.u64 %x, [data+8];",
        "atom.global.add.u32 %r0, [%data+2048], 1;",
        "cp.async.ca.shared.global [%slot], [%data+2048], 8;",
        "cp.async.ca.shared.global [%slot+512], [%data], 8;",
    ] {
        assert_fault(32, body, "out of bounds");
    }
}

#[test]
fn dynamic_shared_memory_is_as_large_as_the_launch_says() {
    let declaration = ".extern .shared .align 16 .b8 dynamic[];";
    let text = module(
        90,
        declaration,
        "mov.u32 %r0, dynamic; mad.lo.u32 %r0, %t, 8, %r0;
        st.shared.u64 [%r0], 4; ld.shared.u64 %x, [%r0];",
    );
    assert_eq!(run_module(&text, &launch(8, 0)).unwrap()[..8], [4; 8]);
    let fault = run_module(&text, &launch(9, 0)).unwrap_err();
    assert!(fault.contains("byte 64 of a variable of 64 bytes"), "{fault}");
}

#[test]
fn an_access_is_aligned_to_its_whole_size() {
    for body in [
        "ld.global.u64 %x, [%data+4];",
        "ld.global.v2.u64 {%d0, %d1}, [%mine];",
        "st.shared.u32 [tile+2], 0;",
        ".local .u64 own[2]; ld.local.u16 %h0, [own+1];",
        "cp.async.cg.shared.global [tile], [%data+8], 16;",
    ] {
        assert_fault(2, body, "misaligned");
    }
}

#[test]
fn a_module_cannot_write_its_own_variables() {
    assert_fault(1, ".global .u32 counter; st.global.u32 [counter], 1;", "read-only");
}

#[test]
fn atomics_return_the_old_value_and_combine() {
    let after = |atomic: &str| format!("{atomic}; bar.sync 0; ld.global.u64 %x, [%data+800];");
    assert_threads(64, &after("red.global.add.u32 [%data+800], %t"), |_| 1100 + 63 * 32);
    assert_threads(64, &after("red.relaxed.gpu.min.s64 [%data+800], -3"), |_| -3_i64 as u64);
    assert_threads(5, &after("atom.inc.u32 %r0, [%data+800], 2"), |_| 1);
    assert_threads(1, &after("atom.cas.b64 %d0, [%data+800], 1100, 8"), |_| 8);
    assert_threads(1, &after("atom.cas.b64 %d0, [%data+800], 1, 8"), |_| 1100);
    assert_threads(9, "atom.global.exch.b64 %x, [%mine], 0;", |t| 1000 + t);
}

#[test]
fn a_copy_reads_its_source_as_late_as_it_may() {
    let body = "cp.async.ca.shared.global [%slot], [%mine], 8; st.global.u64 [%mine], 3;
        cp.async.wait_all; ld.shared.u64 %x, [%slot];";
    assert_threads(32, body, |_| 3);
}

#[test]
fn a_short_copy_is_filled_with_zeros() {
    let copy = |source: &str, read: &str| {
        format!(
            "setp.ne.u32 %p0, %t, 0; cp.async.ca.shared.global [%slot], [{source}], 8, {read};
            cp.async.wait_all; ld.shared.u64 %x, [%slot];"
        )
    };
    assert_threads(4, &copy("%mine", "1"), |t| (1000 + t) % 256);
    assert_threads(4, &copy("%data+4096", "0"), |_| 0);
    assert_threads(4, &copy("%mine", "%p0"), |t| if t == 0 { 1000 } else { 0 });
    assert_fault(1, &copy("%mine", "9"), "cannot read 9");
}

#[test]
fn waiting_lands_only_the_older_groups() {
    let issue = "cp.async.ca.shared.global [%slot], [%mine], 8; cp.async.commit_group;
        cp.async.ca.shared.global [%slot+256], [%mine], 8;";
    let wait = format!("{issue} cp.async.commit_group; cp.async.wait_group 1;");
    assert_threads(32, &format!("{wait} ld.shared.u64 %x, [%slot];"), |t| 1000 + t);
    assert_fault(32, &format!("{wait} ld.shared.u64 %x, [%slot+256];"), "in flight");
    let uncommitted = format!("{issue} cp.async.wait_group 0; bar.sync 0;");
    assert_fault(32, &format!("{uncommitted} st.shared.u64 [%slot+256], -1;"), "in flight");
}
