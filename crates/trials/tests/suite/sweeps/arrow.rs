//! Arrow systems, which keep a copy on the host.

use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Damping, Executor, Method, Pcg, Preconditioner, ResidualProblem,
    Result, Ridges, Solution, Unknown,
};
use gramlin_testkit::Sweep;

/// A negative `block` takes the ladder to its second rung.
fn sparse(block: f64) -> Result<ArrowProblem> {
    let mut problem = ArrowProblem::sparse(&[2], 1)?;
    problem.push_sparse_row(&[6.0], &[1.0], &[(0, 1.0), (1, 2.0)], &[0.5])?;
    problem.push_sparse_row(&[block], &[0.0], &[], &[0.0])?;
    problem.add_smooth_block(0, 2, &[3.0, -1.0, -1.0, 3.0])?;
    problem.set_beta_gradient(&[1.0, 0.0]).map(|()| problem)
}

fn plain(border: f64) -> Result<ArrowProblem> {
    let mut problem = ArrowProblem::plain(&[2])?;
    problem.push_dense_row(&[2.0], &[3.0], &[1.0, 0.5])?;
    problem.add_dense_border(&[border, 1.0, 1.0, 4.0]).map(|()| problem)
}

/// A point that two stations measure, one of which is held.
fn residuals(slope: f64) -> Result<ResidualProblem> {
    let mut problem = ResidualProblem::new(&[1], &[1, 1])?;
    (0..2).try_for_each(|station| problem.push_block(1, Some(0), &[station]).map(drop))?;
    problem.hold_atom(0)?;
    problem.evaluate(&Executor::cpu(), |index, block| {
        block.residual[0] = 2.0 + index as f64;
        (block.row_jacobian[0], block.atom_jacobians[0]) = (1.0, slope);
    })?;
    Ok(problem)
}

fn pcg(preconditioner: Preconditioner) -> Method {
    Method::Pcg(Pcg::new().preconditioner(preconditioner))
}

fn step(solution: Solution) -> Vec<f64> {
    [solution.beta(), solution.t()].concat()
}

fn solve(system: &ArrowSystem, method: &Method) -> Result<Vec<f64>> {
    system.solve(Ridges::default(), method)?.into_solution().map(step)
}

table![
    new_and_direct_solve = Sweep::on_host().run(|exec, trial| trial
        .attempt(|| solve(&ArrowSystem::new(exec, &plain(3.0)?)?, &Method::Direct))),
    direct_ladder = Sweep::on_host().run(|exec, trial| {
        let system = ArrowSystem::new(exec, &sparse(-1e-9)?)?;
        trial.attempt(|| {
            system.solve_with_ladder(Ridges::default(), &Method::Direct)?.into_solution().map(step)
        })
    }),
    matrix_free_ladder = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let (system, method) =
            (ArrowSystem::new(exec, &sparse(-1e-9)?)?, pcg(Preconditioner::ScalarJacobi));
        trial.attempt(|| {
            system.solve_with_ladder(Ridges::default(), &method)?.into_solution().map(step)
        })
    }),
    matrix_free_from_a_warm_start = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let system = ArrowSystem::new(exec, &plain(3.0)?)?;
        let options = Pcg::new().preconditioner(Preconditioner::BlockJacobi).warm_start([1.0, 1.0]);
        trial.attempt(|| solve(&system, &Method::Pcg(options.clone())))
    }),
    product_and_diagonal = Sweep::on_host().run(|exec, trial| {
        let (system, ridges) = (ArrowSystem::new(exec, &sparse(1.0)?)?, Ridges::new(0.5, 0.5));
        trial.attempt(|| {
            Ok((system.schur_mul(ridges, &[1.0, 2.0])?, system.schur_diagonal(ridges)?))
        })
    }),
    new_gradients = Sweep::on_host().run(|exec, trial| {
        let mut system = ArrowSystem::new(exec, &plain(3.0)?)?;
        trial.attempt(|| {
            system.set_gradients(&[1.0], &[2.0, 3.0]).and_then(|()| solve(&system, &Method::Direct))
        })
    }),
    new_values = Sweep::on_host().run(|exec, trial| {
        let mut system = ArrowSystem::new(exec, &plain(3.0)?)?;
        trial.attempt(|| {
            system
                .replace_values(&plain(5.0)?)
                .and_then(|()| system.schur_diagonal(Ridges::default()))
        })
    }),
    sparse_direct_solve = Sweep::on_host().run(|exec, trial| {
        let mut problem = ArrowProblem::plain(&[43; 3])?;
        problem.push_active_row(&[2.0], &[3.0], &[1], &[0.125; 43])?;
        let system = ArrowSystem::new(exec, &problem)?;
        trial.attempt(|| {
            system.solve(Ridges::new(0.0, 1.0), &Method::Direct)?.into_solution().map(step)
        })
    }),
    damped_products = Sweep::on_host().run(|exec, trial| {
        let system = ArrowSystem::new(exec, &plain(3.0)?)?;
        trial.attempt(|| {
            let given = Damping::diagonals(&[1.0], &[2.0, 3.0]);
            Ok((
                system.schur_diagonal(Damping::scaled(0.5))?,
                system.schur_mul(given, &[1.0, 2.0])?,
            ))
        })
    }),
    new_from_residuals = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        solve(&ArrowSystem::from_residuals(exec, &residuals(-1.0)?)?, &Method::Direct)
    })),
    new_residuals_and_gradients = Sweep::on_host().run(|exec, trial| {
        let mut system = ArrowSystem::from_residuals(exec, &residuals(-1.0)?)?;
        trial.attempt(|| {
            system.replace_residuals(&residuals(4.0)?)?;
            system.set_gradients(&[1.0], &[2.0, 3.0])?;
            solve(&system, &Method::Direct)
        })
    }),
    kept_factor = Sweep::on_host().run(|exec, trial| {
        let system = ArrowSystem::from_residuals(exec, &residuals(-1.0)?)?;
        trial.attempt(|| {
            let (factor, chosen) =
                (system.factor(Damping::scaled(0.5))?, [Unknown::Row(0), Unknown::Atom(1)]);
            Ok(vec![
                step(factor.solve(&[1.0], &[2.0, 3.0])?),
                factor.covariance(&chosen)?,
                factor.marginal_covariances(&chosen)?.concat(),
            ])
        })
    }),
    new_pattern = Sweep::on_host().run(|exec, trial| {
        // A border of zeros is not stored, so the next one is placed afresh.
        let mut borderless = ArrowProblem::plain(&[2])?;
        borderless.push_dense_row(&[2.0], &[3.0], &[1.0, 0.5])?;
        borderless.add_dense_border(&[0.0; 4])?;
        let mut system = ArrowSystem::new(exec, &borderless)?;
        trial.attempt(|| {
            system
                .replace_values(&plain(3.0)?)
                .and_then(|()| system.schur_diagonal(Ridges::default()))
        })
    }),
];
