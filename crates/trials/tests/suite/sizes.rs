//! Inputs that are long in one dimension.

use gramlin_batched_lu::{BatchedCholesky, Executor, Layout};
use gramlin_regression::{Design, LeastSquares, Ridge};
use gramlin_testkit::{column, device, heap, in_own_process};

#[test]
fn a_batched_cholesky_takes_very_many_right_hand_sides() {
    for (exec, count) in [(Executor::cpu(), 600_000), (device(), 3000)] {
        let mut a = [4.0, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 4.0];
        let mut b: Vec<f64> = (0..3 * count).map(|at| at as f64).collect();
        let cholesky = BatchedCholesky::new(&exec, 3, Layout::ColMajor).right_hand_sides(count);
        assert!(cholesky.solve_inplace(&mut a, &mut b).unwrap().is_ok());
        assert!(b.iter().enumerate().all(|(at, x)| *x == at as f64 / 4.0));
    }
}

#[test]
fn fits_of_a_single_long_column_take_memory_in_proportion() {
    in_own_process(&[], || {
        const ROWS: usize = 2_000_000;
        let x: Vec<f64> = (0..ROWS).map(|i| (i % 7) as f64).collect();
        let y: Vec<f64> = x.iter().map(|x| 3.0 * x).collect();
        let design = Design::new(&Executor::cpu(), column(&x)).unwrap();
        let bytes = heap::peak_of(|| {
            assert_eq!(LeastSquares::new().fit(&design, &y).unwrap().coefficients(), [3.0]);
            let model = Ridge::new(&[0.0]).fit(&design, &y).unwrap().model(0, 0).unwrap();
            assert!((model.coefficients()[0] - 3.0).abs() < 1e-12);
        });
        assert!(bytes < 8 * size_of_val(&x[..]), "{bytes} bytes");
    });
}
