//! The change of coordinates β = Tγ, and the penalty on γ. Its arithmetic is plain, so that all
//! machines agree.
//!
//! Where S dwarfs XᵀWX their sum has lost the data, which alone determine what lies in the null
//! space of S. Symmetric elimination moves the heavy part of S onto the diagonal, and there
//! Cholesky's method does not mind its size.

use crate::data::penalty::{self, dot};
use crate::{Penalty, Result};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use gramlin_linalg_gpu::internal::{Doubled, mirror_lower, penalty_rounding, zeros};

#[derive(Clone)]
pub(super) struct Basis {
    /// T, whose determinant is 1.
    vectors: Mat<f64>,
    /// T⁻ᵀ.
    duals: Mat<f64>,
    /// TᵀST, in the lower triangle.
    penalty: Mat<f64>,
    /// The columns of XT that are made in doubled precision. They stand after X, in this order.
    exact: Vec<usize>,
    /// For each of those, what it adds to the levels and then to the intercept, or nothing.
    lifts: Vec<Vec<f64>>,
    /// Whether elimination has mixed the other columns.
    pub(super) is_for_penalty: bool,
}

impl Basis {
    pub(super) fn identity(given: &Penalty, p: usize) -> Result<Self> {
        let (mut vectors, mut duals, mut penalty) = (zeros(p, p)?, zeros(p, p)?, zeros(p, p)?);
        for j in 0..p {
            (vectors[(j, j)], duals[(j, j)]) = (1.0, 1.0);
            (j..p).for_each(|i| penalty[(i, j)] = penalty::entry(given, i, j));
        }
        Ok(Self {
            vectors,
            duals,
            penalty,
            exact: Vec::new(),
            lifts: Vec::new(),
            is_for_penalty: false,
        })
    }

    /// Eliminates what outweighs `information`, the Gram's diagonal, in `factor` times the penalty.
    pub(super) fn for_penalty(given: &Penalty, factor: f64, information: &[f64]) -> Result<Self> {
        let p = information.len();
        let Self { mut vectors, mut duals, penalty: mut left, exact, lifts, .. } =
            Self::identity(given, p)?;
        left *= factor;
        let diagonal: Vec<f64> = (0..p).map(|j| left[(j, j)]).collect();
        let is_rounding = |vector: &[f64], entry: f64| is_rounding(&diagonal, vector, entry);

        let mut remaining: Vec<usize> = (0..p).collect();
        loop {
            let is_heavy = |&j: &usize| {
                left[(j, j)] > information[j] && !is_rounding(vectors.col_as_slice(j), left[(j, j)])
            };
            let share = |j: usize| left[(j, j)] / diagonal[j];
            let heavy = remaining.iter().copied().filter(is_heavy);
            let Some(k) = heavy.max_by(|&a, &b| share(a).total_cmp(&share(b))) else { break };
            remaining.retain(|&j| j != k);
            let column: Vec<f64> = (0..p).map(|i| left[(i.max(k), i.min(k))]).collect();
            let vector = vectors.col_as_slice(k).to_vec();
            for (at, &j) in remaining.iter().enumerate().filter(|&(_, &j)| column[j] != 0.0) {
                let multiple = column[j] / column[k];
                duals[(j, k)] = multiple;
                remaining[at..].iter().for_each(|&i| left[(i, j)] -= multiple * column[i]);
                let entries = vectors.col_as_slice_mut(j).iter_mut().zip(&vector);
                entries.for_each(|(entry, taken)| *entry -= multiple * taken);
            }
            clear(&mut left, k);
            left[(k, k)] = column[k];
        }
        // What rounding leaves in the null space of a heavy penalty would pass for a penalty.
        for j in remaining {
            if is_rounding(vectors.col_as_slice(j), left[(j, j)]) {
                clear(&mut left, j);
            }
        }
        Ok(Self { vectors, duals, penalty: left, exact, lifts, is_for_penalty: true })
    }

