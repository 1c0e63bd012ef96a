//! Faults planted in the committed PTX. `.ci/run` runs those that need ptxas.

use super::*;
use crate::ptx::card::CARDS;
use crate::shell;
use std::fs;
use tempfile::TempDir;

const TILES: &str = "linalg-gpu/ptx/gram_tiles_sm90.ptx";
const NARROW: &str = "linalg-gpu/ptx/gram_narrow_sm80.ptx";
const LU: &str = "batched-lu/ptx/lu_12_f64.ptx";

const SHARED_LOAD: &str = "{ .reg .f64 planted; ld.volatile.shared.f64 planted, [ring_memory]; }\n";

fn assemble(path: &str, card: u32, edit: impl Fn(&str) -> String) -> (Assembly, TempDir) {
    let (committed, folder) = (shell::root().join("crates").join(path), TempDir::new().unwrap());
    let copy = folder.path().join(committed.file_name().unwrap());
    fs::write(&copy, edit(&fs::read_to_string(committed).unwrap())).unwrap();
    let card = CARDS.iter().find(|each| each.architecture == card).unwrap();
    (Assembly::new(&copy, card).unwrap(), folder)
}

/// Puts `text` before the first `place` in `kernel`, and asserts that this alone breaks `measure`.
fn assert_caught(path: &str, card: u32, kernel: &str, [place, text]: [&str; 2], measure: &str) {
    let (clean, _folder) = assemble(path, card, str::to_owned);
    assert_eq!(failures(&table(), &clean).unwrap(), [""; 0]);

    let (planted, _folder) = assemble(path, card, |ptx| {
        let entry = ptx.find(&format!(".entry {kernel}(")).unwrap();
        let (before, after) = ptx.split_at(entry + ptx[entry..].find(place).unwrap());
        [before, text, after].concat()
    });
    let found = failures(&table(), &planted).unwrap();
    let culprit = format!("/{kernel} on sm_{card} has ");
    assert!(found.iter().all(|line| line.contains(&culprit)), "{found:#?}");
    assert!(found.iter().any(|line| line.contains(measure)), "{found:#?}");
}

#[test]
#[ignore = "needs the pinned tools"]
fn pinned_tools_catch_a_planted_spill() {
    let too_few_registers = [".minnctapersm", ".minnctapersm 10 // in place of "];
    for card in [89, 120] {
        assert_caught(LU, card, "lu_group", too_few_registers, "bytes spilled");
    }
}

#[test]
#[ignore = "needs the pinned tools"]
fn pinned_tools_catch_a_planted_load() {
    let one_more = ["mma.sync", SHARED_LOAD];
    assert_caught(TILES, 90, "gram_rectangle_128", one_more, "29 LDS in the loop");
    assert_caught(TILES, 90, "gram_triangle_128", one_more, "LDS for each DMMA");
}

#[test]
#[ignore = "needs the pinned tools"]
fn pinned_tools_fail_a_gate_that_finds_nothing() {
    let (narrow, _folder) = assemble(NARROW, 80, str::to_owned);
    let table = [
        gate("*/gram_narrow_16", &[80, 90], &[Measure::InLoop("LGD").at_most(16)]),
        gate("*/gram_slim_1", EVERY_CARD, &[Measure::InLoop("LDG").at_most(99)]),
        gate("*/gram_renamed", EVERY_CARD, &[Measure::Registers.at_most(255)]),
    ];
    assert_eq!(
        failures(&table, &narrow).unwrap(),
        [
            "gram_narrow_sm80/gram_narrow_16 on sm_80 has no LGD in the loop; the gate is at most 16",
            "gram_narrow_sm80/gram_slim_1 on sm_80 has no LDG in the loop; the gate is at most 99",
        ]
    );
    assert_eq!(
        unmatched(&table, &[narrow]),
        [
            "the gate `*/gram_narrow_16` matches no kernel on sm_90",
            "the gate `*/gram_renamed` matches no kernel",
        ]
    );
}

#[test]
fn a_star_stands_for_any_text() {
    let name = "gram_tiles_sm90/gram_triangle_128";
    for pattern in [name, "*", "*/*", "gram_tiles_*sm90/*_128", "*128*"] {
        assert!(matches(pattern, name), "{pattern}");
    }
    for pattern in ["", "gram_tiles_sm90", "*/gram_triangle_12", "tiles_*", "*sm80/*"] {
        assert!(!matches(pattern, name), "{pattern}");
    }
}
