//! Models that have no answer.

use crate::{assert_fails, dataset, fit};
use gramlin_examples::Dataset;
use gramlin_examples::irls::Family::{self, Binomial, Gaussian, Poisson};
use gramlin_examples::irls::{Model, generate};
use gramlin_linalg_gpu::Executor;
use gramlin_testkit::executors;

#[track_caller]
fn assert_refused(table: &str, family: Family, expected: &str) {
    for executor in executors() {
        assert_fails(fit(&executor, &dataset(table), Model::new(family.clone(), 0.0)), expected);
    }
}

/// The terms that have no estimate, and the rows that were set aside.
#[track_caller]
fn assert_set_aside(data: &Dataset, family: Family, terms: &[&str], rows: &[usize]) {
    for executor in &executors()[..if data.y.len() > 1000 { 1 } else { 2 }] {
        let fit = fit(executor, data, Model::new(family.clone(), 0.0)).unwrap();
        let unknown = |values: &[f64]| {
            Vec::from_iter(
                (0..values.len()).filter(|&j| values[j].is_nan()).map(|j| &*fit.terms[j]),
            )
        };
        assert_eq!(
            (unknown(&fit.coefficients), unknown(&fit.standard_errors)),
            (terms.to_vec(), terms.to_vec())
        );
        assert_eq!(fit.set_aside.separated_rows(), rows);
    }
}

#[test]
fn complete_separation_is_an_error_and_any_other_is_set_aside() {
    assert_refused(
        "y,x|0,1|0,2|1,3|1,4",
        Binomial,
        "complete separation: the columns predict all 4",
    );
    assert_set_aside(&dataset("y,x|0,-1|0,0|1,0|1,1"), Binomial, &["x"], &[0, 3]);
    assert_set_aside(&dataset("y,z,x|0,1,0|1,2,0|0,3,0|1,1,1|1,3,1"), Binomial, &["x"], &[3, 4]);
    assert_set_aside(&dataset("y,x|0,0|0,0|2,1|3,1"), Poisson, &["x", "(intercept)"], &[0, 1]);
}

#[test]
fn a_rare_level_that_separates_is_found_among_many_rows() {
    for (family, edge) in [(Poisson, 0.0), (Binomial, 0.0), (Binomial, 1.0)] {
        for n in [30, 100, 500, 3000] {
            let mut data = generate(n, 4, &family).unwrap();
            (0..n).for_each(|row| data.rows[4 * row + 1] = f64::from(row < 2));
            data.y[..2].fill(edge);
            assert_set_aside(&data, family.clone(), &["x2"], &[0, 1]);
        }
    }
}

#[test]
fn running_out_of_steps_is_an_error() {
    let model = Model { max_steps: 2, ..Model::new(Poisson, 0.0) };
    let outcome = fit(&Executor::cpu(), &generate(100, 3, &Poisson).unwrap(), model);
    assert_fails(outcome, "did not converge: it was still moving after 2 steps");
}

#[test]
fn a_response_at_the_edge_in_every_row_is_refused() {
    assert_refused("y,x|0,1|0,2|0,4", Poisson, "\"y\" is 0 in every row");
    assert_refused("y,x|1,1|1,2|1,4", Binomial, "\"y\" is 1 in every row");
}

#[test]
fn constant_and_collinear_columns_are_dropped() {
    assert_set_aside(&dataset("y,x,flat|1,1,0.1|2,2,0.1|4,3,0.1"), Poisson, &["flat"], &[]);
    assert_set_aside(
        &dataset("y,x,tenth|1,1,0.1|2,2,0.2|4,2,0.2|3,7,0.7"),
        Gaussian,
        &["tenth"],
        &[],
    );
    assert_set_aside(
        &dataset("y,on,off,x|1,1,0,1|2,0,1,3|4,0,1,2|3,1,0,7|5,0,1,4"),
        Poisson,
        &["off"],
        &[],
    );
    assert_set_aside(&dataset("y,a,b|1,2,3|4,5,7"), Poisson, &["b"], &[]);
}

#[test]
fn collinearity_is_found_in_spite_of_rounding_in_long_sums() {
    for (n, weight) in [(10_000, 0.1), (30_000, 0.3), (50_000, 0.7), (70_000, 1.3)] {
        let mut data = generate(n, 4, &Poisson).unwrap();
        data.rows.chunks_mut(4).for_each(|row| row[2] = weight * row[0] - row[1] + 5.0);
        assert_set_aside(&data, Poisson, &["x3"], &[]);
    }
}

#[test]
fn too_few_rows_are_refused() {
    assert_refused("y,x|1,2|4,5", Gaussian, "too few rows");
}

#[test]
fn magnitudes_that_cannot_be_squared_are_refused() {
    assert_refused("y,x|1e200,1|2e200,2|5e200,3", Gaussian, "too large");
    assert_refused("y,x|1e-200,1|2e-200,2|5e-200,3", Gaussian, "too small");
    assert_refused("y,x|1,1e200|2,2e200|5,3e200", Gaussian, "\"x\" is too large");
    assert_refused("y,x|1,1e-200|2,2e-200|5,3e-200", Gaussian, "\"x\" is too small");
}

#[test]
fn a_bad_ridge_is_refused() {
    for ridge in [-1.0, f64::NAN, f64::INFINITY] {
        let outcome = fit(&Executor::cpu(), &dataset("y,x|1,1|2,3"), Model::new(Poisson, ridge));
        assert_fails(outcome, "the ridge must be");
    }
}
