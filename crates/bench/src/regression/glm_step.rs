//! One step of a GLM fit, beside our own Gram, and on a GPU beside the two-pass route and cuBLAS.

use super::SUITE;
use super::glm_data::{Data, LAYOUT, Response};
use crate::gram::{Product, Vendor};
use crate::harness::{Bench, Side, is_sm_90, timed};
use crate::problem::{Layout, Problem, check_close};
use anyhow::{Result, ensure};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::internal::in_two_passes;
use gramlin_linalg_gpu::{DeviceMatrix, gemv_into};
use gramlin_regression::{Design, DeviceVector, Executor};
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::time::Instant;

const ROWS: usize = 2_000_000;
pub const COLUMNS: usize = 64;
/// On sm_90, against the two-pass route.
const FUSED_TARGET: f64 = 1.5;

/// The time from the end of a fit's first step to the end of its last, for each step between.
fn step<'a>(route: &str, data: &'a Data, design: &'a Design) -> Result<Side<'a>> {
    let step = move || {
        let mut ends = Vec::new();
        let outcome = data.response.model().fit_with_callback(design, &data.y, |_| {
            ends.push(Instant::now());
            ControlFlow::Continue(())
        });
        let (fit, later) = (outcome?.converged()?, ends.len() - 1);
        ensure!(later > 0, "the fit took only one step");
        Ok((fit, (ends[later] - ends[0]) / later as u32))
    };
    Side::new("gramlin").route(route, step, |fit| data.check_optimal(fit.parameters()))
}

fn gram<'a>(problem: &'a Problem, design: &'a Design) -> Result<Side<'a>> {
    let weights = DeviceVector::from_slice(design.executor(), &problem.weights)?;
    let gram = timed(move || design.resident_gram(&weights));
    Side::new("gramlin").route("one Gram", gram, |gram| problem.check_gram(gram.to_mat()?.as_ref()))
}

pub fn step_on_cpu(bench: &mut Bench, data: &Data, target: f64) -> Result<()> {
    let design = Design::new(&Executor::cpu(), data.problem.x(LAYOUT))?;
    let timings = bench.race([step("step", data, &design)?, gram(data.problem, &design)?])?;
    let case = format!("cpu {} step {}", data.response.name(), data.problem);
    bench.report(SUITE, &case, [&timings[0], &timings[1]], Some(target))
}

/// A Poisson step with these columns, and the suite's rows divided by `divisor`.
pub fn step_on_gpu(
    bench: &mut Bench,
    gpu: &Executor,
    columns: usize,
    divisor: usize,
) -> Result<()> {
    let problem = &Problem::new((ROWS / divisor, columns));
    let (data, design) =
        (&Data::new(problem, Response::Poisson), Design::new(gpu, problem.x(LAYOUT))?);
    let two_passes = in_two_passes(&design);
    let cublas = bench.has_cublas.then(|| StepProducts::new(gpu, problem)).transpose()?;
    let mut sides = vec![
        step("step", data, &design)?,
        step("two passes", data, &two_passes)?,
        gram(problem, &design)?,
    ];
    sides.extend(cublas.as_ref().map(StepProducts::side).transpose()?);
    let (timings, case) = (bench.race(sides)?, format!("gpu Poisson step {problem}"));
    let targets = [is_sm_90(gpu)?.then_some(FUSED_TARGET), None, None];
    timings[1..]
        .iter()
        .zip(targets)
        .rev()
        .try_for_each(|(other, target)| bench.report(SUITE, &case, [&timings[0], other], target))
}

/// The part of a step that cuBLAS can do: Xβ, Xᵀv and the Gram. It is spared the family and the solve.
struct StepProducts<'a> {
    gpu: &'a Executor,
    problem: &'a Problem,
    vendor: Vendor<'a>,
    x: DeviceMatrix,
    beta: DeviceVector,
    /// Xβ and XᵀXβ.
    products: RefCell<[DeviceVector; 2]>,
}

impl<'a> StepProducts<'a> {
    fn new(gpu: &'a Executor, problem: &'a Problem) -> Result<Self> {
        let (n, p) = problem.shape;
        Ok(Self {
            gpu,
            problem,
            vendor: Vendor::new(gpu, problem)?,
            x: DeviceMatrix::from_matrix(gpu, problem.x(Layout::ColumnMajor))?,
            beta: DeviceVector::from_slice(gpu, &problem.rhs)?,
            products: RefCell::new([DeviceVector::zeros(gpu, n)?, DeviceVector::zeros(gpu, p)?]),
        })
    }

    fn side(&self) -> Result<Side<'_>> {
        let problem = self.problem;
        let eta = reference::mul(problem.x(Layout::RowMajor), &problem.rhs);
        let expected = reference::transpose_mul(problem.x(Layout::ColumnMajor), &eta);
        Layout::BOTH.into_iter().try_fold(Side::new("cuBLAS"), |side, layout| {
            let route = format!("2 gemv + dgmm + gemm, {layout}");
            side.route(route, timed(move || self.multiply(layout)), |()| {
                check_close("XᵀXβ", &self.products.borrow()[1].to_vec()?, &expected)?;
                problem.check_gram(self.vendor.take_gram()?.as_ref())
            })
        })
    }

    fn multiply(&self, layout: Layout) -> gramlin_regression::Result<()> {
        let [eta, gradient] = &mut *self.products.borrow_mut();
        gemv_into(self.gpu, 1.0, &self.x, &self.beta, 0.0, eta)?;
        gemv_into(self.gpu, 1.0, self.x.view().transpose(), eta, 0.0, gradient)?;
        self.vendor.gram(Product::Gemm, layout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_and_their_peers_pass_their_checks() {
        let (mut bench, problem) = (Bench::for_test(), Problem::new((200, 6)));
        step_on_gpu(&mut bench, &gramlin_testkit::device(), 6, ROWS / 200).unwrap();
        step_on_cpu(&mut bench, &Data::new(&problem, Response::Binomial), 0.5).unwrap();
        let peers: Vec<_> = bench.compared().into_iter().map(|row| (&row.0[..3], row.1)).collect();
        assert_eq!(
            peers,
            [("gpu", "cuBLAS"), ("gpu", "gramlin"), ("gpu", "gramlin"), ("cpu", "gramlin")]
        );
    }
}
