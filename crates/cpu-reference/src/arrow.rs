//! An arrow system, entry by entry. Small matrices are row-major, and ridges are `[ρ_t, ρ_β]`.

use crate::{gemm, inverse, log_det, spd_solve};
use faer::{Mat, MatRef};

/// The whole system is H·(t, β) = −g, with every row's unknowns in order and then β.
#[derive(Clone, Debug)]
pub struct PlainArrow {
    /// The parts of β, in order.
    pub atoms: Vec<Atom>,
    /// The private blocks.
    pub rows: Vec<ArrowRow>,
    /// An atom and a P, which enters C as P ⊗ I.
    pub smooth_blocks: Vec<(usize, Vec<f64>)>,
    /// The rest of C.
    pub blocks: Vec<BorderBlock>,
    /// g_β.
    pub beta_gradient: Vec<f64>,
}

/// A `basis × channels` matrix within β.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Atom {
    pub offset: usize,
    pub basis: usize,
    pub channels: usize,
}

/// One row's D, g and B.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct ArrowRow {
    pub block: Vec<f64>,
    pub gradient: Vec<f64>,
    pub cross: Cross,
}

/// A row's B.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Cross {
    /// Each pair puts its weight times the Jacobian in the columns from its base on.
    Sparse { a_phi: Vec<(usize, f64)>, local_jac: Vec<f64> },
    /// The columns of these atoms, side by side.
    Active { atoms: Vec<usize>, values: Vec<f64> },
}

/// G ⊗ W at a pair of atoms. With no frame, W is the identity.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct BorderBlock {
    pub atoms: (usize, usize),
    pub coupling: Vec<f64>,
    pub frame: Option<Vec<f64>>,
}

impl Atom {
    /// Lays out atoms of these basis functions and channels, one after another.
    pub fn list(shapes: impl IntoIterator<Item = (usize, usize)>) -> Vec<Self> {
        let mut end = 0;
        let place = |(basis, channels)| {
            let offset = end;
            end += basis * channels;
            Self { offset, basis, channels }
        };
        shapes.into_iter().map(place).collect()
    }
}

impl PlainArrow {
    /// k.
    pub fn beta_dim(&self) -> usize {
        self.beta_gradient.len()
    }

    /// The rows' gradients, one after another.
    pub fn row_gradients(&self) -> Vec<f64> {
        self.rows.iter().flat_map(|row| row.gradient.iter().copied()).collect()
    }

    /// A row's B in full.
    pub fn dense_cross(&self, row: &ArrowRow) -> Vec<f64> {
        let mut cross = vec![0.0; row.gradient.len() * self.beta_dim()];
        self.cross_terms(row, |i, j, term| cross[i * self.beta_dim() + j] += term);
        cross
    }

    /// H.
    pub fn whole(&self, ridges: [f64; 2]) -> Mat<f64> {
        let private_dim = self.row_gradients().len();
        let mut whole = Mat::zeros(private_dim + self.beta_dim(), private_dim + self.beta_dim());
        let mut start = 0;
        for row in &self.rows {
            let order = row.gradient.len();
            whole.submatrix_mut(start, start, order, order).copy_from(ridged(row, ridges));
            self.cross_terms(row, |i, j, term| {
                whole[(start + i, private_dim + j)] += term;
                whole[(private_dim + j, start + i)] += term;
            });
            start += order;
        }
        self.border_terms(ridges, |i, j, term| whole[(private_dim + i, private_dim + j)] += term);
        whole
    }

    /// t and β from one Cholesky factorization of H, or its failed pivot.
    pub fn solve(&self, ridges: [f64; 2]) -> Result<(Vec<f64>, Vec<f64>), usize> {
        let gradient = [self.row_gradients(), self.beta_gradient.clone()].concat();
        let solution = spd_solve(self.whole(ridges).as_ref(), column(&gradient))?;
        let mut t: Vec<f64> = solution.col(0).iter().map(|entry| -entry).collect();
        let beta = t.split_off(t.len() - self.beta_dim());
        Ok((t, beta))
    }

    /// ln det H, or the failed pivot.
    pub fn log_det(&self, ridges: [f64; 2]) -> Result<f64, usize> {
        log_det(self.whole(ridges).as_ref())
    }

    /// S, from the blocks of H. The row blocks must be positive definite.
    pub fn schur(&self, ridges: [f64; 2]) -> Mat<f64> {
        let whole = self.whole(ridges);
        let private_dim = whole.nrows() - self.beta_dim();
        let (a, b, _, c) = whole.split_at(private_dim, private_dim);
        c - gemm(b.transpose(), spd_solve(a, b).expect("positive definite rows").as_ref())
    }

