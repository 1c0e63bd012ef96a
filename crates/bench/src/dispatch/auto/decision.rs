//! The cost of a decision, beside a 32 × 32 product.

use super::{SUITE, warm_auto};
use crate::harness::{Bench, Side, timed};
use anyhow::{Result, ensure};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use gramlin_device_runtime::internal::{Demand, ExecutorInternals};
use gramlin_linalg_gpu::{DispatchOp, Executor};
use std::hint::black_box;

const ORDER: usize = 32;
const CALLS: usize = 1000;

pub(super) fn run(bench: &mut Bench) -> Result<()> {
    let exec = &warm_auto()?;
    let (ones, mut product) = (Mat::<f64>::ones(ORDER, ORDER), Mat::zeros(ORDER, ORDER));
    let products = timed(|| {
        for _ in 0..CALLS {
            matmul(&mut product, Accum::Replace, black_box(&ones), &ones, 1.0, Par::Seq);
        }
        anyhow::Ok(product.sum())
    });
    let faer = Side::new("1000 faer products").route("32x32", products, |sum| {
        ensure!(sum == ORDER.pow(3) as f64, "the product is wrong");
        Ok(())
    })?;
    // The second is above the floor, and bound by the bus on any card.
    let [small, large] = [[ORDER; 3], [1 << 20, 1, 1 << 10]].map(|shape| {
        Side::new("gramlin").route("auto()", timed(move || calls_on_gpu(exec, shape)), |count| {
            ensure!(count == 0, "{count} calls went to the GPU");
            Ok(())
        })
    });
    let timings = bench.race([faer, small?, large?])?;
    let [faer, small, large] = [0, 1, 2].map(|side| &timings[side]);
    bench.report(SUITE, "1000 decisions below the floor", [small, faer], Some(100.0))?;
    bench.report(SUITE, "1000 predictions above the floor", [large, faer], None)
}

/// All that `auto()` adds to a product on the host, with twins that do nothing.
fn calls_on_gpu(exec: &Executor, shape: [usize; 3]) -> Result<usize> {
    let mut count = 0;
    for _ in 0..CALLS {
        let [m, n, k] = shape.map(black_box);
        let demand = Demand::from(DispatchOp::Gemm { m, n, k });
        count += black_box(exec).run(demand, || Ok(0), |_| Ok(1))?;
    }
    Ok(count)
}
