//! What the caller declared of a least-squares problem, apart from its values.

use crate::Result;
use crate::memory::copy_of;
use std::ops::Range;

/// The [`Declared::row`] of a block that depends on atoms alone.
pub(crate) const NO_ROW: u32 = u32::MAX;

/// A residual block. Its values are r, the Jacobian of its row, and that of each atom in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Declared {
    pub row: u32,
    /// The length of r.
    pub len: u32,
    /// The start of its values.
    pub values: u32,
    /// The end of its atoms in `Structure::named`.
    pub named_end: u32,
}

/// A row or an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub len: u32,
    pub is_held: bool,
}

impl Variable {
    /// The number of its unknowns that a system solves for.
    pub fn free_len(self) -> usize {
        if self.is_held { 0 } else { self.len as usize }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Structure {
    pub rows: Vec<Variable>,
    pub atoms: Vec<Variable>,
    pub blocks: Vec<Declared>,
    pub named: Vec<u32>,
}

impl Structure {
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            rows: copy_of(&self.rows)?,
            atoms: copy_of(&self.atoms)?,
            blocks: copy_of(&self.blocks)?,
            named: copy_of(&self.named)?,
        })
    }

    #[inline]
    fn named_range(&self, block: usize) -> Range<usize> {
        let start = block.checked_sub(1).map_or(0, |before| self.blocks[before].named_end);
        start as usize..self.blocks[block].named_end as usize
    }

    #[inline]
    pub fn atoms_of(&self, block: usize) -> &[u32] {
        &self.named[self.named_range(block)]
    }

    /// The columns of a block's Jacobian for its row.
    #[inline]
    pub fn row_len(&self, block: Declared) -> usize {
        self.rows.get(block.row as usize).map_or(0, |row| row.len as usize)
    }

    /// Each atom of a block, with the start of its Jacobian.
    #[inline]
    pub fn jacobians(&self, index: usize) -> impl Iterator<Item = (usize, u32)> + Clone {
        let block = self.blocks[index];
        let first = block.values + block.len * (1 + self.row_len(block) as u32);
        self.atoms_of(index).iter().scan(first, move |next, &atom| {
            let start = *next;
            *next += block.len * self.atoms[atom as usize].len;
            Some((atom as usize, start))
        })
    }
}
