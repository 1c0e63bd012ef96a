//! Finds races in shared memory, whatever order the warps happened to run in.
//!
//! Each warp has a time that advances when it synchronises, and knows up to what time the accesses
//! of every warp, and of each of its own lanes, are ordered before its next. Only barriers order
//! accesses: shuffles, votes, fences and `volatile` do not.
//!
//! Threads may store the same value to one place, and atomics do not conflict with each other.

use crate::ptx::lanes::{LANES, each};

const MAX_WARPS: usize = 32;

/// For each warp (or lane), the time before which its accesses are known to be complete.
pub(super) type Clock = [u32; MAX_WARPS];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Write {
    Plain,
    /// A store of the bytes that were already there.
    SameValue,
    Atomic,
    Asynchronous,
}

/// An access by some lanes of one warp at one time.
#[derive(Clone, Copy, Default)]
struct Record {
    /// The time, then a bit for an atomic, then five for the warp. The instruction budget keeps
    /// the time within its 26 bits.
    stamp: u32,
    lanes: u32,
}

const ATOMIC: u32 = 1 << 5;
const TIME_SHIFT: u32 = 6;
/// The time of a `cp.async` that has not landed, which nothing is ordered after.
const IN_FLIGHT: u32 = u32::MAX >> TIME_SHIFT;

impl Record {
    #[inline(always)]
    fn new(time: u32, warp: usize, lane: usize) -> Record {
        Record { stamp: time << TIME_SHIFT | warp as u32, lanes: 1 << lane }
    }

    #[inline(always)]
    fn time(self) -> u32 {
        self.stamp >> TIME_SHIFT
    }

    #[inline(always)]
    fn warp(self) -> usize {
        self.stamp as usize % MAX_WARPS
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Record,
    read: Record,
    /// A read that is not ordered before `read`, by another warp if there is one.
    other_read: Record,
}

/// What the lanes of one warp know.
#[derive(Clone)]
struct View {
    now: u32,
    warps: Clock,
    /// Filled in only by `bar.warp.sync` on part of the warp.
    lanes: [Clock; LANES],
}

impl View {
    /// Time 0 is for cells that nothing has touched.
    const START: View = View { now: 1, warps: [1; MAX_WARPS], lanes: [[0; LANES]; LANES] };

    /// Whether the whole warp is ordered after `record`.
    #[inline(always)]
    fn follows(&self, record: Record) -> bool {
        record.time() < self.warps[record.warp()]
    }

    /// The lanes of `record` that `lane` of this view's `warp` is not ordered after.
    #[inline(always)]
    fn rivals(&self, record: Record, warp: usize, lane: usize) -> u32 {
        if self.follows(record) {
            0
        } else if record.warp() != warp || record.time() == IN_FLIGHT {
            record.lanes
        } else {
            let others = each(record.lanes & !(1 << lane));
            let unordered = others.filter(|&other| record.time() >= self.lanes[lane][other]);
            unordered.fold(0, |mask, other| mask | 1 << other)
        }
    }
}

pub(super) struct Races {
    cells: Vec<Cell>,
    /// A cell covers `1 << cell_shift` bytes.
    cell_shift: u32,
    views: Vec<View>,
}

impl Races {
    pub fn new(bytes: usize, cell_bytes: usize, threads: usize) -> Self {
        Races {
            cells: vec![Cell::default(); bytes.div_ceil(cell_bytes)],
            cell_shift: cell_bytes.ilog2(),
            views: vec![View::START; threads.div_ceil(LANES)],
        }
    }

    pub fn clear(&mut self) {
        self.cells.fill(Cell::default());
        self.views.fill(View::START);
    }

