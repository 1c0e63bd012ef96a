//! Running programs from the workspace's root, and finding files under it.

use anyhow::{Context, Result, ensure};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The workspace's root. Read at run time, because a target folder may be shared or copied.
pub fn root() -> PathBuf {
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let mut root = PathBuf::from(manifest);
    root.pop();
    root
}

/// A command that starts in the workspace's root.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

/// The cargo that started us, with these space-separated arguments.
pub fn cargo(arguments: &str) -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments.split(' '));
    cargo
}

/// Runs `command` on our own terminal.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "{command:?} failed ({status})");
    Ok(())
}

/// Runs `command` and returns its standard output and standard error.
pub fn capture(command: &mut Command) -> Result<(String, String)> {
    let output = command.output().with_context(|| cannot_start(command))?;
    let [out, err] = [output.stdout, output.stderr].map(|b| String::from_utf8_lossy(&b).into());
    ensure!(output.status.success(), "{command:?} failed ({})\n{out}{err}", output.status);
    Ok((out, err))
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

/// The files under `folder` with one of `extensions`, sorted. Paths are relative to the root.
pub fn files_under(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in entries(folder)? {
        if root().join(&path).is_dir() {
            found.extend(files_under(&path, extensions)?);
        } else if path.extension().is_some_and(|e| extensions.iter().any(|&wanted| e == wanted)) {
            found.push(path);
        }
    }
    Ok(found)
}

/// What `folder` holds, sorted, or nothing if it does not exist. Paths are relative to the root.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let absolute = root().join(folder);
    if !absolute.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = fs::read_dir(absolute)?
        .map(|entry| Ok(folder.join(entry?.file_name())))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
