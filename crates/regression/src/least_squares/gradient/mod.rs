//! One pass over X for the residuals r = y − b − Xβ and their sums, in doubled precision.
//!
//! X is read as it is stored, since subtracting a shift would round it.

mod cpu;
mod gpu;
mod plan;

use super::problem::Problem;
use crate::doubled::Doubled;
use crate::{DesignMatrix, Result};
use gramlin_core::internal::non_finite;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{run_on, split_shift};

/// b and β for the stored columns.
#[derive(Clone, Copy)]
pub(super) struct Model<'a> {
    pub(super) intercept: Doubled,
    pub(super) coefficients: &'a [f64],
}

/// Sums over the rows of all processes.
pub(super) struct Gradient {
    /// XᵀWr.
    pub(super) columns: Vec<Doubled>,
    /// Σ wr.
    pub(super) intercept: Doubled,
    /// Σ wr².
    pub(super) squares: f64,
}

impl Gradient {
    pub(super) fn at(problem: &Problem<impl DesignMatrix>, model: Model) -> Result<Self> {
        let (stored, _) = split_shift(problem.design.local());
        let (threads, p) = (stored.executor().threads(), stored.ncols());
        let local = run_on(
            &stored,
            "least_squares_gradient",
            |design| cpu::sums(threads, design.x, &problem.y, &problem.weights.values, model),
            |call, design| gpu::sums(call, design, problem.given_y, problem.given_weights, model),
        )?;
        // The processes' sums cancel, so they too are added in doubled precision.
        let local = bytemuck::cast_slice(&total(&local, p + 2)).to_vec();
        let sums = problem.design.combine(local, |sums, terms| {
            add(bytemuck::cast_slice_mut(sums), bytemuck::cast_slice(terms));
            Ok(())
        })?;
        let mut columns = bytemuck::cast_slice::<_, Doubled>(&sums).to_vec();
        if !columns.iter().all(|sum| sum.rounded().is_finite()) {
            return Err(non_finite("the sums of the residuals", None));
        }
        let (intercept, squares) = (columns[p], columns[p + 1].rounded());
        columns.truncate(p);
        Ok(Self { columns, intercept, squares })
    }
}

/// The sum of the rows of `parts`, in order.
fn total(parts: &[Doubled], width: usize) -> Vec<Doubled> {
    let mut sums = vec![Doubled::default(); width];
    parts.chunks(width).for_each(|part| add(&mut sums, part));
    sums
}

fn add(sums: &mut [Doubled], terms: &[Doubled]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = (*sum + *term).normalised());
}
