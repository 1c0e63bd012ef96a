//! Designs, resident and streamed, and the accumulator.

use super::{definite, matrix, positive};
use faer::{Mat, MatRef};
use gramlin_core::internal::gpu_unavailable;
use gramlin_device_runtime::internal::{ExecutorInternals, with_default_gpu};
use gramlin_linalg_gpu::ndarray::{Array1, Array2};
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DeviceVector, Error, Executor, GramAccumulator, Layout, PinnedVector,
    ResidentDesignGram, Result, cholesky, try_fast_xt_diag_x, xt_diag_y,
};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::Rng;
use gramlin_testkit::blocks::{self, Columns};
use gramlin_testkit::{Sweep, eager_auto};

const ROWS: usize = 9;
/// With four columns, these rows do not fit in `LIMIT`.
const MANY_ROWS: usize = 224;
const LIMIT: usize = 7000;

fn design(exec: &Executor, columns: usize) -> Result<Design<'static>> {
    Design::from_owned(exec, matrix(ROWS, columns))
}

fn streaming() -> Sweep {
    Sweep::on_host().memory_limit(LIMIT).skipping_repeats()
}

fn streamed(exec: &Executor) -> Result<Design<'static>> {
    let design = Design::from_owned(exec, matrix(MANY_ROWS, 4))?;
    assert!(design.resident_rows() < MANY_ROWS);
    Ok(design)
}

/// The `try_` functions give `None` for any failure. They need a GPU even for the expected answer.
fn on_default_gpu<T>(exec: &Executor, work: impl Fn() -> Option<T>) -> Result<T> {
    let spare = || eager_auto(&Simulator::new(Card::h100()));
    let gpu = exec.start_gpu().map_or_else(|_| spare(), |_| exec.clone());
    with_default_gpu(&gpu, work).ok_or_else(|| gpu_unavailable("declined"))
}

