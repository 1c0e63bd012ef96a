//! The factor from the normal equations, when they are good enough.

use super::factor::Factor;
use super::problem::Problem;
use super::rank;
use crate::data::penalty;
use crate::data::rows::LEAST_NORM;
use crate::inference::condition;
use crate::inference::triangle::{column_norms, whiten};
use crate::{Error, Result};
use faer::Mat;
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{upper_factor_to_host, zeros};

/// Up to here each refinement gains about six digits, and the covariance keeps as many.
const MAX_CONDITION: f64 = 1e5;

/// `None` when it takes a QR.
pub(super) fn factor(problem: &Problem) -> Result<Option<Factor>> {
    let gram = problem.design.over(&*problem.centred).gram(&problem.weights.values)?;
    Factor::broadcast(problem.design, || factor_gram(problem, gram))
}

fn factor_gram(problem: &Problem, mut gram: Mat<f64>) -> Result<Option<Factor>> {
    let (p, executor) = (problem.columns(), problem.centred.executor());
    let spreads = (0..p).map(|j| gram[(j, j)].sqrt()).collect();
    let mut penalised = zeros(p, p)?;
    for (i, j) in (0..p).flat_map(|j| (0..p).map(move |i| (i, j))) {
        gram[(i, j)] -= problem.remainders[i] * problem.remainders[j] * problem.weights.sum;
        penalised[(i, j)] = gram[(i, j)] + penalty::entry(&problem.penalty, i, j);
    }
    if !penalised.is_all_finite() {
        return Err(non_finite("the penalised matrix", None));
    }
    if (0..p).any(|j| penalised[(j, j)] < LEAST_NORM * LEAST_NORM) {
        return Ok(None);
    }
    let upper = match upper_factor_to_host(executor, penalised.as_ref()) {
        Err(Error::NotPositiveDefinite { .. }) => return Ok(None),
        outcome => outcome?,
    };
    let norms = column_norms(upper.as_ref());
    let condition = condition::estimate(upper.as_ref(), &norms);
    if condition > MAX_CONDITION
        || rank::dependent_column(problem, upper.as_ref(), &norms).is_some()
    {
        return Ok(None);
    }
    let mut degrees_of_freedom = p as f64;
    if !penalty::is_zero(&problem.penalty, p) {
        whiten(executor, upper.as_ref(), gram.as_mut());
        whiten(executor, upper.as_ref(), gram.as_mut().transpose_mut());
        degrees_of_freedom = gram.diagonal().column_vector().sum();
    }
    Ok(Some(Factor { upper, norms, spreads, start: vec![0.0; p], condition, degrees_of_freedom }))
}
