//! A system as flat arrays, which the CPU reads and the device receives as they are.
//!
//! β is cut into **tiles**: an atom, or an equal share of one that has more than
//! [`MAX_TILE_BASIS`] basis functions. A **term** is one row's part of B on one tile. Rows are
//! ordered by their tiles, so that neighbours read the same parts of β. Matrices are row-major, and
//! every offset counts elements and fits 32 bits.

mod gradients;
mod numbering;
mod pattern;

pub(crate) use gradients::{Gradients, power_of_two_near};
pub(crate) use numbering::{AtomPlace, Numbering};
pub(crate) use pattern::{
    Block, IDENTITY, Lane, MAX_JACOBI_ORDER, MAX_ROW_ORDER, MAX_TILE_BASIS, Pattern, Row, Term,
    Tile, Use,
};

use crate::Result;
use crate::damping::damped;
use crate::memory::copy_of;
use crate::schur::{Analysis, Plans};
use gramlin_core::internal::zeroed_vec;
use std::sync::Arc;

/// All finite.
#[derive(Debug)]
pub(crate) struct Values {
    /// Each D in full, exactly symmetric.
    pub row_blocks: Vec<f64>,
    /// Each L, stacked: `private_dim × p`. Empty in the framed lane.
    pub jacobians: Vec<f64>,
    pub terms: Vec<f64>,
    pub couplings: Vec<f64>,
    pub frames: Vec<f64>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    pub pattern: Arc<Pattern>,
    pub plans: Arc<Plans>,
    pub values: Values,
    pub gradients: Gradients,
}

impl Values {
    pub fn arrays(&self) -> [&[f64]; 5] {
        [&self.row_blocks, &self.jacobians, &self.terms, &self.couplings, &self.frames]
    }
}

impl Packed {
    pub fn analysis(&self) -> Result<&Analysis> {
        self.plans.analysis(&self.pattern)
    }

    /// Fills `to` with a term's part of B in full. `start` is its row's.
    pub fn write_cross(&self, start: u32, term: Term, to: &mut [f64]) {
        let given = &self.values.terms[term.values as usize..];
        let Lane::Sparse { channels } = self.pattern.lane else {
            return to.copy_from_slice(&given[..to.len()]);
        };
        let jacobian = self.values.jacobians[start as usize * channels..].chunks(channels);
        for (to, line) in to.chunks_mut(self.pattern.tiles[term.tile as usize].len()).zip(jacobian)
        {
            for (to, weight) in to.chunks_mut(channels).zip(given) {
                to.iter_mut().zip(line).for_each(|(to, entry)| *to = weight * entry);
            }
        }
    }

    /// The entry of C that `blocks` make, which all join the same two tiles. Each place is a basis
    /// function and a channel.
    pub fn border_entry(&self, blocks: &[Block], output: [usize; 2], input: [usize; 2]) -> f64 {
        blocks.iter().fold(0.0, |sum, block| {
            let (basis, channels) = self.pattern.tiles[block.input as usize].shape();
            let frame = match block.frame {
                IDENTITY => f64::from(output[1] == input[1]),
                start => self.values.frames[start as usize + output[1] * channels + input[1]],
            };
            let coupling = block.coupling as usize + output[0] * basis + input[0];
            sum + self.values.couplings[coupling] * frame
        })
    }

    /// The diagonal of C.
    pub fn border_diagonal(&self) -> Result<Vec<f64>> {
        let mut diagonal = zeroed_vec(self.pattern.beta_dim)?;
        for (index, tile) in self.pattern.tiles.iter().enumerate() {
            let blocks = self.pattern.blocks_between(index, index);
            for (entry, place) in diagonal[tile.range()].iter_mut().zip(tile.places()) {
                *entry = self.border_entry(blocks, place, place);
            }
        }
        Ok(diagonal)
    }

    /// The D of the row that the caller numbers `original`, with its `shifts`, and its order.
    pub fn row_block(&self, original: usize, shifts: &[f64]) -> Result<(Vec<f64>, usize)> {
        let Some(row) = self.pattern.rows.iter().find(|row| row.original as usize == original)
        else {
            return Ok((Vec::new(), 0));
        };
        let (mut block, order) =
            (copy_of(&self.values.row_blocks[row.block_range()])?, row.order as usize);
        for (entry, index) in block.iter_mut().step_by(order + 1).zip(row.range()) {
            *entry = damped(*entry, shifts, index, 0.0);
        }
        Ok((block, order))
    }

    /// The size of the arrays.
    pub fn bytes(&self) -> usize {
        let Pattern { tiles, rows, terms, uses, blocks, .. } = &*self.pattern;
        let starts = size_of::<u32>() * (rows.len() + 2 * tiles.len() + 3);
        let owners = size_of_val(&**tiles) + size_of_val(&**rows);
        let lists = size_of_val(&**terms) + size_of_val(&**uses) + size_of_val(&**blocks);
        let gradients = size_of::<f64>() * (self.pattern.private_dim + self.pattern.beta_dim);
        let values: usize = self.values.arrays().into_iter().map(size_of_val).sum();
        starts + owners + lists + gradients + values
    }
}
