//! `cargo xtask header`: builds the host tests of `cooperative_lu.cuh` as plain C++, and runs them.

use crate::shell;
use crate::tools::{self, Tools};
use anyhow::Result;
use std::fs;
use std::path::Path;

const TESTS: &str = "crates/batched-lu/tests/header";

const FLAGS: &str = "-std=c++17 -O1 -pthread -Wall -Wextra -Werror -Icrates/batched-lu/include";

pub fn run() -> Result<()> {
    let (compiler, folder) = (tools::host_compiler()?, shell::root().join("target/header"));
    fs::create_dir_all(&folder)?;
    for scalar in ["float", "double"] {
        let program = folder.join(scalar);
        shell::run(
            shell::command(&compiler)
                .args(FLAGS.split(' '))
                .args([format!("-DSCALAR={scalar}"), format!("{TESTS}/host.cpp"), "-o".into()])
                .arg(&program),
        )?;
        shell::run(&mut shell::command(program))?;
    }
    let sources = shell::files_under(Path::new(TESTS), &["cpp", "hpp"])?;
    shell::run(Tools::get()?.command("clang-format").args(["--dry-run", "--Werror"]).args(sources))
}
