//! `cargo xtask sanitize`: the tests of the CPU's `unsafe` SIMD code, under AddressSanitizer.
//!
//! Only the crates that hold such code are built again, so faer and the simulator come from the
//! build that `cargo test` left. Unlike valgrind, it sees AVX-512 and arrays on the stack.

use crate::shell;
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::process::Command;

const CRATES: [&str; 3] = ["gramlin-batched-lu", "gramlin-linalg-gpu", "gramlin-arrow-schur"];

/// What the unit tests, which run each kernel at every SIMD level, leave to batched-lu's suite.
const SUITE_FILTERS: [&str; 4] =
    ["cholesky_parity::", "log_determinants", "operands::", "factors::"];

/// Stable cargo cannot give flags to one package, but it keeps a build for each profile setting.
/// This setting, which nothing else uses, tells rustc.sh which crates to instrument.
const MARK: &str = "codegen-units=15";

/// The runtime prints this at exit, with `atexit=1`.
const SIGN_OF_THE_SANITIZER: &str = "AddressSanitizer exit stats";

pub fn run() -> Result<()> {
    catch_planted_read()?;
    let packages = CRATES.map(|name| format!("--package {name}")).join(" ");
    run_tests(&format!("{packages} --lib -- --skip gpu::"))?;
    // That test only counts allocations, and is slow unoptimised.
    let filters = SUITE_FILTERS.join(" ") + " --skip many_small_solves";
    run_tests(&format!("--package gramlin-batched-lu --test suite -- {filters}"))
}

fn wrapper() -> PathBuf {
    shell::root().join("xtask/src/sanitize/rustc.sh")
}

fn with_settings(command: &mut Command) -> &mut Command {
    command.env("GRAMLIN_SANITIZE_MARK", MARK);
    command.env("ASAN_OPTIONS", "atexit=1:detect_leaks=0:detect_stack_use_after_return=0")
}

fn catch_planted_read() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (program, mut rustc) = (folder.path().join("planted"), shell::command(wrapper()));
    rustc.args(["rustc", "-C", MARK, "xtask/src/sanitize/planted.rs", "-o"]).arg(&program);
    shell::run(with_settings(&mut rustc))?;
    let output = with_settings(&mut shell::command(program)).output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(
        !output.status.success() && report.contains("READ of size 32"),
        "the sanitizer missed a planted read:\n{report}"
    );
    println!("AddressSanitizer caught the planted read");
    Ok(())
}

fn run_tests(selection: &str) -> Result<()> {
    let mut cargo = shell::cargo("test");
    for name in CRATES {
        // Optimising would take longer than it saves.
        for setting in [MARK, "opt-level=0", "incremental=false"] {
            cargo.args(["--config", &format!("profile.dev.package.{name}.{setting}")]);
        }
    }
    // It adds no test, but with its features for syn, faer is the build that `cargo test` made.
    cargo.args(["--package", "xtask"]).args(selection.split(' ')).env("RUSTC_WRAPPER", wrapper());
    let (results, messages) = shell::capture(with_settings(&mut cargo))?;
    let passed = sanitized_passes(&results, &messages)?;
    println!("{passed} tests passed under AddressSanitizer: {selection}");
    Ok(())
}

/// Fails unless every program that cargo ran had the sanitizer, and some test to run.
fn sanitized_passes(results: &str, messages: &str) -> Result<usize> {
    let passed =
        |line: &str| line.strip_prefix("test result: ok. ")?.split(' ').next()?.parse().ok();
    let counts: Vec<usize> = results.lines().filter_map(passed).collect();
    ensure!(!counts.is_empty() && !counts.contains(&0), "a program ran no test:\n{results}");
    ensure!(
        messages.matches(SIGN_OF_THE_SANITIZER).count() == counts.len(),
        "a program ran without the sanitizer:\n{messages}"
    );
    Ok(counts.iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_with_no_sanitizer_or_no_test_fails() {
        let results =
            |second| format!("test result: ok. 3 passed;\ntest result: ok. {second} passed;");
        let signs = |count| SIGN_OF_THE_SANITIZER.repeat(count);
        assert_eq!(sanitized_passes(&results(4), &signs(2)).unwrap(), 7);
        assert!(sanitized_passes(&results(4), &signs(1)).is_err());
        assert!(sanitized_passes(&results(0), &signs(2)).is_err());
        assert!(sanitized_passes("", "").is_err());
    }
}
