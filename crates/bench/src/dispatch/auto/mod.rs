//! `auto()` beside the faster of `cpu()` and `gpu()`, and what a decision costs.

mod decision;
mod jobs;

use crate::harness::{Bench, Side, timed};
use anyhow::Result;
use gramlin_linalg_gpu::DispatchOp::{self, *};
use gramlin_linalg_gpu::{Executor, GpuDispatchPolicy, Rate, Rates};

const SUITE: &str = "dispatch";
const TARGET: f64 = 1.0 / 1.25;

/// An order, and the rows of a design or the items of a batch.
const SCALES: [(usize, usize); 5] =
    [(4, 64), (32, 1000), (128, 10_000), (512, 40_000), (1536, 100_000)];

/// Every operation at one scale, with its name.
fn grid((n, many): (usize, usize)) -> [(String, DispatchOp); 13] {
    let (p, small, long) = (n.min(64), n.min(32), 4 * n);
    let (batch, few, thin) = (many / 10, (n / 2).min(256), p / 2);
    [
        (format!("gemm {n}"), Gemm { m: n, n, k: n }),
        (format!("gemm {many}x{p}x{p}"), Gemm { m: many, n: p, k: p }),
        (format!("{batch} gemms of {small}"), BatchedGemm { batch, m: small, n: small, k: small }),
        (format!("gemv {long}"), Gemv { m: long, k: long }),
        (format!("trsm {n}"), Trsm { m: n, n }),
        (format!("potrf {n}"), Potrf { p: n, batch: 1 }),
        (format!("32 potrfs of {few}"), Potrf { p: few, batch: 32 }),
        (format!("eigen {}", n / 2), SymmetricEigen { p: n / 2 }),
        (format!("{batch} LUs of {small}"), BatchedLuFactor { n: small, batch, rhs: 1 }),
        (format!("{batch} Choleskys of {small}"), SmallDenseBatchedPotrf { p: small, batch }),
        (format!("50 Grams {many}x{p}"), XtDiagX { n: many, p }),
        (format!("XtDiagY {many}x{p}x{p}"), XtDiagY { n: many, px: p, q: p }),
        (format!("50 Hessians {many}x{p}"), JointHessian2x2 { n: many, pa: thin, pb: thin }),
    ]
}

pub fn run(bench: &mut Bench, gpu: Option<&Executor>) -> Result<()> {
    let mut autos = vec![("auto", warm_auto()?)];
    match gpu {
        Some(_) => {
            let calibrated = warm_auto()?;
            eprintln!("calibrated: {:?}", calibrated.calibrate()?);
            autos.push(("calibrated", calibrated));
        }
        None => eprintln!("with no GPU, auto() is compared with cpu() alone"),
    }
    let sides = [("cpu()", Some(Executor::cpu())), ("gpu()", gpu.cloned())];
    let fixed = sides.into_iter().filter_map(|(name, exec)| Some((name, exec?))).collect();
    let contenders = Contenders { autos, fixed };
    for (name, op) in SCALES.into_iter().flat_map(grid) {
        jobs::race(&mut Case { bench, contenders: &contenders, name, op })?;
    }
    decision::run(bench)
}

/// Every side is timed warm, so `auto()` is told that starting is free.
fn warm_auto() -> Result<Executor> {
    let start_ups =
        [Rate::CudaStartUp, Rate::BlasStartUp, Rate::SolverStartUp, Rate::KernelStartUp];
    let rates = start_ups.into_iter().fold(Rates::default(), |rates, time| rates.with(time, 0.0));
    Ok(Executor::builder().policy(GpuDispatchPolicy::default().rates(rates)).build()?)
}

struct Contenders {
    autos: Vec<(&'static str, Executor)>,
    fixed: Vec<(&'static str, Executor)>,
}

struct Case<'a> {
    bench: &'a mut Bench,
    contenders: &'a Contenders,
    name: String,
    op: DispatchOp,
}

impl Case<'_> {
    /// Reports a row for each automatic executor.
    fn race<T>(
        &mut self,
        job: impl Fn(&Executor) -> gramlin_linalg_gpu::Result<T>,
        check: impl Fn(T) -> Result<()>,
    ) -> Result<()> {
        // A tiny job is repeated until the clock's own cost is lost in it.
        let repeats = (100_000 / self.op.flops().max(1)).clamp(1, 50) as u32;
        let job = &job;
        let route = |exec| {
            let mut all = timed(move || (1..repeats).try_fold(job(exec)?, |_, _| job(exec)));
            move || all().map(|(result, time)| (result, time / repeats))
        };
        let Contenders { autos, fixed } = self.contenders;
        let mut sides =
            vec![fixed.iter().try_fold(Side::new("the faster side"), |side, (name, exec)| {
                side.route(name, route(exec), &check)
            })?];
        for (name, exec) in autos {
            sides.push(Side::new(name).route(name, route(exec), &check)?);
        }
        let timings = self.bench.race(sides)?;
        timings[1..].iter().try_for_each(|auto| {
            let case = format!("{} {}", auto.name, self.name);
            self.bench.report(SUITE, &case, [auto, &timings[0]], Some(TARGET))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_job_passes_its_check_on_every_side() {
        let fixed = vec![("cpu()", Executor::cpu()), ("gpu()", gramlin_testkit::device())];
        let contenders = Contenders { autos: vec![("auto", warm_auto().unwrap())], fixed };
        let mut bench = Bench::for_test();
        for (name, op) in grid((4, 30)) {
            jobs::race(&mut Case { bench: &mut bench, contenders: &contenders, name, op }).unwrap();
        }
        decision::run(&mut bench).unwrap();
        let rows = bench.compared();
        assert_eq!(rows[0], ("auto gemm 4", "the faster side", Some(0.8)));
        assert_eq!(rows[13], ("1000 decisions below the floor", "1000 faer products", Some(100.0)));
    }
}
