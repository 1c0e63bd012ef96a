//! Seeded least-squares problems in residual blocks.

use crate::Rng;
use gramlin_arrow_schur::{Executor, ResidualProblem, Result};
use gramlin_cpu_reference::{PlainBlock, PlainResiduals};

/// The sizes of a problem like bundle adjustment, with a prior on each unknown.
#[derive(Clone, Debug)]
pub struct BundleShape {
    /// The size of each row.
    pub rows: Vec<usize>,
    /// The size of each atom.
    pub atoms: Vec<usize>,
    /// The blocks of each row, each on one atom. Two may share it.
    pub views: usize,
    /// A row's atoms are among this many neighbours.
    pub window: usize,
    /// Blocks on up to three neighbouring atoms, which may repeat, and half of them on no row.
    pub links: usize,
    /// Different seeds give different patterns.
    pub seed: u64,
}

impl BundleShape {
    /// The problem. `values` seeds its values alone.
    pub fn generate(&self, values: u64) -> PlainResiduals {
        let (mut rng, mut entries) = (Rng::new(self.seed), Rng::new(!values));
        let mut below = |limit: usize| rng.bits() as usize % limit;
        let (rows, atoms) = (self.rows.len(), self.atoms.len());
        let mut places = Vec::new();
        for index in 0..rows * self.views + self.links {
            let (row, is_link) = (index % rows, index >= rows * self.views);
            let count = if is_link { below(4) } else { 1 };
            let near =
                (0..count).map(|_| (row * 7 + below(self.window)) % atoms).collect::<Vec<_>>();
            let len = if is_link { below(6) } else { 2 };
            places.push((len, (!is_link || index % 2 == 0).then_some(row), near));
        }
        let mut blocks: Vec<_> = places
            .into_iter()
            .map(|(len, row, atoms)| PlainBlock {
                residual: entries.vector(len),
                row_jacobian: entries.vector(len * row.map_or(0, |row| self.rows[row])),
                atom_jacobians: entries
                    .vector(atoms.iter().map(|&atom| len * self.atoms[atom]).sum()),
                row,
                atoms,
            })
            .collect();
        let identity =
            |size: usize| (0..size * size).map(|at| f64::from(at % (size + 1) == 0)).collect();
        blocks.extend(self.rows.iter().enumerate().map(|(row, &size)| PlainBlock {
            row: Some(row),
            atoms: Vec::new(),
            residual: vec![0.0; size],
            row_jacobian: identity(size),
            atom_jacobians: Vec::new(),
        }));
        blocks.extend(self.atoms.iter().enumerate().map(|(atom, &size)| PlainBlock {
            row: None,
            atoms: vec![atom],
            residual: entries.vector(size),
            row_jacobian: Vec::new(),
            atom_jacobians: identity(size),
        }));
        let (row_sizes, atom_sizes) = (self.rows.clone(), self.atoms.clone());
        PlainResiduals { row_sizes, atom_sizes, blocks, ..Default::default() }
    }
}

/// The solver's description of `plain`.
///
/// # Errors
/// When the solver refuses a piece.
pub fn describe_residuals(plain: &PlainResiduals) -> Result<ResidualProblem> {
    let mut problem = ResidualProblem::new(&plain.row_sizes, &plain.atom_sizes)?;
    for block in &plain.blocks {
        problem.push_block(block.residual.len(), block.row, &block.atoms)?;
    }
    plain.held_rows.iter().try_for_each(|&row| problem.hold_row(row))?;
    plain.held_atoms.iter().try_for_each(|&atom| problem.hold_atom(atom))?;
    problem.evaluate(&Executor::cpu(), |index, block| {
        let given = &plain.blocks[index];
        block.residual.copy_from_slice(&given.residual);
        block.row_jacobian.copy_from_slice(&given.row_jacobian);
        block.atom_jacobians.copy_from_slice(&given.atom_jacobians);
    })?;
    Ok(problem)
}
