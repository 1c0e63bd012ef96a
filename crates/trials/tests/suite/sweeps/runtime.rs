//! Executors, vectors and matrices.

use super::{definite, matrix, positive};
use gramlin_device_runtime::internal::calibrate_card;
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DeviceVector, DispatchOp, PinnedVector, Rates, gemm, symmetric_eigen,
};
use gramlin_testkit::Sweep;

table![
    start_use_everything_and_drop = Sweep::on_host().whole_lifetime().memory_limit(600_000).run(
        |exec, trial| trial.attempt(|| {
            _ = exec.explain(DispatchOp::Gemm { m: 2, n: 2, k: 2 });
            let eigen = symmetric_eigen(exec, definite(2))?.values().to_vec();
            let product = gemm(exec, matrix(2, 2), matrix(2, 2))?;
            exec.trim();
            // cuSOLVER needed the room. With 7,000 bytes left, the design streams.
            let _ballast = DeviceVector::<u8>::zeros(exec, 593_000)?;
            let streamed = Design::from_owned(exec, matrix(224, 4))?;
            Ok((eigen, (product, streamed.gram(&positive(224))?)))
        })
    ),
    diagnose = Sweep::on_host().whole_lifetime().run(|_, trial| trial.attempt(|| {
        let findings = trial.builder().diagnose();
        Ok(findings.iter().filter(|finding| finding.detail().is_empty()).count())
    })),
    // The rates are times, so there is no answer to compare.
    calibrate = Sweep::on_host()
        .memory_limit(4096)
        .skipping_repeats()
        .run(|exec, trial| trial.attempt(|| calibrate_card(exec, Rates::default()).map(|_| 0))),
    trim = Sweep::on_host().run(|exec, trial| {
        gemm(exec, matrix(2, 2), matrix(2, 2))?;
        trial.attempt(|| {
            exec.trim();
            Ok(exec.stats().device_bytes as usize)
        })
    }),
    new_vectors = Sweep::on_host().run(|exec, trial| trial.attempt(|| {
        let pinned = PinnedVector::from_slice(exec, &positive(3))?;
        let zeros = DeviceVector::<f32>::zeros(exec, 4)?;
        Ok((pinned.to_vec(), zeros.len() + DeviceVector::from_slice(exec, &pinned)?.len()))
    })),
    vector_round_trip = Sweep::on_device().run(|exec, trial| trial.attempt(|| {
        let mut vector = DeviceVector::from_slice(exec, &positive(3))?;
        let before = (vector.to_vec()?, DeviceVector::<i32>::zeros(exec, 2)?.to_vec()?);
        vector.copy_from(&[1.0, 2.0, 3.0])?;
        Ok((before, vector.to_vec()?))
    })),
    new_matrix = Sweep::on_host().run(|exec, trial| {
        trial.attempt(|| Ok(DeviceMatrix::from_matrix(exec, matrix(3, 2))?.nrows()))
    }),
    matrix_round_trip = Sweep::on_device().run(|exec, trial| trial.attempt(|| {
        let source = DeviceMatrix::from_matrix(exec, matrix(3, 2))?;
        let mut copy = DeviceMatrix::from_matrix(exec, source.view().transpose())?;
        copy.view_mut().submatrix(1, 0, 1, 2)?.copy_from(matrix(1, 2))?;
        Ok((copy.to_mat()?, copy.view().submatrix(1, 1, 1, 2)?.to_mat()?))
    })),
    copy_between_executors = Sweep::on_device().run(|exec, trial| {
        let other = trial.builder().build()?;
        gemm(&other, matrix(1, 1), matrix(1, 1))?;
        let source = DeviceMatrix::from_matrix(&other, matrix(3, 2))?;
        trial.attempt(|| DeviceMatrix::from_matrix(exec, &source)?.to_mat())
    }),
];
