//! One instruction at a time, at the edges of its definition.

use super::assert_threads;

/// Each case leaves its result in `%r0`.
#[track_caller]
fn assert_32(cases: &[(&str, u32)]) {
    for &(code, expected) in cases {
        assert_threads(1, &format!("{code}; cvt.u64.u32 %x, %r0;"), |_| expected.into());
    }
}

#[track_caller]
fn assert_64(cases: &[(&str, u64)]) {
    for &(code, expected) in cases {
        assert_threads(1, &format!("{code};"), |_| expected);
    }
}

fn double(value: f64) -> String {
    format!("0d{:016X}", value.to_bits())
}

#[test]
fn integers_wrap_and_keep_their_signedness() {
    assert_32(&[
        ("add.s32 %r1, -1, 2; shr.u32 %r0, %r1, 1", 0),
        ("add.sat.s32 %r0, 0x7fffffff, 5", 0x7fff_ffff),
        ("sub.sat.s32 %r0, 0x80000000, 5", 0x8000_0000),
        ("mul.hi.s32 %r0, -2, 3", u32::MAX),
        ("mul.hi.u32 %r0, -2, 3", 2),
        ("mad.lo.s32 %r0, -2, 3, 10", 4),
        ("mul24.lo.s32 %r0, 0x1ffffff, 3", -3_i32 as u32),
        ("div.s32 %r0, -7, 2", -3_i32 as u32),
        ("rem.s32 %r0, -7, 2", u32::MAX),
        ("div.u32 %r0, -7, 2", 0x7fff_fffc),
        ("div.u32 %r0, 7, 0", u32::MAX),
        ("min.s32 %r0, -1, 1", u32::MAX),
        ("min.u32 %r0, -1, 1", 1),
        ("abs.s32 %r0, -5", 5),
        ("max.s16 %h0, 0x8000, 3; cvt.u32.u16 %r0, %h0", 3),
    ]);
    assert_64(&[
        ("mul.wide.s32 %x, -2, 3", -6_i64 as u64),
        ("mad.wide.u32 %x, -1, 2, 0x100000000", 0x2_ffff_fffe),
        ("mul.hi.u64 %x, -1, -1", u64::MAX - 1),
        ("mul.hi.s64 %x, -1, 5", u64::MAX),
        ("div.s64 %x, 0x8000000000000000, -1", 1 << 63),
        ("add.cc.u32 %r0, -1, 3; addc.u32 %r1, 4, 5; mov.b64 %x, {%r0, %r1}", 10 << 32 | 2),
        ("sub.cc.u32 %r0, 1, 2; subc.u32 %r1, 5, 1; mov.b64 %x, {%r0, %r1}", (4 << 32) - 1),
        (
            "mad.lo.cc.u32 %r0, -1, 3, 7; madc.hi.u32 %r1, -1, 3, 0; mov.b64 %x, {%r0, %r1}",
            0xffff_ffff * 3 + 7,
        ),
    ]);
}

#[test]
fn bits_are_shifted_counted_and_rearranged() {
    assert_32(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shl.b32 %r0, 1, 64", 0),
        ("shr.s32 %r0, 0x80000000, 100", u32::MAX),
        ("shr.u32 %r0, -1, 28", 15),
        ("shf.l.wrap.b32 %r0, 0xa0000000, 1, 36", 0x1a),
        ("shf.r.clamp.b32 %r0, 5, 9, 36", 9),
        ("bfe.u32 %r0, 0xabcd, 4, 8", 0xbc),
        ("bfe.s32 %r0, 0xabcd, 4, 8", 0xffff_ffbc),
        ("bfe.s32 %r0, 0x80000000, 40, 8", u32::MAX),
        ("bfi.b32 %r0, 0x123, 0xffff, 4, 8", 0xf23f),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x8714", 0xff77_1144),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a),
        ("popc.b32 %r0, -1", 32),
        ("clz.b32 %r0, 0", 32),
        ("clz.b64 %r0, 2", 62),
        ("brev.b32 %r0, 1", 1 << 31),
        ("bfind.u32 %r0, 0", u32::MAX),
        ("bfind.s32 %r0, -5", 2),
        ("bfind.shiftamt.u32 %r0, 4", 29),
        ("mov.b64 {_, %r0}, 0x500000003", 5),
        ("mov.b64 {%h0, %h1, %h2, %h3}, 0x4000300020001; mov.b32 %r0, {%h3, %h1}", 0x2_0004),
    ]);
    assert_64(&[("mov.b64 %x, {1, 2, -1, 4}", 0x0004_ffff_0002_0001)]);
}

#[test]
fn fma_rounds_once() {
    let (a, b) = (double(1.0 + f64::EPSILON), double(1.0 - f64::EPSILON));
    let lost = -f64::EPSILON * f64::EPSILON;
    assert_64(&[
        (&format!("fma.rn.f64 %x, {a}, {b}, -1.0"), lost.to_bits()),
        (&format!("mul.f64 %x, {a}, {b}; add.f64 %x, %x, -1.0"), 0),
    ]);
    let lost = -f32::EPSILON * f32::EPSILON;
    assert_32(&[("fma.rn.f32 %r0, 0f3F800001, 0f3F7FFFFE, -1.0", lost.to_bits())]);
}