    #[inline(always)]
    fn touch(&mut self, offset: usize, size: usize, warp: usize) -> (&mut [Cell], &View) {
        let cells = offset >> self.cell_shift..(offset + size) >> self.cell_shift;
        (&mut self.cells[cells], &self.views[warp])
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        offset: usize,
        size: usize,
        warp: usize,
        lane: usize,
    ) -> Result<(), String> {
        let (cells, view) = self.touch(offset, size, warp);
        let record = Record::new(view.now, warp, lane);
        for cell in cells {
            let rivals = view.rivals(cell.write, warp, lane);
            // Lanes share a plain write's record only if they stored the same value.
            let stored_it_too =
                cell.write.stamp == record.stamp && cell.write.lanes & record.lanes != 0;
            if rivals != 0 && !stored_it_too {
                return Err(race("read", offset, "write", cell.write, rivals));
            }
            if cell.read.stamp == record.stamp {
                cell.read.lanes |= record.lanes;
                continue;
            }
            let keeps_other_warp = cell.read.warp() == warp
                && cell.other_read.warp() != warp
                && !view.follows(cell.other_read);
            if !view.follows(cell.read) && !keeps_other_warp {
                cell.other_read = cell.read;
            }
            cell.read = record;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn write(
        &mut self,
        offset: usize,
        size: usize,
        warp: usize,
        lane: usize,
        write: Write,
    ) -> Result<(), String> {
        let (cells, view) = self.touch(offset, size, warp);
        let time = if write == Write::Asynchronous { IN_FLIGHT } else { view.now };
        let mut record = Record::new(time, warp, lane);
        if write == Write::Atomic {
            record.stamp |= ATOMIC;
        }
        for cell in cells {
            let compatible = match write {
                Write::SameValue => {
                    cell.write.stamp & ATOMIC == 0 && cell.write.time() != IN_FLIGHT
                }
                Write::Atomic => cell.write.stamp & ATOMIC != 0,
                Write::Plain | Write::Asynchronous => false,
            };
            let rivals = view.rivals(cell.write, warp, lane);
            if rivals != 0 && !compatible {
                return Err(race("write", offset, "write", cell.write, rivals));
            }
            for read in [cell.read, cell.other_read] {
                let rivals = view.rivals(read, warp, lane);
                if rivals != 0 {
                    return Err(race("write", offset, "read", read, rivals));
                }
            }
            let companions = if cell.write.stamp == record.stamp { cell.write.lanes } else { 0 };
            cell.write = Record { lanes: record.lanes | companions, ..record };
        }
        Ok(())
    }

    /// Turns a copy in flight into a write that its thread makes now.
    #[inline(always)]
    pub fn land(&mut self, offset: usize, size: usize, warp: usize, lane: usize) {
        let (cells, view) = self.touch(offset, size, warp);
        cells.iter_mut().for_each(|cell| cell.write = Record::new(view.now, warp, lane));
    }

    /// Orders the earlier accesses of the lanes of `group` before their later ones.
    #[inline(always)]
    pub fn sync_lanes(&mut self, warp: usize, group: u32, is_whole_warp: bool) {
        let view = &mut self.views[warp];
        view.now += 1;
        if is_whole_warp {
            view.warps[warp] = view.now;
            return;
        }
        let mut known = Clock::default();
        each(group).for_each(|lane| join(&mut known, &view.lanes[lane]));
        each(group).for_each(|lane| known[lane] = view.now);
        each(group).for_each(|lane| view.lanes[lane] = known);
    }

    /// Adds what `warp` has done and knows of to a barrier's clock.
    pub fn publish(&mut self, warp: usize, barrier: &mut Clock) {
        self.sync_lanes(warp, u32::MAX, true);
        join(barrier, &self.views[warp].warps);
    }

    pub fn acquire(&mut self, warp: usize, barrier: &Clock) {
        join(&mut self.views[warp].warps, barrier);
    }
}

#[inline(always)]
fn join(clock: &mut Clock, other: &Clock) {
    clock.iter_mut().zip(other).for_each(|(time, other)| *time = (*time).max(*other));
}

#[cold]
fn race(access: &str, offset: usize, earlier: &str, record: Record, rivals: u32) -> String {
    let thread = record.warp() * LANES + rivals.trailing_zeros() as usize;
    let conflict = match record.time() {
        IN_FLIGHT => format!("a cp.async of thread {thread} is still in flight there"),
        _ => format!("no barrier separates it from a {earlier} by thread {thread}"),
    };
    format!("race in shared memory: a {access} at byte {offset}, and {conflict}")
}
