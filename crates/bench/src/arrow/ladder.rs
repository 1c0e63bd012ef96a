//! A ladder of five rungs, against the same rungs with the operands placed anew for each.

use super::solve::{TOLERANCE, pcg};
use super::{Case, SUITE};
use crate::harness::{Bench, Side, timed};
use anyhow::{Result, bail, ensure};
use gramlin_arrow_schur::internal::upload_again;
use gramlin_arrow_schur::{
    ArrowSystem, Executor, LadderOutcome, Outcome, Preconditioner, Ridges, Solution,
};
use gramlin_cpu_reference::Atom;
use std::cell::RefCell;

const RUNGS: [f64; 5] = [0.0, 1e-8, 1e-7, 1e-6, 1e-5];
/// Only the last rung mends it.
const NEGATIVE_CURVATURE: f64 = -5e-6;

pub fn run(bench: &mut Bench, exec: &Executor, case: &Case, target: Option<f64>) -> Result<()> {
    let (case, method) = (&indefinite(case)?, &pcg(Preconditioner::BlockJacobi, TOLERANCE));
    let system = &RefCell::new(ArrowSystem::new(exec, &case.problem)?);
    let is_on_gpu = system.borrow().placement().is_on_gpu();
    let place_anew = || match is_on_gpu {
        true => upload_again(&mut system.borrow_mut()),
        false => ArrowSystem::new(exec, &case.problem).map(|new| drop(system.replace(new))),
    };
    let climb = || match system.borrow().solve_with_ladder(Ridges::new(0.0, 0.0), method)? {
        LadderOutcome::Held { attempts, outcome, .. } if attempts == RUNGS.len() => {
            Ok(outcome.into_solution()?)
        }
        _ => bail!("the ladder did not hold at its fifth rung"),
    };
    let climb_by_hand = || {
        for ridge in RUNGS {
            place_anew()?;
            if let Outcome::Solved(solution) =
                system.borrow().solve(Ridges::new(ridge, ridge), method)?
            {
                return Ok(solution);
            }
        }
        bail!("no rung held")
    };

    let expected = climb()?;
    case.check(&expected, [RUNGS[4]; 2], TOLERANCE)?;
    let check = |found: Solution| {
        ensure!(
            (found.t(), found.beta()) == (expected.t(), expected.beta()),
            "the solution differs"
        );
        Ok(())
    };
    let peer = if is_on_gpu { "an upload for each rung" } else { "a new system for each rung" };
    let mut sides = vec![
        Side::new("gramlin").route("resident", timed(climb), check)?,
        Side::new(peer).route("5 rungs", timed(climb_by_hand), check)?,
    ];
    if is_on_gpu {
        let upload_and_climb = || place_anew().map_err(Into::into).and_then(|()| climb());
        sides.push(Side::new("gramlin").route("one upload", timed(upload_and_climb), check)?);
    }
    let timings = bench.race(sides)?;
    let name = |job| case.name(&system.borrow(), job);
    bench.report(SUITE, &name("ladder"), [&timings[0], &timings[1]], target)?;
    timings.get(2).map_or(Ok(()), |timing| {
        bench.report(SUITE, &name("upload and ladder"), [timing, &timings[1]], None)
    })
}

/// `case` with one more atom, which no row uses and whose curvature is negative.
fn indefinite(case: &Case) -> Result<Case> {
    let mut plain = case.plain.clone();
    let (offset, channels) = (plain.beta_dim(), plain.atoms[0].channels);
    plain.smooth_blocks.push((plain.atoms.len(), vec![NEGATIVE_CURVATURE]));
    plain.atoms.push(Atom { offset, basis: 1, channels });
    plain.beta_gradient.resize(offset + channels, 0.0);
    Case::of(plain, case.form)
}