    /// [`Self::for_penalty`] for Σ RᵀR over the `roots`. The heaviest goes first, and each is judged on its
    /// own, so that a light term is not lost in the rounding of a heavy one on the same columns.
    pub(super) fn for_roots(mut roots: Vec<Mat<f64>>, information: &[f64]) -> Result<Self> {
        let p = information.len();
        let mut basis = Self { is_for_penalty: true, ..Self::identity(&Penalty::None, p)? };
        let heaviness = |root: &Mat<f64>| {
            let shares = squares(root).into_iter().zip(information).map(|(own, data)| own / data);
            shares.filter(|share| share.is_finite()).fold(0.0, f64::max)
        };
        roots.sort_by(|a, b| heaviness(b).total_cmp(&heaviness(a)));
        let (diagonals, mut remaining) =
            (Vec::from_iter(roots.iter().map(squares)), Vec::from_iter(0..p));
        for (term, diagonal) in diagonals.iter().enumerate() {
            loop {
                basis.clear_rounding(diagonal, &mut roots[term], remaining.iter().copied());
                let left = squares(&roots[term]);
                let heavy = remaining.iter().copied().filter(|&j| left[j] > information[j]);
                let share = |j: usize| left[j] / diagonal[j];
                let Some(k) = heavy.max_by(|&a, &b| share(a).total_cmp(&share(b))) else { break };
                remaining.retain(|&j| j != k);
                for &j in remaining.iter().filter(|&&j| left[j] > 0.0) {
                    let multiple =
                        dot(roots[term].col_as_slice(j), roots[term].col_as_slice(k)) / left[k];
                    basis.duals[(j, k)] = multiple;
                    for matrix in roots.iter_mut().chain([&mut basis.vectors]) {
                        (0..matrix.nrows())
                            .for_each(|i| matrix[(i, j)] -= multiple * matrix[(i, k)]);
                    }
                }
            }
        }
        for (i, j) in (0..p).flat_map(|j| (j..p).map(move |i| (i, j))) {
            basis.penalty[(i, j)] =
                roots.iter().map(|root| dot(root.col_as_slice(i), root.col_as_slice(j))).sum();
        }
        Ok(basis)
    }

    /// R with RᵀR the positive semidefinite `given`, and as many rows as that has rank.
    pub(super) fn root_of(given: &Penalty, order: usize) -> Result<Mat<f64>> {
        let Self { penalty, duals, .. } = Self::for_penalty(given, 1.0, &vec![0.0; order])?;
        let pivots = Vec::from_iter((0..order).filter(|&k| penalty[(k, k)] > 0.0));
        Ok(Mat::from_fn(pivots.len(), order, |row, j| {
            penalty[(pivots[row], pivots[row])].sqrt() * duals[(j, pivots[row])]
        }))
    }

    /// `root`·T, in which what the fit took for rounding is 0.
    pub(super) fn root_in(&self, root: &Mat<f64>) -> Mat<f64> {
        let entry = |i: usize, j: usize| Doubled::dot(self.vector(j), root.row(i).iter()).rounded();
        let mut mapped = Mat::from_fn(root.nrows(), root.ncols(), entry);
        self.clear_rounding(&squares(root), &mut mapped, 0..root.ncols());
        mapped
    }

    /// Zeroes those `columns` of R·T that are only rounding. `diagonal` is that of RᵀR.
    fn clear_rounding(
        &self,
        diagonal: &[f64],
        mapped: &mut Mat<f64>,
        columns: impl Iterator<Item = usize>,
    ) {
        for j in columns {
            let column = mapped.col_as_slice_mut(j);
            if is_rounding(diagonal, self.vector(j), dot(column, column)) {
                column.fill(0.0);
            }
        }
    }

    /// Replaces column j, the last in `combination`, where that has a 1. The column becomes exact,
    /// and gains `lift`.
    pub(super) fn replace(&mut self, combination: &[f64], mut lift: Vec<f64>) {
        self.add_lifts(combination, &mut lift);
        let (p, j) = (self.vectors.nrows(), combination.len() - 1);
        let vector = self.coefficients(combination);
        self.vectors.col_as_slice_mut(j).copy_from_slice(&vector);
        let dual = self.duals.col_as_slice(j).to_vec();
        for (i, multiple) in combination[..j].iter().enumerate() {
            self.duals
                .col_as_slice_mut(i)
                .iter_mut()
                .zip(&dual)
                .for_each(|(entry, dual)| *entry -= multiple * dual);
        }

        let diagonal: Vec<f64> = (0..p).map(|i| self.penalty[(i, i)]).collect();
        let pull: Vec<Doubled> =
            (0..p).map(|i| penalty::times(&self.penalty(), combination, i)).collect();
        let terms = pull.iter().zip(combination).map(|(&pull, &multiple)| pull * multiple);
        let own = terms.fold(Doubled::default(), |sum, term| sum + term).rounded();
        (0..p).for_each(|i| self.penalty[(i.max(j), i.min(j))] = pull[i].rounded());
        self.penalty[(j, j)] = own;
        if is_rounding(&diagonal, combination, own) {
            clear(&mut self.penalty, j);
        }
        match self.place_among_exact(j) {
            Some(place) => self.lifts[place] = lift,
            None => {
                self.exact.push(j);
                self.lifts.push(lift);
            }
        }
    }

