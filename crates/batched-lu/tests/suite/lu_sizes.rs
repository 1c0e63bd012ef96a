//! Large LU batches. The simulator takes them scaled down, and the ignored tests need a real GPU.

use gramlin_batched_lu::{
    BatchedCholesky, CooperativeLUpp, Executor, Failure, Interleaved, Layout, RowInterchange,
    SingleLu,
};
use gramlin_testkit::{Rng, device, executors};

/// System k is (k + 1) [[2, 1], [1, 2]] with b = (3, 3).
fn assert_each_system_has_its_own_answer(exec: &Executor, systems: usize) {
    let scales = || (1..=systems).map(|k| k as f64);
    let mut a: Vec<_> = scales().flat_map(|k| [2.0 * k, k, k, 2.0 * k]).collect();
    let (mut b, mut x, mut pivots) =
        (vec![3.0; 2 * systems], vec![0.0; 2 * systems], vec![-1; 2 * systems]);
    let lu = CooperativeLUpp::<f64>::new(exec, 2, Layout::ColMajor);
    assert!(lu.solve_once(&a, &b, &mut x).unwrap().is_ok());
    assert!(lu.solve_inplace(&mut a, &mut pivots, &mut b).unwrap().is_ok());
    assert!(b == x && pivots == [0, 1].repeat(systems));
    for (x, k) in x.chunks(2).zip(scales()) {
        assert!(x.iter().all(|x| (x * k - 1.0).abs() <= 4.0 * f64::EPSILON), "{x:?} for {k}");
    }
}

fn four_times_the_identity(n: usize) -> Vec<f64> {
    (0..n * n).map(|at| 4.0 * f64::from(at % (n + 1) == 0)).collect()
}

fn assert_four_times_the_identity(exec: &Executor, n: usize, systems: usize, rhs_count: usize) {
    let (mut a, mut pivots) = (four_times_the_identity(n).repeat(systems), vec![-1; n * systems]);
    let b: Vec<_> = (0..n * rhs_count * systems).map(|at| at as f64).collect();
    let (mut x, mut y) = (vec![-1.0; b.len()], b.clone());
    let lu = CooperativeLUpp::<f64>::new(exec, n, Layout::ColMajor).right_hand_sides(rhs_count);
    assert!(lu.solve(&mut a, &mut pivots, &b, &mut x).unwrap().is_ok());
    assert!(lu.substitute_inplace(&a, &pivots, &mut y).unwrap().is_ok());
    assert!(x == y && x.iter().zip(&b).all(|(x, b)| *x == b / 4.0));
}

#[test]
fn batches_around_and_past_65_536_systems() {
    for exec in executors() {
        for systems in [65_535, 65_536] {
            assert_each_system_has_its_own_answer(&exec, systems);
        }
    }
    assert_each_system_has_its_own_answer(&Executor::cpu(), 1_100_000);
}

#[test]
fn very_many_right_hand_sides() {
    assert_four_times_the_identity(&Executor::cpu(), 3, 1, 600_000);
    assert_four_times_the_identity(&device(), 3, 1, 3_000);
}

/// One system is regular, one singular, and two have a NaN: in the middle, and in the last column.
#[test]
fn very_many_right_hand_sides_keep_the_bits_and_the_failures() {
    let (n, systems, count) = (2, 4, 1025);
    let mut rng = Rng::new(5);
    let mut a: Vec<_> = (0..n * n * systems).map(|_| rng.signed()).collect();
    a[4..8].copy_from_slice(&[1.0, 2.0, 2.0, 4.0]);
    let mut b: Vec<_> = (0..n * count * systems).map(|_| rng.signed()).collect();
    b[700 * systems + 2] = f64::NAN;
    b[(n * count - 1) * systems + 3] = f64::NAN;
    let [on_cpu, on_gpu] = [Executor::cpu(), device()].map(|exec| {
        let lu = CooperativeLUpp::<f64>::new(&exec, n, Layout::RowMajor).right_hand_sides(count);
        let (mut factors, mut pivots) = (a.clone(), vec![-1; n * systems]);
        let (mut x, mut y, mut z) = (vec![0.0; b.len()], b.clone(), b.clone());
        let statuses = [
            lu.solve_once(&a, &Interleaved(&b), &mut x).unwrap(),
            lu.solve_inplace(&mut factors, &mut pivots, &mut Interleaved(&mut y)).unwrap(),
            lu.substitute_inplace(&factors, &pivots, &mut Interleaved(&mut z)).unwrap(),
        ];
        assert!(x[n * count..].iter().all(|x| x.is_nan()));
        let bits = [x, y, z].concat().into_iter().map(|x| (!x.is_nan()).then_some(x.to_bits()));
        (statuses, bits.collect::<Vec<_>>())
    });
    assert_eq!(on_gpu.0, on_cpu.0);
    assert!(on_gpu.1 == on_cpu.1);
    let failures: Vec<_> = on_gpu.0[0].failures().map(|(_, why)| why).collect();
    use Failure::{NonFiniteSolution, Singular};
    assert!(matches!(failures[..], [Singular { .. }, NonFiniteSolution, NonFiniteSolution]));
}

fn assert_order_1200(exec: &Executor) {
    let n = 1200;
    assert_four_times_the_identity(exec, n, 2, 1);
    let (a, b) = (four_times_the_identity(n).repeat(2), vec![3.0; 2 * n]);
    let mut x = vec![0.0; 2 * n];
    let cholesky = BatchedCholesky::new(exec, n, Layout::ColMajor);
    assert!(cholesky.solve_once(&a, &b, &mut x).unwrap().is_ok());
    assert_eq!(x, [0.75; 2400]);
}

#[test]
fn two_systems_of_order_1200() {
    assert_order_1200(&Executor::cpu());
}

#[test]
fn factors_of_an_order_above_a_block_of_threads_pass_to_the_gpu() {
    let (n, mut rng) = (1030, Rng::new(6));
    let mut a: Vec<_> = (0..n * n).map(|_| rng.signed()).collect();
    // The solution is e₇.
    let b = a[7 * n..8 * n].to_vec();
    let (mut x, mut y, mut pivots) = (b.clone(), b, vec![-1; n]);
    let alone = SingleLu::new(n, Layout::ColMajor).row_interchange(RowInterchange::Logical);
    alone.solve_inplace(&mut a, &mut pivots, &mut x).unwrap().unwrap();
    assert!(x.iter().enumerate().all(|(i, x)| (x - f64::from(i == 7)).abs() < 1e-9));
    let lu = CooperativeLUpp::new(&device(), n, Layout::ColMajor);
    let lu = lu.row_interchange(RowInterchange::Logical);
    assert!(lu.substitute_inplace(&a, &pivots, &mut y).unwrap().is_ok());
    assert!(x.iter().zip(&y).all(|(x, y)| x.to_bits() == y.to_bits()));
}

#[test]
#[ignore = "full size, for a real GPU"]
fn full_size_batches_right_hand_sides_and_orders() {
    let exec = device();
    assert_each_system_has_its_own_answer(&exec, 1_100_000);
    assert_four_times_the_identity(&exec, 3, 1, 600_000);
    assert_order_1200(&exec);
}
