//! Factorizations, on our own kernels and through cuSOLVER.

use super::{definite, matrix, positive};
use faer::mat;
use gramlin_linalg_gpu::{
    CholeskyFactor, Design, DeviceMatrix, Executor, Penalty, ResidentGram, Result, cholesky,
    cholesky_batch, spd_solve, spd_solve_or_qr, symmetric_eigen,
};
use gramlin_simulator::Card;
use gramlin_testkit::{Answer, Sweep};

/// The least order that goes to cuSOLVER.
const LARGE: usize = 129;

fn gram(exec: &Executor, order: usize) -> Result<ResidentGram> {
    Design::from_owned(exec, matrix(3, order))?.resident_gram(&positive(3))
}

fn log_dets(exec: &Executor, order: usize) -> Result<Vec<f64>> {
    let factors = cholesky_batch(exec, &[-definite(order), definite(order)])?;
    Ok(factors.iter().map(|item| item.as_ref().map_or(f64::NAN, CholeskyFactor::log_det)).collect())
}

fn solves(factor: &CholeskyFactor) -> Result<impl Answer + use<>> {
    Ok((factor.solve(&positive(factor.order()))?, factor.solve_many(matrix(factor.order(), 2))?))
}

table![
    small_batch = Sweep::on_host().run(|exec, trial| trial.attempt(|| log_dets(exec, 3))),
    large_batch = Sweep::on_host().run(|exec, trial| trial.attempt(|| log_dets(exec, LARGE))),
    small_spd_solve = Sweep::on_host().run(|exec, trial| trial.attempt(|| spd_solve(
        exec,
        definite(3),
        matrix(3, 2)
    ))),
    large_spd_solve = Sweep::on_host().run(|exec, trial| trial.attempt(|| spd_solve(
        exec,
        definite(LARGE),
        matrix(LARGE, 1)
    ))),
    solve_by_qr = Sweep::on_host().run(|exec, trial| {
        trial.attempt(|| Ok(spd_solve_or_qr(exec, mat![[1.0, 2.0], [2.0, 1.0]], matrix(2, 1))?.0))
    }),
    solve_by_qr_on_the_device = Sweep::on_device().run(|exec, trial| {
        let a = DeviceMatrix::from_matrix(exec, mat![[1.0, 2.0], [2.0, 1.0]])?;
        trial.attempt(|| Ok(spd_solve_or_qr(exec, &a, &a)?.0))
    }),
    eigen = Sweep::on_host().run(|exec, trial| trial.attempt(|| Ok(symmetric_eigen(
        exec,
        definite(3)
    )?
    .values()
    .to_vec()))),
    factor_a_resident_gram = Sweep::on_device().run(|exec, trial| {
        let (gram, s, diagonal) = (gram(exec, 3)?, definite(3), positive(3));
        let log_det = |penalty| gram.factor(&penalty).map(|factor| factor.log_det());
        trial.attempt(|| {
            Ok((log_det(Penalty::Matrix(s.as_ref()))?, log_det(Penalty::Diagonal(&diagonal))?))
        })
    }),
    factor_a_large_resident_gram = Sweep::on_device().card(Card::t4()).run(|exec, trial| {
        let (gram, s) = (gram(exec, LARGE)?, definite(LARGE));
        trial.attempt(|| Ok(gram.factor(&Penalty::Matrix(s.as_ref()))?.log_det()))
    }),
    decompose_a_resident_gram = Sweep::on_device().run(|exec, trial| {
        let gram = gram(exec, 3)?;
        trial.attempt(|| {
            let (values, vectors) = gram.eigen()?.into_parts();
            Ok((values, vectors.to_mat()?[(0, 0)].abs()))
        })
    }),
    small_solves = Sweep::on_device().run(|exec, trial| {
        let factor = cholesky(exec, definite(3))?;
        trial.attempt(|| solves(&factor))
    }),
    large_solves = Sweep::on_device().run(|exec, trial| {
        let factor = cholesky(exec, definite(LARGE))?;
        trial.attempt(|| solves(&factor))
    }),
    lower_inverse_and_trace = Sweep::on_device().run(|exec, trial| {
        let factor = cholesky(exec, definite(3))?;
        trial.attempt(|| {
            Ok((vec![factor.lower()?, factor.inverse()?], factor.trace_of_solve(matrix(3, 3))?))
        })
    }),
    results_on_the_device = Sweep::on_device().run(|exec, trial| {
        let factor = cholesky(exec, definite(3))?;
        let [mut lower, mut x] =
            [DeviceMatrix::zeros(exec, 3, 3)?, DeviceMatrix::zeros(exec, 3, 3)?];
        trial.attempt(|| {
            factor.lower_into(&mut lower)?;
            factor.solve_many_into(&lower, &mut x).and_then(|()| x.to_mat())
        })
    }),
];
