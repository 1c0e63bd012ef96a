//! General products by faer.

use super::job::Product;
use crate::matrix::{Matrices, MatricesMut, Part};
use crate::parallel::with_parallelism;
use crate::product::{PARALLEL_WORK, work};
use crate::{Executor, Result};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, Scale};
use gramlin_device_runtime::internal::ExecutorInternals;
use std::sync::atomic::{AtomicBool, Ordering};

/// The work in a thread's run of items. Its results are checked while they are in cache.
const RUN_WORK: f64 = 5e5;

/// With this much of one item for each thread, sharing its packed panels beats an item each.
const SHARED_ITEM_WORK: f64 = 5e7;

/// Whether the result is finite.
pub(super) fn multiply(
    executor: &Executor,
    product: &Product,
    beta: f64,
    c: MatricesMut,
) -> Result<bool> {
    let copies = [product.factors[0].to_host()?, product.factors[1].to_host()?];
    let [a, b] = copies.each_ref().map(|copy| copy.matrices());
    let (threads, [count, ..]) = (executor.threads(), product.shape());
    let total_work = work(product.op(), &[a, b, c.as_ref()]);
    let item_work = total_work / count as f64;

    let is_finite = AtomicBool::new(true);
    let multiply_run = |first: usize, mut run: MatricesMut, par: Par| {
        for (item, c) in (first..).zip(run.reborrow().items()) {
            let [a, b] = [a, b].map(|factor| item_or_only(factor, item));
            multiply_item(product.alpha, a, b, beta, c, par);
        }
        if !run.as_ref().is_finite_on_host(Part::All) {
            is_finite.store(false, Ordering::Relaxed);
        }
    };
    let shares_threads = || {
        let threads = threads.count();
        count < 2 * threads || item_work >= SHARED_ITEM_WORK * threads as f64
    };
    if total_work < PARALLEL_WORK || (item_work >= PARALLEL_WORK && shares_threads()) {
        with_parallelism(threads, item_work >= PARALLEL_WORK, |par| multiply_run(0, c, par));
    } else {
        let runs = c.runs((RUN_WORK / item_work).ceil() as usize);
        threads.for_each(runs, |(first, run)| multiply_run(first, run, Par::Seq));
    }
    Ok(is_finite.into_inner())
}

fn item_or_only(factor: Matrices<'_>, item: usize) -> MatRef<'_, f64> {
    factor.item(item.min(factor.geometry().count - 1))
}

fn multiply_item(
    alpha: f64,
    a: MatRef<f64>,
    b: MatRef<f64>,
    beta: f64,
    mut c: MatMut<f64>,
    par: Par,
) {
    if beta != 0.0 && beta != 1.0 {
        c *= Scale(beta);
    }
    matmul(c, if beta == 0.0 { Accum::Replace } else { Accum::Add }, a, b, alpha, par);
}