table![
    new_shifted_gram = Sweep::on_host().run(|exec, trial| {
        let x = matrix(ROWS, 3);
        trial.attempt(|| {
            let design = Design::builder(exec).progress(|_| ()).build(&x)?;
            design.shifted(&positive(3))?.gram(&positive(ROWS))
        })
    }),
    new_from_pinned_columns = Sweep::on_host().run(|exec, trial| {
        let pinned = PinnedVector::from_slice(exec, &positive(ROWS * 3))?;
        let x = MatRef::from_column_major_slice(&pinned, ROWS, 3);
        let weights = PinnedVector::from_slice(exec, &positive(ROWS))?;
        trial.attempt(|| Design::new(exec, x)?.gram(&weights))
    }),
    from_device = Sweep::on_device().run(|exec, trial| {
        let x = DeviceVector::from_slice(exec, &positive(ROWS * 3))?;
        let weights = DeviceVector::from_slice(exec, &positive(ROWS))?;
        trial.attempt(|| Design::from_device(exec, &x, ROWS, 3, Layout::ColMajor)?.gram(&weights))
    }),
    borrow_device = Sweep::on_device().run(|exec, trial| {
        let x = DeviceVector::from_slice(exec, &positive(ROWS * 3))?;
        let weights = DeviceVector::from_slice(exec, &positive(ROWS))?;
        trial.attempt(|| Design::borrow_device(exec, &x, ROWS, 3, Layout::ColMajor)?.gram(&weights))
    }),
    products_of_blocks = Sweep::on_host().run(|exec, trial| {
        let columns = [
            Columns::factor(&mut Rng::new(1), ROWS, 3, Some(0)),
            Columns::sparse(&mut Rng::new(2), ROWS, 2, |_| 0.3),
        ];
        trial.attempt(|| {
            let design = blocks::design(exec, &columns)?;
            let products = design.transpose_mul(&design.mul(&positive(4))?)?;
            design.solve_normal_equations(&positive(ROWS), &products, 1.0)
        })
    }),
    gram_on_tensor_cores = Sweep::on_host().run(|exec, trial| {
        let design = design(exec, 7)?;
        trial.attempt(|| design.gram(&positive(ROWS)))
    }),
    gram_by_cublas = Sweep::on_host().card(Card::t4()).run(|exec, trial| {
        let design = design(exec, 7)?.shifted(&positive(7))?;
        trial.attempt(|| design.gram(&positive(ROWS)))
    }),
    gram_of_a_nan = Sweep::on_host().run(|exec, trial| {
        let design = Design::from_owned(exec, Mat::full(ROWS, 2, f64::NAN))?;
        trial.attempt(|| match design.gram(&positive(ROWS)) {
            Err(Error::NonFinite { place: Some(_), .. }) => Ok(1),
            outcome => outcome.map(|_| 0),
        })
    }),
    resident_gram = Sweep::on_host().run(|exec, trial| {
        let design = design(exec, 3)?;
        trial.attempt(|| Ok(design.resident_gram(&positive(ROWS))?.order()))
    }),
    solve_normal_equations = Sweep::on_host().run(|exec, trial| {
        let design = design(exec, 3)?;
        trial.attempt(|| design.solve_normal_equations(&positive(ROWS), &positive(3), 0.5))
    }),
    solve_normal_equations_by_cusolver = Sweep::on_host().card(Card::t4()).run(|exec, trial| {
        let design = Design::from_owned(exec, matrix(1, 129))?;
        trial.attempt(|| design.solve_normal_equations(&[1.0], &positive(129), 0.5))
    }),
    mul_and_transpose_mul = Sweep::on_host().run(|exec, trial| {
        let design = design(exec, 3)?;
        trial.attempt(|| design.transpose_mul(&design.mul(&positive(3))?))
    }),
    mul_into = Sweep::on_device().run(|exec, trial| {
        let (design, mut out) = (design(exec, 3)?, DeviceVector::zeros(exec, ROWS)?);
        trial.attempt(|| design.mul_into(&positive(3), &mut out).and_then(|()| out.to_vec()))
    }),
    leverages = Sweep::on_host().run(|exec, trial| {
        let (design, factor) = (design(exec, 3)?, cholesky(&Executor::cpu(), definite(3))?);
        trial.attempt(|| design.leverages(&factor))
    }),
    leverages_by_cublas = Sweep::on_host().run(|exec, trial| {
        let design = Design::from_owned(exec, matrix(2, 70))?;
        let factor = cholesky(&Executor::cpu(), definite(70))?;
        trial.attempt(|| design.leverages(&factor))
    }),
    leverages_into = Sweep::on_device().run(|exec, trial| {
        let (design, factor) = (design(exec, 3)?, cholesky(exec, definite(3))?);
        let mut out = DeviceVector::zeros(exec, ROWS)?;
        trial.attempt(|| design.leverages_into(&factor, &mut out).and_then(|()| out.to_vec()))
    }),
    xt_diag_y_of_designs = Sweep::on_host().run(|exec, trial| {
        let (x, y) = (design(exec, 5)?, design(exec, 6)?);
        trial.attempt(|| x.xt_diag_y(&y, &positive(ROWS)))
    }),
    xt_diag_y_into_by_cublas = Sweep::on_device().card(Card::t4()).run(|exec, trial| {
        let (x, y, mut out) =
            (design(exec, 5)?, design(exec, 6)?, DeviceMatrix::zeros(exec, 5, 6)?);
        trial
            .attempt(|| x.xt_diag_y_into(&y, &positive(ROWS), &mut out).and_then(|()| out.to_mat()))
    }),
    xt_diag_y_of_matrices = Sweep::on_host().run(|exec, trial| {
        trial.attempt(|| xt_diag_y(exec, matrix(ROWS, 3), matrix(ROWS, 2), &positive(ROWS)))
    }),
    joint_hessian_with_a_design_elsewhere = Sweep::on_host().run(|exec, trial| {
        let (a, b, w) = (design(exec, 2)?, design(&Executor::cpu(), 1)?, positive(ROWS));
        trial.attempt(|| a.joint_hessian(&b, &w, &w, &w))
    }),
    resident_joint_hessian = Sweep::on_device().run(|exec, trial| {
        let (a, b, w) = (design(exec, 2)?, design(exec, 1)?, positive(ROWS));
        trial.attempt(|| a.resident_joint_hessian(&b, &w, &w, &w)?.to_mat())
    }),
    streamed_solve = streaming().run(|exec, trial| {
        let design = streamed(exec)?;
        trial.attempt(|| design.solve_normal_equations(&positive(MANY_ROWS), &positive(4), 0.0))
    }),
    streamed_mul_and_transpose_mul = streaming().run(|exec, trial| {
        let design = streamed(exec)?;
        trial.attempt(|| design.transpose_mul(&design.mul(&positive(4))?))
    }),
    streamed_leverages = streaming().run(|exec, trial| {
        let (design, factor) = (streamed(exec)?, cholesky(&Executor::cpu(), definite(4))?);
        trial.attempt(|| design.leverages(&factor))
    }),
    xt_diag_y_with_a_design_streamed_in =
        Sweep::on_host().memory_limit(30_000).run(|exec, trial| {
            let x = Design::from_owned(exec, matrix(100, 2))?;
            let y = Design::from_owned(&Executor::cpu(), matrix(100, 1))?;
            trial.attempt(|| x.xt_diag_y(&y, &positive(100)))
        }),
    accumulate_merge_and_finish = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let new = || GramAccumulator::with_shift(exec, &positive(2));
        let (mut all, mut part, w) = (new()?, new()?, positive(ROWS));
        part.add_with_response(&matrix(ROWS, 2), &w, &w)?;
        all.merge(&part)?;
        Ok(all.finish()?.1.unwrap_or_default())
    })),
    // Weights this large are summed at once. Adding them again after a failure counts them once.
    accumulate_again_after_a_failure = Sweep::on_device().run(|exec, trial| trial.attempt(|| {
        let (mut sums, x) = (GramAccumulator::new(exec, 2)?, matrix(ROWS, 2));
        sums.add(&x, &[1e90; ROWS]).or_else(|_| sums.add(&x, &[1e90; ROWS]))?;
        Ok((sums.finish()?.0.to_mat()?, sums.nrows()))
    })),
    try_functions = Sweep::on_device().run(|exec, trial| {
        let x = Array2::from_shape_vec((ROWS, 2), positive(2 * ROWS)).unwrap();
        let (w, rhs) = (Array1::from(positive(ROWS)), Array1::from(positive(2)));
        trial.attempt(|| {
            on_default_gpu(exec, || {
                let gram = try_fast_xt_diag_x(x.view(), w.view())?;
                let design = ResidentDesignGram::try_new(x.view())?;
                let beta = design.solve_normal_equations(w.view(), rhs.view(), 0.5)?;
                Some(gram.into_iter().chain(beta).collect::<Vec<_>>())
            })
        })
    }),
];
