//! The state spaces of a running block, and the checks on each address.

use super::LaneFault;
use super::races::Races;
use crate::ptx::lanes::{LANES, Row};
use crate::ptx::layout::Layout;
use crate::ptx::program::{Access, Kind, Program};
use crate::ptx::types::Space;
use crate::ptx::{GlobalMemory, Launch, Region};

const POISON_BYTE: u8 = 0xff;
const NO_REGION: Region = Region { base: 0, len: 0, bytes: std::ptr::null_mut() };
const CACHED_REGIONS: usize = 8;

pub(super) struct Memory<'a> {
    program: &'a Program,
    global: &'a dyn GlobalMemory,
    /// The allocations used last, the latest first.
    regions: [Region; CACHED_REGIONS],
    parameters: Vec<u8>,
    /// Each thread's frame, end to end.
    local: Vec<u8>,
    shared_layout: Layout,
    pub shared: Vec<u8>,
    pub dynamic_shared_address: u64,
    pub races: Races,
    /// From global memory, by every block so far.
    pub bytes_loaded: u64,
}

/// Where the lanes of an access were found to be allowed to go.
pub(super) struct Places {
    /// Null for inactive lanes.
    pub bytes: [*mut u8; LANES],
    /// The lanes whose bytes are in shared memory.
    pub shared: u32,
    shared_start: usize,
}

impl Places {
    /// The offset in shared memory of one of the `shared` lanes.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.bytes[lane].addr() - self.shared_start
    }
}

impl<'a> Memory<'a> {
    pub fn new(
        program: &'a Program,
        launch: &Launch,
        global: &'a dyn GlobalMemory,
        threads: usize,
    ) -> Result<Self, String> {
        let mut parameters = vec![POISON_BYTE; program.parameters.len()];
        for (range, value) in program.parameters.variables().iter().zip(&launch.parameters) {
            parameters[range.clone()].copy_from_slice(value);
        }
        let mut shared_layout = program.shared.clone();
        let dynamic_shared_address =
            shared_layout.add(launch.dynamic_shared_bytes, program.dynamic_shared_align)?;
        Ok(Memory {
            program,
            global,
            regions: [NO_REGION; CACHED_REGIONS],
            parameters,
            local: vec![0; threads * program.local.len()],
            shared: vec![0; shared_layout.len()],
            races: Races::new(shared_layout.len(), smallest_shared_access(program), threads),
            shared_layout,
            dynamic_shared_address,
            bytes_loaded: 0,
        })
    }

    pub fn start_block(&mut self) {
        self.shared.fill(POISON_BYTE);
        self.local.fill(POISON_BYTE);
        self.races.clear();
    }

    /// Checks the access of each of `lanes`, all those within one variable or allocation at once.
    #[inline(always)]
    pub fn locate(
        &mut self,
        access: &Access,
        bases: &Row,
        warp: usize,
        lanes: u32,
        writes: bool,
    ) -> Result<Places, LaneFault> {
        let size = access.bytes();
        let addresses = Row::from_fn(|lane| access.address(bases.0[lane]));
        let aligned = addresses.lanes_where(|address| address & (size as u64 - 1) == 0);
        let shared_start = self.shared.as_ptr().addr();
        let mut places = Places { bytes: [std::ptr::null_mut(); LANES], shared: 0, shared_start };
        let mut rest = lanes;
        while rest != 0 {
            let first = rest.trailing_zeros() as usize;
            let (space, region) = self.region(access.space, addresses.0[first], writes);
            let starts = (region.len + 1).saturating_sub(size) as u64;
            let inside =
                addresses.lanes_where(|address| address.wrapping_sub(region.base) < starts);
            let found = rest & aligned & inside;
            if found >> first & 1 == 0 {
                return Err((
                    first,
                    self.refusal(access.space, addresses.0[first], size, size, writes),
                ));
            }
            let frame = if space == Space::Local { self.program.local.len() } else { 0 };
            let origin = region.bytes.wrapping_add(warp * LANES * frame);
            for (lane, bytes) in places.bytes.iter_mut().enumerate() {
                let offset = addresses.0[lane].wrapping_sub(region.base) as usize;
                let here = origin.wrapping_add(offset).wrapping_add(lane * frame);
                *bytes = if u64::from(found) >> lane & 1 == 1 { here } else { *bytes };
            }
            places.shared |= if space == Space::Shared { found } else { 0 };
            if !writes && matches!(space, Space::Generic | Space::Global) {
                self.bytes_loaded += u64::from(found.count_ones()) * size as u64;
            }
            rest &= !found;
        }
        Ok(places)
    }

