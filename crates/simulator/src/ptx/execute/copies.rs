//! A warp's `cp.async` copies. Each lands only when its thread waits for it.

use super::LaneFault;
use super::memory::Memory;
use super::races::Write;
use crate::ptx::lanes::{LANES, Row, each};
use crate::ptx::program::Access;
use crate::ptx::types::Space;

#[derive(Default)]
pub(super) struct Copies {
    in_flight: Vec<InFlight>,
    /// How many groups each lane has committed.
    committed: [u32; LANES],
}

struct InFlight {
    from: *const u8,
    /// The offset in shared memory.
    to: usize,
    group: u32,
    lane: u8,
    size: u8,
    /// How many bytes come from `from`. The rest are zero.
    read: u8,
}

impl Copies {
    pub fn clear(&mut self) {
        self.in_flight.clear();
        self.committed = [0; LANES];
    }

    #[inline(always)]
    pub fn issue(
        &mut self,
        memory: &mut Memory,
        to: &Access,
        from_offset: i32,
        [destinations, sources, reads]: [&Row; 3],
        warp: usize,
        lanes: u32,
    ) -> Result<(), LaneFault> {
        let size = to.bytes();
        let places = memory.locate(to, destinations, warp, lanes, true)?;
        for lane in each(lanes) {
            let source = sources.0[lane].wrapping_add_signed(from_offset.into());
            let read = reads.0[lane] as u32 as usize;
            if read > size {
                return Err((lane, format!("a copy of {size} bytes cannot read {read}")));
            }
            // Only the bytes that are read must exist, but the whole copy must be aligned.
            let from =
                memory.readable(Space::Global, source, read, size).map_err(|what| (lane, what))?;
            let to = places.offset(lane);
            let [lane_byte, size, read] = [lane, size, read].map(|small| small as u8);
            let group = self.committed[lane];
            self.in_flight.push(InFlight { from, to, group, lane: lane_byte, size, read });
        }
        let writes = each(lanes).map(|lane| (places.offset(lane), lane, Write::Asynchronous));
        memory.races.write(writes, size, warp)
    }

    pub fn commit(&mut self, lanes: u32) {
        each(lanes).for_each(|lane| self.committed[lane] += 1);
    }

    /// Lands all but the last `pending` committed groups of `lanes`.
    pub fn wait(&mut self, memory: &mut Memory, pending: u32, warp: usize, lanes: u32) {
        self.in_flight.retain(|copy| {
            let [lane, size, read] = [copy.lane, copy.size, copy.read].map(usize::from);
            if lanes >> lane & 1 == 0 || self.committed[lane] - copy.group <= pending {
                return true;
            }
            let (copied, zeroed) = memory.shared[copy.to..][..size].split_at_mut(read);
            // SAFETY: `issue` checked these bytes, and allocations outlive the launch.
            copied.copy_from_slice(unsafe { std::slice::from_raw_parts(copy.from, read) });
            if read < size {
                zeroed.fill(0);
            }
            memory.races.land(copy.to, size, warp, lane);
            false
        });
    }
}
