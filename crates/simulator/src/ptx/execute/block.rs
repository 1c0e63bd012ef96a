//! Schedules the warps of a block and keeps its barriers.

use super::memory::Memory;
use super::order::Order;
use super::races::Clock;
use super::rendezvous::Arrival;
use super::warp::{Status, Warp};
use super::{Trap, coordinates, volume};
use crate::ptx::lanes::{ALL_LANES, LANES, Row, each};
use crate::ptx::program::{BarrierAction, Preset, Program};
use crate::ptx::{GlobalMemory, Launch};

const BARRIERS: usize = 16;

/// A warp runs this long at most before another may, so that waiting in a loop makes progress.
const TIME_SLICE: u32 = 1 << 16;

/// The state of one block. It is reused for each block of a grid.
pub(super) struct Block<'a> {
    program: &'a Program,
    threads: usize,
    warps: Vec<Warp<'a>>,
    pub memory: Memory<'a>,
    barriers: [Option<Barrier>; BARRIERS],
    /// Masks of warps.
    runnable: u32,
    exited: u32,
}

/// A barrier that some warps have reached.
struct Barrier {
    first: Arrival,
    /// Masks of warps.
    arrived: u32,
    waiting: u32,
    threads: u32,
    true_threads: u32,
    clock: Clock,
}

impl<'a> Block<'a> {
    pub fn new(
        program: &'a Program,
        launch: &Launch,
        global: &'a dyn GlobalMemory,
    ) -> Result<Self, String> {
        let threads = volume(launch.block) as usize;
        let memory = Memory::new(program, launch, global, threads)?;
        let warps = (0..threads.div_ceil(LANES)).map(|index| {
            let presets = program.presets.iter();
            Warp::new(program, index, presets.map(|&p| preset_row(p, index, launch, &memory)))
        });
        let warps = warps.collect();
        let barriers = Default::default();
        Ok(Block { program, threads, warps, memory, barriers, runnable: 0, exited: 0 })
    }

    pub fn run(&mut self, index: [u32; 3], order: &mut Order, mut budget: u32) -> Result<(), Trap> {
        self.start(index);
        while self.runnable != 0 {
            let choice = order.below(self.runnable.count_ones().into());
            let index = each(self.runnable).nth(choice as usize).unwrap_or_default();
            let warp = &mut self.warps[index];
            let mut fuel = TIME_SLICE;
            let status = warp.run(&mut self.memory, order, &mut fuel)?;
            budget = budget.saturating_sub(TIME_SLICE - fuel);
            match status {
                Status::Exited => {
                    self.runnable &= !(1 << index);
                    self.exited |= 1 << index;
                    (0..BARRIERS).for_each(|id| self.release_if_complete(id));
                }
                _ if budget == 0 => {
                    return Err(warp.trap_here("the instruction budget is spent: an endless loop?"));
                }
                Status::Preempted => {}
                Status::AtBarrier(arrival) => self.arrive(index, arrival)?,
            }
        }
        match self.barriers.iter().flatten().find(|barrier| barrier.waiting != 0) {
            Some(barrier) => {
                let (id, arrived) = (barrier.first.id, barrier.arrived);
                let what = format!("deadlock: only warps {arrived:#b} ever reach barrier {id}");
                Err(self.warps[barrier.waiting.trailing_zeros() as usize].trap_here(&what))
            }
            None => Ok(()),
        }
    }

    fn start(&mut self, block_index: [u32; 3]) {
        self.memory.start_block();
        self.barriers.fill_with(|| None);
        (self.runnable, self.exited) = (self.all_warps(), 0);
        for (index, warp) in self.warps.iter_mut().enumerate() {
            warp.start(ALL_LANES >> ((index + 1) * LANES).saturating_sub(self.threads));
        }
        for (register, &preset) in self.program.presets.iter().enumerate() {
            if let Preset::BlockIndex(axis) = preset {
                let row = Row([block_index[axis].into(); LANES]);
                self.warps.iter_mut().for_each(|warp| warp.rows[register] = row);
            }
        }
    }

