//! `doctor --check` on machines with something wrong. The trials run all of it on sound ones.

use crate::assert_fails;
use anyhow::Result;
use gramlin_examples::doctor::{Answer, CASES, Case, Check, Ending, Headline};
use gramlin_linalg_gpu::Executor;
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::on_simulator;
use std::sync::Arc;

/// The doctor's own cases with these names, at only the given sizes.
fn cases(chosen: &[(&str, &'static [usize])]) -> Vec<Case> {
    let named = |name| *CASES.iter().find(|case| case.name == name).unwrap();
    chosen.iter().map(|&(name, sizes)| Case { sizes, ..named(name) }).collect()
}

fn only<'a>(cases: &'a [Case], headlines: &'a [Headline]) -> Check<'a> {
    Check { cases, headlines, divisor: 40_000, first_step: 0 }
}

/// The outcome and the table, after checking that it has each of `lines`, in that order.
#[track_caller]
fn run(check: Check, machine: &Arc<Simulator>, lines: &[&str]) -> (Result<Ending>, String) {
    let mut out = Vec::new();
    let outcome = check.run(&mut out, "", &on_simulator(machine));
    let table = String::from_utf8(out).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = table.as_str();
    for line in lines {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("{table:?} lacks {line:?}")).1;
    }
    (outcome, table)
}

/// Makes the sum of the Gram's partial tiles too large by one part in 10⁹.
fn slightly_wrong_gram(ptx: &str) -> String {
    let spoil = |line: &str| match line.strip_suffix(';').and_then(|l| l.rsplit_once(' ')) {
        Some((store, value)) if store.contains("st.global.f64") => {
            format!("mul.f64 {value}, {value}, 0d3FF0000000400000;\n{line}\n")
        }
        _ => format!("{line}\n"),
    };
    if ptx.contains(".entry gram_gather") { ptx.lines().map(spoil).collect() } else { ptx.into() }
}

#[test]
fn a_slightly_wrong_kernel_fails_its_cases_and_no_others() {
    let machine = Simulator::builder().rewrite_ptx(slightly_wrong_gram).build();
    let cases = cases(&[("Gram", &[16, 90]), ("batched LU", &[3])]);
    let lines = [
        "FAILED Gram p 16:",
        "entries of XᵀWX differ; entry 0 is",
        "by the GPU",
        "FAILED Gram p 90:",
        "ok batched LU order 3: equal",
        "FAILED Gram, p = 16 gramlin, fused: the Gram times a vector is wrong",
    ];
    assert_fails(run(only(&cases, &[Headline::Gram(16)]), &machine, &lines).0, "bug report");
}

#[test]
fn after_a_kernel_that_crashes_the_check_resumes_and_still_fails() {
    let crashing = |ptx: &str| match ptx.contains(".entry lu_thread") {
        true => ptx.replace("ret;", "trap;"),
        false => ptx.to_owned(),
    };
    let machine = || Simulator::builder().rewrite_ptx(crashing).build();
    let cases = cases(&[("Gram", &[3]), ("batched LU", &[3, 12]), ("Gram", &[2])]);
    let check = only(&cases, &[]);
    let lines = ["ok Gram p 3:", "FAILED batched LU order 3: on the GPU:"];
    assert_eq!(run(check, &machine(), &lines).0.unwrap(), Ending::ResumeAt(2));

    let (outcome, rest) = run(Check { first_step: 2, ..check }, &machine(), &["ok Gram p 2:"]);
    assert!(rest.starts_with("ok batched LU order 12: equal"), "{rest}");
    assert_fails(outcome, "bug report");
}

#[test]
fn a_panic_or_a_wrong_cpu_fails_and_hides_no_later_size() {
    let operation = |_: &Executor, size: usize| {
        assert!(size != 1, "a planted panic");
        Ok(vec![Answer::within("the size", size, 3, 0.0)])
    };
    let cases = [Case::new("planted", "size", &[1, 2, 3], operation)];
    let lines = [
        "ok planted size 3: equal",
        "FAILED planted size 1: it panicked: a planted panic",
        "FAILED planted size 2:",
        "2e0 by the CPU and 3e0 by the plain reference",
    ];
    for machine in [Simulator::new(Card::h100()), without(&[Library::Driver])] {
        assert_fails(run(only(&cases, &[]), &machine, &lines).0, "bug report");
    }
}

fn without(libraries: &[Library]) -> Arc<Simulator> {
    libraries.iter().fold(Simulator::builder(), |machine, &gone| machine.without(gone)).build()
}

#[test]
fn without_the_libraries_only_what_needs_them_is_skipped() {
    let cases = cases(&[("leverages", &[7, 40]), ("eigenvalues", &[5])]);
    let lines = [
        "missing cuBLAS",
        "ok leverages p 7:",
        "skipped leverages p 40: needs cuBLAS",
        "skipped eigenvalues order 5: needs cuSOLVER",
        "timed Gram, p = 16 gpu 200x16:",
        "the speed of bandwidth",
        "Cases skipped for a missing library: 2.",
    ];
    let machine = without(&[Library::Cublas, Library::Cusolver]);
    let (outcome, _) = run(only(&cases, &[Headline::Gram(16)]), &machine, &lines);
    assert_eq!(outcome.unwrap(), Ending::Passed);
}

#[test]
fn the_times_beside_cublas_need_no_cusolver() {
    let headlines = [Headline::Gram(16), Headline::GlmStep(2), Headline::Lu(3)];
    let lines = [
        "gramlin version 0.",
        "ok driver CUDA 12.1 ok card GPU 0 (Simulated H100)",
        "ok cuBLAS version 12.1 missing cuSOLVER",
        "the speed of cuBLAS (dgmm + ",
        "the speed of cuBLAS (2 gemv + ",
        "the speed of cuBLAS (getrf + getrs)",
        "Every result is right on the GPU and the CPU.",
    ];
    let (outcome, _) = run(only(&[], &headlines), &without(&[Library::Cusolver]), &lines);
    assert_eq!(outcome.unwrap(), Ending::Passed);
}

#[test]
fn with_no_gpu_the_cpu_is_checked_unless_a_gpu_is_demanded() {
    let (cases, machine) = (cases(&[("Gram", &[3])]), without(&[Library::Driver]));
    let check = only(&cases, &Headline::ALL);
    let lines = ["missing driver", "only the CPU", "ok Gram p 3:", "no GPU was checked"];
    assert_eq!(run(check, &machine, &lines).0.unwrap(), Ending::Passed);
    let demanded = check.run(&mut Vec::new(), "gpu", &on_simulator(&machine));
    assert_fails(demanded, "until GRAMLIN_DEVICE is changed");
}
