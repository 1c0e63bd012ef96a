//! Plain products. An update in place must be made once or be an error.

use super::{definite, matrix, positive};
use gramlin_linalg_gpu::{
    DeviceMatrix, DeviceVector, Layout, MatrixBatch, MatrixBatchMut, Result, Triangle,
    batched_gemm, batched_gemm_into, gemm, gemm_into, gemv, gemv_into, trsm, trsm_inplace,
};
use gramlin_testkit::Sweep;

const BATCH: [usize; 3] = [3, 2, 2];

fn batch(values: &[f64]) -> Result<MatrixBatch<'_>> {
    MatrixBatch::packed(values, BATCH, Layout::RowMajor)
}

table![
    gemm_to_the_host = Sweep::on_host().run(|exec, trial| trial.attempt(|| gemm(
        exec,
        matrix(3, 2),
        matrix(2, 4)
    ))),
    gemm_in_place = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let mut c = matrix(3, 4);
        gemm_into(exec, 2.0, matrix(3, 2), matrix(2, 4), 3.0, &mut c).map(|()| c)
    })),
    gemm_in_place_on_the_device = Sweep::on_device().run(|exec, trial| {
        let a = DeviceMatrix::from_matrix(exec, matrix(3, 2))?;
        trial.attempt(|| {
            let mut c = DeviceMatrix::from_matrix(exec, matrix(3, 4))?;
            gemm_into(exec, 2.0, &a, matrix(2, 4), 3.0, &mut c).and_then(|()| c.to_mat())
        })
    }),
    gemv_to_the_host = Sweep::on_host().run(|exec, trial| trial.attempt(|| gemv(
        exec,
        matrix(3, 2),
        &positive(2)
    ))),
    gemv_in_place = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let mut y = positive(3);
        gemv_into(exec, 2.0, matrix(3, 2), &positive(2), 3.0, &mut y).map(|()| y)
    })),
    batch_to_the_host = Sweep::on_host().run(|exec, trial| {
        let (a, b) = (matrix(2, 2), positive(12));
        trial.attempt(|| batched_gemm(exec, MatrixBatch::shared(&a), batch(&b)?))
    }),
    batch_in_place = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let (a, mut c) = (positive(12), positive(12));
        let out = MatrixBatchMut::packed(&mut c, BATCH, Layout::ColMajor)?;
        batched_gemm_into(exec, 2.0, batch(&a)?, batch(&a)?, 3.0, out).map(|()| c)
    })),
    batch_in_place_with_gaps_on_the_device =
        Sweep::on_device().run(|exec, trial| trial.attempt(|| {
            let (a, mut c) = (positive(12), DeviceVector::from_slice(exec, &positive(24))?);
            let out = MatrixBatchMut::strided(&mut c, BATCH, [8, 2, 4])?;
            batched_gemm_into(exec, 2.0, batch(&a)?, batch(&a)?, 3.0, out).and_then(|()| c.to_vec())
        })),
    trsm_to_the_host = Sweep::on_host().run(|exec, trial| trial.attempt(|| trsm(
        exec,
        Triangle::Lower,
        definite(3),
        matrix(3, 2)
    ))),
    trsm_over_b = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let mut b = matrix(3, 2);
        trsm_inplace(exec, Triangle::Upper, definite(3), &mut b).map(|()| b)
    })),
    trsm_over_b_on_the_device = Sweep::on_device().run(|exec, trial| trial.attempt(|| {
        let mut b = DeviceMatrix::from_matrix(exec, matrix(3, 2))?;
        trsm_inplace(exec, Triangle::Upper, definite(3), &mut b).and_then(|()| b.to_mat())
    })),
];
