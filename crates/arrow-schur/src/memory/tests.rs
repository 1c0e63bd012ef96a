//! Each large allocation of an operation fails in turn.

use crate::packed::Packed;
use crate::resident::plan::{self, Split};
use crate::{
    ArrowProblem, ArrowSystem, Damping, DeviceChoice, Error, Executor, Memory, Method, Pcg,
    Preconditioner, ResidualProblem, Result, Ridges, Unknown,
};
use gramlin_device_runtime::internal::Threads;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Smaller requests, such as an error's text, are always granted.
const LARGE: usize = 2048;
/// A list of this many 32-bit entries is large.
const MANY: usize = 600;
const RIDGES: Ridges = Ridges::new(1.0, 1e4);

thread_local! {
    /// The large requests that this thread is granted before one is refused.
    static GRANTS: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Scarce;

// SAFETY: a request is refused with a null pointer, or goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Scarce {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(left) = GRANTS.get().filter(|_| layout.size() >= LARGE) {
            GRANTS.set(left.checked_sub(1));
            if left == 0 {
                return std::ptr::null_mut();
            }
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Scarce = Scarce;

#[track_caller]
fn with_each_refusal<R>(mut work: impl FnMut() -> Result<R>) -> R {
    let mut grants = 0;
    loop {
        GRANTS.set(Some(grants));
        let outcome = work();
        if GRANTS.take().is_some() {
            assert!(grants > 0, "nothing large was allocated");
            return outcome.unwrap();
        }
        let error = outcome.err();
        assert!(
            matches!(error, Some(Error::OutOfMemory { memory: Memory::Host, .. })),
            "{error:?}"
        );
        grants += 1;
    }
}

/// In each lane: many atoms, and many channels. The first row has every atom.
fn problems() -> Vec<ArrowProblem> {
    let (ones, mut problems) = ([1.0; MANY], Vec::new());
    for (atoms, channels) in [(MANY, 1), (1, MANY)] {
        let (basis, ranks) = (vec![1; atoms], vec![channels; atoms]);
        let all: Vec<_> = (0..atoms).rev().collect();
        let pairs: Vec<_> = all.iter().map(|atom| (atom * channels, 1.0)).collect();
        for is_sparse in [true, false] {
            problems.push(with_each_refusal(|| {
                let mut problem = match is_sparse {
                    true => ArrowProblem::sparse(&basis, channels),
                    false => ArrowProblem::framed(&basis, &ranks),
                }?;
                for row in 0..atoms {
                    let active = if row == 0 { 0..atoms } else { row..row + 1 };
                    let cross = &ones[..active.len() * channels];
                    match is_sparse {
                        true => problem.push_sparse_row(
                            &[1.0],
                            &[1.0],
                            &pairs[active],
                            &ones[..channels],
                        ),
                        false => problem.push_active_row(&[1.0], &[1.0], &all[active], cross),
                    }?;
                    problem.add_smooth_block(row * channels, 1, &[1.0])?;
                }
                Ok(problem)
            }));
        }
    }
    problems
}

#[test]
fn a_failed_allocation_on_the_host_is_an_error() {
    let executor = Executor::builder().device(DeviceChoice::Cpu).threads(1).build().unwrap();
    let pcg = |kind| Method::Pcg(Pcg::new().preconditioner(kind).warm_start([-1e-6; MANY]));
    let methods =
        [Method::Direct, pcg(Preconditioner::ScalarJacobi), pcg(Preconditioner::BlockJacobi)];
    for problem in problems() {
        let mut system = with_each_refusal(|| ArrowSystem::new(&executor, &problem));
        let ones = [1.0; MANY];
        with_each_refusal(|| system.replace_values(&problem));
        with_each_refusal(|| system.set_gradients(&ones[..problem.private_dim()], &ones));
        with_each_refusal(|| system.schur_mul(RIDGES, &ones));
        with_each_refusal(|| system.schur_diagonal(RIDGES));
        for method in &methods {
            let solve = || system.solve_with_ladder(RIDGES, method)?.into_solution();
            let expected = solve().unwrap();
            assert_eq!(with_each_refusal(solve), expected);
        }
    }
}

#[test]
fn a_failed_allocation_for_residual_blocks_or_a_sparse_factor_is_an_error() {
    let executor = Executor::builder().device(DeviceChoice::Cpu).threads(1).build().unwrap();
    let problem = with_each_refusal(|| {
        let mut problem = ResidualProblem::new(&[1; MANY], &[1; MANY])?;
        for row in 1..MANY {
            problem.push_block(1, Some(row), &[row - 1, row])?;
        }
        problem.evaluate(&executor, |_, block| {
            [block.residual, block.row_jacobian, block.atom_jacobians]
                .into_iter()
                .for_each(|part| part.fill(1.0));
        })?;
        Ok(problem)
    });
    let system = with_each_refusal(|| ArrowSystem::from_residuals(&executor, &problem));
    // The first product of a process reads the caches' sizes, and survives a refusal there.
    ArrowSystem::from_residuals(&executor, &problem).unwrap().factor(Damping::scaled(1.0)).unwrap();
    let factor = with_each_refusal(|| system.factor(Damping::scaled(1.0)));
    with_each_refusal(|| factor.solve(&[1.0; MANY], &[1.0; MANY]));
    let chosen: Vec<_> = (0..20).flat_map(|at| [Unknown::Atom(at), Unknown::Row(at)]).collect();
    factor.covariance(&chosen).unwrap();
    with_each_refusal(|| factor.covariance(&chosen));
    with_each_refusal(|| factor.marginal_covariances(&chosen));
}

#[test]
fn a_failed_allocation_in_planning_for_the_device_is_an_error() {
    let threads = Threads::new(Some(1)).unwrap();
    for problem in &problems()[..2] {
        let pattern = Packed::new(problem, &threads).unwrap().pattern;
        with_each_refusal(|| Split::of_product(&pattern, 132));
        with_each_refusal(|| Split::of_patches(&pattern, 132));
        with_each_refusal(|| plan::patches(&pattern));
        with_each_refusal(|| plan::visiting_order(&pattern, 0));
    }
}
