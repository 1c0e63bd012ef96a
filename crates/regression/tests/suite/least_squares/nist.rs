//! NIST's certified linear regressions, from its Statistical Reference Datasets.

use super::{fit_on, powers};
use gramlin_regression::faer::Mat;
use gramlin_regression::{LeastSquares, LeastSquaresRoute};
use std::path::PathBuf;

/// Correct digits in the worst coefficient from NumPy, by the better of refined normal equations
/// and Householder QR.
const PEER_DIGITS: [(&str, f64); 11] = [
    ("Norris", 13.7),
    ("Pontius", 13.9),
    ("NoInt1", 14.7),
    ("NoInt2", 15.0),
    ("Longley", 11.6),
    ("Wampler1", 10.4),
    ("Wampler2", 13.7),
    ("Wampler3", 9.7),
    ("Wampler4", 8.3),
    ("Wampler5", 6.3),
    ("Filip", 8.1),
];

struct Certified {
    x: Mat<f64>,
    y: Vec<f64>,
    has_intercept: bool,
    /// With any intercept last.
    estimates: Vec<f64>,
    standard_errors: Vec<f64>,
    sigma: f64,
    r_squared: f64,
}

fn read(name: &str) -> Certified {
    let folder = std::env::var_os("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    let text = std::fs::read_to_string(PathBuf::from(folder).join(format!("nist/{name}.dat")));
    let lines: Vec<&str> = text.as_ref().unwrap().lines().map(str::trim).collect();
    let numbers = |line: &&str| -> Vec<f64> {
        line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
    };
    let labelled = |label: &str| -> Vec<Vec<f64>> {
        let lines = lines[30..60].iter().filter(|line| line.starts_with(label));
        lines.map(numbers).collect()
    };
    let (mut terms, has_intercept) = (labelled("B"), !labelled("B0").is_empty());
    terms.rotate_left(usize::from(has_intercept));
    let p = terms.len() - usize::from(has_intercept);

    let rows: Vec<_> = lines[60..].iter().map(numbers).filter(|row| !row.is_empty()).collect();
    let column = |rows: &[Vec<f64>], j: usize| rows.iter().map(|row| row[j]).collect::<Vec<_>>();
    Certified {
        x: match rows[0].len() {
            2 => powers(&column(&rows, 1), p),
            _ => Mat::from_fn(rows.len(), p, |i, j| rows[i][j + 1]),
        },
        y: column(&rows, 0),
        has_intercept,
        estimates: column(&terms, 0),
        standard_errors: column(&terms, 1),
        sigma: labelled("Standard Deviation")[0][0],
        r_squared: labelled("R-Squared")[0][0],
    }
}

/// NIST's log relative error, absolute where the value is 0, in the worst entry.
fn digits(found: &[f64], certified: &[f64]) -> f64 {
    let error = |(a, &b): (&f64, &f64)| if b == 0.0 { a.abs() } else { ((a - b) / b).abs() };
    -found.iter().zip(certified).map(error).fold(1e-15, f64::max).log10()
}

#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_nist_is_within_a_digit_of_the_best_plain_method() {
    for (name, peer) in PEER_DIGITS {
        let data = read(name);
        for executor in gramlin_testkit::executors() {
            let options = LeastSquares::new().intercept(data.has_intercept);
            let fit = fit_on(&executor, &options, &data.x, &data.y).unwrap();
            let coefficients = digits(&super::parameters(&fit), &data.estimates);
            let errors = digits(&fit.standard_errors().unwrap(), &data.standard_errors);
            let summary = [fit.dispersion().unwrap().sqrt(), fit.r_squared().unwrap()];
            let summary = digits(&summary, &[data.sigma, data.r_squared]);
            let (route, condition, passes) = (fit.route(), fit.condition(), fit.refinements());
            println!(
                "{name}: {coefficients:.1} digits, standard errors {errors:.1}, σ and R² \
                 {summary:.1}; {route:?}, condition {condition:.1e}, {passes} passes"
            );
            assert!(coefficients >= peer - 1.0 && errors >= 7.0 && summary >= 7.0, "{name}");
            assert_eq!(route == LeastSquaresRoute::Qr, name == "Filip");
        }
    }
}
