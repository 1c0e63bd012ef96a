//! Large LU batches. The simulator takes them scaled down, and the ignored tests need a real GPU.

use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
use gramlin_testkit::{device, executors};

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

fn assert_four_times_the_identity(exec: &Executor, n: usize, systems: usize, rhs_count: usize) {
    let one: Vec<_> = (0..n * n).map(|at| 4.0 * f64::from(at % (n + 1) == 0)).collect();
    let (mut a, mut pivots) = (one.repeat(systems), vec![-1; n * systems]);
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

#[test]
fn the_largest_order() {
    assert_four_times_the_identity(&Executor::cpu(), 1024, 2, 1);
}

#[test]
#[ignore = "full size, for a real GPU"]
fn full_size_batches_right_hand_sides_and_orders() {
    let exec = device();
    assert_each_system_has_its_own_answer(&exec, 1_100_000);
    assert_four_times_the_identity(&exec, 3, 1, 600_000);
    assert_four_times_the_identity(&exec, 1024, 2, 1);
}
