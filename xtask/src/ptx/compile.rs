//! Runs nvcc for one output.

use super::module::{Module, Output};
use crate::shell;
use crate::tools::{self, Tools};
use anyhow::Result;
use std::fs;
use std::path::PathBuf;

pub struct Compiler<'a> {
    tools: &'a Tools,
    host_compiler: String,
    include_folders: Vec<PathBuf>,
}

impl<'a> Compiler<'a> {
    pub fn new(tools: &'a Tools, include_folders: Vec<PathBuf>) -> Result<Self> {
        Ok(Self { tools, host_compiler: tools::host_compiler()?, include_folders })
    }

    /// Writes the text to commit under target/ptx, and returns that file.
    pub fn compile(&self, module: &Module, output: &Output) -> Result<PathBuf> {
        let folder = shell::root().join("target/ptx");
        let scratch = folder.join(&output.path);
        fs::create_dir_all(scratch.parent().unwrap_or(&folder))?;
        let architecture = format!("-arch=sm_{}", output.architecture);

        shell::capture(
            self.tools
                .command("nvcc")
                .env_remove("NVCC_PREPEND_FLAGS")
                .env_remove("NVCC_APPEND_FLAGS")
                .args(["-std=c++17", "-O3", "-ptx", "-Werror", "all-warnings", &architecture])
                .args(["-ccbin", &self.host_compiler])
                .args(self.include_folders.iter().map(|folder| format!("-I{}", folder.display())))
                .args(&output.defines)
                .arg(&module.source)
                .arg("-o")
                .arg(&scratch),
        )?;
        let text = format!(
            "// Generated from {} by `cargo xtask ptx`. Do not edit.\n{}\n",
            module.source.display(),
            without_path_hashes(&fs::read_to_string(&scratch)?).trim_end()
        );
        fs::write(&scratch, text)?;
        Ok(scratch)
    }
}

/// nvcc puts a hash of the source's absolute path into names with internal linkage.
fn without_path_hashes(ptx: &str) -> String {
    const BLANK: &str = "00000000";
    let mut text = ptx.to_owned();
    for marker in ["_INTERNAL_", "_GLOBAL__N__"] {
        for (start, _) in ptx.match_indices(marker) {
            let hash = start + marker.len()..start + marker.len() + BLANK.len();
            if ptx.get(hash.clone()).is_some_and(|h| h.bytes().all(|b| b.is_ascii_hexdigit())) {
                text.replace_range(hash, BLANK);
            }
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn blanks_the_hashes_that_depend_on_the_checkout() {
        assert_eq!(
            super::without_path_hashes(
                "_ZN34_INTERNAL_9f3c01ab_4_a_cu_5e6f7a8b36_GLOBAL__N__9f3c01ab_4_a_cu _INTERNAL_x"
            ),
            "_ZN34_INTERNAL_00000000_4_a_cu_5e6f7a8b36_GLOBAL__N__00000000_4_a_cu _INTERNAL_x"
        );
    }
}
