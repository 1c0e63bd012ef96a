//! The CPU's sweep in one pass, against the products that it is made of.

use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::internal::{
    Hessian, Operations, RowMap, Scalars, Sharded, Sweep, SweepRoom, Wants,
};
use gramlin_linalg_gpu::{Design, DeviceChoice, Executor};
use gramlin_testkit::Rng;
use std::ops::Range;

/// On small integers every sum is exact in any order.
struct Integers;

impl Integers {
    fn of(row: usize, eta: f64, moved: f64) -> [f64; 2] {
        [eta + (row % 5) as f64, moved - (row % 3) as f64]
    }
}

impl RowMap for Integers {
    fn apply(&self, rows: Range<usize>, [scores, weights]: [&mut [f64]; 2], scalars: &mut Scalars) {
        for (row, (score, weight)) in rows.zip(scores.iter_mut().zip(weights)) {
            [*score, *weight] = Self::of(row, *score, *weight);
            scalars.sums[0] += 1.0;
            scalars.score += *score;
            scalars.maxima[0] = scalars.maxima[0].max(row as f64);
        }
    }
}

#[test]
fn every_route_gives_the_composed_sweep_and_counts_each_row_once() {
    let shapes = [
        (0, 3),
        (5, 0),
        (1, 1),
        (4503, 3),
        (700, 8),
        (9001, 13),
        (333, 64),
        (403, 150),
        (150, 530),
    ];
    for (seed, (n, p)) in (0..).zip(shapes) {
        let mut rng = Rng::new(seed);
        let mut integers =
            |len| rng.vector(len).into_iter().map(|x| (3.0 * x).round()).collect::<Vec<_>>();
        let (entries, shift, coefficients, step) =
            (integers(n * p), integers(p), &integers(p), &integers(p));
        let by_rows = MatRef::from_row_major_slice(&entries, n, p);
        let (by_columns, x) = (by_rows.to_owned(), reference::shifted(by_rows, &shift));
        let products = [coefficients, step].map(|vector| reference::mul(x.as_ref(), vector));
        let (scores, weights): (Vec<_>, Vec<_>) =
            (0..n).map(|i| Integers::of(i, products[0][i], products[1][i]).into()).unzip();
        let reversed = Mat::from_fn(n, p, |i, j| by_rows[(n - 1 - i, j)]);

        for (stored, threads) in
            [(by_rows, 5), (by_columns.as_ref(), 1), (reversed.as_ref().reverse_rows(), 2)]
        {
            let executor =
                Executor::builder().device(DeviceChoice::Cpu).threads(threads).build().unwrap();
            let design = Design::new(&executor, stored).unwrap().shifted(&shift).unwrap();
            for wants in [Wants::Gram, Wants::Totals] {
                let (sweep, mut room) =
                    (Sweep { map: &Integers, coefficients, step, wants }, SweepRoom::default());
                let swept = design.sweep(sweep, &mut room).unwrap();
                let scalars = swept.totals.scalars();
                let expected = [n as f64, scores.iter().sum(), n.saturating_sub(1) as f64];
                assert_eq!(
                    [scalars.sums[0], scalars.score, scalars.maxima[0]],
                    expected,
                    "{n} × {p}"
                );
                assert_eq!(swept.totals.gradient(), reference::transpose_mul(x.as_ref(), &scores));
                assert_eq!(swept.totals.border(), reference::transpose_mul(x.as_ref(), &weights));
                match swept.hessian {
                    Hessian::Gram(gram) => assert!(gram == reference::gram(x.as_ref(), &weights)),
                    _ => assert!(matches!(wants, Wants::Totals)),
                }
                assert_eq!(
                    Sharded::of(&design).into_weights(sweep, room).unwrap().to_vec().unwrap(),
                    weights
                );
            }
        }
    }
}
