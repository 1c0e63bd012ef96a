//! A least-squares problem in residual blocks, spelled out as one Jacobian.

use crate::{gram, transpose_mul};
use faer::Mat;
use std::ops::Range;

/// The unknowns are every row's in order, and then every atom's. Small matrices are row-major.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct PlainResiduals {
    pub row_sizes: Vec<usize>,
    pub atom_sizes: Vec<usize>,
    pub held_rows: Vec<usize>,
    pub held_atoms: Vec<usize>,
    pub blocks: Vec<PlainBlock>,
}

/// Residuals, with a Jacobian for the row and then one for each atom in turn.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct PlainBlock {
    pub row: Option<usize>,
    pub atoms: Vec<usize>,
    pub residual: Vec<f64>,
    pub row_jacobian: Vec<f64>,
    pub atom_jacobians: Vec<f64>,
}

impl PlainResiduals {
    /// A row's place among the unknowns.
    pub fn row_range(&self, row: usize) -> Range<usize> {
        let start = self.row_sizes[..row].iter().sum();
        start..start + self.row_sizes[row]
    }

    /// An atom's place among the unknowns.
    pub fn atom_range(&self, atom: usize) -> Range<usize> {
        let start = self.row_sizes.iter().chain(&self.atom_sizes[..atom]).sum();
        start..start + self.atom_sizes[atom]
    }

    /// The unknowns that are not held.
    pub fn free(&self) -> Vec<usize> {
        let rows = (0..self.row_sizes.len()).filter(|row| !self.held_rows.contains(row));
        let atoms = (0..self.atom_sizes.len()).filter(|atom| !self.held_atoms.contains(atom));
        let rows = rows.flat_map(|row| self.row_range(row));
        rows.chain(atoms.flat_map(|atom| self.atom_range(atom))).collect()
    }

    /// r.
    pub fn residuals(&self) -> Vec<f64> {
        self.blocks.iter().flat_map(|block| block.residual.iter().copied()).collect()
    }

    /// J, with a column for each unknown that is not held.
    pub fn jacobian(&self) -> Mat<f64> {
        let unknowns = self.row_sizes.iter().chain(&self.atom_sizes).sum();
        let (mut whole, mut first) = (Mat::<f64>::zeros(self.residuals().len(), unknowns), 0);
        for block in &self.blocks {
            let lines = first..first + block.residual.len();
            let ranges = block.row.map(|row| self.row_range(row)).into_iter();
            let ranges = ranges.chain(block.atoms.iter().map(|&atom| self.atom_range(atom)));
            let places = ranges.flat_map(|range| {
                lines.clone().flat_map(move |i| range.clone().map(move |j| (i, j)))
            });
            for (place, entry) in places.zip(block.row_jacobian.iter().chain(&block.atom_jacobians))
            {
                whole[place] += entry;
            }
            first = lines.end;
        }
        let free = self.free();
        Mat::from_fn(whole.nrows(), free.len(), |i, j| whole[(i, free[j])])
    }

    /// JᵀJ and Jᵀr.
    pub fn normal_equations(&self) -> (Mat<f64>, Vec<f64>) {
        let (jacobian, residuals) = (self.jacobian(), self.residuals());
        let ones = vec![1.0; residuals.len()];
        (gram(jacobian.as_ref(), &ones), transpose_mul(jacobian.as_ref(), &residuals))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn repeats_add_and_held_unknowns_have_no_column() {
        let block = PlainBlock {
            row: Some(0),
            atoms: vec![1, 0, 1],
            residual: vec![1.0, 2.0],
            row_jacobian: vec![1.0, 0.0],
            atom_jacobians: vec![1.0, 2.0, 9.0, 9.0, 3.0, 4.0],
        };
        let (row_sizes, atom_sizes, blocks) = (vec![1], vec![1, 1], vec![block]);
        let plain = PlainResiduals {
            row_sizes,
            atom_sizes,
            blocks,
            held_atoms: vec![0],
            ..Default::default()
        };
        assert_eq!(plain.jacobian(), mat![[1.0, 4.0], [0.0, 6.0]]);
        assert_eq!(plain.normal_equations(), (mat![[1.0, 4.0], [4.0, 52.0]], vec![1.0, 16.0]));
    }
}
