//! `cargo xtask bundle`: one small folder that checks gramlin on a GPU machine without Rust.

#[cfg(all(test, target_os = "linux"))]
mod run_tests;

use crate::shell;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

const MIB: u64 = 1 << 20;
const SIZE_LIMIT: u64 = 45 * MIB;

/// A program that cargo built.
#[derive(Debug, PartialEq)]
struct Program {
    built: PathBuf,
    /// Its place in the bundle, where run.sh looks for it.
    bundled: PathBuf,
}

pub fn run() -> Result<()> {
    let mut programs = build("test --no-run")?;
    programs.retain(|program| program.bundled.starts_with("tests"));
    programs
        .extend(build("build --release -p gramlin-examples -p gramlin-bench --examples --bins")?);

    let folder = shell::root().join("target/bundle");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let stripped = tempfile::tempdir()?;
    for Program { built, bundled } in &programs {
        let path = stripped.path().join(bundled);
        ensure!(!path.exists(), "two programs would be {}", bundled.display());
        fs::create_dir_all(path.parent().context("a program has a folder")?)?;
        shell::run(shell::command("strip").arg(built).arg("-o").arg(&path))?;
    }
    fs::create_dir_all(&folder)?;
    let (archive, mut tar) = (folder.join("programs.tar.xz"), shell::command("tar"));
    // Many programs embed the same megabytes of PTX, which a window this long stores once.
    tar.env("XZ_OPT", "--threads=1 --lzma2=preset=2,dict=192MiB");
    shell::run(tar.arg("-cJf").arg(&archive).arg("-C").arg(stripped.path()).arg("."))?;
    let mut size = fs::metadata(archive)?.len();
    size += fs::copy(shell::root().join("xtask/src/bundle/run.sh"), folder.join("run.sh"))?;
    println!(
        "{:.1} MiB in {}: copy it, and start run.sh",
        size as f64 / MIB as f64,
        folder.display()
    );
    ensure!(size < SIZE_LIMIT, "the bundle must stay under {} MiB", SIZE_LIMIT / MIB);
    Ok(())
}

fn build(arguments: &str) -> Result<Vec<Program>> {
    let mut cargo = shell::cargo(arguments);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let output = cargo.output()?;
    ensure!(output.status.success(), "`cargo {arguments}` failed");
    Ok(String::from_utf8(output.stdout)?.lines().filter_map(Program::in_message).collect())
}

impl Program {
    /// The program that one of cargo's JSON messages announces, if a GPU machine has a use for it.
    fn in_message(line: &str) -> Option<Self> {
        let message: Value = serde_json::from_str(line).ok()?;
        let built = PathBuf::from(message["executable"].as_str()?);
        let package =
            Path::new(message["manifest_path"].as_str()?).parent()?.file_name()?.to_str()?;
        let target = &message["target"];
        let (kind, name) = (target["kind"][0].as_str()?, target["name"].as_str()?);
        let bundled = match (package, message["profile"]["test"].as_bool()?, kind) {
            // The trials are about the simulator, and about a program that cargo builds for them.
            ("xtask" | "trials", ..) => return None,
            (_, true, "lib") => format!("tests/{package}-lib"),
            (_, true, _) => format!("tests/{package}-{name}"),
            (_, false, "example") => format!("examples/{name}"),
            ("bench", false, "bin") => format!("benches/{name}"),
            _ => return None,
        };
        Some(Self { built, bundled: bundled.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn place(folder: &str, kind: &str, name: &str, is_test: bool) -> Option<String> {
        let message = json!({
            "executable": "/x/target/program", "manifest_path": format!("/x/{folder}/Cargo.toml"),
            "target": {"kind": [kind], "name": name}, "profile": {"test": is_test},
        });
        Program::in_message(&message.to_string()).map(|p| p.bundled.display().to_string())
    }

    #[test]
    fn gives_each_program_its_own_place() {
        assert_eq!(place("crates/core", "lib", "gramlin_core", true).unwrap(), "tests/core-lib");
        assert_eq!(place("crates/core", "test", "suite", true).unwrap(), "tests/core-suite");
        assert_eq!(place("crates/examples", "example", "irls", false).unwrap(), "examples/irls");
        assert_eq!(
            place("crates/examples", "example", "irls", true).unwrap(),
            "tests/examples-irls"
        );
        assert_eq!(place("crates/bench", "bin", "bench", false).unwrap(), "benches/bench");
    }

    #[test]
    fn leaves_out_what_is_not_a_program_of_ours() {
        assert_eq!(place("xtask", "bin", "xtask", true), None);
        assert_eq!(place("crates/trials", "test", "suite", true), None);
        assert_eq!(Program::in_message(r#"{"reason": "build-finished", "success": true}"#), None);
        assert_eq!(Program::in_message(r#"{"executable": null}"#), None);
    }
}
