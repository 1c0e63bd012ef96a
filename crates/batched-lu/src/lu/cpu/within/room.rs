//! The vectors and indices that the work on one system needs beside its matrix.

use crate::simd::Float;
use gramlin_core::Result;
use gramlin_core::internal::zeroed_vec;
use std::mem::MaybeUninit;

/// Up to this order the room is on the stack.
pub(super) const MAX_STACK_ORDER: usize = 1024;

/// Each part has an entry for every row.
pub(super) struct Room<'a, T> {
    pub(super) rows: &'a mut [u16],
    pub(super) exchanges: &'a mut [u16],
    /// Not initialized.
    pub(super) vectors: [*mut T; 2],
}

#[inline(always)]
pub(super) fn with_room<T: Float, R>(
    order: usize,
    work: impl FnOnce(&mut Room<T>) -> Result<R>,
) -> Result<R> {
    let mut small_indices = [0; 2 * MAX_STACK_ORDER];
    let mut small_vectors = MaybeUninit::<[T; 2 * MAX_STACK_ORDER]>::uninit();
    let (mut large_indices, mut large_vectors);
    let (indices, vectors) = if order <= MAX_STACK_ORDER {
        (&mut small_indices[..2 * order], small_vectors.as_mut_ptr().cast())
    } else {
        large_indices = zeroed_vec::<u16>(2 * order)?;
        large_vectors = zeroed_vec::<T>(2 * order)?;
        (&mut large_indices[..], large_vectors.as_mut_ptr())
    };
    let (rows, exchanges) = indices.split_at_mut(order);
    work(&mut Room { rows, exchanges, vectors: [vectors, vectors.wrapping_add(order)] })
}
