//! The factor from a QR decomposition of the rows, which does not square their condition number.

mod local;
mod penalty_rows;
mod triangle;

use super::factor::Factor;
use super::problem::Problem;
use super::rank;
use crate::data::penalty;
use crate::data::rows::{LEAST_NORM, too_small};
use crate::inference::condition;
use crate::inference::triangle::{column_norms, pack_upper, unpack_upper, whiten};
use crate::{Executor, Result};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, MatMut, MatRef, Par};
use gramlin_core::internal::{no_convergence, non_finite, rank_deficient};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{copy_of, is_worth_threads, with_parallelism, zeros};

pub(super) fn factor(problem: &Problem) -> Result<Factor> {
    let (design, p) = (problem.design, problem.columns());
    let ones = usize::from(problem.has_intercept);
    let order = ones + p + 1;
    let own = local::triangle(problem, order)?;
    if !own.is_all_finite() {
        // A product names the entry of X, if one is at fault.
        problem.centred.mul(&vec![0.0; p])?;
        return Err(non_finite("the QR decomposition", None));
    }
    let packed = design.combine(pack_upper(own.as_ref())?, |earlier, later| {
        let mut both = unpack_upper(earlier, order)?;
        merge(problem.centred.executor(), &mut both, unpack_upper(later, order)?);
        pack_upper(both.as_ref()).map(|both| earlier.copy_from_slice(&both))
    })?;
    drop(own);
    let factor = Factor::broadcast(design, || {
        let whole = unpack_upper(&packed, order)?;
        // Without the row and column of the ones, it is the R of exactly centred columns.
        factor_triangle(problem, whole.get(ones.., ones..)).map(Some)
    })?;
    factor.ok_or_else(|| no_convergence("the QR decomposition"))
}

fn merge(executor: &Executor, upper: &mut Mat<f64>, mut rows: Mat<f64>) {
    let is_large = is_worth_threads((upper.ncols() as f64).powi(3));
    with_parallelism(executor.threads(), is_large, |par| {
        triangle::absorb(upper.as_mut(), rows.as_mut(), par);
    });
}

/// `data` is the R of the centred columns and the response.
fn factor_triangle(problem: &Problem, data: MatRef<f64>) -> Result<Factor> {
    let (p, executor) = (problem.columns(), problem.centred.executor());
    let is_penalised = !penalty::is_zero(&problem.penalty, p);
    let mut upper = copy_of(data)?;
    if is_penalised {
        // The penalty goes first: it may dwarf the data, whose rows would be lost beneath it.
        let data = std::mem::replace(&mut upper, zeros(p + 1, p + 1)?);
        merge(executor, &mut upper, penalty_rows::rows(executor, &problem.penalty, p)?);
        merge(executor, &mut upper, data);
    }
    let mut start = upper.col_as_slice(p)[..p].to_vec();
    upper.truncate(p, p);

    let norms = column_norms(upper.as_ref());
    if !norms.iter().all(|norm| (norm * norm).is_finite()) {
        return Err(non_finite("the Gram matrix", None));
    }
    if let Some(j) = norms.iter().position(|&norm| norm > 0.0 && norm < LEAST_NORM) {
        return Err(too_small(&format!("column {j} of the design")));
    }
    if let Some(column) = rank::dependent_column(problem, upper.as_ref(), &norms) {
        return Err(rank_deficient(column));
    }
    let solution = MatMut::from_column_major_slice_mut(&mut start, p, 1);
    solve_upper_triangular_in_place(upper.as_ref(), solution, Par::Seq);

    let (data, mut degrees_of_freedom) = (data.get(..p, ..p), p as f64);
    if is_penalised {
        let mut hat_root = copy_of(data.transpose())?;
        whiten(executor, upper.as_ref(), hat_root.as_mut());
        degrees_of_freedom = hat_root.squared_norm_l2();
    }
    let condition = condition::estimate(upper.as_ref(), &norms);
    Ok(Factor { upper, norms, spreads: column_norms(data), start, condition, degrees_of_freedom })
}