    /// Checks one read from a space that threads share. Reading nothing needs only alignment.
    #[inline(always)]
    pub fn readable(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        align: usize,
    ) -> Result<*const u8, String> {
        if address & (align as u64 - 1) == 0 {
            if size == 0 {
                return Ok(std::ptr::dangling());
            }
            let (space, region) = self.region(space, address, false);
            if matches!(space, Space::Generic | Space::Global) {
                self.bytes_loaded += size as u64;
            }
            let offset = address.wrapping_sub(region.base) as usize;
            if size <= region.len.saturating_sub(offset) {
                return Ok(region.bytes.wrapping_add(offset));
            }
        }
        Err(self.refusal(space, address, size, align, false))
    }

    /// The only variable or allocation that `address` can belong to, or an empty region. A local
    /// variable is that of the first thread.
    #[inline(always)]
    fn region(&mut self, space: Space, address: u64, writes: bool) -> (Space, Region) {
        let (space, within) = resolve(space, address);
        let program = self.program;
        let (layout, bytes) = match space {
            Space::Generic | Space::Global => {
                let found =
                    contains(&self.regions[0], address) || self.bring_to_front(address).is_some();
                return (space, if found { self.regions[0] } else { NO_REGION });
            }
            Space::Shared => (&self.shared_layout, self.shared.as_mut_ptr()),
            Space::Local => (&program.local, self.local.as_mut_ptr()),
            Space::Const | Space::Param if writes => return (space, NO_REGION),
            Space::Const => (&program.constants, program.constant_bytes.as_ptr().cast_mut()),
            Space::Param => (&program.parameters, self.parameters.as_mut_ptr()),
        };
        let region = layout.variable(within).map_or(NO_REGION, |(start, offsets)| Region {
            base: start + (address - within),
            len: offsets.len(),
            bytes: bytes.wrapping_add(offsets.start),
        });
        (space, region)
    }

    #[inline(never)]
    fn bring_to_front(&mut self, address: u64) -> Option<()> {
        match self.regions.iter().position(|region| contains(region, address)) {
            Some(position) => self.regions.swap(0, position),
            None => {
                let region =
                    self.global.region(address).filter(|found| contains(found, address))?;
                self.regions.rotate_right(1);
                self.regions[0] = region;
            }
        }
        Some(())
    }

    /// Says why an access was refused.
    #[cold]
    fn refusal(
        &self,
        space: Space,
        address: u64,
        size: usize,
        align: usize,
        writes: bool,
    ) -> String {
        let (space, address) = resolve(space, address);
        let problem = match space {
            _ if !address.is_multiple_of(align as u64) => "misaligned",
            Space::Const | Space::Param if writes => "read-only memory",
            _ => "out of bounds",
        };
        let place = match space {
            Space::Generic | Space::Global => self.describe_global(address),
            Space::Shared => self.shared_layout.describe(address),
            Space::Local => self.program.local.describe(address),
            Space::Const => self.program.constants.describe(address),
            Space::Param => self.program.parameters.describe(address),
        };
        let verb = if writes { "write" } else { "read" };
        format!("{problem}: a {} {verb} of {size} bytes at {place}", space.name())
    }

    fn describe_global(&self, address: u64) -> String {
        let known = self.regions.into_iter().filter(|region| region.len > 0);
        let distance = |region: &Region| address.wrapping_sub(region.base) as i64;
        let nearest = known.min_by_key(|region| distance(region).unsigned_abs());
        match self.global.region(address).or(nearest) {
            Some(region) => {
                let (offset, len) = (distance(&region), region.len);
                format!("{address:#x}, byte {offset} of an allocation of {len} bytes")
            }
            None => format!("{address:#x}"),
        }
    }
}

#[inline(always)]
fn contains(region: &Region, address: u64) -> bool {
    address.wrapping_sub(region.base) < region.len as u64
}

/// The space that an address really points into, and the address within that space.
#[inline(always)]
fn resolve(space: Space, address: u64) -> (Space, u64) {
    if !matches!(space, Space::Generic | Space::Global) || address >> Space::WINDOW_SHIFT == 0 {
        return (if space == Space::Generic { Space::Global } else { space }, address);
    }
    match Space::holding(address) {
        // A module's `.global` variables live with its constants.
        held if space == Space::Generic || held == Space::Const => (held, address - held.window()),
        _ => (space, address),
    }
}

/// The race check need not tell apart bytes that every access touches together.
fn smallest_shared_access(program: &Program) -> usize {
    let sizes = program.ops.iter().filter_map(|op| match op.kind {
        Kind::Load(at) | Kind::Store(at) | Kind::Atomic(at, _) | Kind::CopyAsync { to: at, .. } => {
            matches!(at.space, Space::Shared | Space::Generic).then(|| at.bytes())
        }
        _ => None,
    });
    sizes.min().unwrap_or(16)
}
