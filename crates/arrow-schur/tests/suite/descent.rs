//! A step is never uphill, whatever the start, the tolerance and the signs of S.

use crate::checks::{borders, with_each_preconditioner};
use gramlin_arrow_schur::{Outcome, Pcg, Ridges};
use gramlin_testkit::{Rng, assert_close_vector};

#[test]
fn a_warm_start_does_not_hide_that_the_answer_is_uphill() {
    for system in borders(&[1.0, 2.0, 2.0, 1.0], &[-1.0, 1.0]) {
        // The last start solves the equations.
        for start in [[0.0, 0.0], [0.0, 2.0], [-1.0, 1.0]] {
            for method in with_each_preconditioner(&Pcg::new().warm_start(start)) {
                let outcome = system.solve(Ridges::default(), &method);
                assert_eq!(outcome, Ok(Outcome::SchurNotPositiveDefinite), "{system:?} {method:?}");
            }
        }
    }
}

/// Its residual passes both tests, and yet the quadratic model is higher there than at 0.
#[test]
fn a_start_far_along_a_flat_direction_is_not_the_answer() {
    let near_one = 1.0 - 2_f64.powi(-30);
    for system in borders(&[1.0, near_one, near_one, 1.0], &[-1.0 - near_one; 2]) {
        for method in with_each_preconditioner(&Pcg::new().warm_start([1.0 + 1e5, 1.0 - 1e5])) {
            let solution = system.solve(Ridges::default(), &method).unwrap().into_solution();
            assert_close_vector(solution.unwrap().beta(), &[1.0, 1.0], 1e-4);
        }
    }
}

#[test]
fn seeded_borders_of_any_signs_give_a_downhill_step_or_none() {
    let (mut rng, mut counts) = (Rng::new(1), [0; 2]);
    for _ in 0..8 {
        let [a, b, c] = [(); 3].map(|()| 1.2 * rng.signed());
        let gradient = rng.vector(3);
        for system in borders(&[1.0, a, b, a, 1.0, c, b, c, 1.0], &gradient) {
            for (tolerance, limit) in [(1e-4, 200), (1e-4, 1), (0.5, 200), (100.0, 200)] {
                let pcg = Pcg::new().tolerance(tolerance).max_iterations(limit);
                for method in with_each_preconditioner(&pcg.warm_start(rng.vector(3))) {
                    match system.solve(Ridges::default(), &method).unwrap() {
                        Outcome::Solved(step) | Outcome::Unconverged(step) => {
                            let slope: f64 =
                                step.beta().iter().zip(&gradient).map(|(x, g)| x * g).sum();
                            assert!(slope < 0.0, "{slope} from {method:?}");
                            counts[0] += 1;
                        }
                        _ => counts[1] += 1,
                    }
                }
            }
        }
    }
    assert!(counts.iter().all(|&count| count >= 20), "{counts:?}");
}
