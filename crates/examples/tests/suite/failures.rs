//! Models that have no answer.

use crate::{assert_fails, dataset, fit};
use gramlin_examples::irls::Family::{self, Binomial, Gaussian, Poisson};
use gramlin_examples::irls::{Model, generate};
use gramlin_linalg_gpu::Executor;
use gramlin_testkit::executors;

#[track_caller]
fn assert_refused(table: &str, family: Family, expected: &str) {
    for executor in executors() {
        assert_fails(fit(&executor, &dataset(table), Model::new(family, 0.0)), expected);
    }
}

#[test]
fn separation_is_not_convergence() {
    assert_refused("y,x|0,1|0,2|1,3|1,4", Binomial, "separation: the columns predict 4 of the 4");
    assert_refused("y,x|0,-1|0,0|1,0|1,1", Binomial, "separation: the columns predict 2 of the 4");
    assert_refused("y,z,x|0,1,0|1,2,0|0,3,0|1,1,1|1,3,1", Binomial, "\"x\" grows without bound");
    assert_refused("y,x|0,1|0,1|2,0|3,0", Poisson, "separation");
}

#[test]
fn a_rare_level_that_separates_is_found_among_many_rows() {
    for (family, edge) in [(Poisson, 0.0), (Binomial, 0.0), (Binomial, 1.0)] {
        for n in [30, 100, 500, 3000] {
            let mut data = generate(n, 4, family).unwrap();
            (0..n).for_each(|row| data.rows[4 * row + 1] = f64::from(row < 2));
            data.y[..2].fill(edge);
            assert_fails(fit(&Executor::cpu(), &data, Model::new(family, 0.0)), "\"x2\" grows");
        }
    }
}

#[test]
fn running_out_of_steps_is_an_error() {
    let model = Model { max_steps: 2, ..Model::new(Poisson, 0.0) };
    let outcome = fit(&Executor::cpu(), &generate(100, 3, Poisson).unwrap(), model);
    assert_fails(outcome, "did not converge: it was still moving after 2 steps");
}

#[test]
fn a_response_at_the_edge_in_every_row_is_refused() {
    assert_refused("y,x|0,1|0,2|0,4", Poisson, "\"y\" is 0 in every row");
    assert_refused("y,x|1,1|1,2|1,4", Binomial, "\"y\" is 1 in every row");
}

#[test]
fn constant_and_collinear_columns_are_named() {
    assert_refused("y,x,flat|1,1,0.1|2,2,0.1|4,3,0.1", Poisson, "\"flat\" is constant");
    assert_refused("y,x,tenth|1,1,0.1|2,2,0.2|4,2,0.2|3,7,0.7", Gaussian, "\"tenth\" is collinear");
    assert_refused(
        "y,on,off,x|1,1,0,1|2,0,1,3|4,0,1,2|3,1,0,7|5,0,1,4",
        Poisson,
        "\"off\" is coll",
    );
}

#[test]
fn collinearity_is_found_in_spite_of_rounding_in_long_sums() {
    for (n, weight) in [(10_000, 0.1), (30_000, 0.3), (50_000, 0.7), (70_000, 1.3)] {
        let mut data = generate(n, 4, Poisson).unwrap();
        data.rows.chunks_mut(4).for_each(|row| row[2] = weight * row[0] - row[1] + 5.0);
        assert_fails(fit(&Executor::cpu(), &data, Model::new(Poisson, 0.0)), "\"x3\" is collinear");
    }
}

#[test]
fn too_few_rows_are_refused() {
    assert_refused("y,a,b|1,2,3|4,5,7", Poisson, "too few rows: 2");
    assert_refused("y,x|1,2|4,5", Gaussian, "too few rows: 2");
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
