//! The whole of `doctor --check` on each generation of card, and the kernels that it reaches.

use gramlin_examples::doctor::{Check, Ending};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::on_simulator;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

struct Module {
    name: String,
    text: String,
}

impl Module {
    /// Those of the published crates. The examples' and the benchmark's are not the library's.
    fn all() -> Vec<Self> {
        let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
        let published = crates.map(|folder| folder.unwrap().path()).filter(|folder| {
            fs::read_to_string(folder.join("Cargo.toml"))
                .is_ok_and(|m| !m.contains("publish = false"))
        });
        let files = published.flat_map(|folder| fs::read_dir(folder.join("ptx"))).flatten();
        let read = |path: &Path| Self {
            name: path.file_stem().unwrap().to_str().unwrap().to_owned(),
            text: fs::read_to_string(path).unwrap(),
        };
        files.map(|file| read(&file.unwrap().path())).collect()
    }

    fn target(&self) -> u32 {
        let line = self.text.lines().find_map(|line| line.strip_prefix(".target sm_"));
        line.unwrap().trim().parse().unwrap()
    }

    fn kernels(&self) -> Vec<&str> {
        self.text
            .lines()
            .filter_map(|line| line.split_once(".entry ")?.1.split('(').next())
            .collect()
    }

    /// What the builds for several generations share.
    fn stem(&self) -> &str {
        self.name.strip_suffix(&format!("_sm{}", self.target())).unwrap_or(&self.name)
    }

    /// What the size classes of one kernel and one type share. Any one of them stands for all.
    fn family(&self) -> String {
        let is_batched = self.name.starts_with("lu_") || self.name.starts_with("cholesky_");
        let words = self.name.split('_').filter(|word| word.parse::<u32>().is_err());
        match is_batched {
            true => format!("{} {:?}", words.collect::<Vec<_>>().join("_"), self.kernels()),
            false => self.name.clone(),
        }
    }
}

/// `unused` are the modules that the card could load, but that belong to another generation's route.
fn passes_and_reaches_every_module(card: Card, architecture: u32, unused: &[&str]) {
    let (simulator, mut table) = (Simulator::new(card.with_multiprocessors(6)), Vec::new());
    let check = Check { headlines: &[], ..Check::WHOLE };
    let ending = check.run(&mut table, "gpu", &on_simulator(&simulator));
    let table = String::from_utf8(table).unwrap();
    println!("{table}");
    assert_eq!(ending.unwrap(), Ending::Passed);
    assert!(!table.contains("skipped"));
    assert_eq!(simulator.violations(), [""; 0]);

    let (launched, mut modules) = (simulator.launched_modules(), Module::all());
    modules.retain(|module| module.target() <= architecture && !unused.contains(&&*module.name));
    let is_newest = |module: &&Module| {
        !modules
            .iter()
            .any(|other| other.stem() == module.stem() && other.target() > module.target())
    };
    let is_launched = |module: &&Module| launched.iter().any(|text| **text == module.text);
    let wanted: BTreeSet<_> = modules.iter().filter(is_newest).map(Module::family).collect();
    let reached: BTreeSet<_> = modules.iter().filter(is_launched).map(Module::family).collect();
    let forgotten: Vec<_> = wanted.difference(&reached).collect();
    assert!(forgotten.is_empty(), "give the doctor a case for each of {forgotten:?}");
    assert_eq!(modules.iter().filter(is_launched).count(), launched.len(), "one was not listed");
}

#[test]
fn on_an_h100() {
    passes_and_reaches_every_module(
        Card::h100(),
        90,
        &["gram_blas", "glm_8_sm80", "glm_24_sm80", "glm_40_sm80", "glm_56_sm80"],
    );
}

#[test]
fn on_an_rtx_3090() {
    passes_and_reaches_every_module(Card::rtx3090(), 86, &["gram_blas"]);
}

#[test]
fn on_a_t4() {
    passes_and_reaches_every_module(Card::t4(), 75, &["gram_gather"]);
}
