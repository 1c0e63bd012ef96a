//! Published fits of the RAND Health Insurance Experiment's data.

use super::fit;
use faer::Mat;
use gramlin_regression::{Design, ElasticNet, Family, Glm};
use gramlin_testkit::assert_close_vector;
use std::path::PathBuf;

/// Stata 11's Poisson coefficients and standard errors, as statsmodels records them.
const POISSON: [[f64; 2]; 10] = [
    [-0.052535114675, 0.00288398915279],
    [-0.247086797633, 0.01061725196728],
    [0.035290201794, 0.00182833684966],
    [-0.03457750643, 0.00161284852954],
    [0.271713973711, 0.01223913844387],
    [0.033941474461, 0.00056476496963],
    [-0.012635035534, 0.00925061122826],
    [0.054056326828, 0.01530987068312],
    [0.206115121809, 0.02627928267502],
    [0.700352877227, 0.01116266712362],
];
/// From statsmodels 0.15: the first coefficient, its standard error, the intercept, the deviance
/// and the dispersion.
const BINOMIAL: [f64; 5] = [-0.150487257, 0.0100493809, 0.411302486, 23763.2255, 1.0];
const GAMMA: [f64; 5] = [-0.0425371286, 0.00511641101, 1.07156624, 14123.2276, 1.21713866];

/// The number of visits, which is the first column, and the others.
fn randhie() -> (Vec<f64>, Mat<f64>) {
    let folder = std::env::var_os("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    let text = std::fs::read_to_string(PathBuf::from(folder).join("randhie/randhie.csv")).unwrap();
    let parse = |line: &str| line.split(',').map(|field| field.parse().unwrap()).collect();
    let rows: Vec<Vec<f64>> = text.lines().skip(1).map(parse).collect();
    (rows.iter().map(|row| row[0]).collect(), Mat::from_fn(rows.len(), 9, |i, j| rows[i][j + 1]))
}

#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_randhie_matches_the_published_fits() {
    let (visits, x) = randhie();
    for executor in gramlin_testkit::executors() {
        let of = |family, response: fn(f64) -> f64| {
            let y: Vec<f64> = visits.iter().copied().map(response).collect();
            fit(&Glm::new(family), &executor, &x, &y).unwrap()
        };
        let poisson = of(Family::Poisson, |visits| visits);
        assert_close_vector(poisson.parameters(), &POISSON.map(|term| term[0]), 1e-6);
        assert_close_vector(
            &poisson.standard_errors().unwrap(),
            &POISSON.map(|term| term[1]),
            1e-6,
        );

        let binomial = of(Family::Binomial, |visits| f64::from(visits > 0.0));
        for (fit, expected) in
            [(binomial, BINOMIAL), (of(Family::Gamma, |visits| visits + 1.0), GAMMA)]
        {
            let (first, error) = (fit.coefficients()[0], fit.standard_errors().unwrap()[0]);
            let found = [first, error, fit.intercept(), fit.deviance(), fit.dispersion().unwrap()];
            assert_close_vector(&found, &expected, 1e-6);
        }
    }
}

/// From glum 3.4.1, to nine decimals.
#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_randhie_matches_glums_lasso() {
    const LASSO: [f64; 10] = [
        -0.039121159,
        -0.135561292,
        0.026603947,
        -0.035833555,
        0.158439806,
        0.037088013,
        0.0,
        0.0,
        0.0,
        0.682848951,
    ];
    let (y, x) = randhie();
    let design = Design::new(&gramlin_regression::Executor::cpu(), &x).unwrap();
    let path =
        ElasticNet::new(Glm::new(Family::Poisson)).lambdas(&[2000.0]).fit(&design, &y).unwrap();
    assert_close_vector(path.points()[0].model().parameters(), &LASSO, 1e-7);
}
