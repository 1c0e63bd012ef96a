//! A user's program, built and run outside the checkout.

use crate::shell;
use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

const DEPENDENCIES: [&str; 3] = ["gramlin-arrow-schur", "gramlin-batched-lu", "gramlin-regression"];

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

    /// Runs it with and without `cuda`, taking our crates from `source`.
    pub(super) fn run(&self, source: &str, patches: &str) -> Result<()> {
        fs::write(self.folder.join("Cargo.toml"), manifest(source, patches))?;
        // Other people's crates keep the versions that we test with.
        fs::copy(shell::root().join("Cargo.lock"), self.folder.join("Cargo.lock"))?;
        let target = shell::root().join("target");
        for has_cuda in [false, true] {
            eprintln!("a program with {source}, {} cuda", if has_cuda { "with" } else { "no" });
            let mut cargo = shell::cargo("rustc --quiet --target-dir");
            cargo.arg(&target).current_dir(&self.folder).env_remove("CUDA_LIBRARY_PATH");
            if has_cuda {
                cargo.args(["--features", "cuda"]).env("CUDA_LIBRARY_PATH", "/");
            }
            // So that no missing driver can be survived by catching a panic.
            shell::run(cargo.args(["--", "-Cpanic=abort"]))?;

            let program = target.join("debug/outsider");
            let (answers, complaints) = shell::capture(&mut shell::command(&program))?;
            eprint!("{answers}");
            ensure!(complaints.is_empty(), "the program wrote to stderr:\n{complaints}");
            let (links, _) = shell::capture(shell::command("readelf").arg("-d").arg(&program))?;
            check_links(&links)?;
        }
        Ok(())
    }
}

fn manifest(source: &str, patches: &str) -> String {
    let dependencies = DEPENDENCIES.map(|name| format!("{name} = {{ {source} }}\n")).concat();
    [include_str!("manifest.toml"), &dependencies, patches].concat()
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
