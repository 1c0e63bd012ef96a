//! `cargo xtask package`: the crates as users get them, from packages and from git.

mod outsider;

use crate::shell;
use crate::workspace::{self, Published};
use anyhow::{Context, Result, ensure};
use outsider::Outsider;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

const SIZE_LIMIT: u64 = 3_000_000;

pub fn run() -> Result<()> {
    let crates = workspace::published()?;
    // Outside the checkout, so that none of its cargo settings apply.
    let folder = tempfile::tempdir()?;
    let outsider = Outsider::new(&folder.path().join("program"))?;

    let patches = unpack(&crates, folder.path())?;
    outsider.run_on_packages_with_cuda(&patches)?;
    outsider.run_on_git(&commit_working_tree(folder.path())?)
}

/// Packages `crates`, unpacks them in `folder`, and returns the table that makes cargo use those.
fn unpack(crates: &[Published], folder: &Path) -> Result<String> {
    let packages = shell::root().join("target");
    // The outside program builds what cargo would verify, and runs it too.
    let mut cargo = shell::cargo("package --quiet --no-verify --allow-dirty --target-dir");
    cargo.arg(&packages).args(crates.iter().flat_map(|each| ["--package", &each.name]));
    shell::run(&mut cargo)?;

    let mut patches = "[patch.crates-io]\n".to_owned();
    for Published { name, version, .. } in crates {
        let archive = packages.join(format!("package/{name}-{version}.crate"));
        let bytes = fs::metadata(&archive).with_context(|| archive.display().to_string())?.len();
        eprintln!("{:>6} kB  {name}", bytes / 1000);
        ensure!(bytes < SIZE_LIMIT, "{name} must stay under {SIZE_LIMIT} bytes, compressed");
        shell::run(shell::command("tar").arg("-xzmf").arg(&archive).arg("-C").arg(folder))?;

        let unpacked = folder.join(format!("{name}-{version}"));
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(unpacked.join(file).is_file(), "the package {name} lacks {file}");
        }
        writeln!(patches, "{name} = {{ path = {unpacked:?} }}")?;
    }
    Ok(patches)
}

/// A repository of its own, since the checkout may be shallow or have changes not yet committed.
fn commit_working_tree(folder: &Path) -> Result<PathBuf> {
    let repository = folder.join("gramlin.git");
    shell::run(shell::command("git").args(["init", "--quiet", "--bare"]).arg(&repository))?;
    for arguments in ["add --all", "commit --quiet --no-verify --no-gpg-sign --message=Snapshot"] {
        let mut git = shell::command("git");
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@invalid", "--work-tree=."]);
        shell::run(git.arg("--git-dir").arg(&repository).args(arguments.split(' ')))?;
    }
    Ok(repository)
}
