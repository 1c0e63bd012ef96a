//! Finds races in shared memory, whatever order the warps happened to run in.
//!
//! Each warp has a time that advances when it synchronises, and knows up to what time the accesses
//! of every warp, and of each of its own lanes, are ordered before its next. Only barriers order
//! accesses: shuffles, votes, fences and `volatile` do not.
//!
//! Threads may store the same value to one place, and atomics do not conflict with each other.

use super::LaneFault;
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
#[derive(Clone, Copy, Default, PartialEq)]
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
    fn new(time: u32, warp: usize, lanes: u32) -> Record {
        Record { stamp: time << TIME_SHIFT | warp as u32, lanes }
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

/// The reads, or the writes, that a later access may conflict with. Two records are enough to hold
/// a rival for every warp; they can miss one only among three or more groups of the same warp.
#[derive(Clone, Copy, Default)]
struct History {
    latest: Record,
    /// An access that is not ordered before `latest`, by another warp if there is one.
    other: Record,
}

impl History {
    #[inline(always)]
    fn add(&mut self, record: Record, view: &View) {
        if self.latest.stamp == record.stamp {
            self.latest.lanes |= record.lanes;
            return;
        }
        let is_own = |earlier: Record| earlier.warp() == record.warp();
        let keeps_other_warp =
            || is_own(self.latest) && !is_own(self.other) && !view.follows(self.other);
        if !view.follows(self.latest) && !keeps_other_warp() {
            self.other = self.latest;
        }
        self.latest = record;
    }

    /// A quick test, which may say no when the answer is yes, of whether `own` is safe from these.
    #[inline(always)]
    fn precedes(&self, own: Record, view: &View) -> bool {
        (self.latest == own || view.follows(self.latest)) && view.follows(self.other)
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Cell {
    writes: History,
    reads: History,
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

    /// A lane of `record` that `lane` of this view's `warp` is not ordered after.
    fn rival(&self, record: Record, warp: usize, lane: usize) -> Option<usize> {
        if self.follows(record) {
            return None;
        }
        if record.warp() != warp || record.time() == IN_FLIGHT {
            return each(record.lanes).next();
        }
        each(record.lanes & !(1 << lane)).find(|&other| record.time() >= self.lanes[lane][other])
    }

    #[inline(never)]
    fn check_read(&self, cell: &Cell, read: Record, offset: usize) -> Result<(), LaneFault> {
        for write in [cell.writes.latest, cell.writes.other] {
            // Lanes share a plain write's record only if they stored the same value.
            let writers = if write.stamp == read.stamp { write.lanes } else { 0 };
            for lane in each(read.lanes & !writers) {
                if let Some(rival) = self.rival(write, read.warp(), lane) {
                    return Err((lane, race("read", offset, "write", write, rival)));
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn check_write(
        &self,
        cell: &Cell,
        kind: Write,
        warp: usize,
        lane: usize,
        offset: usize,
    ) -> Result<(), LaneFault> {
        let conflicts = |write: &Record| match kind {
            Write::SameValue => write.stamp & ATOMIC != 0 || write.time() == IN_FLIGHT,
            Write::Atomic => write.stamp & ATOMIC == 0,
            Write::Plain | Write::Asynchronous => true,
        };
        let check = |name, record| match self.rival(record, warp, lane) {
            Some(rival) => Err((lane, race("write", offset, name, record, rival))),
            None => Ok(()),
        };
        for write in [cell.writes.latest, cell.writes.other].into_iter().filter(conflicts) {
            check("write", write)?;
        }
        check("read", cell.reads.latest)?;
        check("read", cell.reads.other)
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

    /// Notes reads of `size` bytes, given as an offset and the lanes that read there.
    #[inline(never)]
    pub fn read(
        &mut self,
        reads: impl Iterator<Item = (usize, u32)>,
        size: usize,
        warp: usize,
    ) -> Result<(), LaneFault> {
        let (cells, view, shift) = (&mut self.cells[..], &self.views[warp], self.cell_shift);
        let record = Record::new(view.now, warp, 0);
        for (offset, lanes) in reads {
            let record = Record { lanes, ..record };
            for cell in &mut cells[offset >> shift..][..size >> shift] {
                if !cell.writes.precedes(record, view) {
                    view.check_read(cell, record, offset)?;
                }
                cell.reads.add(record, view);
            }
        }
        Ok(())
    }

    /// Notes writes of `size` bytes, given as an offset, a lane and a kind.
    #[inline(never)]
    pub fn write(
        &mut self,
        writes: impl Iterator<Item = (usize, usize, Write)>,
        size: usize,
        warp: usize,
    ) -> Result<(), LaneFault> {
        let (cells, view, shift) = (&mut self.cells[..], &self.views[warp], self.cell_shift);
        for (offset, lane, kind) in writes {
            let time = if kind == Write::Asynchronous { IN_FLIGHT } else { view.now };
            let own = Record::new(view.now, warp, 1 << lane);
            let mut record = Record::new(time, warp, 1 << lane);
            if kind == Write::Atomic {
                record.stamp |= ATOMIC;
            }
            for cell in &mut cells[offset >> shift..][..size >> shift] {
                if !(cell.writes.precedes(own, view) && cell.reads.precedes(own, view)) {
                    view.check_write(cell, kind, warp, lane, offset)?;
                }
                cell.writes.add(record, view);
            }
        }
        Ok(())
    }

    /// Turns a copy in flight into a write that its thread makes now.
    #[inline(always)]
    pub fn land(&mut self, offset: usize, size: usize, warp: usize, lane: usize) {
        let record = Record::new(self.views[warp].now, warp, 1 << lane);
        for cell in &mut self.cells[offset >> self.cell_shift..][..size >> self.cell_shift] {
            cell.writes.latest = record;
        }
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
fn race(access: &str, offset: usize, earlier: &str, record: Record, rival: usize) -> String {
    let thread = record.warp() * LANES + rival;
    let conflict = match record.time() {
        IN_FLIGHT => format!("a cp.async of thread {thread} is still in flight there"),
        _ => format!("no barrier separates it from a {earlier} by thread {thread}"),
    };
    format!("race in shared memory: a {access} at byte {offset}, and {conflict}")
}
