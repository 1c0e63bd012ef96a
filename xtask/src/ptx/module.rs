//! What the first lines of a `.cu` file say about building it.
//!
//! ```text
//! // ptx: crates/linalg-gpu/ptx/gram_sm90.ptx for sm_90 -DSTAGES=3
//! // hot: gram_narrow_ gram_tile_
//! ```

use anyhow::{Context, Result, bail, ensure};
use std::path::{Component, PathBuf};

/// A source file and the PTX files made from it.
#[derive(Debug, PartialEq)]
pub struct Module {
    pub source: PathBuf,
    pub outputs: Vec<Output>,
    /// Prefixes of the kernels that may neither spill nor use local memory.
    pub hot: Vec<String>,
}

/// One `// ptx:` line.
#[derive(Debug, PartialEq)]
pub struct Output {
    pub path: PathBuf,
    pub architecture: String,
    pub defines: Vec<String>,
}

impl Module {
    pub fn parse(source: PathBuf, text: &str) -> Result<Self> {
        let mut module = Self { source, outputs: Vec::new(), hot: Vec::new() };
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        for comment in lines.map_while(|line| line.strip_prefix("//")).map(str::trim) {
            if let Some(line) = comment.strip_prefix("ptx:") {
                module.outputs.push(Output::parse(line).with_context(|| format!("`{comment}`"))?);
            } else if let Some(line) = comment.strip_prefix("hot:") {
                module.hot.extend(line.split_whitespace().map(String::from));
            }
        }
        ensure!(!module.outputs.is_empty(), "its first comment has no `// ptx: PATH for sm_NN`");
        Ok(module)
    }

    /// Whether `name` is the source's name or this output's, without folder or extension.
    pub fn is_named(&self, output: &Output, name: &str) -> bool {
        [&self.source, &output.path].iter().any(|path| path.file_stem().is_some_and(|s| s == name))
    }
}

impl Output {
    fn parse(line: &str) -> Result<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let [path, "for", architecture, defines @ ..] = words.as_slice() else {
            bail!("expected `ptx: PATH for sm_NN [-DNAME=VALUE ...]`");
        };
        let path = PathBuf::from(path);
        ensure!(
            path.starts_with("crates")
                && path.components().all(|part| matches!(part, Component::Normal(_)))
                && path.extension().is_some_and(|extension| extension == "ptx"),
            "the output must be a .ptx file under crates/"
        );
        ensure!(architecture.starts_with("sm_"), "`{architecture}` is not of the form sm_NN");
        ensure!(defines.iter().all(|flag| flag.starts_with("-D")), "only -D flags may follow");
        Ok(Self {
            path,
            architecture: architecture.to_string(),
            defines: defines.iter().map(|flag| flag.to_string()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Module> {
        Module::parse("kernels/lu.cu".into(), text)
    }

    #[test]
    fn reads_every_declaration_in_the_first_comment() {
        let module = parse(
            "// Batched LU.\n\n// ptx: crates/a/ptx/lu32.ptx for sm_80 -DT=float -DN=4\n\
             // ptx: crates/a/ptx/lu64.ptx for sm_70\n// hot: lu_ solve_\n// hot: more_\n\
             #include \"x.cuh\"\n// hot: too_late\n",
        )
        .unwrap();
        let first = Output {
            path: "crates/a/ptx/lu32.ptx".into(),
            architecture: "sm_80".into(),
            defines: vec!["-DT=float".into(), "-DN=4".into()],
        };
        assert_eq!(module.outputs[0], first);
        assert_eq!(module.outputs[1].architecture, "sm_70");
        assert_eq!(module.hot, ["lu_", "solve_", "more_"]);
        let named = |name| module.outputs.iter().filter(|o| module.is_named(o, name)).count();
        assert_eq!(["lu", "lu64", "gram"].map(named), [2, 1, 0]);
    }

    #[test]
    fn rejects_a_missing_or_malformed_declaration() {
        for text in [
            "// hot: lu_",
            "// ptx: crates/a/lu.ptx",
            "// ptx: crates/a/lu.ptx for 80",
            "// ptx: crates/a/lu.rs for sm_80",
            "// ptx: crates/../../lu.ptx for sm_80",
            "// ptx: /tmp/lu.ptx for sm_80",
            "// ptx: crates/a/lu.ptx for sm_80 --use_fast_math",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
