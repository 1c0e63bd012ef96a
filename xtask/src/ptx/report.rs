//! What `cargo xtask ptx` prints about a module.

use super::assemble::Assembly;
use super::gates::{self, Gate};
use super::sass::Instruction;
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;

/// A line for each kernel, with its registers and spills on each card.
pub fn registers(assemblies: &[Assembly]) -> String {
    let mut lines = BTreeMap::<&str, Vec<String>>::new();
    for Assembly { card, kernels, .. } in assemblies {
        for usage in kernels {
            let cell = match usage.spilled() {
                0 => format!("{card} {:>3}", usage.registers),
                bytes => format!("{card} {:>3} ({bytes} bytes spilled)", usage.registers),
            };
            lines.entry(&usage.kernel).or_default().push(cell);
        }
    }
    let line = |(kernel, cells): (&&str, &Vec<_>)| format!("  {kernel:<30} {}\n", cells.join("  "));
    lines.iter().map(line).collect()
}

/// For each kernel that matches `pattern`: its gates' readings, and its opcodes loop by loop.
pub fn sass_counts(assembly: &Assembly, pattern: &str, table: &[Gate]) -> Result<String> {
    let mut text = String::new();
    for usage in assembly.kernels.iter().filter(|usage| gates::matches(pattern, &usage.kernel)) {
        let (kernel, listing) = (&usage.kernel, assembly.listing_path());
        let sass = assembly.sass(kernel)?;
        writeln!(text, "\n{kernel} on {}, in {}", assembly.card, listing.display())?;
        writeln!(text, "  {} registers, {} bytes shared", usage.registers, usage.shared)?;
        for reading in gates::read(table, assembly, usage)? {
            writeln!(text, "  {reading}")?;
        }
        writeln!(text, "  in all: {}", histogram(&sass.all()))?;
        for found in sass.loops() {
            let (indent, start) = ("  ".repeat(found.depth), found.body[0].address);
            writeln!(text, "  {indent}loop at {start:04x}: {}", histogram(&found.body))?;
        }
    }
    Ok(text)
}

/// The commonest first. Loads and stores are told apart by their width.
fn histogram(code: &[&Instruction]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for instruction in code {
        let mnemonic = instruction.mnemonic();
        let moves_memory = mnemonic.starts_with("LD") || mnemonic.starts_with("ST");
        let widths = ["64", "128"].map(|bits| format!("{mnemonic}.{bits}"));
        let wide = widths.into_iter().find(|name| moves_memory && instruction.is(name));
        *counts.entry(wide.unwrap_or(mnemonic.into())).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    let cells: Vec<_> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    format!("{} instructions; {}", code.len(), cells.join(", "))
}
