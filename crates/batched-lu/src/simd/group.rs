//! The systems that share a vector, and their loads and stores.

use super::transpose::{self, BLOCK};
use super::{CACHE_LINE, Float, Lanes, prefetch};
use crate::job::Array;
use std::marker::PhantomData;
use std::ops::Range;

/// No [`Level`](super::Level) has more lanes than this.
pub(crate) const MAX_LANES: usize = 8;

/// One system for each lane, in ascending order.
///
/// When systems run out the last is repeated. Its lanes then compute and store the same bits, so
/// no load or store needs a mask.
#[derive(Clone, Copy)]
pub(crate) struct Group<L> {
    systems: [usize; MAX_LANES],
    distinct: usize,
    /// Whether the lanes hold neighbouring systems.
    consecutive: bool,
    lanes: PhantomData<L>,
}

/// The active systems of a range, packed into groups.
pub(crate) struct Groups<L> {
    rest: Range<usize>,
    active: *const u8,
    lanes: PhantomData<L>,
}

impl<L: Lanes> Groups<L> {
    /// # Safety
    /// `active` must be null, or have a readable byte at every index in `systems`.
    #[inline(always)]
    pub(crate) unsafe fn new(systems: Range<usize>, active: *const u8) -> Self {
        Self { rest: systems, active, lanes: PhantomData }
    }
}

impl<L: Lanes> Iterator for Groups<L> {
    type Item = Group<L>;

    #[inline(always)]
    fn next(&mut self) -> Option<Group<L>> {
        let (mut systems, mut distinct) = ([0; MAX_LANES], 0);
        if self.active.is_null() && self.rest.len() >= L::COUNT {
            for (lane, system) in systems[..L::COUNT].iter_mut().enumerate() {
                *system = self.rest.start + lane;
            }
            self.rest.start += L::COUNT;
            return Some(Group {
                systems,
                distinct: L::COUNT,
                consecutive: true,
                lanes: PhantomData,
            });
        }
        let (active, mut last) = (self.active, None);
        for system in &mut systems[..L::COUNT] {
            // SAFETY: `new` was promised a byte for each system of the range.
            let next =
                self.rest.find(|&next| active.is_null() || unsafe { *active.add(next) } != 0);
            distinct += usize::from(next.is_some());
            last = next.or(last);
            *system = last?;
        }
        let consecutive = distinct == L::COUNT && last? - systems[0] < L::COUNT;
        Some(Group { systems, distinct, consecutive, lanes: PhantomData })
    }
}

impl<L: Lanes> Group<L> {
    /// The systems of the first lanes, without the repeats.
    #[inline(always)]
    pub(crate) fn systems(&self) -> &[usize] {
        &self.systems[..self.distinct]
    }

    #[inline(always)]
    pub(crate) fn system(&self, lane: usize) -> usize {
        self.systems[lane]
    }

    /// Where an element of a lane's system is.
    #[inline(always)]
    pub(crate) fn address<E: Copy>(&self, array: Array<E>, lane: usize, element: usize) -> *mut E {
        let offset = self.systems[lane] * array.system_stride + element * array.element_stride;
        array.address.wrapping_add(offset)
    }

    /// Fetches part `part` of the `order` parts of the matrices that follow this group's.
    #[inline(always)]
    pub(crate) fn prefetch_next(&self, matrices: Array<L::Scalar>, order: usize, part: usize) {
        let last = self.systems[L::COUNT - 1];
        if !self.consecutive {
            // Under a mask, what follows may never be read.
        } else if matrices.system_stride == 1 {
            prefetch(matrices, last + CACHE_LINE / size_of::<L::Scalar>(), part * order, order);
        } else if matrices.element_stride == 1 {
            prefetch(matrices, last + 1, part * order * L::COUNT, order * L::COUNT);
        }
    }

    /// Fills `vectors` with each system's elements from `first` on.
    ///
    /// # Safety
    /// Those elements must be readable, and `vectors` valid for `len` writes.
    #[inline(always)]
    pub(crate) unsafe fn load(
        &self,
        array: Array<L::Scalar>,
        first: usize,
        vectors: *mut L::Vector,
        len: usize,
    ) {
        let (starts, stride) = (self.starts(array, first), array.element_stride);
        // SAFETY: every way reads elements `first..first + len` of the group's systems.
        unsafe {
            if stride == 1 && len >= BLOCK {
                for at in blocks(len) {
                    *vectors.add(at).cast() = transpose::load::<L>(&starts, at);
                }
            } else if array.system_stride == 1 && self.consecutive {
                for at in 0..len {
                    *vectors.add(at) =
                        starts[0].add(at * stride).cast::<L::Vector>().read_unaligned();
                }
            } else {
                for at in 0..len {
                    *vectors.add(at) = L::from_fn(|lane| *starts[lane].add(at * stride));
                }
            }
        }
    }

    /// Writes `vectors` to each system's elements from `first` on.
    ///
    /// # Safety
    /// Those elements must be writable.
    #[inline(always)]
    pub(crate) unsafe fn store(
        &self,
        array: Array<L::Scalar>,
        first: usize,
        vectors: &[L::Vector],
    ) {
        let (starts, stride) = (self.starts(array, first), array.element_stride);
        // SAFETY: every way writes elements `first..first + vectors.len()` of the group's systems.
        unsafe {
            if stride == 1 && vectors.len() >= BLOCK {
                for at in blocks(vectors.len()) {
                    transpose::store::<L>(&starts, at, *vectors.as_ptr().add(at).cast());
                }
            } else if array.system_stride == 1 && self.consecutive {
                for (at, &vector) in vectors.iter().enumerate() {
                    starts[0].add(at * stride).cast::<L::Vector>().write_unaligned(vector);
                }
            } else {
                for (at, vector) in vectors.iter().enumerate() {
                    for (start, &value) in starts.iter().zip(L::scalars(vector)) {
                        *start.add(at * stride) = value;
                    }
                }
            }
        }
    }

    /// Each system's element `first + index`, where `indices` has a [`Lanes::index`] for each.
    ///
    /// # Safety
    /// Those elements must be readable.
    #[inline(always)]
    pub(crate) unsafe fn gather(
        &self,
        array: Array<L::Scalar>,
        first: usize,
        indices: &L::Vector,
    ) -> L::Vector {
        let element = |lane: usize| first + L::scalars(indices)[lane].bits() as usize;
        // SAFETY: the caller vouches for the elements.
        L::from_fn(|lane| unsafe { *self.address(array, lane, element(lane)) })
    }

    /// The reverse of [`Group::gather`].
    ///
    /// # Safety
    /// The elements must be writable.
    #[inline(always)]
    pub(crate) unsafe fn scatter(
        &self,
        array: Array<L::Scalar>,
        first: usize,
        indices: &L::Vector,
        values: &L::Vector,
    ) {
        for lane in 0..L::COUNT {
            let element = first + L::scalars(indices)[lane].bits() as usize;
            // SAFETY: the caller vouches for the elements.
            unsafe { *self.address(array, lane, element) = L::scalars(values)[lane] };
        }
    }

    #[inline(always)]
    fn starts(&self, array: Array<L::Scalar>, first: usize) -> [*mut L::Scalar; MAX_LANES] {
        let mut starts = [array.address; MAX_LANES];
        for (lane, start) in starts[..L::COUNT].iter_mut().enumerate() {
            *start = self.address(array, lane, first);
        }
        starts
    }
}

/// Where blocks that cover `0..len` begin. The last may overlap the one before.
#[inline(always)]
fn blocks(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(BLOCK)).map(move |block| (block * BLOCK).min(len - BLOCK))
}
