//! Packs virtual registers into a small register file.
//!
//! An unrolled kernel names tens of thousands of registers, of which a few hundred are live at
//! once. Packed, a warp's file stays in cache, and only the registers that may be read before they
//! are written need poisoning when a warp starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::program::{Kind, Op, PRESET, Program, Register};

struct BasicBlock {
    first: usize,
    last: usize,
    predecessors: Vec<usize>,
}

/// Replaces the `count` virtual registers of `program` by positions in its register file.
pub(super) fn registers(program: &mut Program, count: usize) {
    let lifetimes = lifetimes(program, count);
    let mut order: Vec<usize> = (0..count).filter(|&r| lifetimes[r].is_used()).collect();
    order.sort_unstable_by_key(|&register| lifetimes[register].first);

    program.registers = program.presets.len();
    let mut positions = vec![0; count];
    let mut occupied = BinaryHeap::new();
    let mut free = Vec::new();
    for register in order {
        let lifetime = lifetimes[register];
        while let Some(&Reverse((last, position))) = occupied.peek()
            && last < lifetime.first
        {
            occupied.pop();
            free.push(position);
        }
        let position = free.pop().unwrap_or_else(|| {
            program.registers += 1;
            program.registers as Register - 1
        });
        positions[register] = position;
        occupied.push(Reverse((lifetime.last, position)));
        if lifetime.live_on_entry {
            program.maybe_unwritten.push(position);
        }
    }

    let guards = program.ops.iter_mut().filter_map(|op| Some(&mut op.guard.as_mut()?.predicate));
    for register in program.operands.iter_mut().chain(guards) {
        *register = positions.get(*register as usize).copied().unwrap_or(*register & !PRESET);
    }
}

/// The span of operations outside which a register is dead.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
    live_on_entry: bool,
}

impl Lifetime {
    const UNUSED: Lifetime = Lifetime { first: usize::MAX, last: 0, live_on_entry: false };

    fn is_used(&self) -> bool {
        self.first <= self.last
    }

    fn cover(&mut self, op: usize) {
        (self.first, self.last) = (self.first.min(op), self.last.max(op));
    }
}

fn lifetimes(program: &Program, count: usize) -> Vec<Lifetime> {
    let blocks = basic_blocks(&program.ops);
    let mut lifetimes = vec![Lifetime::UNUSED; count];
    // Pairs of a register and a block that overwrites it, or that needs its value from outside.
    let (mut overwritten, mut needed) = (Vec::new(), Vec::new());
    let mut last_overwritten_in = vec![usize::MAX; count];
    for (index, block) in blocks.iter().enumerate() {
        for at in block.first..=block.last {
            let op = &program.ops[at];
            let (written, read) = program.operands[op.operands()].split_at(op.destinations.into());
            let read = read.iter().copied().chain(op.guard.map(|guard| guard.predicate));
            for register in read.filter(|register| register & PRESET == 0).map(|r| r as usize) {
                lifetimes[register].cover(at);
                if last_overwritten_in[register] != index {
                    needed.push((register, index));
                }
            }
            for register in written.iter().map(|&register| register as usize) {
                lifetimes[register].cover(at);
                if op.guard.is_none() {
                    last_overwritten_in[register] = index;
                    overwritten.push((register, index));
                }
            }
        }
    }
    overwritten.sort_unstable();
    needed.sort_unstable();

    // Walk back from each need to the writes that meet it.
    let mut visited_for = vec![usize::MAX; blocks.len()];
    let mut overwrites = vec![usize::MAX; blocks.len()];
    let mut writes = overwritten.into_iter().peekable();
    let mut pending = Vec::new();
    for (register, start) in needed {
        while let Some((written, block)) = writes.next_if(|write| write.0 <= register) {
            overwrites[block] = written;
        }
        let lifetime = &mut lifetimes[register];
        pending.push(start);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut visited_for[block], register) == register {
                continue;
            }
            lifetime.cover(blocks[block].first);
            lifetime.live_on_entry |= block == 0;
            for &predecessor in &blocks[block].predecessors {
                lifetime.cover(blocks[predecessor].last);
                if overwrites[predecessor] != register {
                    pending.push(predecessor);
                }
            }
        }
    }
    lifetimes
}

fn basic_blocks(ops: &[Op]) -> Vec<BasicBlock> {
    let mut starts = vec![0, ops.len()];
    for (at, op) in ops.iter().enumerate() {
        match op.kind {
            Kind::Branch(target) => starts.extend([target, at + 1]),
            Kind::Exit | Kind::Trap => starts.push(at + 1),
            _ => {}
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let mut blocks: Vec<_> = starts
        .windows(2)
        .map(|pair| BasicBlock { first: pair[0], last: pair[1] - 1, predecessors: Vec::new() })
        .collect();
    for index in 0..blocks.len() {
        let op = &ops[blocks[index].last];
        if let Kind::Branch(target) = op.kind {
            blocks[starts.partition_point(|&start| start < target)].predecessors.push(index);
        }
        if op.guard.is_some() || !matches!(op.kind, Kind::Branch(_) | Kind::Exit | Kind::Trap) {
            blocks[index + 1].predecessors.push(index);
        }
    }
    blocks
}
