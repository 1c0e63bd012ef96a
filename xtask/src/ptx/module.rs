//! What the first lines of a `.cu` file say about building it.
//!
//! ```text
//! // ptx: crates/linalg-gpu/ptx/gram_sm90.ptx for sm_90 -DSTAGES=3
//! ```

use super::card::{CARDS, Card};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Component, PathBuf};

/// A source file and the PTX files made from it.
#[derive(Debug, PartialEq)]
pub struct Module {
    pub source: PathBuf,
    pub outputs: Vec<Output>,
}

/// One `// ptx:` line.
#[derive(Debug, PartialEq)]
pub struct Output {
    pub path: PathBuf,
    /// The NN of sm_NN.
    pub architecture: u32,
    pub defines: Vec<String>,
}

impl Module {
    pub fn parse(source: PathBuf, text: &str) -> Result<Self> {
        let mut module = Self { source, outputs: Vec::new() };
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        for comment in lines.map_while(|line| line.strip_prefix("//")).map(str::trim) {
            if let Some(line) = comment.strip_prefix("ptx:") {
                module.outputs.push(Output::parse(line).with_context(|| format!("`{comment}`"))?);
            }
        }
        ensure!(!module.outputs.is_empty(), "its first comment has no `// ptx: PATH for sm_NN`");
        Ok(module)
    }

    /// Whether `name` is the source's name or this output's, without folder or extension.
    pub fn is_named(&self, output: &Output, name: &str) -> bool {
        [&self.source, &output.path].iter().any(|path| path.file_stem().is_some_and(|s| s == name))
    }

    /// The cards that load `output`. Of builds that differ only in their architecture, a card takes
    /// the newest that it can run. A fixture is assembled for its own architecture alone.
    pub fn cards(&self, output: &Output) -> Vec<&'static Card> {
        let builds = || self.outputs.iter().filter(|build| build.defines == output.defines);
        let loads = |card: &&Card| {
            if output.is_fixture() {
                return card.architecture == output.architecture;
            }
            let runnable = builds().map(|b| b.architecture).filter(|&a| a <= card.newest_build);
            runnable.max() == Some(output.architecture)
        };
        CARDS.iter().filter(loads).collect()
    }
}

impl Output {
    /// Whether only tests load it.
    pub fn is_fixture(&self) -> bool {
        self.path.starts_with("crates/simulator") || self.path.iter().any(|part| part == "tests")
    }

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
        let number = architecture.strip_prefix("sm_").and_then(|digits| digits.parse().ok());
        ensure!(defines.iter().all(|flag| flag.starts_with("-D")), "only -D flags may follow");
        Ok(Self {
            path,
            architecture: number.with_context(|| format!("`{architecture}` is not sm_NN"))?,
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
             // ptx: crates/a/ptx/lu64.ptx for sm_70\n\
             #include \"x.cuh\"\n// ptx: crates/a/ptx/too_late.ptx for sm_70\n",
        )
        .unwrap();
        let first = Output {
            path: "crates/a/ptx/lu32.ptx".into(),
            architecture: 80,
            defines: vec!["-DT=float".into(), "-DN=4".into()],
        };
        assert_eq!(module.outputs[0], first);
        assert_eq!(module.outputs[1].architecture, 70);
        let named = |name| module.outputs.iter().filter(|o| module.is_named(o, name)).count();
        assert_eq!(["lu", "lu64", "gram"].map(named), [2, 1, 0]);
    }

    #[test]
    fn a_card_loads_the_newest_build_that_it_can_run() {
        let module = parse(
            "// ptx: crates/a/ptx/new.ptx for sm_90\n// ptx: crates/a/ptx/old.ptx for sm_80\n\
             // ptx: crates/a/ptx/plain.ptx for sm_70 -DPLAIN\n\
             // ptx: crates/a/tests/ptx/fixture.ptx for sm_80 -DFIXTURE",
        )
        .unwrap();
        let cards = |output| module.cards(output).iter().map(|card| card.architecture).collect();
        let found: Vec<Vec<u32>> = module.outputs.iter().map(cards).collect();
        assert_eq!(
            found,
            [&[90, 100][..], &[80, 86, 89, 120], &[70, 75, 80, 86, 89, 90, 100, 120], &[80]]
        );
    }

    #[test]
    fn rejects_a_missing_or_malformed_declaration() {
        for text in [
            "// Batched LU.",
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
