//! Levenberg-Marquardt, with the rules and the stopping tests that Ceres has by default.

use super::{Observation, Parameters, Scene};
use anyhow::{Result, bail};
use gramlin_arrow_schur::{
    ArrowSystem, Damping, Executor, Method, Outcome, Placement, ResidualProblem, Solution,
};
use std::time::{Duration, Instant};
use std::{fmt, io};

const FIRST_LAMBDA: f64 = 1e-4;
const LEAST_LAMBDA: f64 = 1e-16;
/// A step is taken if it gains this share of its predicted decrease.
const LEAST_GAIN: f64 = 1e-3;
/// The fit has converged when a step changes the cost, or the parameters, by these shares.
const COST_TOLERANCE: f64 = 1e-6;
const STEP_TOLERANCE: f64 = 1e-8;

/// The unknowns that become the rows of the arrow system. The others are its atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eliminated {
    /// As for photographs, where points far outnumber cameras.
    Points,
    /// As for a few tracks through a video.
    Cameras,
}

/// One solve, and what became of its step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Counted from 1.
    pub number: usize,
    /// The cost after it.
    pub cost: f64,
    /// Its damping.
    pub lambda: f64,
    /// Whether it was taken.
    pub is_taken: bool,
    /// Those of conjugate gradients.
    pub iterations: Option<usize>,
}

/// How a fit ended.
#[derive(Clone, Debug)]
pub struct Adjustment {
    /// Half the sum of the squared residuals.
    pub initial_cost: f64,
    /// The same, at the end.
    pub final_cost: f64,
    /// The number of linear solves.
    pub solves: usize,
    /// Whether it stopped before the limit on those.
    pub has_converged: bool,
    /// All that lies between Jacobians and steps: the pattern, the normal equations and the solves.
    pub linear_time: Duration,
    /// Where the system was put.
    pub placement: Placement,
}

impl Eliminated {
    /// The choice with fewer multiply-adds, to form S and to factor it if it is dense.
    pub fn cheaper(scene: &Scene) -> Self {
        let Parameters { cameras, points } = &scene.parameters;
        let (mut by_camera, mut by_point) = (vec![0.0; cameras.len()], vec![0.0; points.len()]);
        for seen in &scene.observations {
            by_camera[seen.camera as usize] += 1.0;
            by_point[seen.point as usize] += 1.0;
        }
        let work = |views: &[f64], order: f64, atoms: usize, size: f64| {
            let forming: f64 = views.iter().map(|views| order * (views * size).powi(2) / 2.0).sum();
            forming + (atoms as f64 * size).powi(3) / 6.0
        };
        match work(&by_point, 3.0, cameras.len(), 9.0) <= work(&by_camera, 9.0, points.len(), 3.0) {
            true => Self::Points,
            false => Self::Cameras,
        }
    }

    /// Turns what belongs to the cameras and the points into what belongs to the rows and the
    /// atoms, or back.
    fn arrange<T>(self, [cameras, points]: [T; 2]) -> [T; 2] {
        match self {
            Self::Points => [points, cameras],
            Self::Cameras => [cameras, points],
        }
    }
}

impl fmt::Display for Eliminated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.arrange(["cameras", "points"])[0])
    }
}

