//! A host that runs out of memory gives an error, wherever in a call that happens.

use crate::allocations::with_large_allocations;
use gramlin_batched_lu::{
    BatchedCholesky, CooperativeLUpp, DeviceChoice, DeviceVector, Error, Executor, Layout, Memory,
    Result,
};
use gramlin_testkit::device;

/// Enough that a list of their failures is a large allocation, and their operands are not.
const SYSTEMS: usize = 1 << 16;
const LARGE: usize = 8 * SYSTEMS;

fn one_thread() -> Executor {
    Executor::builder().device(DeviceChoice::Cpu).threads(1).build().unwrap()
}

/// Refuses each large allocation of `work` in turn, and returns its result once none is left.
#[track_caller]
fn after_each_refusal<R>(mut work: impl FnMut() -> Result<R>) -> R {
    let mut granted = 0;
    loop {
        match with_large_allocations(LARGE, granted, &mut work) {
            Err(Error::OutOfMemory { memory: Memory::Host, .. }) => granted += 1,
            result => {
                assert!(granted > 0, "nothing was refused");
                return result.unwrap();
            }
        }
    }
}

#[test]
fn factors_and_determinants() {
    let (lu, a) = (CooperativeLUpp::new(&one_thread(), 1, Layout::ColMajor), vec![3.0; SYSTEMS]);
    let determinants = after_each_refusal(|| lu.factors(&a)?.determinants());
    assert!(determinants.iter().map(|it| it.value()).eq(a));
}

#[test]
fn the_status_of_a_batch_in_which_every_system_fails() {
    let (zeros, mut x) = (vec![0.0_f32; SYSTEMS], vec![0.0; SYSTEMS]);
    let exec = one_thread();
    let lu = CooperativeLUpp::new(&exec, 1, Layout::ColMajor);
    let cholesky = BatchedCholesky::new(&exec, 1, Layout::ColMajor);
    for status in [
        after_each_refusal(|| lu.solve_once(&zeros, &zeros, &mut x)),
        after_each_refusal(|| cholesky.solve_once(&zeros, &zeros, &mut x)),
        after_each_refusal(|| cholesky.log_dets(&zeros, &mut x)),
    ] {
        assert_eq!(status.failures().len(), SYSTEMS);
    }
}

#[test]
fn that_status_fetched_from_the_device() {
    let exec = device();
    let [zeros, mut logs] = [(); 2].map(|()| DeviceVector::<f32>::zeros(&exec, SYSTEMS).unwrap());
    let cholesky = BatchedCholesky::new(&exec, 1, Layout::ColMajor);
    // The simulator takes the device's memory from the host, so it must have all of it beforehand.
    let expected = cholesky.log_dets(&zeros, &mut logs).unwrap();
    assert_eq!(expected.failures().len(), SYSTEMS);
    assert!(after_each_refusal(|| cholesky.log_dets(&zeros, &mut logs)) == expected);
}

#[test]
fn the_copy_of_an_operand_on_another_executors_device() {
    let a = DeviceVector::from_slice(&device(), &vec![2.0; SYSTEMS]).unwrap();
    let (b, mut x) = (vec![1.0; SYSTEMS], vec![0.0; SYSTEMS]);
    let lu = CooperativeLUpp::<f64>::new(&one_thread(), 1, Layout::ColMajor);
    assert!(lu.solve_once(&a, &b, &mut x).unwrap().is_ok());
    assert!(after_each_refusal(|| lu.solve_once(&a, &b, &mut x)).is_ok());
    assert_eq!(x, vec![0.5; SYSTEMS]);
}

#[test]
fn the_room_for_one_large_system() {
    let (exec, n) = (one_thread(), 256);
    let a: Vec<_> = (0..n * n).map(|at| 4.0 * f64::from(at % (n + 1) == 0)).collect();
    let (b, mut x, mut y) = (vec![1.0; n], vec![0.0; n], vec![0.0; n]);
    let lu = CooperativeLUpp::new(&exec, n, Layout::ColMajor);
    let cholesky = BatchedCholesky::new(&exec, n, Layout::ColMajor);
    assert!(after_each_refusal(|| lu.solve_once(&a, &b, &mut x)).is_ok());
    assert!(after_each_refusal(|| cholesky.solve_once(&a, &b, &mut y)).is_ok());
    assert_eq!([x, y].concat(), vec![0.25; 2 * n]);
}
