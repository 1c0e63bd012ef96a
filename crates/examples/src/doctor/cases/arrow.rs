//! Arrow systems, from the seeded autoencoder and residual blocks that the tests and the benchmarks use.

use super::Answer;
use crate::doctor::answer::Definite;
use anyhow::Result;
use gramlin_arrow_schur::{ArrowSystem, Damping, Executor, Method, Pcg, Preconditioner, Ridges};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{BundleShape, Form, SaeShape, describe, describe_residuals};
use gramlin_testkit::column;

/// They keep the iterations few.
const RIDGES: [f64; 2] = [4.0, 30.0];

fn shape(channels: usize) -> SaeShape {
    SaeShape { rows: 37, orders: 1..=3, active: 1..=2, channels, basis: vec![3, 4, 2], seed: 1 }
}

/// The tolerance leaves less of an error than the bounds allow for rounding.
fn iterative() -> [Method; 2] {
    [Preconditioner::BlockJacobi, Preconditioner::ScalarJacobi].map(|preconditioner| {
        Method::Pcg(Pcg::new().tolerance(1e-13).preconditioner(preconditioner))
    })
}

pub fn sparse(exec: &Executor, channels: usize) -> Result<Vec<Answer>> {
    solve(exec, &shape(channels).sparse(), Form::Sparse, &iterative())
}

pub fn framed(exec: &Executor, channels: usize) -> Result<Vec<Answer>> {
    solve(exec, &shape(channels).framed(&[2, 3, 2]), Form::ActiveAtoms, &iterative())
}

pub fn direct(exec: &Executor, channels: usize) -> Result<Vec<Answer>> {
    solve(exec, &shape(channels).sparse(), Form::Sparse, &[Method::Direct])
}

/// Formed from Jacobians, damped by its own diagonal, and factored: as a sparse matrix with many atoms.
pub fn residuals(exec: &Executor, atoms: usize) -> Result<Vec<Answer>> {
    const LAMBDA: f64 = 0.5;
    let shape = BundleShape {
        rows: vec![3; 21],
        atoms: vec![6; atoms],
        views: 3,
        window: 2,
        links: 5,
        seed: 1,
    };
    let plain = shape.generate(1);
    let system = ArrowSystem::from_residuals(exec, &describe_residuals(&plain)?)?;
    let (mut whole, gradient) = plain.normal_equations();
    (0..gradient.len()).for_each(|at| whole[(at, at)] *= 1.0 + LAMBDA);
    let whole = Definite::new(whole, plain.residuals().len());
    let found = system.solve(Damping::scaled(LAMBDA), &Method::Direct)?.into_solution()?;
    let (step, norm) = (-whole.solve(column(&gradient)), column(&plain.residuals()).norm_l2());
    let mut answers =
        vec![whole.solution("t and β", [found.t(), found.beta()].concat(), step, norm)];
    answers.extend(found.log_det().map(|log_det| whole.log_det(log_det)));
    Ok(answers)
}

fn solve(
    exec: &Executor,
    plain: &PlainArrow,
    form: Form,
    methods: &[Method],
) -> Result<Vec<Answer>> {
    let system = ArrowSystem::new(exec, &describe(plain, form)?)?;
    let (whole, ridges) =
        (Definite::new(plain.whole(RIDGES), plain.rows.len()), Ridges::new(RIDGES[0], RIDGES[1]));
    let step = -whole.solve(column(&[plain.row_gradients(), plain.beta_gradient.clone()].concat()));
    // A wrong preconditioner would only slow the iterations, so its diagonal is checked by itself.
    let diagonal = plain.schur(RIDGES).diagonal().column_vector().iter().copied().collect();
    let mut answers =
        vec![whole.positive("the diagonal of S", system.schur_diagonal(ridges)?, diagonal)];
    for method in methods {
        let found = system.solve(ridges, method)?.into_solution()?;
        answers.push(whole.solution(
            "t and β",
            [found.t(), found.beta()].concat(),
            step.clone(),
            0.0,
        ));
        answers.extend(found.log_det().map(|log_det| whole.log_det(log_det)));
    }
    Ok(answers)
}
