//! Growing a vector without aborting when the host's memory runs out.

use gramlin_core::internal::out_of_memory;
use gramlin_core::{Memory, Result};

/// Makes room for `more` elements.
pub(crate) fn reserve<E>(vector: &mut Vec<E>, more: usize) -> Result<()> {
    let bytes = vector.len().saturating_add(more).saturating_mul(size_of::<E>());
    vector.try_reserve(more).map_err(|_| out_of_memory(Memory::Host, bytes))
}
