//! The atoms that each row names.

use crate::Result;
use crate::memory::reserve;

/// A row's atoms are in order. A dense slab names none.
#[derive(Clone, Default)]
pub(crate) struct NamedAtoms {
    pub ends: Vec<u32>,
    pub list: Vec<u32>,
}

impl NamedAtoms {
    fn start_of(&self, row: usize) -> usize {
        row.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    pub fn of(&self, row: usize) -> &[u32] {
        &self.list[self.start_of(row)..self.ends[row] as usize]
    }

    /// Adds `atom` to the row that has not ended, unless it came last.
    pub fn add(&mut self, atom: usize) -> Result<()> {
        if self.list[self.start_of(self.ends.len())..].last() != Some(&(atom as u32)) {
            reserve(&mut self.list, 1)?;
            self.list.push(atom as u32);
        }
        Ok(())
    }
}
