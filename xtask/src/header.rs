//! `cargo xtask header`: builds the host tests of `cooperative_lu.cuh` as plain C++, and runs them.
//! It also compiles the manual's CUDA snippets.

use crate::shell;
use crate::tools::{self, Tools};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

const TESTS: &str = "crates/batched-lu/tests/header";

const MANUAL: &str = "docs/guides/lu-header.md";

const FLAGS: &str = "-std=c++17 -Icrates/batched-lu/include";

pub fn run() -> Result<()> {
    let (compiler, folder) = (tools::host_compiler()?, shell::root().join("target/header"));
    fs::create_dir_all(&folder)?;
    for scalar in ["float", "double"] {
        let program = folder.join(scalar);
        shell::run(
            shell::command(&compiler)
                .args(FLAGS.split(' '))
                .args(["-O1", "-pthread", "-Wall", "-Wextra", "-Werror"])
                .args([format!("-DSCALAR={scalar}"), format!("{TESTS}/host.cpp"), "-o".into()])
                .arg(&program),
        )?;
        shell::run(&mut shell::command(program))?;
    }
    compile_snippets(&compiler, &folder)?;
    let sources = shell::files_under(Path::new(TESTS), &["cpp", "hpp"])?;
    shell::run(Tools::get()?.command("clang-format").args(["--dry-run", "--Werror"]).args(sources))
}

fn compile_snippets(compiler: &str, folder: &Path) -> Result<()> {
    let manual = fs::read_to_string(shell::root().join(MANUAL))?;
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("cpp\n"));
    let snippets: Vec<&str> = blocks.collect();
    ensure!(!snippets.is_empty(), "{MANUAL} has no snippet");
    let source = folder.join("snippet.cu");
    for snippet in snippets {
        fs::write(&source, snippet)?;
        let mut nvcc = Tools::get()?.command("nvcc");
        nvcc.args(FLAGS.split(' ')).args(["-arch=sm_70", "-ptx", "-ccbin", compiler]);
        shell::run(nvcc.arg(&source).arg("-o").arg(source.with_extension("ptx")))?;
    }
    Ok(())
}
