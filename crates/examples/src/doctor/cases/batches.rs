//! Batches of small systems, where every side must give the plain reference's very numbers.

use super::Answer;
use anyhow::{Result, ensure};
use gramlin_batched_lu::{
    BatchStatus, BatchedCholesky, CooperativeLUpp, DeviceVector, Executor, Layout, Scalar,
};
use gramlin_cpu_reference::{PlainCholesky, PlainLu, Real};
use gramlin_testkit::{Answer as Numbers, Rng};

pub trait Number: Scalar + Real + Numbers {}

impl<T: Scalar + Real + Numbers> Number for T {}

/// Column-major matrices with `diagonal` added, and right-hand sides. They fill more than one block.
fn sample<T: Number>(order: usize, diagonal: f64) -> (Vec<T>, Vec<T>) {
    let (mut rng, len) = (Rng::new(order as u64), order * order);
    let systems = (6000 / len).clamp(3, 131);
    let added = |at: usize| if (at % len).is_multiple_of(order + 1) { diagonal } else { 0.0 };
    let a = (0..systems * len).map(|at| T::nearest(rng.signed() + added(at))).collect();
    (a, rng.vector(systems * order).into_iter().map(T::nearest).collect())
}

fn all_solved(status: BatchStatus) -> Result<()> {
    ensure!(status.is_ok(), "{} systems failed that have solutions", status.failures().len());
    Ok(())
}

pub fn lu<T: Number>(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    solve_with(&CooperativeLUpp::<T>::new(exec, order, Layout::ColMajor), order)
}

pub fn lu_in_global_memory(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let double = CooperativeLUpp::<f64>::new(exec, order, Layout::ColMajor).rows_per_thread(1);
    let single = CooperativeLUpp::<f32>::new(exec, order, Layout::ColMajor).rows_per_thread(1);
    Ok(solve_with(&double, order)?.into_iter().chain(solve_with(&single, order)?).collect())
}

fn solve_with<T: Number>(lu: &CooperativeLUpp<T>, order: usize) -> Result<Vec<Answer>> {
    let ((a, b), plain) = (sample::<T>(order, 0.0), PlainLu::new(order, Layout::ColMajor));
    let (mut factors, mut pivots) = (a.clone(), vec![0; b.len()]);
    let (mut x, mut at_once) = (b.clone(), b.clone());
    all_solved(lu.factorize(&mut factors, &mut pivots)?)?;
    all_solved(lu.substitute(&factors, &pivots, &b, &mut x)?)?;
    all_solved(lu.solve_once(&a, &b, &mut at_once)?)?;

    let matrices = a.chunks(order * order);
    let (plain_factors, plain_pivots): (Vec<_>, Vec<_>) =
        matrices.clone().map(|a| plain.factor(a)).unzip();
    let plain_x: Vec<_> =
        matrices.zip(b.chunks(order)).map(|(a, b)| plain.solve(a, b).unwrap_or_default()).collect();
    Ok(vec![
        Answer::within("the pivots", pivots, plain_pivots, 0.0),
        Answer::within("the factors", factors, plain_factors, 0.0),
        Answer::within("the solutions", x, plain_x.clone(), 0.0),
        Answer::within("the solutions without factors", at_once, plain_x, 0.0),
    ])
}

/// The matrices start on the device, and are packed there.
pub fn kept_factors<T: Number>(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let ((a, _), plain) = (sample::<T>(order, 0.0), PlainLu::new(order, Layout::ColMajor));
    let lu = CooperativeLUpp::<T>::new(exec, order, Layout::ColMajor);
    let determinants = lu.factors(&DeviceVector::from_slice(exec, &a)?)?.determinants()?;
    let pivots = |a| plain.factor(a).0.into_iter().step_by(order + 1).map(Into::<f64>::into);
    let ratios = determinants.iter().zip(a.chunks(order * order));
    let ratios = ratios.map(|(found, a)| (found.value() / pivots(a).product::<f64>()).abs());
    let (ones, bound) = (vec![1.0; determinants.len()], 2.0 * order as f64 * T::UNIT_ROUNDOFF);
    Ok(vec![Answer::within(
        "|det A| over its pivots' product",
        ratios.collect::<Vec<_>>(),
        ones,
        bound,
    )])
}

/// Refined solutions, and estimates of the condition. The CPU's estimates are the judge of those.
pub fn accuracy<T: Number>(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let ((a, b), plain) = (sample::<T>(order, 0.0), PlainLu::new(order, Layout::RowMajor));
    let lu = |exec: &Executor| CooperativeLUpp::<T>::new(exec, order, Layout::RowMajor);
    let mut x = b.clone();
    all_solved(lu(exec).refine(true).solve_once(&a, &b, &mut x)?)?;
    let systems = a.chunks(order * order).zip(b.chunks(order));
    let plain_x: Vec<_> =
        systems.map(|(a, b)| plain.solve_refined(a, b).unwrap_or_default()).collect();
    let estimates = |exec: &Executor| lu(exec).factors(&a)?.reciprocal_conditions();
    Ok(vec![
        Answer::within("the refined solutions", x, plain_x, 0.0),
        Answer::within(
            "the reciprocal conditions",
            estimates(exec)?,
            estimates(&Executor::cpu())?,
            0.0,
        ),
    ])
}

/// Only the lower triangles count, and their diagonals dominate.
pub fn cholesky<T: Number>(exec: &Executor, order: usize) -> Result<Vec<Answer>> {
    let (a, b) = sample::<T>(order, order as f64 + 1.0);
    let solver = BatchedCholesky::<T>::new(exec, order, Layout::ColMajor);
    let (mut factors, mut x) = (a.clone(), b.clone());
    let mut log_dets = vec![T::nearest(0.0); b.len() / order];
    all_solved(solver.solve_inplace(&mut factors, &mut x)?)?;
    all_solved(solver.log_dets(&factors, &mut log_dets)?)?;

    let plain: Vec<_> =
        a.chunks(order * order).flat_map(|a| PlainCholesky::new(order, a)).collect();
    let plain_factors: Vec<_> = plain.iter().map(|l| l.factor().to_vec()).collect();
    let plain_x: Vec<_> = plain.iter().zip(b.chunks(order)).flat_map(|(l, b)| l.solve(b)).collect();
    let plain_logs: Vec<_> = plain.iter().map(PlainCholesky::log_determinant).collect();
    // No pivot is below 1, so nothing cancels in the sum of their logarithms.
    let rounding = 2.0 * (order + 2) as f64 * T::UNIT_ROUNDOFF;
    let bound = rounding * plain_logs.iter().copied().fold(1.0, f64::max);
    Ok(vec![
        Answer::within("the factors", factors, plain_factors, 0.0),
        Answer::within("the solutions", x, plain_x, 0.0),
        Answer::within("ln det", log_dets, plain_logs, bound),
    ])
}
