//! What a module tells about itself, and what is rejected.

use super::{Module, module};

#[track_caller]
fn assert_rejected(text: &str, what: &str) {
    let error = Module::parse(text).err().expect(text).to_string();
    assert!(error.contains(what), "{text}\n{error}");
}

#[test]
fn a_module_describes_its_kernels() {
    let text = "// comment\n.version 8.1\n.target sm_80\n.address_size 64
        .shared .u32 unused[100]; .shared .u32 used; /* another
        comment */ .visible .entry k(.param .u32 n, .param .align 8 .b8 record[24])
        .maxntid 32, 4, 1 .minnctapersm 2
        { .shared .align 8 .b8 own[16]; .pragma \"nounroll\"; st.shared.u32 [used], 0; ret; }";
    let module = Module::parse(text).unwrap();
    assert_eq!((module.isa_version(), module.target()), ((8, 1), 80));
    assert!(module.kernel("other").is_none());
    let kernel = module.kernel("k").unwrap();
    assert_eq!((kernel.name(), kernel.parameter_sizes()), ("k", vec![4, 24]));
    assert_eq!((kernel.static_shared_bytes(), kernel.max_threads()), (20, Some(128)));
}

#[test]
fn whatever_is_not_understood_is_rejected_with_its_line() {
    for (body, what) in [
        ("frobnicate.u32 %r0;", "unknown instruction"),
        ("add.fast.u32 %r0, 1, 2;", "unknown modifier .fast"),
        ("add.f16 %h0, %h0, %h0;", "type"),
        ("fma.f64 %x, %x, %x, %x;", "needs .rn"),
        ("add.u32 %r0, 1;", "operands"),
        ("add.u32 %r8, 1, 2;", "`%r8` is not a declared register"),
        ("add.u64 %x, %r0, 2;", "fewer than 64 bits"),
        ("bra nowhere;", "no label"),
        ("call vprintf;", "no body"),
        ("atom.global.add.f64 %x, [%data], 1.0;", "floating-point atomics"),
        ("ld.global.u64 %x, [tile];", "not in the global space"),
        ("cp.async.cg.shared.global [tile], [%data], 8;", "cannot copy 8 bytes"),
        ("add.u32 %r0 1, 2;", "expected `,`"),
    ] {
        let text = module(90, "", body);
        let line = 1 + text.lines().position(|line| line.contains(body)).unwrap();
        assert_rejected(&text, what);
        assert_rejected(&text, &format!("line {line}:"));
    }
    assert_rejected(&module(90, ".func again { call again; }", "call again;"), "recursive");
}

#[test]
fn an_instruction_newer_than_the_target_is_rejected() {
    let mma = "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64
        {%d0, %d1, %d2, %d3}, {%x, %x}, {%x}, {%x, %x, %x, %x};";
    for (body, too_old, needed) in [
        ("cp.async.commit_group;", 75, 80),
        ("redux.sync.min.u32 %r0, %t, -1;", 75, 80),
        ("ld.global.L2::256B.u64 %x, [%data];", 75, 80),
        (mma, 86, 90),
    ] {
        assert_rejected(&module(too_old, "", body), &format!("needs sm_{needed}"));
        assert!(Module::parse(&module(needed, "", body)).is_ok());
    }
}

#[test]
fn a_truncated_kernel_is_an_error() {
    let text = module(90, "", "{ ld.global.v2.u32 {%r0, %r1}, [%data+8]; } /* é */ end:");
    let start = text.find(".entry").unwrap();
    for (end, _) in text.char_indices().filter(|&(end, _)| end > start) {
        assert!(Module::parse(&text[..end]).is_err(), "{}", &text[..end]);
    }
}
