//! A seeded system, and checks of its results that form no large matrix.

use crate::problem::check_close;
use anyhow::{Result, ensure};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Solution};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{Form, SaeShape, describe};

/// Of every frame in the framed lane.
const RANK: usize = 4;

pub struct Case {
    pub plain: PlainArrow,
    pub form: Form,
    pub problem: ArrowProblem,
}

impl Case {
    pub fn new(shape: &SaeShape, form: Form) -> Result<Self> {
        match form {
            Form::Sparse => Self::of(shape.sparse(), form),
            _ => Self::of(shape.framed(&vec![RANK; shape.basis.len()]), form),
        }
    }

    pub fn of(plain: PlainArrow, form: Form) -> Result<Self> {
        Ok(Self { problem: describe(&plain, form)?, plain, form })
    }

    /// The side, the job, the lane and the rows.
    pub fn name(&self, system: &ArrowSystem, job: &str) -> String {
        let side = if system.placement().is_on_gpu() { "gpu" } else { "cpu" };
        let lane = if self.form == Form::Sparse { "sparse" } else { "framed" };
        format!("{side} {job} {lane} {}", self.plain.rows.len())
    }

    /// β leaves a relative residual within `tolerance`, up to rounding, and t goes with it.
    pub fn check(&self, solution: &Solution, ridges: [f64; 2], tolerance: f64) -> Result<()> {
        let residual = self.plain.relative_residual(ridges, solution.beta());
        ensure!(residual <= tolerance + 1e-12, "the relative residual is {residual:e}");
        check_close("t", solution.t(), &self.plain.back_substitute(ridges, solution.beta()))
    }
}
