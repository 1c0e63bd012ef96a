//! The cards that the simulator can play.

const KIB: usize = 1 << 10;
const GIB: usize = 1 << 30;

/// What a block may use without asking for more, on every card.
pub(crate) const DEFAULT_SHARED_BYTES: usize = 48 * KIB;
pub(crate) const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub(crate) const MAX_PITCH: usize = i32::MAX as usize;

/// A model of GPU, with its published limits.
#[derive(Clone, Debug)]
pub struct Card {
    pub(crate) name: &'static str,
    /// The compute capability as in `sm_86`.
    pub(crate) architecture: u32,
    pub(crate) memory: usize,
    /// What a block may use after opting in.
    pub(crate) shared_bytes: usize,
    multiprocessors: u32,
}

impl Card {
    /// An H100: `sm_90`, with 227 KiB of shared memory a block.
    pub fn h100() -> Self {
        Self::new("Simulated H100", 90, 132, 227, 80)
    }

    /// An A100: `sm_80`, with 163 KiB of shared memory a block.
    pub fn a100() -> Self {
        Self::new("Simulated A100", 80, 108, 163, 40)
    }

    /// An RTX 3090: `sm_86`, with 99 KiB of shared memory a block.
    pub fn rtx3090() -> Self {
        Self::new("Simulated RTX 3090", 86, 82, 99, 24)
    }

    /// A T4: `sm_75`, with 64 KiB of shared memory a block.
    pub fn t4() -> Self {
        Self::new("Simulated T4", 75, 40, 64, 16)
    }

    /// A V100: `sm_70`, with 96 KiB of shared memory a block.
    pub fn v100() -> Self {
        Self::new("Simulated V100", 70, 80, 96, 16)
    }

    /// The same card with this much memory. Only memory that is used takes any of the host's.
    #[must_use]
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// The same card with this many multiprocessors. Fewer make for smaller grids and quicker tests.
    #[must_use]
    pub fn with_multiprocessors(self, count: u32) -> Self {
        Self { multiprocessors: count, ..self }
    }

    fn new(name: &'static str, architecture: u32, count: u32, shared: usize, gib: usize) -> Self {
        let (memory, shared_bytes) = (gib * GIB, shared * KIB);
        Self { name, architecture, memory, shared_bytes, multiprocessors: count }
    }

    /// The value of a `CUdevice_attribute`.
    pub(crate) fn attribute(&self, attribute: u32) -> Option<u32> {
        let reserved_shared = if self.architecture >= 80 { KIB } else { 0 };
        let (resident_threads, resident_blocks, single_to_double) = match self.architecture {
            75 => (1024, 16, 32),
            86 => (1536, 16, 64),
            _ => (2048, 32, 2),
        };
        let (megahertz, memory_megahertz, memory_bus_bits) = match self.architecture {
            70 => (1530, 877, 4096),
            75 => (1590, 5001, 256),
            80 => (1410, 1215, 5120),
            86 => (1695, 9751, 384),
            _ => (1980, 2619, 5120),
        };
        Some(match attribute {
            1 => MAX_THREADS_PER_BLOCK,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => DEFAULT_SHARED_BYTES as u32,
            10 => 32, // warp size
            11 => MAX_PITCH as u32,
            12 | 82 => 65_536, // registers a block and a multiprocessor
            13 => 1000 * megahertz,
            16 => self.multiprocessors,
            17 | 18 | 20 => 0, // no watchdog, not integrated, default compute mode
            19 | 41 => 1,      // maps host memory, unified addressing
            36 => 1000 * memory_megahertz,
            37 => memory_bus_bits,
            39 => resident_threads,
            75 => self.architecture / 10,
            76 => self.architecture % 10,
            81 => (self.shared_bytes + reserved_shared) as u32,
            87 => single_to_double,
            97 => self.shared_bytes as u32,
            106 => resident_blocks,
            111 => reserved_shared as u32,
            _ => return None,
        })
    }
}
