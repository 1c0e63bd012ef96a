//! Batched LU and Cholesky. The second system of every batch fails.

use super::{definite, positive};
use gramlin_batched_lu::{
    BatchStatus, BatchedCholesky, CooperativeLUpp, DeviceVector, Executor, Interleaved, Layout,
    PinnedVector, Result,
};
use gramlin_simulator::Card;
use gramlin_testkit::{Answer, Sweep};

const ORDER: usize = 2;
const SYSTEMS: usize = 5;

/// What a failed system leaves in its matrix is not specified, so matrices are never compared.
fn matrices(order: usize, systems: usize) -> Vec<f64> {
    let scale = |system: usize| (system as f64 - 1.0).abs();
    (0..systems).flat_map(|k| (definite(order) * scale(k)).numbers()).collect()
}

fn a() -> Vec<f64> {
    matrices(ORDER, SYSTEMS)
}

fn b() -> Vec<f64> {
    positive(ORDER * SYSTEMS)
}

fn lu(exec: &Executor) -> CooperativeLUpp<f64> {
    CooperativeLUpp::new(exec, ORDER, Layout::ColMajor)
}

fn cholesky(exec: &Executor) -> BatchedCholesky<f64> {
    BatchedCholesky::new(exec, ORDER, Layout::ColMajor)
}

fn lu_factors(exec: &Executor) -> Result<(Vec<f64>, Vec<i32>)> {
    let (mut a, mut pivots) = (a(), vec![0; ORDER * SYSTEMS]);
    lu(exec).factorize(&mut a, &mut pivots).map(|_| (a, pivots))
}

fn cholesky_factors(exec: &Executor) -> Result<Vec<f64>> {
    let mut a = a();
    cholesky(exec).factorize(&mut a).map(|_| a)
}

/// The systems that fail in `solve`, and what it leaves in `x`.
fn solved(
    mut x: Vec<f64>,
    solve: impl FnOnce(&mut Vec<f64>) -> Result<BatchStatus>,
) -> Result<(Vec<usize>, Vec<f64>)> {
    Ok((solve(&mut x)?.failures().map(|(system, _)| system).collect(), x))
}

fn solve_once(exec: &Executor, order: usize) -> Result<impl Answer + use<>> {
    let (lu, b) = (CooperativeLUpp::new(exec, order, Layout::RowMajor), positive(2 * order));
    solved(b.clone(), |x| lu.solve_once(&matrices(order, 2), &b, x))
}