    /// Sx, with no large matrix. The row blocks must be positive definite.
    pub fn schur_mul(&self, ridges: [f64; 2], x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.beta_dim()];
        self.border_terms(ridges, |i, j, term| product[i] += term * x[j]);
        for row in &self.rows {
            let solved = solve_row(row, ridges, &self.cross_mul(row, x));
            self.cross_terms(row, |i, j, term| product[j] -= term * solved[i]);
        }
        product
    }

    /// The right-hand side of Sβ. The row blocks must be positive definite.
    pub fn reduced_rhs(&self, ridges: [f64; 2]) -> Vec<f64> {
        let mut rhs: Vec<f64> = self.beta_gradient.iter().map(|entry| -entry).collect();
        for row in &self.rows {
            let solved = solve_row(row, ridges, &row.gradient);
            self.cross_terms(row, |i, j, term| rhs[j] += term * solved[i]);
        }
        rhs
    }

    /// The t that goes with `beta`. The row blocks must be positive definite.
    pub fn back_substitute(&self, ridges: [f64; 2], beta: &[f64]) -> Vec<f64> {
        let solve = |row: &ArrowRow| {
            let pairs = row.gradient.iter().zip(self.cross_mul(row, beta));
            solve_row(row, ridges, &pairs.map(|(g, product)| -g - product).collect::<Vec<_>>())
        };
        self.rows.iter().flat_map(solve).collect()
    }

    /// |C||x| + |B|ᵀ|D⁻¹||B||x|: the sizes of the terms of [`schur_mul`](Self::schur_mul).
    pub fn schur_mul_scales(&self, ridges: [f64; 2], x: &[f64]) -> Vec<f64> {
        let mut scales = vec![0.0; self.beta_dim()];
        self.border_terms(ridges, |i, j, term| scales[i] += (term * x[j]).abs());
        for row in &self.rows {
            let solved = self.row_scales(row, ridges, &vec![0.0; row.gradient.len()], x);
            self.cross_terms(row, |i, j, term| scales[j] += term.abs() * solved[i]);
        }
        scales
    }

    /// |D⁻¹|(|g| + |B||β|): the sizes of the terms of [`back_substitute`](Self::back_substitute).
    pub fn back_substitute_scales(&self, ridges: [f64; 2], beta: &[f64]) -> Vec<f64> {
        self.rows.iter().flat_map(|row| self.row_scales(row, ridges, &row.gradient, beta)).collect()
    }

    /// ‖b − Sβ‖ / ‖b‖.
    pub fn relative_residual(&self, ridges: [f64; 2], beta: &[f64]) -> f64 {
        let rhs = self.reduced_rhs(ridges);
        (column(&rhs) - column(&self.schur_mul(ridges, beta))).norm_l2() / column(&rhs).norm_l2()
    }

    /// |D⁻¹|(|g| + |B||x|).
    fn row_scales(&self, row: &ArrowRow, ridges: [f64; 2], g: &[f64], x: &[f64]) -> Vec<f64> {
        let mut sizes: Vec<f64> = g.iter().map(|entry| entry.abs()).collect();
        self.cross_terms(row, |i, j, term| sizes[i] += (term * x[j]).abs());
        let inverse = inverse(ridged(row, ridges).as_ref()).expect("positive definite rows");
        inverse
            .col_iter()
            .map(|line| line.iter().zip(&sizes).map(|(a, size)| a.abs() * size).sum())
            .collect()
    }

    fn cross_mul(&self, row: &ArrowRow, x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; row.gradient.len()];
        self.cross_terms(row, |i, j, term| product[i] += term * x[j]);
        product
    }

    /// Visits the terms that add up to B, each with its row and column.
    fn cross_terms(&self, row: &ArrowRow, mut visit: impl FnMut(usize, usize, f64)) {
        let order = row.gradient.len();
        for i in 0..order {
            match &row.cross {
                Cross::Sparse { a_phi, local_jac } => {
                    let channels = local_jac.len() / order;
                    for &(base, weight) in a_phi {
                        for c in 0..channels {
                            visit(i, base + c, weight * local_jac[i * channels + c]);
                        }
                    }
                }
                Cross::Active { atoms, values } => {
                    let atoms = atoms.iter().map(|&atom| self.atoms[atom]);
                    let columns = atoms.flat_map(|a| a.offset..a.offset + a.basis * a.channels);
                    for (j, &value) in columns.zip(&values[i * values.len() / order..]) {
                        visit(i, j, value);
                    }
                }
            }
        }
    }

    /// Visits the terms that add up to C + ρ_β I.
    fn border_terms(&self, [_, ridge]: [f64; 2], mut visit: impl FnMut(usize, usize, f64)) {
        (0..self.beta_dim()).for_each(|j| visit(j, j, ridge));
        let smooth = self.smooth_blocks.iter().map(|(atom, p)| ((*atom, *atom), p, &None));
        let others = self.blocks.iter().map(|block| (block.atoms, &block.coupling, &block.frame));
        for ((a, b), coupling, frame) in smooth.chain(others) {
            let (a, b) = (self.atoms[a], self.atoms[b]);
            for (at, &g) in coupling.iter().enumerate() {
                let i = a.offset + at / b.basis * a.channels;
                let j = b.offset + at % b.basis * b.channels;
                match frame {
                    None => (0..a.channels).for_each(|c| visit(i + c, j + c, g)),
                    Some(frame) => {
                        for (at, w) in frame.iter().enumerate() {
                            visit(i + at / b.channels, j + at % b.channels, g * w);
                        }
                    }
                }
            }
        }
    }
}

fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

fn ridged(row: &ArrowRow, [ridge, _]: [f64; 2]) -> Mat<f64> {
    let order = row.gradient.len();
    Mat::from_fn(order, order, |i, j| row.block[i * order + j] + if i == j { ridge } else { 0.0 })
}

fn solve_row(row: &ArrowRow, ridges: [f64; 2], rhs: &[f64]) -> Vec<f64> {
    let solved = spd_solve(ridged(row, ridges).as_ref(), column(rhs));
    solved.expect("positive definite rows").col_as_slice(0).to_vec()
}