    /// Each exact column with its lift, if they have any.
    pub(super) fn lifts(&self) -> impl Iterator<Item = (usize, &[f64])> {
        self.exact
            .iter()
            .zip(&self.lifts)
            .map(|(&j, lift)| (j, &**lift))
            .filter(|each| !each.1.is_empty())
    }

    /// Adds to the start of `tail` what γ, or its start, gives through the lifts.
    pub(super) fn add_lifts(&self, gamma: &[f64], tail: &mut [f64]) {
        for (multiple, lift) in self.lifts().filter_map(|(j, lift)| Some((gamma.get(j)?, lift))) {
            tail.iter_mut().zip(lift).for_each(|(sum, entry)| *sum += multiple * entry);
        }
    }

    /// Takes into each lift what a change of shift has `moved` its column by, so that the column stays.
    pub(super) fn lift_by(&mut self, moved: &mut [f64]) {
        for (&j, constant) in self
            .exact
            .iter()
            .zip(&mut self.lifts)
            .filter_map(|(j, lift)| Some((j, lift.last_mut()?)))
        {
            *constant += std::mem::take(&mut moved[j]);
        }
    }

    /// The parameters that give the same η with no basis.
    pub(super) fn plain(&self, parameters: &[f64]) -> Vec<f64> {
        let (gamma, tail) = parameters.split_at(self.vectors.nrows());
        let mut plain = [&self.coefficients(gamma), tail].concat();
        self.add_lifts(gamma, &mut plain[gamma.len()..]);
        plain
    }

    /// The transpose of [`Self::plain`], in place.
    pub(super) fn pull_back(&self, gradient: &mut [f64]) {
        let (of_columns, tail) = gradient.split_at_mut(self.vectors.nrows());
        let mut mapped: Vec<Doubled> =
            (0..of_columns.len()).map(|j| Doubled::dot(self.vector(j), &*of_columns)).collect();
        self.lifts().for_each(|(j, lift)| mapped[j] += Doubled::dot(lift, &*tail));
        of_columns.iter_mut().zip(mapped).for_each(|(to, from)| *to = from.rounded());
    }

