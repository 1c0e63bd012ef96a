//! A seeded weighted least-squares problem, and checks of its results that cost O(np).

use anyhow::{Result, ensure};
use faer::{MatMut, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_testkit::{Rng, column};
use std::fmt;

/// Far above rounding, and far below the effect of losing one row in ten million.
const TOLERANCE: f64 = 1e-10;

#[derive(Clone, Copy)]
pub enum Layout {
    ColumnMajor,
    RowMajor,
}

impl Layout {
    pub const BOTH: [Self; 2] = [Self::ColumnMajor, Self::RowMajor];

    pub fn view(self, entries: &[f64], (n, p): (usize, usize)) -> MatRef<'_, f64> {
        match self {
            Self::ColumnMajor => MatRef::from_column_major_slice(entries, n, p),
            Self::RowMajor => MatRef::from_row_major_slice(entries, n, p),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ColumnMajor => "column-major",
            Self::RowMajor => "row-major",
        })
    }
}

pub struct Problem {
    pub shape: (usize, usize),
    /// Positive, so that peers may take their square roots.
    pub weights: Vec<f64>,
    /// The Gram times `solution`.
    pub rhs: Vec<f64>,
    /// No entry is near zero, so an error anywhere in a Gram shows in its product with this.
    solution: Vec<f64>,
    by_rows: Vec<f64>,
    by_columns: Vec<f64>,
}

impl Problem {
    pub fn new(shape: (usize, usize)) -> Self {
        Self::seeded(shape, 1)
    }

    pub fn seeded(shape @ (n, p): (usize, usize), seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let (by_rows, weights, solution) = (rng.vector(n * p), rng.weights(n), rng.weights(p));
        let x = Layout::RowMajor.view(&by_rows, shape);
        let mut by_columns = vec![0.0; n * p];
        MatMut::from_column_major_slice_mut(&mut by_columns, n, p).copy_from(x);
        let rhs = apply(Layout::ColumnMajor.view(&by_columns, shape), &weights, x, &solution);
        Self { shape, weights, rhs, solution, by_rows, by_columns }
    }

    pub fn entries(&self, layout: Layout) -> &[f64] {
        match layout {
            Layout::RowMajor => &self.by_rows,
            Layout::ColumnMajor => &self.by_columns,
        }
    }

    pub fn x(&self, layout: Layout) -> MatRef<'_, f64> {
        layout.view(self.entries(layout), self.shape)
    }

    pub fn check_gram(&self, gram: MatRef<'_, f64>) -> Result<()> {
        ensure!(gram.shape() == (self.shape.1, self.shape.1), "the Gram has the wrong shape");
        check_close("the Gram times a vector", &reference::mul(gram, &self.solution), &self.rhs)
    }

    /// Checks Xᵀ diag(weights) Y, where Y is the matrix of `other`.
    pub fn check_product(
        &self,
        other: &Self,
        weights: &[f64],
        product: MatRef<'_, f64>,
    ) -> Result<()> {
        ensure!(
            product.shape() == (self.shape.1, other.shape.1),
            "the product has the wrong shape"
        );
        let found = reference::mul(product, &other.solution);
        let expected =
            apply(self.x(Layout::ColumnMajor), weights, other.x(Layout::RowMajor), &other.solution);
        check_close("the product times a vector", &found, &expected)
    }

    /// Checks the solution of the unpenalised normal equations for `rhs`.
    pub fn check_solution(&self, found: &[f64]) -> Result<()> {
        check_close("the solution", found, &self.solution)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.shape.0, self.shape.1)
    }
}

/// Xᵀ diag(weights) Y v.
fn apply(x: MatRef<'_, f64>, weights: &[f64], y: MatRef<'_, f64>, v: &[f64]) -> Vec<f64> {
    let mut fitted = reference::mul(y, v);
    fitted.iter_mut().zip(weights).for_each(|(fitted, weight)| *fitted *= weight);
    reference::transpose_mul(x, &fitted)
}

pub fn check_close(what: &str, found: &[f64], expected: &[f64]) -> Result<()> {
    ensure!(found.len() == expected.len(), "{what} has the wrong length");
    let allowed = TOLERANCE * column(expected).norm_max();
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (found - expected).abs() <= allowed;
        ensure!(close, "{what} is wrong: entry {index} is {found:e}, not {expected:e}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checks_accept_the_reference_and_refuse_one_wrong_entry() {
        let problem = Problem::new((50, 4));
        let gram = reference::gram(problem.x(Layout::ColumnMajor), &problem.weights);
        let solution = reference::spd_solve(gram.as_ref(), column(&problem.rhs)).unwrap();
        for (error, accepted) in [(0.0, true), (1e-7, false), (f64::NAN, false)] {
            let (mut gram, mut solution) = (gram.clone(), solution.col_as_slice(0).to_vec());
            gram[(1, 3)] += error;
            solution[2] += error;
            assert_eq!(problem.check_gram(gram.as_ref()).is_ok(), accepted);
            assert_eq!(problem.check_solution(&solution).is_ok(), accepted);
        }
    }
}
