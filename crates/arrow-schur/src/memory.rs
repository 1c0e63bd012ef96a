//! Growth that fails instead of aborting.

use crate::{Memory, Result};
use bytemuck::Zeroable;
use gramlin_core::internal::{out_of_memory, too_large, zeroed_vec};

/// Offsets into an array are 32 bits, and the last value is kept for a mark.
const MAX_ENTRIES: usize = u32::MAX as usize - 1;

#[inline]
pub(crate) fn check_entries(len: usize) -> Result<()> {
    match len <= MAX_ENTRIES {
        true => Ok(()),
        false => Err(too_large("the number of entries of one kind of operand", MAX_ENTRIES)),
    }
}

/// Makes room for `more` elements.
#[inline]
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    let len = list.len().saturating_add(more);
    check_entries(len)?;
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

/// Sorts items by their keys, which are below `count`, and keeps their order within a key. Gives where
/// each key's items start and then their number, and the items.
pub(crate) fn group<T: Zeroable>(
    count: usize,
    items: impl Iterator<Item = (usize, T)> + Clone,
) -> Result<(Vec<u32>, Vec<T>)> {
    // Each start lies one place further on until its key is filled, and then it is the next one.
    let mut starts = zeroed_vec::<u32>(count + 2)?;
    let len = items.clone().fold(0, |len, (key, _)| {
        starts[key + 2] = starts[key + 2].wrapping_add(1);
        len + 1
    });
    check_entries(len)?;
    (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
    let mut grouped = zeroed_vec(len)?;
    items.for_each(|(key, item)| {
        grouped[starts[key + 1] as usize] = item;
        starts[key + 1] += 1;
    });
    starts.pop();
    Ok((starts, grouped))
}

/// Empties `list`, and leaves it room for `len` elements.
#[inline(always)]
pub(crate) fn clear_for<T>(list: &mut Vec<T>, len: usize) -> Result<()> {
    list.clear();
    if list.capacity() < len { reserve(list, len) } else { Ok(()) }
}

#[cfg(test)]
mod tests;
