//! Seeded arrow systems, as the oracle and as the solver take them.

mod generate;
mod residuals;

pub use generate::SaeShape;
pub use residuals::{BundleShape, describe_residuals};

use gramlin_arrow_schur::{ArrowProblem, Result};
use gramlin_cpu_reference::{Cross, PlainArrow};

/// How a system is handed to the solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The sparse lane.
    Sparse,
    /// The framed lane, with each row's active atoms.
    ActiveAtoms,
    /// The framed lane, with each row's B in full.
    DenseSlabs,
}

/// The solver's description of `plain`.
///
/// # Errors
/// When the solver refuses a piece, as it does one that belongs to the other lane.
pub fn describe(plain: &PlainArrow, form: Form) -> Result<ArrowProblem> {
    let (basis, ranks): (Vec<_>, Vec<_>) =
        plain.atoms.iter().map(|a| (a.basis, a.channels)).unzip();
    let mut problem = match form {
        Form::Sparse => ArrowProblem::sparse(&basis, ranks.first().map_or(1, |&p| p))?,
        Form::ActiveAtoms | Form::DenseSlabs => ArrowProblem::framed(&basis, &ranks)?,
    };
    for row in &plain.rows {
        let (d, g) = (&row.block, &row.gradient);
        match &row.cross {
            _ if form == Form::DenseSlabs => problem.push_dense_row(d, g, &plain.dense_cross(row)),
            Cross::Sparse { a_phi, local_jac } => problem.push_sparse_row(d, g, a_phi, local_jac),
            Cross::Active { atoms, values } => problem.push_active_row(d, g, atoms, values),
        }?;
    }
    for (atom, p) in &plain.smooth_blocks {
        problem.add_smooth_block(plain.atoms[*atom].offset, basis[*atom], p)?;
    }
    for block in &plain.blocks {
        let ((a, b), g) = (block.atoms, &block.coupling);
        let first_basis = |atom: usize| plain.atoms[atom].offset / ranks[atom];
        match &block.frame {
            Some(w) => problem.add_frame_block((a, b), g, w),
            None => problem.add_sparse_g_block(
                (first_basis(a), first_basis(b)),
                (basis[a], basis[b]),
                g,
            ),
        }?;
    }
    problem.set_beta_gradient(&plain.beta_gradient)?;
    Ok(problem)
}
