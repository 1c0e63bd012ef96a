//! `cargo xtask ci`: every check that is not a test. It goes on after a failure, to report them all.
//!
//! It covers the whole workspace, so unlike the other commands it needs an MPI.

use crate::tools::Tools;
use crate::workspace::{self, Published};
use crate::{header, package, ptx, shell};
use anyhow::{Result, ensure};
use std::path::Path;
use std::thread;
use std::time::Instant;

type Check = (&'static str, fn() -> Result<()>);

const WITH_CARGO: [Check; 5] = [
    ("rustfmt", || shell::run(&mut shell::cargo("fmt --all --check"))),
    ("clippy", || {
        shell::run(&mut shell::cargo("clippy --workspace --locked --all-targets -- -D warnings"))
    }),
    ("rustdoc", || {
        shell::run(shell::cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
    }),
    ("each published crate alone", check_published_crates),
    ("a program outside the checkout", package::run),
];

/// These run beside the others, since each list leaves cores idle.
const WITHOUT_CARGO: [Check; 4] = [
    ("shellcheck", lint_scripts),
    ("ptx", || ptx::run(&ptx::Options { check: true, ..Default::default() })),
    ("the header on the host", header::run),
    ("actionlint", lint_workflows),
];

pub fn run() -> Result<()> {
    let failures = thread::scope(|scope| {
        let others = scope.spawn(|| failures_of(&WITHOUT_CARGO));
        [failures_of(&WITH_CARGO), others.join().expect("a check panicked")].concat()
    });
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn failures_of(checks: &[Check]) -> Vec<String> {
    let failure = |(name, check): &Check| {
        let start = Instant::now();
        let outcome = check();
        let word = if outcome.is_ok() { "passed" } else { "FAILED" };
        eprintln!("==> {name}: {word} in {} s", start.elapsed().as_secs());
        outcome.err().map(|error| format!("{name} failed: {error:#}"))
    };
    checks.iter().filter_map(failure).collect()
}

/// The workspace as a whole always has every feature on, which hides what a user's build would lack.
fn check_published_crates() -> Result<()> {
    for Published { name, .. } in workspace::published()? {
        shell::run(shell::cargo("check --package").arg(name))?;
    }
    Ok(())
}

fn lint_workflows() -> Result<()> {
    shell::run(
        Tools::get()?
            .command("actionlint")
            .args(["-config-file", ".github/actionlint.yaml"])
            .args(shell::files_under(Path::new(".github/workflows"), &["yml", "yaml"])?),
    )
}

fn lint_scripts() -> Result<()> {
    let scripts = shell::files_under(Path::new("xtask/src"), &["sh"])?;
    shell::run(Tools::get()?.command("shellcheck").arg(".ci/run").args(scripts))
}
