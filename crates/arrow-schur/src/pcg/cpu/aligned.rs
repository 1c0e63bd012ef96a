//! Vectors that start on a cache line, so that no SIMD load straddles two.

use crate::Result;
use crate::shaped::LINE;
use gramlin_core::internal::zeroed_vec;
use std::ops::{Deref, DerefMut, Range};

#[derive(Default)]
pub(super) struct Aligned {
    storage: Vec<f64>,
    range: Range<usize>,
}

impl Aligned {
    pub fn zeros(len: usize) -> Result<Self> {
        let storage: Vec<f64> = zeroed_vec(len.saturating_add(LINE))?;
        let start = storage.as_ptr().align_offset(size_of::<[f64; LINE]>()).min(LINE);
        Ok(Self { storage, range: start..start + len })
    }
}

impl Deref for Aligned {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.storage[self.range.clone()]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.range.clone()]
    }
}