#[test]
fn rounding_goes_in_the_direction_asked_for() {
    let (tiny, third, root) = (double(1e-30), 1.0_f64 / 3.0, 2_f64.sqrt());
    assert_64(&[
        (&format!("add.rp.f64 %x, 1.0, {tiny}"), 1_f64.next_up().to_bits()),
        (&format!("add.rm.f64 %x, 1.0, {tiny}"), 1_f64.to_bits()),
        (&format!("sub.rz.f64 %x, {tiny}, 1.0"), (-1_f64).next_up().to_bits()),
        (&format!("fma.rm.f64 %x, {tiny}, -{tiny}, 1.0"), 1_f64.next_down().to_bits()),
        (&format!("mul.rz.f64 %x, {}, 2.0", double(f64::MAX)), f64::MAX.to_bits()),
        ("sub.rm.f64 %x, 1.0, 1.0", (-0_f64).to_bits()),
        ("mul.rm.f64 %x, 0.0, 1.0", 0),
        ("rcp.rn.f64 %x, 3.0", third.to_bits()),
        ("div.rp.f64 %x, 1.0, 3.0", third.next_up().to_bits()),
        ("sqrt.rn.f64 %x, 2.0", root.to_bits()),
        ("sqrt.rz.f64 %x, 2.0", root.next_down().to_bits()),
        ("rcp.approx.ftz.f64 %x, 3.0", third.to_bits() >> 32 << 32),
    ]);
    assert_32(&[
        ("fma.rm.f32 %r0, 0f00000001, -0.5, 1.0", 1_f32.next_down().to_bits()),
        ("add.ftz.f32 %r0, 0f00400000, 0f00400000", 0),
        ("mul.sat.f32 %r0, 3.0, 0.5", 1_f32.to_bits()),
        ("ex2.approx.ftz.f32 %r0, 3.0", 8_f32.to_bits()),
    ]);
}

#[test]
fn nans_and_zeros_follow_the_isa() {
    assert_32(&[
        ("min.f32 %r0, 0f7FC00000, 2.0", 2_f32.to_bits()),
        ("max.f32 %r0, 2.0, 0f7FC00000", 2_f32.to_bits()),
        ("max.NaN.f32 %r0, 2.0, 0f7FC00000", 0x7fff_ffff),
        ("min.f32 %r0, 0.0, -0.0", 1 << 31),
        ("max.f32 %r0, -0.0, 0.0", 0),
        ("div.rn.f32 %r0, 0.0, 0.0", 0x7fff_ffff),
        ("copysign.f32 %r0, -1.0, 2.0", (-2_f32).to_bits()),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 0, %p0", 1),
        ("testp.finite.f64 %p0, 0d7FF0000000000000; selp.u32 %r0, 1, 0, %p0", 0),
    ]);
}

#[test]
fn float_comparisons_agree_with_ieee() {
    type Holds = fn(f64, f64) -> bool;
    let ordered: [(&str, Holds); 6] = [
        ("eq", |a, b| a == b),
        ("ne", |a, b| a != b),
        ("lt", |a, b| a < b),
        ("le", |a, b| a <= b),
        ("gt", |a, b| a > b),
        ("ge", |a, b| a >= b),
    ];
    for a in [-1.0, -0.0, 1.0, f64::NAN] {
        let check = |name: &str, expected: bool| {
            let code = format!("setp.{name}.f64 %p0, {}, 0.0; selp.u64 %x, 1, 0, %p0", double(a));
            assert_64(&[(&code, expected.into())]);
        };
        for (name, holds) in ordered {
            check(name, !a.is_nan() && holds(a, 0.0));
            check(&format!("{name}u"), a.is_nan() || holds(a, 0.0));
        }
        check("nan", a.is_nan());
        check("num", !a.is_nan());
    }
}

#[test]
fn comparisons_combine_with_predicates() {
    let both = "selp.u32 %r0, 2, 0, %p0; @%p1 add.u32 %r0, %r0, 1";
    assert_32(&[
        (&format!("setp.lt.s32 %p0|%p1, -1, 0; {both}"), 2),
        (&format!("setp.lo.u32 %p0|%p1, -1, 0; {both}"), 1),
        (&format!("mov.pred %p0, 1; setp.gt.and.s32 %p0|%p1, 0, 1, %p0; {both}"), 1),
        (&format!("mov.pred %p2, 0; setp.gt.or.s32 %p0|%p1, 0, 1, !%p2; {both}"), 3),
        ("set.lt.u32.f32 %r0, 1.0, 2.0", u32::MAX),
    ]);
}

#[test]
fn conversions_round_and_saturate() {
    assert_32(&[
        ("cvt.s32.s8 %r0, 0x180", -128_i32 as u32),
        ("cvt.sat.u8.s32 %r0, -5", 0),
        ("cvt.sat.s32.u64 %r0, -1", 0x7fff_ffff),
        ("cvt.rni.s32.f64 %r0, 2.5", 2),
        ("cvt.rmi.s32.f32 %r0, -2.5", -3_i32 as u32),
        ("cvt.rzi.u32.f32 %r0, -2.5", 0),
        ("cvt.rzi.s32.f64 %r0, 0d7FF0000000000000", 0x7fff_ffff),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rn.f32.s32 %r0, 16777217", 16_777_216_f32.to_bits()),
        ("cvt.rp.f32.s32 %r0, 16777217", 16_777_218_f32.to_bits()),
        ("cvt.rz.f32.f64 %r0, 0.1", 0.1_f32.next_down().to_bits()),
        ("cvt.rpi.f32.f32 %r0, 1.25", 2_f32.to_bits()),
        ("cvt.sat.f32.f32 %r0, 0f7FC00000", 0),
    ]);
    assert_64(&[
        ("cvt.s64.s32 %x, 0xffffffff", u64::MAX),
        ("cvt.rn.f64.u64 %x, -1", (u64::MAX as f64).to_bits()),
        ("cvt.f64.f32 %x, 0f3DCCCCCD", f64::from(0.1_f32).to_bits()),
    ]);
}
