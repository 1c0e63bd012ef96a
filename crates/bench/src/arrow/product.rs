//! One product with S, against a plain read of as many bytes as its operands have.

use super::{Case, SUITE};
use crate::bandwidth::{Reader, read_on_host};
use crate::harness::{Bench, Side, timed};
use crate::problem::check_close;
use anyhow::{Result, ensure};
use gramlin_arrow_schur::internal::repeat_schur_mul;
use gramlin_arrow_schur::{ArrowSystem, Executor, Ridges};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_testkit::Rng;

/// So many products share one upload of x, one factoring of the rows and one download.
const REPEATS: u32 = 40;

/// The second case has a tenth of the first one's rows.
pub fn run(
    bench: &mut Bench,
    exec: &Executor,
    cases: [&Case; 2],
    target: Option<f64>,
) -> Result<()> {
    let mut products = Vec::new();
    for (case, target) in cases.into_iter().zip([target, None]) {
        let system = ArrowSystem::new(exec, &case.problem)?;
        let x = Rng::new(1).weights(case.plain.beta_dim());
        let mut repeated =
            timed(|| repeat_schur_mul(&system, Ridges::new(0.0, 0.0), &x, REPEATS as usize));
        let once = || repeated().map(|(product, time)| (product, time / REPEATS));
        let ours = Side::new("gramlin").route(
            format!("{} rows", case.plain.rows.len()),
            once,
            |product| check_close("the product", &product, &case.plain.schur_mul([0.0; 2], &x)),
        )?;
        let timings = bench.race([ours, plain_read(exec, &system)?])?;
        bench.report(SUITE, &case.name(&system, "product"), [&timings[0], &timings[1]], target)?;
        products.push((case.name(&system, "growth from"), timings[0].clone()));
    }
    bench.report(SUITE, &products[1].0, [&products[1].1, &products[0].1], None)
}

fn plain_read<'a>(exec: &'a Executor, system: &ArrowSystem) -> Result<Side<'a>> {
    let bytes = system.report().total_bytes;
    let (side, route) = (Side::new("bandwidth"), format!("a read of {:.0} MB", bytes as f64 / 1e6));
    let words = bytes.div_ceil(size_of::<f64>());
    if system.placement().is_on_gpu() {
        let reader = std::rc::Rc::new(Reader::new(&exec.start_gpu()?, words)?);
        let checker = reader.clone();
        return side.route(route, timed(move || reader.read()), |()| checker.check());
    }
    let ones = vec![1; words];
    side.route(route, timed(move || anyhow::Ok(read_on_host(exec.threads(), &ones))), |sum| {
        ensure!(sum == words as u64, "it did not read every word once");
        Ok(())
    })
}
