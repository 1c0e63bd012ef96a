//! A user's program, built and run outside the checkout.

use crate::shell;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MANIFEST: &str = include_str!("manifest.toml");

pub(super) struct Outsider {
    folder: PathBuf,
}

impl Outsider {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder.join("src"))?;
        let program = shell::root().join("crates/examples/examples/tour.rs");
        fs::copy(program, folder.join("src/main.rs"))?;
        Ok(Self { folder: folder.to_owned() })
    }

    /// `patches` make cargo take the unpacked packages for the registry's. Some of those are built only
    /// with `cuda`.
    pub(super) fn run_on_packages_with_cuda(&self, patches: &str) -> Result<()> {
        let version = env!("CARGO_PKG_VERSION");
        let gramlin = format!(r#"gramlin = {{ version = "={version}", features = ["cuda"] }}"#);
        self.start(&format!("{MANIFEST}{gramlin}\n{patches}"))?;
        self.run(self.cargo("rustc").env("CUDA_LIBRARY_PATH", "/"))
    }

    /// As the README has a user do it.
    pub(super) fn run_on_git(&self, repository: &Path) -> Result<()> {
        self.start(MANIFEST)?;
        let url = format!("file://{}", repository.display());
        shell::run(self.cargo("add").args(["gramlin", "--git", &url]))?;
        self.run(self.cargo("rustc").env_remove("CUDA_LIBRARY_PATH"))
    }

    fn start(&self, manifest: &str) -> Result<()> {
        fs::write(self.folder.join("Cargo.toml"), manifest)?;
        // Other people's crates keep the versions that we test with.
        fs::copy(shell::root().join("Cargo.lock"), self.folder.join("Cargo.lock"))?;
        Ok(())
    }

    fn cargo(&self, verb: &str) -> Command {
        let mut cargo = shell::cargo(&format!("{verb} --quiet"));
        cargo.current_dir(&self.folder);
        cargo
    }

    fn run(&self, rustc: &mut Command) -> Result<()> {
        let target = shell::root().join("target");
        // So that no missing driver can be survived by catching a panic.
        shell::run(rustc.arg("--target-dir").arg(&target).args(["--", "-Cpanic=abort"]))?;

        let program = target.join("debug/outsider");
        let (answers, complaints) = shell::capture(&mut shell::command(&program))?;
        eprint!("{answers}");
        ensure!(complaints.is_empty(), "the program wrote to stderr:\n{complaints}");
        let (links, _) = shell::capture(shell::command("readelf").arg("-d").arg(&program))?;
        check_links(&links)
    }
}

/// `links` is a program's dynamic section, as readelf prints it.
fn check_links(links: &str) -> Result<()> {
    ensure!(links.contains("[libc.so"), "readelf listed no libraries:\n{links}");
    ensure!(
        !["[libcu", "[libnv"].iter().any(|prefix| links.contains(prefix)),
        "the program needs a CUDA library to start:\n{links}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::check_links;

    #[test]
    fn a_link_to_a_cuda_library_is_refused() {
        let needs = |library| format!("(NEEDED) [libc.so.6]\n(NEEDED) [{library}]");
        assert!(check_links(&needs("libm.so.6")).is_ok());
        for library in ["libcuda.so.1", "libcublas.so.12", "libcusolver.so.11", "libnvrtc.so.12"] {
            assert!(check_links(&needs(library)).is_err(), "{library}");
        }
        assert!(check_links("").is_err());
    }
}
