//! The sharded design against the plain reference.

use crate::launch::on_ranks;
use crate::shards::{Shard, World, assert_same_on_all, cpu, entries};
use gramlin_mpi::faer::Mat;
use gramlin_mpi::{Design, DeviceVector, Penalty, ShardedDesign};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, assert_same_bits, expect};

const PRODUCT_TOLERANCE: f64 = 1e-14;
const TOLERANCE: f64 = 1e-12;

#[test]
fn every_operation_matches_one_process_with_the_same_bits_on_all_ranks() {
    on_ranks(&[1, 2, 4, 5], |world| {
        for (n, p) in [(90, 7), (3, 2), (0, 3), (10, 0)] {
            let x = Rng::new(1).matrix(n, p);
            for shard in Shard::mixed(world, n) {
                let results = [(); 2].map(|()| {
                    let design = shard.design(world, &x);
                    assert_eq!((design.nrows(), design.ncols()), (n, p));
                    assert_eq!(design.local_rows(), shard.rows);
                    [products(&design, &shard, &x), factors(&design, &shard, &x)]
                });
                assert_same_on_all(world, &results);
                assert_eq!(results[0], results[1], "a second run gives other bits");
            }
        }
        a_triangle_of_several_messages(world);
    });
}

fn products(design: &ShardedDesign, shard: &Shard, x: &Mat<f64>) -> Vec<f64> {
    let (mut rng, (n, p)) = (Rng::new(2), x.shape());
    let (w, beta, shift) = (rng.vector(n), rng.vector(p), rng.vector(p));
    let design = design.shifted(&shift).unwrap();
    let x = Mat::from_fn(n, p, |i, j| x[(i, j)] - shift[j]);

    let weights = DeviceVector::from_slice(&shard.executor, shard.of(&w)).unwrap();
    let gram = design.gram(&weights).unwrap();
    assert_close(&gram, expect::gram(&x, &w), PRODUCT_TOLERANCE);
    assert_same_bits(&gram, gram.transpose());
    assert_same_bits(&gram, design.resident_gram(&weights).unwrap().to_mat().unwrap());

    let product = design.mul(&beta).unwrap();
    assert_close_vector(&product, &expect::mul(shard.rows_of(&x), &beta), PRODUCT_TOLERANCE);
    let mut out = DeviceVector::zeros(&shard.executor, shard.rows.len()).unwrap();
    design.mul_into(&beta, &mut out).unwrap();
    assert_eq!(out.to_vec().unwrap(), product);

    let sum = design.transpose_mul(shard.of(&w)).unwrap();
    assert_close_vector(&sum, &expect::mul(x.transpose(), &w), PRODUCT_TOLERANCE);
    [entries(gram.as_ref()), sum].concat()
}

/// Each penalty is of the Gram's own size, so adding it on every rank would show.
fn factors(design: &ShardedDesign, shard: &Shard, x: &Mat<f64>) -> Vec<f64> {
    let (mut rng, (n, p)) = (Rng::new(3), x.shape());
    let (w, rhs, diagonal, many) =
        (rng.weights(n), rng.vector(p), rng.weights(p), rng.matrix(p, 3));
    let matrix = Mat::from_fn(p, p, |i, j| if i == j { 5.0 } else { 0.5 });
    let whole = Design::new(&cpu(), x).unwrap();

    let mut results = design.solve_normal_equations(shard.of(&w), &rhs, 3.0).unwrap();
    assert_close_vector(&results, &whole.solve_normal_equations(&w, &rhs, 3.0).unwrap(), TOLERANCE);

    let gram = design.resident_gram(shard.of(&w)).unwrap();
    for penalty in
        [Penalty::Ridge(3.0), Penalty::Diagonal(&diagonal), Penalty::Matrix(matrix.as_ref())]
    {
        let expected = whole.resident_gram(&w).unwrap().factor(&penalty).unwrap();
        let factor = gram.factor(&penalty).unwrap();
        assert_eq!((gram.order(), factor.order()), (p, p));
        macro_rules! results_of {
            ($factor:expr) => {
                [
                    vec![$factor.log_det(), $factor.trace_of_solve(&matrix).unwrap()],
                    $factor.solve(&rhs).unwrap(),
                    entries($factor.solve_many(&many).unwrap().as_ref()),
                    entries($factor.lower().unwrap().as_ref()),
                    entries($factor.inverse().unwrap().as_ref()),
                ]
            };
        }
        for (found, expected) in results_of!(factor).into_iter().zip(results_of!(expected)) {
            assert_close_vector(&found, &expected, TOLERANCE);
            results.extend(found);
        }
    }
    results
}

fn a_triangle_of_several_messages(world: &World) {
    let (x, w) = (Rng::new(4).matrix(10, 400), Rng::new(5).weights(10));
    let shard = Shard::even(world, 10);
    let design = shard.design(world, &x);
    let gram = design.gram(shard.of(&w)).unwrap();
    assert_close(&gram, expect::gram(&x, &w), PRODUCT_TOLERANCE);
    assert_same_bits(&gram, design.resident_gram(shard.of(&w)).unwrap().to_mat().unwrap());
}
