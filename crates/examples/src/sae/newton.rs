//! The Gauss-Newton system of the loss, in either lane. Its pattern is the same at every point.

use super::model::{Lane, Model, PRIOR, Parameters};
use gramlin_arrow_schur::{ArrowProblem, Result};
use gramlin_linalg_gpu::faer::{Col, Mat, MatRef};
use std::collections::BTreeMap;

/// The system whose solution is the step from `at`.
pub fn linearize(model: &Model, at: &Parameters) -> Result<ArrowProblem> {
    let (atoms, basis, rank) = (model.frames.len(), model.basis, model.rank());
    let mut problem = match model.lane {
        Lane::Sparse => ArrowProblem::sparse(&vec![basis; atoms], rank)?,
        Lane::Framed => ArrowProblem::framed(&vec![basis; atoms], &vec![rank; atoms])?,
    };
    let penalised = |(index, z): (usize, &f64)| model.smoothing_of(index) * z;
    let mut gradient: Vec<f64> = at.beta.iter().enumerate().map(penalised).collect();
    let mut couplings = BTreeMap::new();

    for row in 0..model.data.ncols() {
        let residual = model.residual(at, row);
        let term = |angle: usize| (model.atoms[angle], model.values(at.t[angle]));
        let terms: Vec<_> = model.angles_of(row).map(term).collect();
        push_row(&mut problem, model, at, row, &terms, &residual)?;
        for (a, psi) in &terms {
            let part = psi * (residual.transpose() * &model.frames[*a]);
            let sums = gradient[model.coefficients_of(*a)].iter_mut();
            sums.zip(row_major(part.as_ref())).for_each(|(sum, term)| *sum += term);
            for (b, other) in &terms {
                let sum = couplings.entry((*a, *b)).or_insert_with(|| Mat::zeros(basis, basis));
                *sum += psi * other.transpose();
            }
        }
    }

    for ((a, b), coupling) in couplings {
        let g = row_major(coupling.as_ref());
        match model.lane {
            Lane::Sparse => {
                problem.add_sparse_g_block((a * basis, b * basis), (basis, basis), &g)?
            }
            Lane::Framed => {
                let w = model.frames[a].transpose() * &model.frames[b];
                problem.add_frame_block((a, b), &g, &row_major(w.as_ref()))?;
            }
        }
    }
    let smoothing = |i, j| if i == j { model.smoothing_of(i * rank) } else { 0.0 };
    let smoothing = row_major(Mat::from_fn(basis, basis, smoothing).as_ref());
    for atom in 0..atoms {
        problem.add_smooth_block(model.coefficients_of(atom).start, basis, &smoothing)?;
    }
    problem.set_beta_gradient(&gradient)?;
    Ok(problem)
}

/// `terms` holds each of the row's atoms with its ψ.
fn push_row(
    problem: &mut ArrowProblem,
    model: &Model,
    at: &Parameters,
    row: usize,
    terms: &[(usize, Col<f64>)],
    residual: &Col<f64>,
) -> Result<()> {
    let (angles, order, rank) = (model.angles_of(row), model.active, model.rank());
    let tangent = |angle: usize| model.combine(at, model.atoms[angle], &model.slopes(at.t[angle]));
    let tangents: Vec<_> = angles.clone().map(tangent).collect();
    let jacobian = Mat::from_fn(order, residual.nrows(), |i, channel| tangents[i][channel]);

    let mut block = row_major((&jacobian * jacobian.transpose()).as_ref());
    block.iter_mut().step_by(order + 1).for_each(|entry| *entry += PRIOR);
    let slope = |(angle, tangent): (usize, &Col<f64>)| {
        tangent.transpose() * residual + PRIOR * (at.t[angle] - model.guesses[angle])
    };
    let gradient: Vec<f64> = angles.clone().zip(&tangents).map(slope).collect();

    match model.lane {
        Lane::Sparse => {
            let a_phi = terms.iter().flat_map(|(atom, psi)| {
                model.coefficients_of(*atom).step_by(rank).zip(psi.iter().copied())
            });
            let (a_phi, local_jac) = (a_phi.collect::<Vec<_>>(), row_major(jacobian.as_ref()));
            problem.push_sparse_row(&block, &gradient, &a_phi, &local_jac)
        }
        Lane::Framed => {
            let mut cross = Vec::new();
            for tangent in &tangents {
                for (atom, psi) in terms {
                    let part = psi * (tangent.transpose() * &model.frames[*atom]);
                    cross.extend(row_major(part.as_ref()));
                }
            }
            problem.push_active_row(&block, &gradient, &model.atoms[angles], &cross)
        }
    }
}

fn row_major(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}
