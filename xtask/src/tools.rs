//! The pinned programs from conda-forge: nvcc, ptxas, nvdisasm, clang-format and the linters.

use crate::shell;
use anyhow::{Context, Result, bail};
use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

/// Names and versions.
type Packages = &'static [(&'static str, &'static str)];

const PACKAGES: Packages = &[
    ("cuda-version", "12.1"),
    ("cuda-nvcc-impl", "12.1.105"),
    ("cuda-cudart-dev", "12.1.105"),
    ("clang-format", "22.1.6"),
    ("actionlint", "1.7.12"),
    ("shellcheck", "0.11.0"),
];

/// A conda environment holds one version of CUDA, so these have their own.
const CUDA_13_PACKAGES: Packages =
    &[("cuda-version", "13.0"), ("cuda-nvcc-tools", "13.0.88"), ("cuda-nvdisasm", "13.0.85")];

/// nvcc 12.1 cannot parse the headers of a later GCC.
const NEWEST_HOST_COMPILER: u32 = 12;

/// A folder that holds the pinned programs.
pub struct Tools {
    prefix: PathBuf,
    packages: Packages,
}

impl Tools {
    /// The tools in `$GRAMLIN_TOOLS` or `~/.cache/gramlin/tools`, installed first if need be.
    pub fn get() -> Result<Self> {
        let prefix = match env::var_os("GRAMLIN_TOOLS") {
            Some(folder) => std::path::absolute(folder)?,
            None => env::home_dir()
                .context("no home folder: set GRAMLIN_TOOLS to a folder for the pinned tools")?
                .join(".cache/gramlin/tools"),
        };
        Self::with(prefix, PACKAGES)
    }

    /// ptxas and nvdisasm for the cards that CUDA 12.1 does not know.
    pub fn cuda_13() -> Result<Self> {
        Self::with(Self::get()?.prefix.join("envs/cuda-13"), CUDA_13_PACKAGES)
    }

    fn with(prefix: PathBuf, packages: Packages) -> Result<Self> {
        static ONE_INSTALLER: Mutex<()> = Mutex::new(());
        let _turn = ONE_INSTALLER.lock();
        let tools = Self { prefix, packages };
        if !tools.are_installed()? {
            tools.install()?;
        }
        Ok(tools)
    }

    /// A command that runs the tool `name` from the workspace's root.
    pub fn command(&self, name: &str) -> Command {
        shell::command(self.prefix.join("bin").join(name))
    }

    fn are_installed(&self) -> Result<bool> {
        let records = shell::entries(&self.prefix.join("conda-meta"))?;
        Ok(self.packages.iter().all(|(name, version)| {
            let start = format!("{name}-{version}-");
            records.iter().filter_map(|r| r.file_name()?.to_str()).any(|r| r.starts_with(&start))
        }))
    }

    fn install(&self) -> Result<()> {
        let specs: Vec<_> =
            self.packages.iter().map(|(name, version)| format!("{name}={version}")).collect();
        let verb = if self.prefix.join("conda-meta").is_dir() { "install" } else { "create" };
        shell::run(
            shell::command("micromamba")
                .args([
                    verb,
                    "--yes",
                    "--override-channels",
                    "--channel",
                    "conda-forge",
                    "--prefix",
                ])
                .arg(&self.prefix)
                .args(&specs),
        )
        .with_context(|| {
            format!(
                "cannot install the pinned tools in {}. Put micromamba on PATH, or make that \
                 folder a conda environment that has these from conda-forge: {}",
                self.prefix.display(),
                specs.join(" ")
            )
        })
    }
}

/// The name of a C++ compiler on `PATH` that nvcc accepts as its preprocessor.
pub fn host_compiler() -> Result<String> {
    let versioned = (9..=NEWEST_HOST_COMPILER).rev().map(|major| format!("g++-{major}"));
    for name in versioned.chain(["g++".to_owned()]) {
        if let Ok((version, _)) = shell::capture(shell::command(&name).arg("-dumpversion"))
            && let Some(Ok(major)) = version.trim().split('.').next().map(str::parse::<u32>)
            && major <= NEWEST_HOST_COMPILER
        {
            return Ok(name);
        }
    }
    bail!("nvcc 12.1 needs g++ {NEWEST_HOST_COMPILER} or older on PATH (Debian: g++-12)")
}
