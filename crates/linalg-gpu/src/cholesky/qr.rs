//! Solving a symmetric system that is not positive definite, by QR with column pivoting.

use super::{SOLUTION, check_result, pivot_tolerance};
use crate::Result;
use crate::matrix::{AsMatrixMut, Matrices, zeros};
use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
use crate::symmetric::{mirror_lower, power_of_two_near};
use faer::linalg::qr::col_pivoting::{factor, solve};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Mat, Par};
use gramlin_core::internal::singular;
use gramlin_device_runtime::internal::Threads;

/// Each round halves the spread of the exponents, which starts at about 2¹¹ at most.
const MAX_SCALING_ROUNDS: usize = 16;

/// The operands are checked, and A's order is 1 or more. Its lower triangle is used.
pub(super) fn solve(threads: &Threads, a: Matrices, b: Matrices) -> Result<Mat<f64>> {
    let (order, count) = b.shape();
    let (mut qr, mut x) = (zeros(order, order)?, zeros(order, count)?);
    qr.matrices_mut().assign(a)?;
    x.matrices_mut().assign(b)?;
    mirror_lower(qr.as_mut());
    let scales = equilibrate(&mut qr);
    let scale_rows = |x: &mut Mat<f64>| {
        for j in 0..count {
            x.col_as_slice_mut(j).iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale);
        }
    };
    scale_rows(&mut x);
    let flops = (order as f64).powi(2) * (4.0 / 3.0 * order as f64 + 3.0 * count as f64);
    with_parallelism(threads, is_worth_threads(flops), |par| {
        factor_and_solve(&mut qr, &mut x, par)
    })?;
    scale_rows(&mut x);
    check_result(SOLUTION, x.as_ref()).map(|()| x)
}

/// Ruiz's scaling: replaces A with DAD, whose columns' largest entries are near 1, and returns D.
/// So the rank does not depend on the unknowns' units. Powers of two add no rounding.
fn equilibrate(a: &mut Mat<f64>) -> Vec<f64> {
    let mut scales = vec![1.0; a.nrows()];
    for _ in 0..MAX_SCALING_ROUNDS {
        let steps: Vec<f64> = a
            .col_iter()
            .map(|column| power_of_two_near(column.norm_max().sqrt()).recip())
            .collect();
        if steps.iter().all(|&step| step == 1.0) {
            break;
        }
        for (j, (scale, across)) in scales.iter_mut().zip(&steps).enumerate() {
            *scale *= across;
            for (entry, down) in a.col_as_slice_mut(j).iter_mut().zip(&steps) {
                // The larger first, so that nothing underflows on the way.
                *entry = *entry * down.max(*across) * down.min(*across);
            }
        }
    }
    scales
}

fn factor_and_solve(qr: &mut Mat<f64>, x: &mut Mat<f64>, par: Par) -> Result<()> {
    let order = qr.nrows();
    let block = recommended_block_size::<f64>(order, order);
    let mut reflectors = zeros(block, order)?;
    let (mut forward, mut inverse) = (vec![0_usize; order], vec![0; order]);
    let params = Default::default();
    let needs = factor::qr_in_place_scratch::<usize, f64>(order, order, block, par, params)
        .or(solve::solve_in_place_scratch::<usize, f64>(order, block, x.ncols(), par));
    with_stack(needs, |stack| {
        let (a, h) = (qr.as_mut(), reflectors.as_mut());
        let (_, pivots) = factor::qr_in_place(a, h, &mut forward, &mut inverse, par, stack, params);
        let floor = pivot_tolerance(order) * qr[(0, 0)].abs();
        let rank = (0..order).filter(|&j| qr[(j, j)].abs() > floor).count();
        if rank < order {
            return Err(singular(rank));
        }
        let (qr, reflectors) = (qr.as_ref(), reflectors.as_ref());
        solve::solve_in_place(qr, reflectors, qr, pivots, x.as_mut(), par, stack);
        Ok(())
    })?
}
