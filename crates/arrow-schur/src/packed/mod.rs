//! A system as flat arrays, which the CPU reads and the device receives as they are.
//!
//! β is cut into **tiles**: an atom, or an equal share of one that has more than
//! [`MAX_TILE_BASIS`] basis functions. A **term** is one row's part of B on one tile. Rows are
//! ordered by their tiles, so that neighbours read the same parts of β. Matrices are row-major, and
//! every offset counts elements and fits 32 bits.

mod gradients;
mod pattern;

pub(crate) use gradients::{Gradients, power_of_two_near};
pub(crate) use pattern::{
    Block, IDENTITY, Lane, MAX_JACOBI_ORDER, MAX_ROW_ORDER, MAX_TILE_BASIS, Pattern, Row, Term,
    Tile, Use,
};

use crate::Result;
use gramlin_core::internal::zeroed_vec;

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
    pub pattern: Pattern,
    pub values: Values,
    pub gradients: Gradients,
}

impl Values {
    pub fn arrays(&self) -> [&[f64]; 5] {
        [&self.row_blocks, &self.jacobians, &self.terms, &self.couplings, &self.frames]
    }
}

impl Packed {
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
            let (blocks, (_, channels)) = (self.pattern.blocks_between(index, index), tile.shape());
            for (at, entry) in diagonal[tile.range()].iter_mut().enumerate() {
                let place = [at / channels, at % channels];
                *entry = self.border_entry(blocks, place, place);
            }
        }
        Ok(diagonal)
    }

    /// The D of the row that the caller numbers `original`, and its order.
    pub fn row_block(&self, original: usize) -> (&[f64], usize) {
        let row = self.pattern.rows.iter().find(|row| row.original as usize == original);
        row.map_or((&[], 0), |row| (&self.values.row_blocks[row.block_range()], row.order as usize))
    }

    /// The size of the arrays.
    pub fn bytes(&self) -> usize {
        let Pattern { tiles, rows, terms, uses, blocks, .. } = &self.pattern;
        let starts = size_of::<u32>() * (rows.len() + 2 * tiles.len() + 3);
        let owners = size_of_val(&**tiles) + size_of_val(&**rows);
        let lists = size_of_val(&**terms) + size_of_val(&**uses) + size_of_val(&**blocks);
        let gradients = size_of::<f64>() * (self.pattern.private_dim + self.pattern.beta_dim);
        let values: usize = self.values.arrays().into_iter().map(size_of_val).sum();
        starts + owners + lists + gradients + values
    }
}
