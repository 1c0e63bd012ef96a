//! Branches, scopes, calls and launches.

use super::{Launch, assert_fault, assert_threads, launch, module, run_module};

#[test]
fn each_lane_loops_its_own_number_of_times() {
    let body = "mov.u64 %x, 0; mov.u32 %r0, 0;
        again: setp.ge.u32 %p0, %r0, %t; @%p0 bra done;
        add.u32 %r0, %r0, 1; cvt.u64.u32 %d0, %r0; add.u64 %x, %x, %d0; bra again;
        done:";
    assert_threads(70, body, |t| t * (t + 1) / 2);
}

#[test]
fn a_value_survives_a_detour_through_code_placed_earlier() {
    let body = "bra start;
        detour: mov.u64 %d1, 5; mov.u64 %d2, 6; add.u64 %x, %d1, %d2; bra back;
        start: mov.u64 %d0, 100; bra detour;
        back: add.u64 %x, %x, %d0;";
    assert_threads(1, body, |_| 111);
}

#[test]
fn a_register_is_poison_in_the_lanes_that_never_wrote_it() {
    let expected = |t| if t < 3 { 7 } else { u64::MAX };
    assert_threads(8, "setp.lt.u32 %p0, %t, 3; @%p0 mov.u64 %x, 7;", expected);
    assert_threads(8, "setp.lt.u32 %p0, %t, 3; @!%p0 bra skip; mov.u64 %x, 7; skip:", expected);
}

#[test]
fn a_block_inherits_nothing_from_the_one_before() {
    let body = ".local .u64 mine; ld.shared.u64 %d0, [tile]; ld.local.u64 %d1, [mine];
        and.b64 %x, %d0, %d1; and.b64 %x, %x, %d2;
        mov.u64 %d2, 0; st.shared.u64 [tile], %d2; st.local.u64 [mine], %d2;";
    let data = run_module(&module(90, "", body), &Launch { grid: [3, 1, 1], ..launch(1, 0) });
    assert_eq!(data.unwrap()[0], u64::MAX);
}

#[test]
fn scopes_have_their_own_registers_and_labels() {
    let body = "mov.u64 %x, 1;
        { .reg .b64 %x; bra end; trap; end: mov.u64 %x, 2; }
        { .reg.b64 t; mov.u64 t, 10; bra end; trap; end: add.u64 %x, %x, t; }";
    assert_threads(1, body, |_| 11);
}

#[test]
fn calls_pass_parameters_and_return_early() {
    let function = ".const .align 8 .u64 table[2] = {40, 50};
        .func (.param .b64 result) pick(.param .b32 index) {
            .reg .pred %p; .reg .b32 %r; .reg .b64 %d;
            ld.param.u32 %r, [index]; st.param.b64 [result], 9;
            setp.gt.u32 %p, %r, 1; @%p ret;
            mov.u64 %d, table; mad.wide.u32 %d, %r, 8, %d; ld.const.u64 %d, [%d];
            st.param.b64 [result+0], %d; ret;
        }";
    let call = |argument: &str, to: &str| {
        format!(
            "{{ .param .b32 in; .param .b64 out; st.param.b32 [in], {argument};
                call.uni (out), pick, (in); ld.param.b64 {to}, [out]; }}"
        )
    };
    let body = format!("{} {} add.u64 %x, %d0, %d1;", call("%t", "%d0"), call("1", "%d1"));
    let data = run_module(&module(90, function, &body), &launch(3, 0)).unwrap();
    assert_eq!(data[..3], [90, 100, 59]);
}

#[test]
fn every_thread_of_a_grid_runs_once_and_the_seed_sets_the_order() {
    let body = "mov.u32 %r0, %ctaid.z; mad.lo.u32 %r0, %r0, %nctaid.y, %ctaid.y;
        mad.lo.u32 %r0, %r0, %nctaid.x, %ctaid.x; mad.lo.u32 %r0, %r0, %ntid.z, %tid.z;
        mad.lo.u32 %r0, %r0, %ntid.y, %tid.y; mad.lo.u32 %r0, %r0, %ntid.x, %t;
        mad.wide.u32 %mine, %r0, 8, %data; atom.global.add.u64 %x, [%data+2040], 1;";
    let tickets = |seed| {
        let launch = Launch { grid: [2, 3, 2], block: [3, 2, 3], ..launch(0, seed) };
        run_module(&module(90, "", body), &launch).unwrap()[..216].to_vec()
    };
    let mut sorted = tickets(1);
    sorted.sort_unstable();
    assert_eq!(sorted, (1255..).take(216).collect::<Vec<_>>());
    assert_eq!(tickets(1), tickets(1));
    assert_ne!(tickets(1), tickets(2));
}

#[test]
fn a_thread_that_spins_lets_the_one_it_waits_for_run() {
    for writer in [1, 32] {
        let body = format!(
            "setp.eq.u32 %p0, %t, {writer}; @%p0 bra write;
            spin: ld.volatile.global.u64 %x, [%data+800]; setp.ne.u64 %p1, %x, 5; @%p1 bra spin;
            bra done;
            write: mov.u64 %x, 5; st.volatile.global.u64 [%data+800], %x; done:"
        );
        assert_threads(writer + 1, &body, |_| 5);
    }
}

#[test]
fn an_endless_loop_is_a_fault() {
    assert_fault(1, "again: bra again;", "endless loop");
}

#[test]
fn a_fault_says_where_it_happened() {
    let text = module(90, "", "setp.eq.u32 %p0, %t, 37;\n@%p0 \t trap;");
    let line = 1 + text.lines().position(|line| line.contains("trap")).unwrap();
    assert_eq!(
        run_module(&text, &launch(64, 0)).unwrap_err(),
        format!(
            "kernel test, block [0, 0, 0], thread [37, 0, 0], PTX line {line} `@%p0 trap;`: trap"
        )
    );
}

#[test]
fn a_launch_must_fit_the_kernel() {
    let text = module(90, "", "").replace("data) {", "data) .maxntid 8, 4, 1 {");
    assert!(run_module(&text, &launch(32, 0)).is_ok());
    assert!(run_module(&text, &launch(33, 0)).unwrap_err().contains("cannot run"));
    let short = Launch { parameters: vec![vec![0; 4]], ..launch(1, 0) };
    assert!(run_module(&text, &short).unwrap_err().contains("parameters"));
}
