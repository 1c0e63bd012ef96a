//! `cargo xtask ci`: every check but `cargo test`. It goes on after a failure, to report them all.
//!
//! It covers the whole workspace, so unlike the other commands it needs an MPI.

use crate::tools::Tools;
use crate::{header, ptx, shell};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::Path;

type Check = fn() -> Result<()>;

const CHECKS: [(&str, Check); 7] = [
    ("rustfmt", || shell::run(&mut shell::cargo("fmt --all --check"))),
    ("clippy", || {
        shell::run(&mut shell::cargo("clippy --workspace --locked --all-targets -- -D warnings"))
    }),
    ("rustdoc", || {
        shell::run(shell::cargo("doc --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
    }),
    ("each published crate alone", check_published_crates),
    ("ptx", || ptx::run(&ptx::Options { check: true, modules: Vec::new() })),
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

/// The workspace as a whole always has `cuda` on, which hides what a user's build would lack.
fn check_published_crates() -> Result<()> {
    let (metadata, _) = shell::capture(&mut shell::cargo("metadata --no-deps --format-version 1"))?;
    for arguments in lone_checks(&metadata)? {
        shell::run(&mut shell::cargo(&arguments))?;
    }
    Ok(())
}

fn lone_checks(metadata: &str) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_str(metadata)?;
    let mut checks = Vec::new();
    for package in metadata["packages"].as_array().context("cargo listed no packages")? {
        if package["publish"].as_array().is_some_and(Vec::is_empty) {
            continue;
        }
        let name = package["name"].as_str().context("a package has no name")?;
        checks.push(format!("check --package {name}"));
        if package["features"].as_object().is_some_and(|features| !features.is_empty()) {
            checks.push(format!("check --package {name} --all-features"));
        }
    }
    Ok(checks)
}

fn lint_workflows() -> Result<()> {
    shell::run(
        Tools::get()?
            .command("actionlint")
            .args(["-config-file", ".github/actionlint.yaml"])
            .args(shell::files_under(Path::new(".github/workflows"), &["yml", "yaml"])?),
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn checks_published_crates_with_and_without_their_features() {
        let metadata = r#"{"packages": [
            {"name": "plain", "publish": null, "features": {}},
            {"name": "private", "publish": [], "features": {"cuda": []}},
            {"name": "gpu", "publish": null, "features": {"cuda": []}}
        ]}"#;
        assert_eq!(
            super::lone_checks(metadata).unwrap(),
            ["check --package plain", "check --package gpu", "check --package gpu --all-features"]
        );
    }
}
