//! Turning a problem into its packed arrays.

mod border;
mod rows;
mod symmetry;

use crate::memory::copy_of;
use crate::packed::{Gradients, Packed, Pattern, Values};
use crate::{ArrowProblem, Result};
use gramlin_device_runtime::internal::Threads;

impl Packed {
    pub fn new(problem: &ArrowProblem, threads: &Threads) -> Result<Self> {
        let (rows, border) = (rows::pack(problem, threads)?, border::pack(problem)?);
        let pattern = Pattern {
            lane: problem.atoms.lane,
            beta_dim: problem.beta_dim(),
            private_dim: problem.private_dim(),
            max_row_order: rows.rows.iter().map(|row| row.order as usize).max().unwrap_or(0),
            tiles: copy_of(&problem.atoms.tiles)?,
            rows: rows.rows,
            term_starts: rows.term_starts,
            terms: rows.terms,
            use_starts: rows.use_starts,
            uses: rows.uses,
            block_starts: border.block_starts,
            blocks: border.blocks,
        };
        let values = Values {
            row_blocks: rows.row_blocks,
            jacobians: rows.jacobians,
            terms: rows.term_values,
            couplings: border.couplings,
            frames: border.frames,
        };
        let gradients = Gradients::new(&pattern, &problem.rows.gradient, &problem.beta_gradient)?;
        let packed = Self { pattern, values, gradients };
        symmetry::check(&packed, problem).map(|()| packed)
    }
}
