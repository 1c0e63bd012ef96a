//! The state spaces of a running block, and the checks on each address.

use super::races::Races;
use crate::ptx::layout::Layout;
use crate::ptx::program::{Kind, Program};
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
}

/// Bytes that an access was found to be allowed to touch.
pub(super) struct Place {
    pub bytes: *mut u8,
    /// Their offset, if they are in shared memory.
    pub shared: Option<usize>,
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
        })
    }

    pub fn start_block(&mut self) {
        self.shared.fill(POISON_BYTE);
        self.local.fill(POISON_BYTE);
        self.races.clear();
    }

    /// Checks an access by `thread` of `size` bytes, a power of two.
    #[inline(always)]
    pub fn locate(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        thread: usize,
        writes: bool,
    ) -> Result<Place, String> {
        if address & (size as u64 - 1) == 0
            && let Some(place) = self.find(space, address, size, thread, writes)
        {
            return Ok(place);
        }
        Err(self.refusal(space, address, size, size, writes))
    }

    /// Checks an access for everything but alignment.
    #[inline(always)]
    pub fn find(
        &mut self,
        space: Space,
        address: u64,
        size: usize,
        thread: usize,
        writes: bool,
    ) -> Option<Place> {
        let (space, address) = resolve(space, address);
        let program = self.program;
        let bytes = match space {
            Space::Generic | Space::Global => self.find_global(address, size)?,
            Space::Shared => {
                let offset = self.shared_layout.offset(address, size)?;
                let bytes = self.shared.as_mut_ptr().wrapping_add(offset);
                return Some(Place { bytes, shared: Some(offset) });
            }
            Space::Local => {
                let offset = thread * program.local.len() + program.local.offset(address, size)?;
                self.local.as_mut_ptr().wrapping_add(offset)
            }
            Space::Const | Space::Param if writes => return None,
            Space::Const => {
                let offset = program.constants.offset(address, size)?;
                program.constant_bytes.as_ptr().cast_mut().wrapping_add(offset)
            }
            Space::Param => {
                self.parameters.as_mut_ptr().wrapping_add(program.parameters.offset(address, size)?)
            }
        };
        Some(Place { bytes, shared: None })
    }

    #[inline(always)]
    fn find_global(&mut self, address: u64, size: usize) -> Option<*mut u8> {
        if !contains(&self.regions[0], address) {
            self.bring_to_front(address)?;
        }
        let region = &self.regions[0];
        let offset = address.wrapping_sub(region.base) as usize;
        (size <= region.len - offset).then(|| region.bytes.wrapping_add(offset))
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
    pub fn refusal(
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
