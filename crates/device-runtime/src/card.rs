//! What a GPU can do.

use crate::Result;
use gramlin_core::internal::gpu_unavailable;
use gramlin_policy::internal::CardAttributes;
use std::fmt;

/// The attributes of a GPU that launches and predictions depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Card {
    pub(crate) ordinal: usize,
    pub(crate) name: String,
    pub(crate) attributes: CardAttributes,
    pub(crate) shared_memory_per_block: usize,
    pub(crate) shared_memory_per_multiprocessor: usize,
    pub(crate) total_memory: usize,
}

/// Makes a card pass for an older one, so that one GPU can run every route.
#[derive(Clone, Copy, Debug)]
pub struct CardCeiling {
    pub compute_capability: (u32, u32),
    pub shared_memory_per_block: usize,
}

impl Card {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn compute_capability(&self) -> (u32, u32) {
        self.attributes.compute_capability
    }

    pub fn multiprocessors(&self) -> u32 {
        self.attributes.multiprocessors
    }

    /// The most that one block can opt in to, in bytes.
    pub fn shared_memory_per_block(&self) -> usize {
        self.shared_memory_per_block
    }

    pub fn shared_memory_per_multiprocessor(&self) -> usize {
        self.shared_memory_per_multiprocessor
    }

    pub fn total_memory(&self) -> usize {
        self.total_memory
    }

    pub(crate) fn check_supported(self) -> Result<Self> {
        match self.compute_capability() {
            (7.., _) => Ok(self),
            (major, minor) => Err(gpu_unavailable(format!(
                "{self} has compute capability {major}.{minor}, but the kernels need 7.0 or later"
            ))),
        }
    }

    pub(crate) fn lower_to(&mut self, ceiling: CardCeiling) {
        self.attributes.compute_capability =
            self.compute_capability().min(ceiling.compute_capability);
        self.shared_memory_per_block =
            self.shared_memory_per_block.min(ceiling.shared_memory_per_block);
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GPU {} ({})", self.ordinal, self.name)
    }
}
