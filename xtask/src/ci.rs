//! `cargo xtask ci`: every check but `cargo test`. It goes on after a failure, to report them all.
//!
//! It covers the whole workspace, so unlike the other commands it needs an MPI.

use crate::tools::Tools;
use crate::workspace::{self, Published};
use crate::{header, package, ptx, shell};
use anyhow::{Result, ensure};
use std::path::Path;

type Check = fn() -> Result<()>;

const CHECKS: [(&str, Check); 8] = [
    ("rustfmt", || shell::run(&mut shell::cargo("fmt --all --check"))),
    ("clippy", || {
        shell::run(&mut shell::cargo("clippy --workspace --locked --all-targets -- -D warnings"))
    }),
    ("rustdoc", || {
        shell::run(shell::cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
    }),
    ("each published crate alone", check_published_crates),
    ("a program outside the checkout", package::run),
    ("ptx", || ptx::run(&ptx::Options { check: true, ..Default::default() })),
    ("the header on the host", header::run),
    ("actionlint", lint_workflows),
];

pub fn run() -> Result<()> {
    let mut failed = Vec::new();
    for (name, check) in CHECKS {
        eprintln!("==> {name}");
        if let Err(error) = check() {
            eprintln!("{error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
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
