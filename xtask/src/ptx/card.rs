//! The generations of cards that the kernels are assembled for.

use super::usage::Usage;
use std::fmt;

/// A generation, and the limits of one of its multiprocessors.
#[derive(Debug, PartialEq)]
pub struct Card {
    /// The NN of sm_NN.
    pub architecture: u32,
    /// The newest architecture whose PTX the crates give it. sm_120 has too little shared memory
    /// for the sm_90 builds: see `Generation` in linalg-gpu.
    pub newest_build: u32,
    blocks: u32,
    warps: u32,
    shared_kibibytes: u32,
}

#[rustfmt::skip]
pub static CARDS: [Card; 8] = [
    Card { architecture: 70, newest_build: 70, blocks: 32, warps: 64, shared_kibibytes: 96 },
    Card { architecture: 75, newest_build: 75, blocks: 16, warps: 32, shared_kibibytes: 64 },
    Card { architecture: 80, newest_build: 80, blocks: 32, warps: 64, shared_kibibytes: 164 },
    Card { architecture: 86, newest_build: 86, blocks: 16, warps: 48, shared_kibibytes: 100 },
    Card { architecture: 89, newest_build: 89, blocks: 24, warps: 48, shared_kibibytes: 100 },
    Card { architecture: 90, newest_build: 90, blocks: 32, warps: 64, shared_kibibytes: 228 },
    Card { architecture: 100, newest_build: 90, blocks: 32, warps: 64, shared_kibibytes: 228 },
    Card { architecture: 120, newest_build: 89, blocks: 24, warps: 48, shared_kibibytes: 100 },
];

impl Card {
    pub fn needs_cuda_13(&self) -> bool {
        self.architecture > 90
    }

    /// How many blocks of `threads` fit on a multiprocessor, with no dynamic shared memory. The
    /// rules are those of the toolkit's cuda_occupancy.h.
    pub fn resident_blocks(&self, usage: &Usage, threads: u32) -> u32 {
        const PARTITIONS: u32 = 4;
        const REGISTERS_OF_A_PARTITION: u32 = 16_384;
        let registers_of_a_warp = 32 * usage.registers.max(1).next_multiple_of(8);
        let warps = self.warps.min(PARTITIONS * (REGISTERS_OF_A_PARTITION / registers_of_a_warp));
        let (reserved, unit) = if self.architecture >= 80 { (1024, 128) } else { (0, 256) };
        let shared = (usage.shared + reserved).max(1).next_multiple_of(unit);
        self.blocks.min(warps / threads.div_ceil(32)).min(self.shared_kibibytes * 1024 / shared)
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}", self.architecture)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_limits_the_resident_blocks() {
        let sm_90 = CARDS.iter().find(|card| card.architecture == 90).unwrap();
        let blocks = |registers, shared, threads| {
            sm_90.resident_blocks(&Usage { registers, shared, ..Usage::default() }, threads)
        };
        assert_eq!([blocks(128, 0, 256), blocks(129, 0, 256)], [2, 1]);
        assert_eq!([blocks(96, 0, 64), blocks(97, 0, 64)], [10, 8]);
        assert_eq!([blocks(16, 0, 32), blocks(16, 0, 1024)], [32, 2]);
        assert_eq!([blocks(16, 37 << 10, 64), blocks(16, (37 << 10) + 1, 64)], [6, 5]);
    }
}