/// Improves the scene's parameters by up to `max_solves` steps, and shows each to `watch`.
pub fn adjust(
    executor: &Executor,
    scene: &mut Scene,
    (eliminated, method): (Eliminated, &Method),
    max_solves: usize,
    mut watch: impl FnMut(&Step) -> io::Result<()>,
) -> Result<Adjustment> {
    let initial_cost = finite_cost(scene)?;
    // Cameras turn about the origin. From afar a turn is all but a translation, and the steps stall.
    let centre = scene.parameters.far_centre();
    centre.into_iter().for_each(|centre| scene.parameters.move_origin(centre));
    let mut problem = describe(scene, eliminated)?;
    linearize(executor, scene, eliminated, &mut problem)?;
    let mut clock = Clock::default();
    let mut system = clock.time(|| ArrowSystem::from_residuals(executor, &problem))?;
    let (mut cost, mut lambda, mut least, mut growth) =
        (initial_cost, FIRST_LAMBDA, LEAST_LAMBDA, 2.0);
    let (mut solves, mut has_converged, mut has_moved) = (0, false, false);
    while !has_converged && solves < max_solves {
        if std::mem::take(&mut has_moved) {
            linearize(executor, scene, eliminated, &mut problem)?;
            clock.time(|| system.replace_residuals(&problem))?;
        }
        solves += 1;
        let mut step = Step { number: solves, cost, lambda, is_taken: false, iterations: None };
        match clock.time(|| system.solve(Damping::scaled(lambda), method))? {
            Outcome::Solved(solution) | Outcome::Unconverged(solution) => {
                let [cameras, points] = eliminated.arrange([solution.t(), solution.beta()]);
                let moved = scene.parameters.moved(cameras, points);
                let new_cost = moved.cost(&scene.observations);
                let gain = (cost - new_cost) / solution.predicted_decrease();
                has_converged = (cost - new_cost).abs() <= COST_TOLERANCE * cost
                    || is_negligible(&solution, &scene.parameters);
                has_moved = new_cost < cost && gain > LEAST_GAIN;
                if has_moved {
                    (scene.parameters, cost, growth) = (moved, new_cost, 2.0);
                    lambda = least.max(lambda * (1.0 - (2.0 * gain - 1.0).powi(3)).max(1.0 / 3.0));
                } else {
                    (lambda, growth) = (lambda * growth, 2.0 * growth);
                }
                let iterations = solution.convergence().map(|run| run.iterations());
                step = Step { cost, is_taken: has_moved, iterations, ..step };
            }
            // Only the damping holds the scene's position and scale, and rounding has swamped it.
            _ => (lambda, least) = (10.0 * lambda, 10.0 * lambda),
        }
        watch(&step)?;
    }
    centre.into_iter().for_each(|centre| scene.parameters.move_origin(centre.map(|entry| -entry)));
    let (linear_time, placement) = (clock.0, system.placement().clone());
    Ok(Adjustment { initial_cost, final_cost: cost, solves, has_converged, linear_time, placement })
}

/// A residual block for each observation.
fn describe(scene: &Scene, eliminated: Eliminated) -> Result<ResidualProblem> {
    let Parameters { cameras, points } = &scene.parameters;
    let [rows, atoms] = eliminated.arrange([vec![9; cameras.len()], vec![3; points.len()]]);
    let mut problem = ResidualProblem::new(&rows, &atoms)?;
    for seen in &scene.observations {
        let [row, atom] = eliminated.arrange([seen.camera as usize, seen.point as usize]);
        problem.push_block(2, Some(row), &[atom])?;
    }
    Ok(problem)
}

fn linearize(
    executor: &Executor,
    Scene { observations, parameters }: &Scene,
    eliminated: Eliminated,
    problem: &mut ResidualProblem,
) -> Result<()> {
    let cameras = parameters.prepared_cameras();
    Ok(problem.evaluate(executor, |index, block| {
        let Observation { camera, point, seen } = observations[index];
        let [by_camera, by_point] = eliminated.arrange([block.row_jacobian, block.atom_jacobians]);
        let [x, y] = cameras[camera as usize].linearize(
            parameters.points[point as usize],
            by_camera,
            by_point,
        );
        block.residual.copy_from_slice(&[x - seen[0], y - seen[1]]);
    })?)
}

fn finite_cost(Scene { observations, parameters }: &Scene) -> Result<f64> {
    let cost = parameters.cost(observations);
    if cost.is_finite() {
        return Ok(cost);
    }
    let cameras = parameters.prepared_cameras();
    for &Observation { camera, point, .. } in observations {
        let image = cameras[camera as usize].project(parameters.points[point as usize]);
        if !image.iter().all(|entry| entry.is_finite()) {
            bail!("point {point} has no finite image in camera {camera}; is it at depth 0?");
        }
    }
    bail!("the sum of the squared residuals overflows")
}

fn is_negligible(step: &Solution, Parameters { cameras, points }: &Parameters) -> bool {
    let norm =
        |a: &[f64], b: &[f64]| a.iter().chain(b).map(|entry| entry * entry).sum::<f64>().sqrt();
    let size = norm(cameras.as_flattened(), points.as_flattened());
    norm(step.t(), step.beta()) <= STEP_TOLERANCE * (size + STEP_TOLERANCE)
}

/// Adds up the time of some work.
#[derive(Default)]
struct Clock(Duration);

impl Clock {
    fn time<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let (start, result) = (Instant::now(), work());
        self.0 += start.elapsed();
        result
    }
}
