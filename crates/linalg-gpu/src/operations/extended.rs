//! A design with a few more columns, which the host holds.

use super::Operations;
use crate::blocks::{Coupling, Levels};
use crate::design::RowRun;
use crate::matrix::zeros;
use crate::symmetric::mirror_lower;
use crate::{Design, Executor, Result};
use faer::{Mat, MatRef};

/// The columns of a design, and then those of a matrix with as many rows.
pub struct Extended<'a> {
    first: &'a dyn Operations,
    more: MatRef<'a, f64>,
}

impl<'a> Extended<'a> {
    #[allow(missing_docs)]
    pub fn new(first: &'a dyn Operations, more: MatRef<'a, f64>) -> Self {
        Self { first, more }
    }

    fn second(&self) -> Design<'a> {
        RowRun::new(self.more, None).as_design(self.executor())
    }
}

impl Operations for Extended<'_> {
    fn nrows(&self) -> usize {
        self.first.nrows()
    }

    fn ncols(&self) -> usize {
        self.first.ncols() + self.more.ncols()
    }

    fn executor(&self) -> &Executor {
        self.first.executor()
    }

    fn mul(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let (first, second) = beta.split_at(self.first.ncols());
        let mut product = self.first.mul(first)?;
        product.iter_mut().zip(self.second().mul(second)?).for_each(|(sum, term)| *sum += term);
        Ok(product)
    }

    fn transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>> {
        Ok([self.first.transpose_mul(v)?, self.second().transpose_mul(v)?].concat())
    }

    fn levels(&self) -> Option<Levels<'_>> {
        self.first.levels()
    }

    fn coupling(&self, weights: &[f64]) -> Result<Option<Coupling>> {
        let Some((mut coupling, levels)) = self.first.coupling(weights)?.zip(self.levels()) else {
            return Ok(None);
        };
        coupling.more = zeros(levels.count, self.more.ncols())?;
        for (j, column) in self.more.col_iter().enumerate() {
            coupling
                .more
                .col_as_slice_mut(j)
                .copy_from_slice(&levels.sums(|row| weights[row] * column[row])?);
        }
        Ok(Some(coupling))
    }

    fn gram(&self, weights: &[f64]) -> Result<Mat<f64>> {
        let (p, mut gram) = (self.first.ncols(), zeros(self.ncols(), self.ncols())?);
        gram.get_mut(..p, ..p).copy_from(self.first.gram(weights)?);
        gram.get_mut(p.., p..).copy_from(self.second().gram(weights)?);
        self.first.cross(weights, self.more, gram.get_mut(p.., ..p).transpose_mut())?;
        mirror_lower(gram.as_mut());
        Ok(gram)
    }
}
