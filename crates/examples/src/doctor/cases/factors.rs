//! Dense factorizations and products.

use super::{Answer, rows_for};
use crate::doctor::answer::Definite;
use anyhow::{Result, bail};
use gramlin_cpu_reference::{self as reference, RATIO_LIMIT};
use gramlin_linalg_gpu::faer::Mat;
use gramlin_linalg_gpu::{self as linalg, Design, DeviceMatrix, Error, Executor, Triangle};
use gramlin_testkit::{Rng, column};

const RIDGE: f64 = 20.0;

/// X, the weights, and XᵀWX with the ridge.
fn sample(columns: usize) -> (Mat<f64>, Vec<f64>, Definite) {
    let (mut rng, rows) = (Rng::new(columns as u64), rows_for(columns));
    let (x, w) = (rng.matrix(rows, columns), rng.weights(rows));
    let a = reference::gram(x.as_ref(), &w) + Mat::<f64>::identity(columns, columns) * RIDGE;
    (x, w, Definite::new(a, rows))
}

pub fn normal_equations(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, w, a) = sample(columns);
    let rhs = reference::mul(a.matrix.as_ref(), &Rng::new(1).weights(columns));
    let found = Design::new(exec, &x)?.solve_normal_equations(&w, &rhs, RIDGE)?;
    Ok(vec![a.solution("β", found, a.solve(column(&rhs)), 0.0)])
}

/// The matrix starts on the device, and is checked there.
pub fn cholesky(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let (.., a) = sample(order);
    let factor = linalg::cholesky(exec, &DeviceMatrix::from_matrix(exec, &a.matrix)?)?;
    let (l, identity) = (factor.lower()?, Mat::<f64>::identity(order, order));
    let inverse = a.solve(identity.as_ref());
    let trace = inverse.diagonal().column_vector().sum();
    let rounding = (order + 2) as f64 * f64::EPSILON * a.matrix.norm_max();
    Ok(vec![
        Answer::within(
            "LLᵀ",
            reference::gemm(l.as_ref(), l.transpose()),
            a.matrix.clone(),
            rounding,
        ),
        a.solution("A⁻¹", factor.inverse()?, inverse, 0.0),
        a.positive("its trace", factor.trace_of_solve(&identity)?, vec![trace]),
        a.log_det(factor.log_det()),
    ])
}

pub fn failed_pivot(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let (mut a, planted) = (sample(order).2.matrix, order - 2);
    a[(planted, planted)] = 0.0;
    match linalg::cholesky(exec, &a) {
        Err(Error::NotPositiveDefinite { pivot, .. }) => {
            Ok(vec![Answer::within("the failed pivot", pivot, planted, 0.0)])
        }
        Err(error) => Err(error.into()),
        Ok(_) => bail!("a matrix that is not positive definite was factored"),
    }
}

pub fn leverages(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let (x, _, a) = sample(columns);
    let found = Design::new(exec, &x)?.leverages(&linalg::cholesky(exec, &a.matrix)?)?;
    let plain = reference::leverages(a.matrix.as_ref(), x.as_ref()).unwrap_or_default();
    Ok(vec![a.positive("the leverages", found, plain)])
}

/// The vectors' signs are free, so they are checked by what they rebuild, to LAPACK's ratio.
pub fn eigenvalues(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let a = sample(order).2.matrix;
    let (values, vectors) = linalg::symmetric_eigen(exec, &a)?.into_parts();
    let rebuilt = reference::gram(vectors.to_mat()?.transpose(), &values);
    let plain = reference::eigenvalues(a.as_ref());
    let bound = RATIO_LIMIT * order as f64 * f64::EPSILON * plain[order - 1];
    Ok(vec![
        Answer::within("the eigenvalues", values, plain, bound),
        Answer::within("VΛVᵀ", rebuilt, a, bound),
    ])
}

/// B is transposed on the device first.
pub fn dense_products(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let ((.., a), b, ones) = (sample(order), Rng::new(1).matrix(order, 5), vec![1.0; order]);
    let l = reference::cholesky(a.matrix.as_ref()).expect("the case's matrix is definite");
    let on_device = DeviceMatrix::from_matrix(exec, b.transpose())?;
    let copy = DeviceMatrix::from_matrix(exec, on_device.view().transpose())?;
    let half = linalg::trsm(exec, Triangle::Lower, &l, &copy)?;
    let solved = linalg::trsm(exec, Triangle::Upper, l.transpose(), &half)?;
    let by_vector = linalg::gemv(exec, &l, b.col_as_slice(0))?;
    Ok(vec![
        Answer::product("gemm", linalg::gemm(exec, &l, &copy)?, l.transpose(), &ones, b.as_ref()),
        Answer::product("gemv", by_vector, l.transpose(), &ones, b.subcols(0, 1)),
        a.solution("trsm", solved, a.solve(b.as_ref()), 0.0),
    ])
}
