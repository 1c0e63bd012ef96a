//! Runs one warp until it needs the rest of its block.
//!
//! Lanes that branch apart form separate paths. The path that is furthest behind runs first, and
//! paths merge when they come to the same operation.

use super::copies::Copies;
use super::memory::Memory;
use super::order::Order;
use super::rendezvous::Arrival;
use super::{LaneFault, Trap, access, mma};
use crate::ptx::lanes::{ALL_LANES, LANES, Row, vectorised};
use crate::ptx::program::{Guard, Kind, Program};

pub(super) enum Status {
    Exited,
    Preempted,
    AtBarrier(Arrival),
}

/// Some lanes, and the index of their next operation.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub at: usize,
    pub lanes: u32,
}

/// At most one path for each operation, the furthest ahead first.
#[derive(Default)]
pub(super) struct Paths(pub Vec<Path>);

impl Paths {
    /// Returns all the lanes that are now at `at`.
    pub fn add(&mut self, at: usize, lanes: u32) -> u32 {
        let position = self.0.iter().take_while(|path| path.at > at).count();
        match self.0.get_mut(position) {
            Some(path) if path.at == at => {
                path.lanes |= lanes;
                return path.lanes;
            }
            _ if lanes != 0 => self.0.insert(position, Path { at, lanes }),
            _ => {}
        }
        lanes
    }
}

pub(super) struct Warp<'a> {
    pub program: &'a Program,
    pub index: usize,
    pub rows: Vec<Row>,
    /// The lanes that exist and have not exited.
    pub live: u32,
    pub runnable: Paths,
    /// Paths held at an operation that needs other lanes.
    pub waiting: Paths,
    pub arch: pulp::Arch,
    copies: Copies,
    preempted: bool,
}

impl<'a> Warp<'a> {
    pub fn new(program: &'a Program, index: usize, presets: impl Iterator<Item = Row>) -> Self {
        let mut rows = Vec::with_capacity(program.registers);
        rows.extend(presets);
        rows.resize(program.registers, Row::POISONED);
        Warp {
            program,
            index,
            rows,
            live: 0,
            runnable: Paths::default(),
            waiting: Paths::default(),
            arch: pulp::Arch::new(),
            copies: Copies::default(),
            preempted: false,
        }
    }

    pub fn start(&mut self, lanes: u32) {
        for &register in &self.program.maybe_unwritten {
            self.rows[register as usize] = Row::POISONED;
        }
        self.live = lanes;
        self.runnable.add(0, lanes);
        self.copies.clear();
    }

    /// Executes at most `fuel` operations, and takes them off it.
    pub fn run(
        &mut self,
        memory: &mut Memory,
        order: &mut Order,
        fuel: &mut u32,
    ) -> Result<Status, Trap> {
        while let Some(mut position) = self.runnable.0.len().checked_sub(1) {
            if *fuel == 0 {
                self.preempted = true;
                return Ok(Status::Preempted);
            }
            // The path that used up the time may be waiting in a loop for one that is ahead.
            if std::mem::take(&mut self.preempted) {
                position = order.below(position as u64 + 1) as usize;
            }
            let mut path = self.runnable.0.remove(position);
            let next = position.checked_sub(1).map_or(usize::MAX, |next| self.runnable.0[next].at);
            let outcome = vectorised(
                self.arch,
                #[inline(always)]
                || self.follow(&mut path, next, memory, fuel),
            );
            outcome.map_err(|(lane, what)| self.trap(path.at, lane, what))?;
            self.runnable.add(path.at, path.lanes);
        }
        if self.live == 0 { Ok(Status::Exited) } else { self.arrival().map(Status::AtBarrier) }
    }

    /// Advances `path` until it splits, waits or catches up with the operation `next`.
    #[inline(always)]
    fn follow(
        &mut self,
        path: &mut Path,
        next: usize,
        memory: &mut Memory,
        fuel: &mut u32,
    ) -> Result<(), LaneFault> {
        let (program, warp) = (self.program, self.index);
        while path.at < next && *fuel > 0 {
            *fuel -= 1;
            let op = &program.ops[path.at];
            let mut lanes = path.lanes;
            if let Some(Guard { predicate, negated }) = op.guard {
                let holds = self.rows[predicate as usize].true_lanes();
                lanes &= if negated { !holds } else { holds };
                if lanes == 0 {
                    path.at += 1;
                    continue;
                }
            }
            let (rows, operands) = (&mut self.rows[..], &program.operands[op.operands()]);
            match op.kind {
                Kind::Compute(ref function) => function(rows, operands, lanes),
                Kind::Load(ref at) => access::load(memory, at, rows, operands, warp, lanes)?,
                Kind::Store(ref at) => access::store(memory, at, rows, operands, warp, lanes)?,
                Kind::Atomic(ref at, combine) => {
                    access::atomic(memory, at, combine, rows, operands, warp, lanes)?;
                }
                Kind::CopyAsync { ref to, from_offset } => {
                    let sources = [0, 1, 2].map(|i| &rows[operands[i] as usize]);
                    self.copies.issue(memory, to, from_offset, sources, warp, lanes)?;
                }
                Kind::CommitCopies => self.copies.commit(lanes),
                Kind::WaitCopies(pending) => self.copies.wait(memory, pending, warp, lanes),
                Kind::ActiveMask => {
                    rows[operands[0] as usize].assign(&Row([lanes.into(); LANES]), lanes)
                }
                Kind::Mma { row_blocks, depth_blocks } if lanes == ALL_LANES => {
                    mma::multiply(rows, operands, row_blocks, depth_blocks);
                }
                Kind::Branch(target) if lanes == path.lanes => {
                    path.at = target;
                    continue;
                }
                _ => {
                    self.divert(Path { at: path.at, lanes }, memory)?;
                    *path = Path { at: path.at + 1, lanes: path.lanes & !lanes };
                    break;
                }
            }
            path.at += 1;
        }
        Ok(())
    }

    /// Executes an operation that takes its lanes off their path.
    fn divert(&mut self, Path { at, lanes }: Path, memory: &mut Memory) -> Result<(), LaneFault> {
        match self.program.ops[at].kind {
            Kind::Branch(target) => _ = self.runnable.add(target, lanes),
            Kind::Trap => return Err((lanes.trailing_zeros() as usize, "trap".into())),
            Kind::Exit => {
                self.live &= !lanes;
                self.meet_without_exited(&mut memory.races)?;
            }
            Kind::Collective(collective) => {
                self.waiting.add(at, lanes);
                self.meet(collective, &mut memory.races)?;
            }
            Kind::Mma { .. } => {
                if self.waiting.add(at, lanes) == ALL_LANES {
                    std::mem::swap(&mut self.waiting, &mut self.runnable);
                }
            }
            _ => _ = self.waiting.add(at, lanes),
        }
        Ok(())
    }

    pub fn trap(&self, at: usize, lane: usize, what: String) -> Trap {
        Trap { thread: self.index * LANES + lane, at, what }
    }

    /// A fault at wherever this warp, which has not exited, stands.
    pub fn trap_here(&self, what: &str) -> Trap {
        let path = self.runnable.0.last().unwrap_or_else(|| &self.waiting.0[0]);
        self.trap(path.at, path.lanes.trailing_zeros() as usize, what.into())
    }
}