table![
    lu_factorize_and_substitute = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let (a, pivots) = lu_factors(exec)?;
        solved(b(), |x| lu(exec).substitute(&a, &pivots, &b(), x))
    })),
    lu_solve = Sweep::on_host().run(|exec, trial| {
        trial.attempt(|| solved(b(), |x| lu(exec).solve(&mut a(), &mut [0; 10], &b(), x)))
    }),
    lu_substitute_in_place_and_canonical = Sweep::on_host().run(|exec, trial| {
        let (a, pivots) = lu_factors(&Executor::cpu())?;
        trial.attempt(|| {
            Ok((
                solved(b(), |b| lu(exec).substitute_inplace(&a, &pivots, &mut Interleaved(b)))?,
                solved(b(), |x| lu(exec).substitute_canonical(&a, &pivots, 1..2, x))?,
            ))
        })
    }),
    lu_in_registers = Sweep::on_host().run(|exec, trial| trial.attempt(|| solve_once(exec, 10))),
    lu_in_global_memory =
        Sweep::on_host().card(Card::t4()).run(|exec, trial| trial.attempt(|| solve_once(exec, 3))),
    lu_in_single_precision_from_pinned_memory =
        Sweep::on_host().run(|exec, trial| trial.attempt(|| {
            let (mut a, mut b) = (PinnedVector::from_slice(exec, &[2.0_f32, 0.0])?, vec![3.0; 2]);
            let lu = CooperativeLUpp::new(exec, 1, Layout::ColMajor);
            lu.solve_inplace(&mut a, &mut [0; 2], &mut b).map(|_| b)
        })),
    lu_in_place_in_pieces_under_a_mask = Sweep::on_host().memory_limit(6000).run(|exec, trial| {
        let active: Vec<bool> = (0..80).map(|system| system % 5 != 3).collect();
        trial.attempt(|| {
            solved(positive(160), |b| {
                lu(exec).only(&active).solve_inplace(&mut matrices(ORDER, 80), &mut [0; 160], b)
            })
        })
    }),
    lu_on_the_device = Sweep::on_device().run(|exec, trial| trial.attempt(|| {
        let [mut a, mut b] =
            [DeviceVector::from_slice(exec, &a())?, DeviceVector::from_slice(exec, &b())?];
        let mut pivots = DeviceVector::zeros(exec, ORDER * SYSTEMS)?;
        let status = lu(exec).solve_inplace(&mut a, &mut pivots, &mut b)?;
        Ok((status.failures().len(), b.to_vec()?))
    })),
    lu_partly_on_the_device_in_pieces = Sweep::on_device().memory_limit(6000).run(|exec, trial| {
        let mask = DeviceVector::from_slice(exec, &[1_u8; 70])?;
        trial.attempt(|| {
            let mut a = DeviceVector::from_slice(exec, &matrices(ORDER, 70))?;
            solved(positive(140), |b| lu(exec).only(&mask).solve_inplace(&mut a, &mut [0; 140], b))
        })
    }),
    lapack_pivots = Sweep::on_device().run(|exec, trial| {
        let (pivots, swaps) =
            (DeviceVector::from_slice(exec, &[1, 0])?, DeviceVector::from_slice(exec, &[2, 2])?);
        trial.attempt(|| {
            Ok((lu(exec).pivots_to_lapack(&pivots)?, lu(exec).pivots_from_lapack(&swaps)?))
        })
    }),
    new_factors = Sweep::on_host().run(|exec, trial| trial.attempt(|| Ok(lu(exec)
        .factors(&a())?
        .status()
        .failures()
        .len()))),
    factors_of_matrices_on_the_device = Sweep::on_device().run(|exec, trial| {
        let a = DeviceVector::from_slice(exec, &a())?;
        trial.attempt(|| {
            let determinants = lu(exec).factors(&a)?.determinants()?;
            Ok(determinants.iter().map(|determinant| determinant.value()).collect::<Vec<_>>())
        })
    }),
    solves_with_factors = Sweep::on_device().run(|exec, trial| {
        let factors = lu(exec).factors(&a())?;
        trial.attempt(|| {
            Ok(vec![
                solved(b(), |x| factors.solve(&b(), x))?,
                solved(b(), |b| factors.solve_inplace(b))?,
                solved(b(), |x| factors.solve_canonical(0..1, x))?,
                solved(a(), |inverses| factors.inverse(inverses))?,
            ])
        })
    }),
    transposed_solves_and_conditions = Sweep::on_device().run(|exec, trial| {
        let factors = lu(exec).factors(&a())?;
        trial.attempt(|| {
            Ok((
                solved(b(), |x| factors.solve_transposed(&b(), x))?,
                factors.reciprocal_conditions()?,
            ))
        })
    }),
    lu_refined = Sweep::on_host().run(|exec, trial| {
        trial.attempt(|| {
            solved(b(), |b| lu(exec).refine(true).solve_inplace(&mut a(), &mut [0; 10], b))
        })
    }),
    lu_refined_on_the_device = Sweep::on_device().run(|exec, trial| {
        let a = DeviceVector::from_slice(exec, &a())?;
        trial.attempt(|| solved(b(), |x| lu(exec).refine(true).solve_once(&a, &b(), x)))
    }),
    cholesky_factorize_and_log_determinants =
        Sweep::on_host().run(|exec, trial| trial.attempt(|| {
            let factors = cholesky_factors(exec)?;
            solved(vec![0.0; SYSTEMS], |results| cholesky(exec).log_dets(&factors, results))
        })),
    cholesky_solves = Sweep::on_host().run(|exec, trial| trial.attempt(|| Ok(vec![
        solved(b(), |x| cholesky(exec).solve(&mut a(), &b(), x))?,
        solved(b(), |b| cholesky(exec).solve_inplace(&mut a(), b))?,
        solved(b(), |x| cholesky(exec).solve_once(&a(), &b(), x))?,
    ]))),
    cholesky_substitutions = Sweep::on_host().run(|exec, trial| {
        let (solver, l) = (cholesky(exec), cholesky_factors(&Executor::cpu())?);
        trial.attempt(|| {
            Ok(vec![
                solved(b(), |x| solver.substitute(&l, &b(), x))?,
                solved(b(), |x| solver.forward_substitute(&l, &b(), x))?,
                solved(b(), |x| solver.back_substitute(&l, &b(), x))?,
            ])
        })
    }),
    cholesky_substitutions_in_place = Sweep::on_host().run(|exec, trial| {
        let (solver, l) = (cholesky(exec), cholesky_factors(&Executor::cpu())?);
        trial.attempt(|| {
            Ok(vec![
                solved(b(), |b| solver.substitute_inplace(&l, b))?,
                solved(b(), |b| solver.forward_substitute_inplace(&l, b))?,
                solved(b(), |b| solver.back_substitute_inplace(&l, b))?,
            ])
        })
    }),
];
