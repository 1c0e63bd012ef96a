//! Published fits of the RAND Health Insurance Experiment's data.

use crate::fit;
use gramlin_examples::irls::{Family, Model};
use gramlin_examples::table::{self, Selection};
use gramlin_testkit::assert_close_vector;
use std::path::PathBuf;

/// Stata 11's Poisson coefficients and standard errors, as statsmodels records them.
const POISSON: [(f64, f64); 10] = [
    (-0.052535114675, 0.00288398915279),
    (-0.247086797633, 0.01061725196728),
    (0.035290201794, 0.00182833684966),
    (-0.03457750643, 0.00161284852954),
    (0.271713973711, 0.01223913844387),
    (0.033941474461, 0.00056476496963),
    (-0.012635035534, 0.00925061122826),
    (0.054056326828, 0.01530987068312),
    (0.206115121809, 0.02627928267502),
    (0.700352877227, 0.01116266712362),
];
/// From statsmodels 0.15: the first coefficient, its standard error, the intercept, the deviance.
const BINOMIAL: [f64; 4] = [-0.150487257, 0.0100493809, 0.411302486, 23763.2255];

#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_randhie_matches_the_published_fits() {
    let folder = std::env::var_os("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    let path = PathBuf::from(folder).join("randhie/randhie.csv");
    let selection = Selection { response: Some("mdvis"), ..Selection::default() };
    let visits = table::read_file(&path, selection, |_| Ok(())).unwrap();
    let mut any_visit = visits.clone();
    any_visit.y.iter_mut().for_each(|y| *y = f64::from(*y > 0.0));

    for executor in gramlin_testkit::executors() {
        let poisson = fit(&executor, &visits, Model::new(Family::Poisson, 0.0)).unwrap();
        assert_close_vector(&poisson.coefficients, &POISSON.map(|term| term.0), 1e-6);
        assert_close_vector(&poisson.standard_errors, &POISSON.map(|term| term.1), 1e-6);

        let logit = fit(&executor, &any_visit, Model::new(Family::Binomial, 0.0)).unwrap();
        let (beta, errors) = (logit.coefficients, logit.standard_errors);
        assert_close_vector(&[beta[0], errors[0], beta[9], logit.deviance], &BINOMIAL, 1e-6);
    }
}