    fn all_warps(&self) -> u32 {
        u32::MAX >> (32 - self.warps.len())
    }

    fn arrive(&mut self, index: usize, arrival: Arrival) -> Result<(), Trap> {
        let warp = &mut self.warps[index];
        let Arrival { id, expected, line, .. } = arrival;
        if id >= BARRIERS || !expected.is_multiple_of(LANES as u32) {
            return Err(warp.trap_here(&format!("there is no barrier {id} of {expected} threads")));
        }
        let barrier = self.barriers[id].get_or_insert(Barrier {
            first: arrival,
            arrived: 0,
            waiting: 0,
            threads: 0,
            true_threads: 0,
            clock: Clock::default(),
        });
        let first = barrier.first;
        let must_coincide = expected == 0 && (first.aligned || arrival.aligned);
        if first.expected != expected
            || (first.reduces() || arrival.reduces()) && first.action != arrival.action
            || must_coincide && first.line != line
            || barrier.arrived >> index & 1 == 1
        {
            let what = format!("divergent barrier: other threads are at line {}", first.line);
            return Err(warp.trap_here(&what));
        }
        barrier.arrived |= 1 << index;
        barrier.threads += arrival.threads;
        barrier.true_threads += arrival.true_threads;
        self.memory.races.publish(index, &mut barrier.clock);
        if arrival.action == BarrierAction::Arrive {
            warp.leave_barrier(0);
        } else {
            barrier.waiting |= 1 << index;
            self.runnable &= !(1 << index);
        }
        self.release_if_complete(id);
        Ok(())
    }

    fn release_if_complete(&mut self, id: usize) {
        let remaining = self.all_warps() & !self.exited;
        let complete = |barrier: &mut Barrier| match barrier.first.expected {
            0 => remaining & !barrier.arrived == 0,
            threads => barrier.arrived.count_ones() * LANES as u32 == threads,
        };
        let Some(mut barrier) = self.barriers[id].take_if(complete) else { return };
        if barrier.first.expected == 0 {
            each(self.exited).for_each(|warp| self.memory.races.publish(warp, &mut barrier.clock));
        }
        let result = match barrier.first.action {
            BarrierAction::All => u32::from(barrier.true_threads == barrier.threads),
            BarrierAction::Any => u32::from(barrier.true_threads != 0),
            _ => barrier.true_threads,
        };
        for warp in each(barrier.waiting) {
            self.memory.races.acquire(warp, &barrier.clock);
            self.warps[warp].leave_barrier(result);
        }
        self.runnable |= barrier.waiting;
    }
}

fn preset_row(preset: Preset, warp: usize, launch: &Launch, memory: &Memory) -> Row {
    let uniform = |value: u64| Row([value; LANES]);
    match preset {
        Preset::Constant(bits) => uniform(bits),
        Preset::ThreadIndex(axis) => Row::from_fn(|lane| {
            coordinates((warp * LANES + lane) as u64, launch.block)[axis].into()
        }),
        Preset::BlockSize(axis) => uniform(launch.block[axis].into()),
        Preset::BlockIndex(_) => Row::POISONED,
        Preset::GridSize(axis) => uniform(launch.grid[axis].into()),
        Preset::Lane => Row::from_fn(|lane| lane as u64),
        Preset::Warp => uniform(warp as u64),
        Preset::LaneMask { below, own, above } => Row::from_fn(|lane| {
            let parts = [(below, (1 << lane) - 1), (own, 1 << lane), (above, !1 << lane)];
            parts.into_iter().filter(|part| part.0).fold(0, |mask, part| mask | part.1)
        }),
        Preset::DynamicSharedAddress => uniform(memory.dynamic_shared_address),
        Preset::DynamicSharedBytes => uniform(launch.dynamic_shared_bytes as u64),
    }
}
