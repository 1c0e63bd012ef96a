//! What the plain products move, and what they do when the device fails.

use crate::products::triangular;
use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{
    DeviceMatrix, DeviceVector, Error, Layout, MatrixBatch, MatrixBatchMut, Triangle, batched_gemm,
    batched_gemm_into, gemm, gemm_into, gemv_into, trsm_inplace,
};
use gramlin_simulator::{Card, Failure, Library, Simulator};
use gramlin_testkit::{Rng, assert_close, column, device, eager_auto, expect, simulated};

/// The flag that says whether a result is finite.
const FLAG_BYTES: u64 = 4;
/// The place of the first bad entry in an output that is updated.
const PLACE_BYTES: u64 = 8;

#[test]
fn a_chain_on_the_device_moves_no_entries_and_waits_once_a_call() {
    let (exec, mut rng) = (device(), Rng::new(1));
    let (a, l, x) = (rng.matrix(12, 8), triangular(&mut rng, Triangle::Lower, 8), rng.vector(8));
    let [resident_a, resident_l] = [&a, &l].map(|m| DeviceMatrix::from_matrix(&exec, m).unwrap());
    let resident_x = DeviceVector::from_slice(&exec, &x).unwrap();
    let mut c = DeviceMatrix::zeros(&exec, 8, 8).unwrap();
    let [mut y, mut z] = [(); 2].map(|()| DeviceVector::zeros(&exec, 8).unwrap());
    let mut chain = || {
        let before = exec.stats();
        gemm_into(&exec, 1.0, resident_a.view().transpose(), &resident_a, 0.0, &mut c).unwrap();
        trsm_inplace(&exec, Triangle::Lower, &resident_l, &mut c).unwrap();
        gemv_into(&exec, 1.0, &c, &resident_x, 0.0, &mut y).unwrap();
        let pairs = MatrixBatch::packed(&y, [4, 2, 1], Layout::ColMajor).unwrap();
        let out = MatrixBatchMut::packed(&mut z, [4, 2, 1], Layout::ColMajor).unwrap();
        let corner = resident_a.view().submatrix(1, 1, 2, 2).unwrap();
        batched_gemm_into(&exec, 1.0, MatrixBatch::shared(&corner), pairs, 0.0, out).unwrap();
        exec.stats().since(&before)
    };
    chain();
    let cost = chain();
    assert_eq!((cost.bytes_to_device, cost.bytes_to_host), (0, 4 * FLAG_BYTES + PLACE_BYTES));
    assert_eq!((cost.waits, cost.library_calls, cost.device_allocations), (4, 4, 0));

    let c = reference::trsm(l.as_ref(), true, reference::gemm(a.transpose(), a.as_ref()).as_ref());
    let (y, z) = (reference::mul(c.as_ref(), &x), z.to_vec().unwrap());
    let pairs = |values| MatRef::from_column_major_slice(values, 2, 4);
    assert_close(pairs(&z), expect::gemm(a.submatrix(1, 1, 2, 2), pairs(&y)), 1e-12);
}

#[test]
fn host_operands_cross_once_as_they_lie_with_one_wait() {
    let simulator = Simulator::new(Card::h100());
    let (exec, mut rng) = (simulated(&simulator), Rng::new(2));
    let (a, b) = (rng.matrix(6, 5), rng.vector(10 * 6 * 2));
    let items = MatrixBatch::packed(&b, [10, 6, 2], Layout::RowMajor).unwrap();
    batched_gemm(&exec, MatrixBatch::shared(&a).transpose(), items).unwrap();
    let before = exec.stats();
    batched_gemm(&exec, MatrixBatch::shared(&a).transpose(), items).unwrap();
    let cost = exec.stats().since(&before);
    assert_eq!((cost.bytes_to_device, cost.bytes_to_host), (8 * (30 + 120), 8 * 100 + FLAG_BYTES));
    assert_eq!(cost.waits, 1);
    assert_eq!(simulator.launched(), ["strided_flag"; 2]);
}

#[test]
fn a_failure_in_the_middle_of_a_long_download_leaves_the_output_for_the_cpu() {
    // Just more than crosses the bus with one wait.
    const ROWS: usize = (4 << 20) + 1;
    let simulator = Simulator::new(Card::h100());
    let (exec, mut y) = (eager_auto(&simulator), vec![1.0; ROWS]);
    let a = MatRef::from_repeated_ref(&2.0, ROWS, 1);
    gemv_into(&exec, 1.0, a, &[1.0], 1.0, &mut y).unwrap();
    let first = simulator.call_count();
    gemv_into(&exec, 1.0, a, &[1.0], 1.0, &mut y).unwrap();
    // The last call leaves the context, and the one before it waits for the last piece.
    simulator.fail_call(simulator.call_count() - first - 1, Failure::LaunchFailed);
    gemv_into(&exec, 1.0, a, &[1.0], 1.0, &mut y).unwrap();
    assert_eq!(exec.stats().fallbacks, 1);
    assert_close(column(&y), Mat::full(ROWS, 1, 7.0), 0.0);
}

#[test]
fn without_cublas_the_cpu_updates_a_matrix_on_the_device() {
    let simulator = Simulator::builder().without(Library::Cublas).build();
    let (exec, ones) = (eager_auto(&simulator), Mat::<f64>::ones(2, 2));
    gemm(&exec, &ones, &ones).unwrap();
    let mut c = DeviceMatrix::from_matrix(&exec, &ones).unwrap();
    assert!(c.is_on_gpu());
    gemm_into(&exec, 1.0, &ones, &ones, 1.0, &mut c).unwrap();
    assert_eq!(c.to_mat().unwrap(), Mat::full(2, 2, 3.0));
    let demanded = gemm(&simulated(&simulator), &ones, &ones);
    assert!(matches!(demanded, Err(Error::GpuUnavailable { .. })));
}
