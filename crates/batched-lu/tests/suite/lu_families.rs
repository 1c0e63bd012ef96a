//! LAPACK's families of matrices, and its acceptance ratios.

use crate::lu_entry_points::check_solve_inplace;
use crate::lu_matrices::{Family, Float, rounded};
use crate::lu_oracle::{Case, conventions};
use gramlin_cpu_reference::{LuFailure, RATIO_LIMIT};
use gramlin_testkit::{Rng, executors};

fn check_families<T: Float>() {
    let (executors, mut rng) = (executors(), Rng::new(1));
    for n in [1, 2, 3, 5, 10, 50] {
        let (mut a, mut b) = (Vec::<T>::new(), Vec::<T>::new());
        for family in Family::ALL {
            a.extend(family.matrix::<T>(&mut rng, n));
            b.extend(rounded::<T>(
                rng.vector(2 * n).iter().map(|entry| entry * family.scale::<T>()),
            ));
        }
        let singular = |(system, family): (usize, Family)| {
            Some((system, LuFailure::Singular(family.first_zero_column(n)?)))
        };
        let singular: Vec<_> = Family::ALL.into_iter().enumerate().filter_map(singular).collect();

        for plain in conventions::<T>(n) {
            let (systems, a, b) = (Family::ALL.len(), a.clone(), b.clone());
            let mut case = Case { plain, rows_per_thread: None, systems, rhs_count: 2, a, b };
            // The noise test may refuse the nearly singular family, and no other regular one.
            let mut refused = case.oracle().failures;
            refused.retain(|&(system, _)| !matches!(Family::ALL[system], Family::NearlySingular));
            assert_eq!(refused, singular, "{case:?}");
            case.plain.refuse_noise_pivots = false;
            let oracle = case.oracle();
            assert_eq!(oracle.failures, singular, "{case:?}");
            for exec in &executors {
                let (factors, pivots, x) = check_solve_inplace(exec, &oracle);
                let regular = |(_, family): &(_, Family)| family.first_zero_column(n).is_none();
                for (system, family) in Family::ALL.into_iter().enumerate().filter(regular) {
                    let [a, b, factors, x] =
                        [&case.a, &case.b, &factors, &x].map(|all| case.part(all, system));
                    let ratios = [
                        plain.factor_ratio(a, factors, case.part(&pivots, system)),
                        plain.solve_ratio(a, x, b),
                    ];
                    assert!(
                        ratios.iter().all(|&r| r < RATIO_LIMIT),
                        "{family:?}: {ratios:?}, {case:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn every_family_passes_in_f64() {
    check_families::<f64>();
}

#[test]
fn every_family_passes_in_f32() {
    check_families::<f32>();
}
