//! Growth that fails instead of aborting.

use crate::{Memory, Result};
use gramlin_core::internal::{out_of_memory, too_large};

/// Offsets into an array are 32 bits, and the last value is kept for a mark.
const MAX_ENTRIES: usize = u32::MAX as usize - 1;

/// Makes room for `more` elements.
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    let len = list.len().saturating_add(more);
    if len > MAX_ENTRIES {
        return Err(too_large("the number of entries of one kind of operand", MAX_ENTRIES));
    }
    let bytes = len.saturating_mul(size_of::<T>());
    list.try_reserve(more).map_err(|_| out_of_memory(Memory::Host, bytes))
}

pub(crate) fn copy_of<T: Clone>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, items.len())?;
    list.extend(items);
    Ok(list)
}

/// Empties `list`, and leaves it room for `len` elements.
#[inline(always)]
pub(crate) fn clear_for<T>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.clear();
    if list.capacity() < len { reserve(list, len) } else { Ok(()) }
}

#[cfg(test)]
mod tests;
