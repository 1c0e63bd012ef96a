//! Fits with so many rows that they start from the fit of a few.

use super::{Sample, assert_same_fit, fit};
use gramlin_regression::{DeviceChoice, Executor, Family, Glm, Penalty};

const SHAPE: (usize, usize) = (33_000, 4);

/// The steps from the subset's start, and from the model with only an intercept, which is near 0.5.
fn steps(glm: Glm, sample: &Sample) -> [usize; 2] {
    let cpu = Executor::cpu();
    let found = fit(&glm, &cpu, &sample.x, &sample.y).unwrap();
    let expected = fit(&glm.start(&[0.0, 0.0, 0.0, 0.0, 0.5]), &cpu, &sample.x, &sample.y).unwrap();
    assert_same_fit(&found, &expected, 1e-8);
    [found.steps(), expected.steps()]
}

#[test]
fn it_reaches_the_same_optimum_in_fewer_steps() {
    let matrix = faer::Mat::from_fn(4, 4, |i, j| if i == j { 900.0 } else { 300.0 });
    for (family, penalty) in [
        (Family::Poisson, Penalty::None),
        (Family::Binomial, Penalty::Ridge(50.0)),
        (Family::Gamma, Penalty::Matrix(matrix.as_ref())),
    ] {
        let sample = Sample::new(&family, SHAPE, 1);
        let [ours, plain] = steps(sample.model(&family).penalty(penalty), &sample);
        assert!(ours < plain, "{family:?}: {ours} steps, and {plain} from the plain start");
    }
}

#[test]
fn sorted_rows_and_rare_columns_cost_no_steps() {
    let mut sample = Sample::new(&Family::Poisson, SHAPE, 2);
    let mut order = Vec::from_iter(0..SHAPE.0);
    order.sort_by(|&a, &b| sample.y[a].total_cmp(&sample.y[b]));
    let rare = |row: usize, j: usize| f64::from(row % [1009, 4999][j - 2] == 7);
    sample.x =
        faer::Mat::from_fn(
            SHAPE.0,
            4,
            |i, j| if j < 2 { sample.x[(order[i], j)] } else { rare(i, j) },
        );
    sample.y.sort_by(f64::total_cmp);
    let [ours, plain] = steps(Glm::new(Family::Poisson), &sample);
    assert!(ours <= plain, "{ours} steps, and {plain} from the plain start");
}

#[test]
fn a_row_unlike_the_subset_does_not_spoil_the_start() {
    for outlier in [-1e4, 1e4] {
        let mut sample = Sample::new(&Family::Poisson, SHAPE, 3);
        sample.x[(SHAPE.0 - 1, 0)] = outlier;
        let [ours, plain] = steps(sample.model(&Family::Poisson), &sample);
        assert!(ours <= plain + 2, "{ours} steps, and {plain} from the plain start");
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let sample = Sample::new(&Family::Binomial, SHAPE, 4);
    let [one, three] = [1, 3].map(|count| {
        let executor =
            Executor::builder().device(DeviceChoice::Cpu).threads(count).build().unwrap();
        fit(&sample.model(&Family::Binomial), &executor, &sample.x, &sample.y).unwrap()
    });
    assert_same_fit(&one, &three, 0.0);
}
