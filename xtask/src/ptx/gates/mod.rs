//! Limits on the kernels' machine code, which stand in for a timing where there is no card.

mod table;
#[cfg(test)]
mod tests;

pub use table::table;

use super::assemble::Assembly;
use super::sass::{self, Instruction};
use super::usage::Usage;
use anyhow::Result;
use std::fmt;

/// A row of the table.
pub struct Gate {
    /// `MODULE/KERNEL`, by the PTX file's name and the kernel's. `*` stands for any text.
    kernels: String,
    /// Architectures, or [`EVERY_CARD`].
    cards: Vec<u32>,
    limits: Vec<Limit>,
}

/// Every card that loads the module.
const EVERY_CARD: &[u32] = &[];

fn gate(kernels: &str, cards: &[u32], limits: &[Limit]) -> Gate {
    Gate { kernels: kernels.into(), cards: cards.into(), limits: limits.into() }
}

impl Gate {
    fn holds_for(&self, assembly: &Assembly, usage: &Usage) -> bool {
        (self.cards.is_empty() || self.cards.contains(&assembly.card.architecture))
            && matches(&self.kernels, &format!("{}/{}", assembly.module, usage.kernel))
    }
}

/// Opcodes are as [`Instruction::is`] takes them. The loop is the one with the most DMMA.
#[derive(Clone, Copy)]
enum Measure {
    SpilledBytes,
    Registers,
    /// Of so many threads each, on one multiprocessor.
    ResidentBlocks(u32),
    InKernel(&'static str),
    InLoop(&'static str),
    /// In the loop.
    PerDmma(&'static str),
    /// In the loop, before its first.
    BeforeDmma(&'static str),
}

impl Measure {
    fn at_most(self, most: impl Into<f64>) -> Limit {
        Limit { measure: self, least: 0.0, most: most.into() }
    }

    fn at_least(self, least: u32) -> Limit {
        Limit { measure: self, least: least.into(), most: f64::INFINITY }
    }

    fn exactly(self, value: u32) -> Limit {
        Limit { measure: self, least: value.into(), most: value.into() }
    }

    /// `None` where there is nothing to count, since a misspelt opcode must not pass as a low count.
    fn of(self, assembly: &Assembly, usage: &Usage) -> Result<Option<f64>> {
        let count = |code: &[&Instruction], opcode| {
            Some(sass::count(code, opcode) as f64).filter(|&count| count > 0.0)
        };
        let in_loop = |measure: &dyn Fn(&[&Instruction]) -> Option<f64>| {
            Ok(assembly.sass(&usage.kernel)?.tensor_loop().and_then(|body| measure(&body)))
        };
        match self {
            Self::SpilledBytes => Ok(Some(usage.spilled().into())),
            Self::Registers => Ok(Some(usage.registers.into())),
            Self::ResidentBlocks(threads) => {
                Ok(Some(assembly.card.resident_blocks(usage, threads).into()))
            }
            Self::InKernel(opcode) => Ok(count(&assembly.sass(&usage.kernel)?.all(), opcode)),
            Self::InLoop(opcode) => in_loop(&|body| count(body, opcode)),
            Self::PerDmma(opcode) => {
                in_loop(&|body| Some(count(body, opcode)? / count(body, "DMMA")?))
            }
            Self::BeforeDmma(opcode) => {
                in_loop(&|body| count(body.split(|each| each.is("DMMA")).next()?, opcode))
            }
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SpilledBytes => write!(f, "bytes spilled"),
            Self::Registers => write!(f, "registers"),
            Self::ResidentBlocks(threads) => write!(f, "resident blocks of {threads} threads"),
            Self::InKernel(opcode) => write!(f, "{opcode} in the kernel"),
            Self::InLoop(opcode) => write!(f, "{opcode} in the loop"),
            Self::PerDmma(opcode) => write!(f, "{opcode} for each DMMA of the loop"),
            Self::BeforeDmma(opcode) => write!(f, "{opcode} before the loop's first DMMA"),
        }
    }
}

#[derive(Clone, Copy)]
struct Limit {
    measure: Measure,
    least: f64,
    most: f64,
}

/// What one kernel has on one card, beside its limit.
pub struct Reading {
    limit: Limit,
    value: Option<f64>,
}

impl Reading {
    fn passes(&self) -> bool {
        self.value.is_some_and(|value| (self.limit.least..=self.limit.most).contains(&value))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Limit { measure, least, most } = self.limit;
        match self.value {
            Some(value) => write!(f, "{} {measure}", (1000.0 * value).round() / 1000.0)?,
            None => write!(f, "no {measure}")?,
        }
        if least == most {
            write!(f, "; the gate is exactly {most}")
        } else if most.is_finite() {
            write!(f, "; the gate is at most {most}")
        } else {
            write!(f, "; the gate is at least {least}")
        }
    }
}

/// A reading for each limit that `table` sets on one kernel.
pub fn read(table: &[Gate], assembly: &Assembly, usage: &Usage) -> Result<Vec<Reading>> {
    let gates = table.iter().filter(|gate| gate.holds_for(assembly, usage));
    let limits = gates.flat_map(|gate| &gate.limits);
    limits.map(|&limit| Ok(Reading { limit, value: limit.measure.of(assembly, usage)? })).collect()
}

/// A line for each limit that a kernel of `assembly` breaks.
pub fn failures(table: &[Gate], assembly: &Assembly) -> Result<Vec<String>> {
    let Assembly { module, card, .. } = assembly;
    let mut lines = Vec::new();
    for usage in &assembly.kernels {
        for reading in read(table, assembly, usage)?.iter().filter(|reading| !reading.passes()) {
            lines.push(format!("{module}/{} on {card} has {reading}", usage.kernel));
        }
    }
    Ok(lines)
}

/// A line for each gate that a renamed kernel, or a card that loads another build, has left idle.
pub fn unmatched(table: &[Gate], assemblies: &[Assembly]) -> Vec<String> {
    let mut lines = Vec::new();
    for gate in table {
        let is_gated = |a: &&Assembly| a.kernels.iter().any(|usage| gate.holds_for(a, usage));
        let met: Vec<_> = assemblies.iter().filter(is_gated).map(|a| a.card.architecture).collect();
        let complaint = format!("the gate `{}` matches no kernel", gate.kernels);
        if met.is_empty() {
            lines.push(complaint);
        } else {
            let missed = gate.cards.iter().filter(|card| !met.contains(card));
            lines.extend(missed.map(|card| format!("{complaint} on sm_{card}")));
        }
    }
    lines
}

/// Whether `name` is `pattern`, with any text in place of each `*`.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(head).is_some_and(|tail| {
        (0..=tail.len()).any(|skipped| tail.get(skipped..).is_some_and(|t| matches(rest, t)))
    })
}
