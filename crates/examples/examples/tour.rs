//! A fit, a batch of small systems and an arrow system, each checked against its exact answer.
//!
//! It needs only the crate `gramlin`, so you can start a program of your own from it.

use gramlin::Result;
use gramlin::prelude::*;

fn main() -> Result<()> {
    let exec = Executor::auto()?;

    // Counts that double with x.
    let x = mat![[0.0], [1.0], [2.0], [3.0]];
    let design = Design::new(&exec, &x)?;
    let fit = Glm::new(Family::Poisson).fit(&design, &[1.0, 2.0, 4.0, 8.0])?;
    show("Poisson slope", fit.coefficients(), &[2.0_f64.ln()]);

    // Two systems of order 2, one after the other.
    let mut a = [2.0, 1.0, 1.0, 2.0, 0.0, 3.0, 2.0, 0.0];
    let (mut pivots, mut b) = ([0; 4], [3.0, 3.0, 4.0, 9.0]);
    let lu = CooperativeLUpp::<f64>::new(&exec, 2, Layout::ColMajor);
    assert!(lu.solve_inplace(&mut a, &mut pivots, &mut b)?.is_ok());
    show("batched solutions", &b, &[1.0, 1.0, 3.0, 2.0]);

    // 4t + β = 6 and t + 3β = 7. The gradients are the right-hand sides, negated.
    let mut problem = ArrowProblem::plain(&[1])?;
    problem.push_dense_row(&[4.0], &[-6.0], &[1.0])?;
    problem.add_dense_border(&[3.0])?;
    problem.set_beta_gradient(&[-7.0])?;
    let system = ArrowSystem::new(&exec, &problem)?;
    let step = system.solve(Ridges::default(), &Method::Direct)?.into_solution()?;
    show("arrow t and β", &[step.t(), step.beta()].concat(), &[1.0, 2.0]);

    println!("the design was placed on the {}", design.placement());
    Ok(())
}

fn show(what: &str, found: &[f64], exact: &[f64]) {
    println!("{what}: {found:.6?}");
    assert_eq!(found.len(), exact.len());
    assert!(found.iter().zip(exact).all(|(found, exact)| (found - exact).abs() < 1e-8));
}
