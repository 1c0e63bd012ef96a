//! The suite `arrow`: the Newton system of a sparse autoencoder, in both lanes and on both sides.

mod case;
mod ladder;
mod product;
mod solve;

use crate::harness::{Bench, real_gpu};
use anyhow::Result;
use case::Case;
use gramlin_arrow_schur::Executor;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_testkit::arrow::{Form, SaeShape};

const SUITE: &str = "arrow";

/// Of the bandwidth of a plain read, at full size: on the CPU, and on sm_90.
const CPU_PRODUCT_TARGET: f64 = 0.45;
const PRODUCT_TARGET: f64 = 0.5;
/// Against an upload for each rung, at full size on sm_90.
const LADDER_TARGET: f64 = 3.0;

/// An executor, and the targets that hold on it.
struct Machine {
    exec: Executor,
    product: Option<f64>,
    ladder: Option<f64>,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let cpu = Machine { exec: Executor::cpu(), product: Some(CPU_PRODUCT_TARGET), ladder: None };
    let mut machines = vec![cpu];
    if let Some(exec) = real_gpu("the GPU cases of arrow")? {
        let card = exec.start_gpu()?.card().clone();
        eprintln!("GPU cases run on {card}");
        let target = |ratio| (card.compute_capability() == (9, 0)).then_some(ratio);
        machines.push(Machine {
            exec,
            product: target(PRODUCT_TARGET),
            ladder: target(LADDER_TARGET),
        });
    }
    let full = full_shape();
    matrix_free(bench, &machines, &full)?;
    let short = SaeShape { rows: 10_000, channels: 8, basis: vec![8; 16], ..full };
    let short = Case::new(&short, Form::Sparse)?;
    machines.iter().try_for_each(|machine| solve::direct(bench, &machine.exec, &short))
}

pub fn run_products(bench: &mut Bench) -> Result<()> {
    let (exec, full) = (Executor::cpu(), full_shape());
    let tenth = SaeShape { rows: full.rows / 10, ..full.clone() };
    [Form::Sparse, Form::ActiveAtoms].into_iter().try_for_each(|form| {
        let cases = [&Case::new(&full, form)?, &Case::new(&tenth, form)?];
        product::run(bench, &exec, cases, Some(CPU_PRODUCT_TARGET))
    })
}

fn full_shape() -> SaeShape {
    SaeShape {
        rows: 100_000,
        orders: 4..=4,
        active: 4..=4,
        channels: 64,
        basis: vec![8; 256],
        seed: 1,
    }
}

fn matrix_free(bench: &mut Bench, machines: &[Machine], full: &SaeShape) -> Result<()> {
    let tenth = SaeShape { rows: full.rows / 10, ..full.clone() };
    for form in [Form::Sparse, Form::ActiveAtoms] {
        let (full, tenth) = (Case::new(full, form)?, Case::new(&tenth, form)?);
        for Machine { exec, product, ladder } in machines {
            product::run(bench, exec, [&full, &tenth], *product)?;
            for (case, target) in [(&full, *ladder), (&tenth, None)] {
                solve::preconditioners(bench, exec, case)?;
                ladder::run(bench, exec, case, target)?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_passes_its_check() {
        let mut bench = Bench::for_test();
        let machine = |exec| Machine { exec, product: Some(0.5), ladder: Some(3.0) };
        let machines = gramlin_testkit::executors().map(machine);
        let shape = SaeShape {
            rows: 40,
            orders: 1..=1,
            active: 1..=1,
            channels: 4,
            basis: vec![4; 2],
            seed: 1,
        };
        matrix_free(&mut bench, &machines, &shape).unwrap();
        for machine in &machines {
            solve::direct(&mut bench, &machine.exec, &Case::new(&shape, Form::Sparse).unwrap())
                .unwrap();
        }
        let rows = bench.compared();
        assert_eq!(rows[0], ("cpu product sparse 40", "bandwidth", Some(0.5)));
        assert!(rows.contains(&("gpu ladder framed 40", "an upload for each rung", Some(3.0))));
        assert!(rows.contains(&("gpu ladder framed 4", "an upload for each rung", None)));
    }
}
