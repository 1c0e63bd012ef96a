//! The solver whose order is fixed at compile time, against the batch.

use crate::allocations::allocations_in;
use crate::lu_matrices::{Family, Float, at_the_noise_limit, of_lower_rank, rounded};
use crate::lu_oracle::assert_bits;
use gramlin_batched_lu::{
    CooperativeLUpp, Error, Executor, Failure, FixedLu, Layout, RowInterchange,
};
use gramlin_testkit::Rng;
use std::array::from_fn;

/// LAPACK's families, ties and signed zeros, singular matrices, and entries that are not finite.
fn matrices<T: Float>(rng: &mut Rng, n: usize) -> Vec<Vec<T>> {
    let mut all: Vec<Vec<T>> = Family::ALL.iter().map(|family| family.matrix(rng, n)).collect();
    for round in 0..40 {
        let mut entries = rng.vector(n * n);
        match round % 4 {
            0 => entries.iter_mut().for_each(|entry| *entry = (2.0 * *entry).round()),
            1 => entries[rng.bits() as usize % (n * n)] = [f64::NAN, f64::INFINITY][round / 4 % 2],
            _ => {}
        }
        all.push(rounded(entries));
    }
    if n > 1 {
        all.push(of_lower_rank(rng, n, n - 1));
        all.extend([0, 1].map(|above| at_the_noise_limit(n, n - 1, 1.0, above)));
    }
    all
}

fn check<T: Float, const N: usize>() {
    let mut rng = Rng::new(N as u64);
    let (physical, logical) = (RowInterchange::Physical, RowInterchange::Logical);
    let settings = [
        (physical, 1.0, false),
        (physical, 1.0, true),
        (logical, 1.0, true),
        (physical, 0.25, false),
    ];
    for layout in [Layout::ColMajor, Layout::RowMajor] {
        for (interchange, threshold, refines) in settings {
            let threshold = T::nearest(threshold);
            let batch =
                CooperativeLUpp::<T>::new(&Executor::cpu(), N, layout).row_interchange(interchange);
            let batch = batch.relative_pivot_threshold(threshold).refine(refines);
            let fixed = FixedLu::<T, N>::new(layout).row_interchange(interchange).refine(refines);
            let fixed = fixed.relative_pivot_threshold(threshold).unwrap();
            for (index, a) in matrices::<T>(&mut rng, N).into_iter().enumerate() {
                let b =
                    from_fn(|_| T::nearest(if index == 3 { f64::INFINITY } else { rng.signed() }));
                let what = format!("order {N}, matrix {index}, {fixed:?}");
                compare(&batch, &fixed, from_fn(|i| from_fn(|j| a[i * N + j])), b, &what);
            }
        }
    }
}

fn compare<T: Float, const N: usize>(
    batch: &CooperativeLUpp<T>,
    fixed: &FixedLu<T, N>,
    a: [[T; N]; N],
    b: [T; N],
    what: &str,
) {
    let (mut factors, mut pivots, mut x, mut plain_x) = (a, [0; N], b, b);
    let failure =
        batch.solve(factors.as_flattened_mut(), &mut pivots, &b, &mut x).unwrap().failure(0);
    let again = batch.substitute(factors.as_flattened(), &pivots, &b, &mut plain_x).unwrap();
    assert_eq!(again.failure(0), failure);
    let agrees = |found: Result<[T; N], Failure>, expected: &[T; N]| {
        assert_eq!(found.err(), failure, "{what}");
        found.iter().for_each(|found| assert_bits(found, expected, what));
    };
    let [(mut solved, mut solved_pivots), (mut alone, mut alone_pivots)] = [(a, [0; N]); 2];
    agrees(fixed.solve_once(&a, &b), &x);
    agrees(fixed.solve(&mut solved, &mut solved_pivots, &b), &x);
    agrees(fixed.substitute(&factors, &pivots, &b), &plain_x);
    let of_factors = failure.filter(|failure| failure.column().is_some());
    assert_eq!(fixed.factorize(&mut alone, &mut alone_pivots).err(), of_factors, "{what}");
    if of_factors.is_none() {
        assert_eq!([solved_pivots, alone_pivots], [pivots; 2], "{what}");
        assert_bits(solved.as_flattened(), factors.as_flattened(), what);
        assert_bits(alone.as_flattened(), factors.as_flattened(), what);
    }
}

#[test]
fn it_has_the_bits_and_the_failures_of_the_batch() {
    check::<f64, 1>();
    check::<f64, 3>();
    check::<f64, 4>();
    check::<f64, 9>();
    check::<f64, 13>();
    check::<f32, 2>();
    check::<f32, 8>();
}

#[test]
fn it_allocates_nothing_and_trusts_no_pivots() {
    let lu = FixedLu::<f64, 3>::new(Layout::ColMajor).refine(true);
    let identity = from_fn(|i| from_fn(|j| f64::from(i == j)));
    let count = allocations_in(|| {
        assert_eq!(lu.solve_once(&identity, &[1.0, 2.0, 3.0]), Ok([1.0, 2.0, 3.0]));
        for pivots in [[0, 0, 1], [0, 1, 3], [-1, 1, 2]] {
            assert_eq!(lu.substitute(&identity, &pivots, &[1.0; 3]), Err(Failure::InvalidPivots));
        }
    });
    assert_eq!(count, 0);
    let floored = lu.singular_floor(2.0).unwrap().solve_once(&identity, &[1.0; 3]);
    assert!(matches!(floored, Err(Failure::Singular { column: 0, .. })));
    assert!(matches!(lu.singular_floor(0.0), Err(Error::InvalidArgument { .. })));
    assert!(matches!(lu.relative_pivot_threshold(1.5), Err(Error::InvalidArgument { .. })));
    assert_eq!(FixedLu::<f64, 0>::new(Layout::RowMajor).solve_once(&[], &[]), Ok([]));
}
