//! The size limits of docs/numerics.md. Every operand here has strides of 0 or no entries, so a
//! refusal that came after a walk over the entries or an allocation would show.

use faer::MatRef;
use gramlin_arrow_schur::{ArrowProblem, ResidualProblem};
use gramlin_batched_lu::{BatchedCholesky, CooperativeLUpp, SingleLu};
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DeviceVector, Error, Executor, GramAccumulator, Layout, MatrixBatch,
    PinnedVector, Result, Triangle, batched_gemm, cholesky, gemm, gemv, spd_solve, spd_solve_or_qr,
    symmetric_eigen, trsm, xt_diag_y,
};
use gramlin_regression::{Ridge, RidgeForm};
use gramlin_testkit::{column, executors, heap, in_own_process};

const ORDER: usize = 46_340;
const EIGEN: usize = 20_000;
const DIMENSION: usize = i32::MAX as usize;
const BYTES: usize = isize::MAX as usize;

/// A call that read an entry would report the NaN, and not the size.
fn nans(rows: usize, columns: usize) -> MatRef<'static, f64> {
    MatRef::from_repeated_ref(&f64::NAN, rows, columns)
}

fn square(order: usize) -> MatRef<'static, f64> {
    nans(order, order)
}

type Refusal = fn(&Executor) -> Result<()>;

const LIMITS: &[(usize, Refusal)] = &[
    (ORDER, |exec| Design::new(exec, nans(1, ORDER + 1)).map(drop)),
    (ORDER, |exec| GramAccumulator::new(exec, ORDER + 1).map(drop)),
    (ORDER, |exec| xt_diag_y(exec, nans(1, 1), nans(1, ORDER + 1), &[1.0]).map(drop)),
    (ORDER, |exec| {
        let half = Design::new(exec, nans(0, ORDER / 2 + 1))?;
        half.joint_hessian(&half, &[0.0; 0], &[0.0; 0], &[0.0; 0]).map(drop)
    }),
    (ORDER, |exec| cholesky(exec, square(ORDER + 1)).map(drop)),
    (ORDER, |exec| spd_solve(exec, square(ORDER + 1), nans(ORDER + 1, 1)).map(drop)),
    (ORDER, |exec| spd_solve_or_qr(exec, square(ORDER + 1), nans(ORDER + 1, 1)).map(drop)),
    (ORDER, |exec| {
        CooperativeLUpp::<f64>::new(exec, ORDER + 1, Layout::ColMajor).factors(&[0.0; 0]).map(drop)
    }),
    (ORDER, |exec| {
        BatchedCholesky::<f64>::new(exec, ORDER + 1, Layout::ColMajor)
            .factorize(&mut [0.0; 0])
            .map(drop)
    }),
    (ORDER, |_| {
        SingleLu::<f64>::new(ORDER + 1, Layout::ColMajor)
            .solve_inplace(&mut [], &mut [], &mut [])
            .map(drop)
    }),
    (DIMENSION, |_| ResidualProblem::new(&[], &[DIMENSION, 1]).map(drop)),
    (DIMENSION, |_| ArrowProblem::sparse(&[DIMENSION / 2 + 1], 2).map(drop)),
    (EIGEN, |exec| symmetric_eigen(exec, square(EIGEN + 1)).map(drop)),
    (DIMENSION, |exec| gemm(exec, nans(1, DIMENSION + 1), nans(DIMENSION + 1, 1)).map(drop)),
    (DIMENSION, |exec| gemm(exec, nans(1, 1), nans(1, DIMENSION + 1)).map(drop)),
    (DIMENSION, |exec| gemv(exec, nans(DIMENSION + 1, 1), &[1.0]).map(drop)),
    (DIMENSION, |exec| trsm(exec, Triangle::Lower, square(1), nans(1, DIMENSION + 1)).map(drop)),
    (DIMENSION, |exec| {
        let items = MatrixBatch::strided(&[f64::NAN], [DIMENSION + 1, 1, 1], [0; 3])?;
        batched_gemm(exec, items, items).map(drop)
    }),
    (BYTES, |exec| Design::new(exec, nans(BYTES / 16 + 1, 2)).map(drop)),
    (BYTES, |exec| spd_solve(exec, square(1), nans(1, BYTES / 8 + 1)).map(drop)),
    (BYTES, |exec| DeviceVector::<f64>::zeros(exec, BYTES / 8 + 1).map(drop)),
    (BYTES, |exec| PinnedVector::<f64>::zeros(exec, BYTES / 8 + 1).map(drop)),
    (BYTES, |exec| DeviceMatrix::zeros(exec, DIMENSION, DIMENSION).map(drop)),
];

#[test]
fn one_past_each_limit_is_refused_before_any_work() {
    in_own_process(&[], || {
        for exec in executors() {
            for (row, &(stated, call)) in LIMITS.iter().enumerate() {
                let bytes = heap::peak_of(|| match call(&exec) {
                    Err(Error::TooLarge { limit, .. }) if limit == stated => {}
                    outcome => panic!("row {row}: {outcome:?}"),
                });
                assert!(bytes < 1 << 20, "row {row} took {bytes} bytes");
            }
            assert_eq!((exec.stats().launches, exec.stats().library_calls), (0, 0));
        }
    });
}

#[test]
fn a_dual_fit_of_too_many_rows_is_refused_before_its_matrix_is_made() {
    let ones = vec![1.0; ORDER + 1];
    for exec in executors() {
        let design = Design::new(&exec, column(&ones)).unwrap();
        let outcome = Ridge::new(&[1.0]).intercept(false).form(RidgeForm::Dual).fit(&design, &ones);
        assert!(matches!(outcome, Err(Error::TooLarge { limit: ORDER, .. })));
    }
}

#[test]
fn a_path_of_too_many_fits_is_refused_before_they_are_made() {
    let (lambdas, ones) =
        (vec![1.0; 1 << 16], |columns| MatRef::from_repeated_ref(&1.0, 2, columns));
    let design = Design::new(&Executor::cpu(), ones(1)).unwrap();
    let outcome = Ridge::new(&lambdas).intercept(false).fit_many(&design, ones(1 << 15));
    assert!(matches!(outcome, Err(Error::TooLarge { limit: DIMENSION, .. })));
}

#[test]
fn the_manual_states_each_limit() {
    let manual = include_str!("../../../../docs/numerics.md");
    for (limit, _) in LIMITS {
        let text = match limit {
            1000..1_000_000 => format!("| {},{:03} ", limit / 1000, limit % 1000),
            _ => {
                let digits = (limit + 1).ilog2().to_string();
                let raise = |digit: u8| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(usize::from(digit - b'0'));
                format!("| 2{} − 1 ", digits.bytes().filter_map(raise).collect::<String>())
            }
        };
        assert!(manual.contains(&text), "{text}");
    }
}
