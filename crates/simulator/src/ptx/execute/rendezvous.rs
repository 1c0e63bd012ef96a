//! Decides when the waiting lanes of a warp may go on.

use super::races::Races;
use super::warp::{Path, Warp};
use super::{LaneFault, Trap, collective};
use crate::ptx::lanes::{LANES, Row, vectorised};
use crate::ptx::program::{BarrierAction, Collective, Kind, Register};

/// A whole warp at a block's barrier.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub id: usize,
    /// The barrier's thread count, or 0 for the whole block.
    pub expected: u32,
    pub action: BarrierAction,
    pub aligned: bool,
    pub line: u32,
    pub threads: u32,
    pub true_threads: u32,
}

impl Arrival {
    pub fn reduces(&self) -> bool {
        !matches!(self.action, BarrierAction::Wait | BarrierAction::Arrive)
    }
}

impl<'a> Warp<'a> {
    /// The destinations and sources of the operation that `path` stands at.
    #[inline(always)]
    fn operands(&self, path: Path) -> (&'a [Register], &'a [Register]) {
        let op = &self.program.ops[path.at];
        self.program.operands[op.operands()].split_at(op.destinations.into())
    }

    #[inline(always)]
    fn collective_at(&self, path: Path) -> Option<Collective> {
        match self.program.ops[path.at].kind {
            Kind::Collective(collective) => Some(collective),
            _ => None,
        }
    }

    /// Completes `collective` for each group whose members are all waiting at one.
    pub fn meet(&mut self, collective: Collective, races: &mut Races) -> Result<(), LaneFault> {
        vectorised(
            self.arch,
            #[inline(always)]
            || {
                let mut inputs = [Row::POISONED; 4];
                let mut arrived = 0;
                for &path in &self.waiting.0 {
                    if self.collective_at(path) == Some(collective) {
                        arrived |= path.lanes;
                        for (input, &source) in inputs.iter_mut().zip(self.operands(path).1) {
                            input.assign(&self.rows[source as usize], path.lanes);
                        }
                    }
                }

                let [masks, arguments @ ..] = &inputs;
                let mut outputs = [Row::POISONED; 2];
                let (mut unseen, mut done) = (arrived, 0);
                while unseen != 0 {
                    let members = masks.0[unseen.trailing_zeros() as usize] as u32;
                    let group = arrived & masks.lanes_where(|mask| mask as u32 == members);
                    if group & !members != 0 {
                        let lane = (group & !members).trailing_zeros() as usize;
                        return Err((lane, format!("the lane is not in its mask {members:#010x}")));
                    }
                    unseen &= !group;
                    if group == members & self.live {
                        done |= group;
                        collective::evaluate(collective, group, arguments, &mut outputs);
                        if collective == Collective::Sync {
                            races.sync_lanes(self.index, group, group == self.live);
                        }
                    }
                }
                self.resume(done, &outputs);
                Ok(())
            },
        )
    }

    /// Lanes that exit are no longer waited for.
    pub fn meet_without_exited(&mut self, races: &mut Races) -> Result<(), LaneFault> {
        let waiting: Vec<_> =
            self.waiting.0.iter().filter_map(|&p| self.collective_at(p)).collect();
        waiting.into_iter().try_for_each(|collective| self.meet(collective, races))
    }

    /// Gives the waiting `lanes` their results and moves them to the next operation.
    #[inline(always)]
    fn resume(&mut self, lanes: u32, results: &[Row]) {
        for position in (0..self.waiting.0.len()).rev() {
            let path = self.waiting.0[position];
            for (&destination, result) in self.operands(path).0.iter().zip(results) {
                self.rows[destination as usize].assign(result, path.lanes & lanes);
            }
            self.runnable.add(path.at + 1, path.lanes & lanes);
            self.waiting.0[position].lanes &= !lanes;
        }
        self.waiting.0.retain(|path| path.lanes != 0);
    }

    pub fn leave_barrier(&mut self, result: u32) {
        self.resume(self.live, &[Row([result.into(); LANES])]);
    }

    /// With no lane left to run, all must be at one barrier: nothing else can free them.
    pub fn arrival(&self) -> Result<Arrival, Trap> {
        let mut whole: Option<Arrival> = None;
        // Lanes stuck at anything else are the cause, so they are reported first.
        let is_barrier =
            |path: &Path| matches!(self.program.ops[path.at].kind, Kind::Barrier { .. });
        let stuck = self.waiting.0.iter().find(|path| !is_barrier(path));
        for &path in stuck.into_iter().chain(&self.waiting.0) {
            let op = &self.program.ops[path.at];
            let Kind::Barrier { aligned, action } = op.kind else {
                return Err(self.divergence(path, "deadlock"));
            };
            let [ids, counts, votes] =
                [0, 1, 2].map(|i| &self.rows[self.operands(path).1[i] as usize]);
            let lane = path.lanes.trailing_zeros() as usize;
            let whole = whole.get_or_insert(Arrival {
                id: ids.0[lane] as u32 as usize,
                expected: counts.0[lane] as u32,
                action,
                aligned,
                line: op.line,
                threads: self.live.count_ones(),
                true_threads: 0,
            });
            let agreeing = ids.lanes_where(|id| id as u32 as usize == whole.id)
                & counts.lanes_where(|count| count as u32 == whole.expected);
            if aligned && path.lanes != self.live
                || path.lanes & !agreeing != 0
                || action != whole.action
            {
                return Err(self.divergence(path, "divergent barrier"));
            }
            if whole.reduces() {
                whole.true_threads += (votes.true_lanes() & path.lanes).count_ones();
            }
        }
        Ok(whole.expect("a live lane that cannot run is waiting"))
    }

    fn divergence(&self, path: Path, what: &str) -> Trap {
        let mut what = format!("{what}: lanes {:#010x} wait here for others", path.lanes);
        for other in self.waiting.0.iter().filter(|other| other.at != path.at) {
            let line = self.program.ops[other.at].line;
            what += &format!("; lanes {:#010x} wait at line {line}", other.lanes);
        }
        if !self.live != 0 {
            what += &format!("; lanes {:#010x} have exited or do not exist", !self.live);
        }
        self.trap(path.at, path.lanes.trailing_zeros() as usize, what)
    }
}
