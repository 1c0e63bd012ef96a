//! Where the variables of one state space lie.

use std::ops::Range;

/// The low bits of an address are its offset in the space; the high bits name its variable.
const OFFSET_BITS: u32 = 20;

/// Variables are packed as on hardware, but their addresses are far apart, so that running off
/// the end of one never lands in the next.
#[derive(Clone, Default)]
pub(super) struct Layout {
    variables: Vec<Range<usize>>,
}

impl Layout {
    pub fn len(&self) -> usize {
        self.variables.last().map_or(0, |variable| variable.end)
    }

    pub fn variables(&self) -> &[Range<usize>] {
        &self.variables
    }

    /// Adds a variable and returns its address.
    pub fn add(&mut self, size: usize, align: usize) -> Result<u64, String> {
        let start = self.len().next_multiple_of(align);
        if start.saturating_add(size) >= 1 << OFFSET_BITS {
            return Err(format!("a variable of {size} bytes does not fit its state space"));
        }
        self.variables.push(start..start + size);
        Ok((self.variables.len() as u64) << OFFSET_BITS | start as u64)
    }

    /// The address and the offsets of the only variable that `address` can belong to.
    #[inline(always)]
    pub fn variable(&self, address: u64) -> Option<(u64, Range<usize>)> {
        let number = address >> OFFSET_BITS;
        let offsets = self.variables.get((number as usize).wrapping_sub(1))?;
        Some((number << OFFSET_BITS | offsets.start as u64, offsets.clone()))
    }

    /// Says where `address` is relative to the nearest variable.
    pub fn describe(&self, address: u64) -> String {
        let distance = |index: usize| {
            let start = (index as u64 + 1) << OFFSET_BITS | self.variables[index].start as u64;
            address.wrapping_sub(start) as i64
        };
        match (0..self.variables.len()).min_by_key(|&index| distance(index).unsigned_abs()) {
            Some(index) => {
                let size = self.variables[index].len();
                format!("byte {} of a variable of {size} bytes", distance(index))
            }
            None => format!("address {address:#x}"),
        }
    }
}
