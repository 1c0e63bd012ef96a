//! Ridge regression by its definition: one plain solve for each fit.

use faer::{ColRef, Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_testkit::{Rng, Scaled, expect};

#[derive(Clone)]
pub struct Problem {
    pub x: Mat<f64>,
    pub y: Mat<f64>,
    pub weights: Vec<f64>,
    pub has_intercept: bool,
    pub scales: bool,
}

impl Problem {
    /// Columns of several sizes and offsets, and targets that depend on the first.
    pub fn new(seed: u64, [rows, columns, targets]: [usize; 3]) -> Self {
        let mut rng = Rng::new(seed);
        let x =
            Mat::from_fn(rows, columns, |_, j| (1 + j % 3) as f64 * rng.signed() + (j % 2) as f64);
        let signal = |i: usize| if columns > 0 { x[(i, 0)] } else { 0.0 };
        let y = Mat::from_fn(rows, targets, |i, j| j as f64 + signal(i) + rng.signed());
        Self { weights: rng.weights(rows), x, y, has_intercept: true, scales: false }
    }

    pub fn ridge<'a>(&'a self, lambdas: &'a [f64]) -> gramlin_regression::Ridge<'a> {
        let ridge = gramlin_regression::Ridge::new(lambdas).weights(&self.weights);
        ridge.intercept(self.has_intercept).scale(self.scales)
    }

    /// The weights, with 0 for the rows that are `held_out`.
    pub fn without(&self, held_out: impl Fn(usize) -> bool) -> Vec<f64> {
        (0..self.x.nrows()).map(|i| if held_out(i) { 0.0 } else { self.weights[i] }).collect()
    }

    /// X, with a last column of ones if there is an intercept.
    fn augmented(&self) -> Mat<f64> {
        let (n, p) = self.x.shape();
        let entry = |i, j| if j < p { self.x[(i, j)] } else { 1.0 };
        Mat::from_fn(n, p + usize::from(self.has_intercept), entry)
    }

    /// The penalised normal matrix under `weights`, with the scales that `scaling` gives.
    fn hessian(&self, weights: &[f64], scaling: &[f64], lambda: f64) -> Mat<f64> {
        let mut hessian = reference::gram(self.augmented().as_ref(), weights);
        for (j, column) in self.x.col_iter().enumerate() {
            let mean = |of: &dyn Fn(f64) -> f64| {
                let sum: f64 = column.iter().zip(scaling).map(|(&x, w)| w * of(x)).sum();
                sum / scaling.iter().sum::<f64>()
            };
            let centre = if self.has_intercept { mean(&|x| x) } else { 0.0 };
            hessian[(j, j)] +=
                lambda * if self.scales { mean(&|x| (x - centre).powi(2)) } else { 1.0 };
        }
        hessian
    }

    /// A column for each target: the coefficients, and then any intercept.
    pub fn solve(&self, weights: &[f64], scaling: &[f64], lambda: f64) -> Mat<f64> {
        let rhs = reference::xt_diag_y(self.augmented().as_ref(), weights, self.y.as_ref());
        reference::spd_solve(self.hessian(weights, scaling, lambda).as_ref(), rhs.as_ref()).unwrap()
    }

    /// A term's error is relative to the size at which it alone would match its target.
    pub fn terms(&self, solved: &Mat<f64>, lambda: f64, target: usize) -> Scaled {
        let hessian = self.hessian(&self.weights, &self.weights, lambda);
        let squares = reference::gram(self.y.subcols(target, 1), &self.weights)[(0, 0)];
        expect::scaled_vector(solved.col_as_slice(target), |j| (squares / hessian[(j, j)]).sqrt())
    }

    pub fn fitted(&self, terms: MatRef<f64>) -> Mat<f64> {
        reference::gemm(self.augmented().as_ref(), terms)
    }

    pub fn edf(&self, lambda: f64) -> f64 {
        let hessian = self.hessian(&self.weights, &self.weights, lambda);
        let leverages = reference::leverages(hessian.as_ref(), self.augmented().as_ref()).unwrap();
        leverages.iter().zip(&self.weights).map(|(leverage, weight)| leverage * weight).sum()
    }

    /// Each row's prediction by the fit without its fold, which finds its own scales if it `rescales`.
    pub fn out_of_fold(&self, labels: &[usize], rescales: bool, lambda: f64) -> Mat<f64> {
        let mut predictions = Mat::zeros(self.y.nrows(), self.y.ncols());
        for fold in 0..=*labels.iter().max().unwrap() {
            let weights = self.without(|i| labels[i] == fold);
            let scaling = if rescales { &weights } else { &self.weights };
            let fitted = self.fitted(self.solve(&weights, scaling, lambda).as_ref());
            for i in (0..labels.len()).filter(|&i| labels[i] == fold) {
                predictions.row_mut(i).copy_from(fitted.row(i));
            }
        }
        predictions
    }

    /// A prediction may be near 0, but its error is relative to its target's root mean square.
    pub fn predictions(&self, values: MatRef<f64>, target_of: impl Fn(usize) -> usize) -> Scaled {
        let size = |y: ColRef<f64>| y.norm_l2() / (y.nrows() as f64).sqrt();
        let sizes: Vec<f64> = self.y.col_iter().map(size).collect();
        expect::scaled(values, |_, j| sizes[target_of(j)])
    }

    pub fn squares(&self, predictions: &Mat<f64>, target: usize) -> f64 {
        let error = |i: usize| self.y[(i, target)] - predictions[(i, target)];
        self.weights.iter().enumerate().map(|(i, weight)| weight * error(i).powi(2)).sum()
    }

    pub fn mean_square(&self, predictions: &Mat<f64>, target: usize) -> f64 {
        self.squares(predictions, target) / self.weights.iter().sum::<f64>()
    }
}
