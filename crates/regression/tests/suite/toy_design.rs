//! A design that stores no matrix, and has only the three products.

use faer::Mat;
use gramlin_linalg_gpu::internal::{Collective, Operations};
use gramlin_regression::{
    Criterion, Design, DesignMatrix, Executor, Family, Folds, Glm, LeastSquares, Result, Ridge,
    RidgeForm,
};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, executors, expect};

const LEVELS: usize = 4;

/// An indicator for each level but the first, and then a trend.
struct Toy {
    executor: Executor,
    levels: Vec<usize>,
}

impl Toy {
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let indicator = self.levels[row].checked_sub(1).map(|column| (column, 1.0));
        indicator.into_iter().chain([(LEVELS - 1, row as f64 / 16.0)])
    }
}

impl Operations for Toy {
    fn nrows(&self) -> usize {
        self.levels.len()
    }

    fn ncols(&self) -> usize {
        LEVELS
    }

    fn executor(&self) -> &Executor {
        &self.executor
    }

    fn mul(&self, beta: &[f64]) -> Result<Vec<f64>> {
        Ok((0..self.nrows()).map(|i| self.row(i).map(|(j, x)| x * beta[j]).sum()).collect())
    }

    fn transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>> {
        let mut product = vec![0.0; LEVELS];
        v.iter().enumerate().for_each(|(i, v)| self.row(i).for_each(|(j, x)| product[j] += x * v));
        Ok(product)
    }

    fn gram(&self, weights: &[f64]) -> Result<Mat<f64>> {
        let mut gram = Mat::zeros(LEVELS, LEVELS);
        for (i, weight) in weights.iter().enumerate() {
            self.row(i)
                .for_each(|(j, a)| self.row(i).for_each(|(k, b)| gram[(j, k)] += a * b * weight));
        }
        Ok(gram)
    }
}

impl Collective for Toy {}

impl DesignMatrix for Toy {
    type Local = Self;

    fn local(&self) -> &Self {
        self
    }
}

/// The toy, its matrix, responses from 0 to 1, and weights.
fn sample() -> (Toy, Mat<f64>, Vec<f64>, Vec<f64>) {
    let (n, mut rng) = (50, Rng::new(1));
    let toy = Toy {
        executor: Executor::cpu(),
        levels: (0..n).map(|i| i * i % 7 % 3 + i % 5 / 4).collect(),
    };
    let x = Mat::from_fn(n, LEVELS, |i, j| {
        toy.row(i).find(|entry| entry.0 == j).map_or(0.0, |entry| entry.1)
    });
    let (y, mut weights) = ((0..n).map(|_| rng.unit()).collect(), rng.weights(n));
    weights[7] = 0.0;
    (toy, x, y, weights)
}

/// The fits stop within 10⁻¹⁰ of η, and the columns are well conditioned.
const TOLERANCE: f64 = 1e-9;

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    assert_close_vector(found, &expect::scaled_vector(expected, |_| 0.1), TOLERANCE);
}

#[test]
fn it_gives_the_dense_designs_glm_fit() {
    let (toy, x, y, weights) = sample();
    for executor in executors() {
        let dense = Design::new(&executor, &x).unwrap();
        for family in [Family::Gaussian, Family::Binomial, Family::Poisson, Family::Gamma] {
            let glm = Glm::new(family).weights(&weights);
            let (found, expected) = (glm.fit(&toy, &y).unwrap(), glm.fit(&dense, &y).unwrap());
            assert_near(found.parameters(), expected.parameters());
            assert_close(
                found.covariance().unwrap(),
                expect::covariance(expected.covariance().unwrap()),
                TOLERANCE,
            );
            assert_near(&found.leverages(&toy).unwrap(), &expected.leverages(&dense).unwrap());
            assert_near(&found.predict(&toy).unwrap(), &expected.predict(&dense).unwrap());
        }
    }
}

#[test]
fn the_plain_forms_serve_least_squares_and_ridge_too() {
    let (toy, x, y, weights) = sample();
    let dense = Design::new(&Executor::cpu(), &x).unwrap();
    for always_qr in [false, true] {
        let model = LeastSquares::new().weights(&weights).always_qr(always_qr);
        assert_near(
            model.fit(&toy, &y).unwrap().coefficients(),
            model.fit(&dense, &y).unwrap().coefficients(),
        );
    }
    for form in [RidgeForm::Primal, RidgeForm::Dual] {
        let ridge = Ridge::new(&[0.5, 5.0]).weights(&weights).form(form).folds(Folds::seeded(3, 1));
        let (found, expected) = (ridge.fit(&toy, &y).unwrap(), ridge.fit(&dense, &y).unwrap());
        let predictions = (found.predict(&toy, 0).unwrap(), expected.predict(&dense, 0).unwrap());
        assert_near(predictions.0.col_as_slice(0), predictions.1.col_as_slice(0));
        for criterion in [Criterion::LeaveOneOut, Criterion::KFold] {
            let [found, expected] =
                [&found, &expected].map(|path| path.scores(criterion, 0).unwrap()[1].unwrap());
            assert_near(&[found], &[expected]);
        }
    }
}