    /// The penalty on γ.
    pub(super) fn penalty(&self) -> Penalty<'_> {
        Penalty::Matrix(self.penalty.as_ref())
    }

    /// Column j of T.
    pub(super) fn vector(&self, j: usize) -> &[f64] {
        self.vectors.col_as_slice(j)
    }

    pub(super) fn exact(&self) -> &[usize] {
        &self.exact
    }

    pub(super) fn place_among_exact(&self, j: usize) -> Option<usize> {
        self.exact.iter().position(|&exact| exact == j)
    }

    /// The exact columns of T, each with its lift below it.
    pub(super) fn exact_vectors(&self) -> Result<Mat<f64>> {
        let mut vectors =
            zeros(self.vectors.nrows() + self.lifts.first().map_or(0, Vec::len), self.exact.len())?;
        for (place, (&j, lift)) in self.exact.iter().zip(&self.lifts).enumerate() {
            vectors.col_as_slice_mut(place).copy_from_slice(&[self.vector(j), lift].concat());
        }
        Ok(vectors)
    }

    /// γ from β. What follows that is passed on.
    pub(super) fn parameters_in(&self, parameters: &[f64]) -> Vec<f64> {
        let p = self.duals.ncols();
        let products = (0..p).map(|j| dot(self.duals.col_as_slice(j), parameters));
        products.chain(parameters[p..].iter().copied()).collect()
    }

    /// β from γ, or from its start.
    pub(super) fn coefficients(&self, gamma: &[f64]) -> Vec<f64> {
        self.vectors.row_iter().map(|row| Doubled::dot(gamma, row.iter()).rounded()).collect()
    }

    /// The coefficients of X and of the exact columns.
    pub(super) fn of_columns(&self, gamma: &[f64]) -> Vec<f64> {
        let mut others = gamma.to_vec();
        self.exact.iter().for_each(|&j| others[j] = 0.0);
        self.coefficients(&others).into_iter().chain(self.exact.iter().map(|&j| gamma[j])).collect()
    }

    /// A sum of rows of XT, from that of X and the exact columns.
    pub(super) fn row_in(&self, row: &[f64]) -> Vec<f64> {
        let p = self.vectors.ncols();
        let mut mapped: Vec<f64> = (0..p).map(|j| dot(self.vector(j), row)).collect();
        self.exact.iter().zip(&row[p..]).for_each(|(&j, &entry)| mapped[j] = entry);
        mapped
    }

    /// The Gram of XT likewise, exactly symmetric.
    pub(super) fn gram_in(&self, gram: MatRef<f64>) -> Result<Mat<f64>> {
        let p = self.vectors.ncols();
        // A column of T that is not exact has few entries, unless a penalty ties many together.
        let mut terms: Vec<Vec<(usize, f64)>> = (0..p)
            .map(|j| {
                self.vector(j).iter().copied().enumerate().filter(|term| term.1 != 0.0).collect()
            })
            .collect();
        self.exact.iter().enumerate().for_each(|(place, &j)| terms[j] = vec![(p + place, 1.0)]);
        let mut mapped = zeros(p, p)?;
        for (j, across) in terms.iter().enumerate() {
            let mut column = vec![0.0; gram.nrows()];
            for &(k, factor) in across {
                column
                    .iter_mut()
                    .zip(gram.col(k).iter())
                    .for_each(|(sum, entry)| *sum += factor * entry);
            }
            (j..p).for_each(|i| {
                mapped[(i, j)] = terms[i].iter().map(|&(k, factor)| factor * column[k]).sum()
            });
        }
        mirror_lower(mapped.as_mut());
        Ok(mapped)
    }

    /// What the diagonal of that would be if nothing cancelled. Its rounding goes by this.
    pub(super) fn uncancelled(&self, gram: MatRef<f64>) -> Vec<f64> {
        let size =
            |j: usize| self.vector(j).iter().enumerate().map(|(i, t)| t * gram[(i, i)] * t).sum();
        let mut sizes: Vec<f64> = (0..self.vectors.ncols()).map(size).collect();
        self.exact.iter().for_each(|&j| sizes[j] = 0.0);
        sizes
    }

    /// L for β from `inner`, that for γ, by Givens rotations, which never form the Hessian.
    pub(super) fn lower_out(&self, inner: MatRef<f64>) -> Result<Mat<f64>> {
        let p = inner.nrows();
        let mut root = zeros(p, p)?;
        matmul(root.as_mut(), Accum::Replace, &self.duals, inner, 1.0, Par::Seq);
        let mut lower = zeros(p, p)?;
        for source in 0..p {
            let column = root.col_as_slice_mut(source);
            for j in 0..p {
                if column[j] == 0.0 {
                    continue;
                }
                let length = lower[(j, j)].hypot(column[j]);
                let (cos, sin) = (lower[(j, j)] / length, column[j] / length);
                for (kept, rest) in lower.col_as_slice_mut(j).iter_mut().zip(&mut *column).skip(j) {
                    (*kept, *rest) = (cos * *kept + sin * *rest, cos * *rest - sin * *kept);
                }
            }
        }
        Ok(lower)
    }

    /// T.
    pub(super) fn vectors(&self) -> MatRef<'_, f64> {
        self.vectors.as_ref()
    }
}

/// Whether `entry`, a penalty's value at `vector`, is only the rounding of its entries.
fn is_rounding(diagonal: &[f64], vector: &[f64], entry: f64) -> bool {
    let rounding = penalty_rounding(diagonal.len());
    entry <= vector.iter().zip(diagonal).map(|(t, s)| rounding * s * t * t).sum::<f64>()
}

fn squares(root: &Mat<f64>) -> Vec<f64> {
    (0..root.ncols()).map(|j| dot(root.col_as_slice(j), root.col_as_slice(j))).collect()
}

fn clear(lower: &mut Mat<f64>, j: usize) {
    (0..lower.nrows()).for_each(|i| lower[(i.max(j), i.min(j))] = 0.0);
}
