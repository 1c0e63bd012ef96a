//! Vectors, scratch and the memory limit.

use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_device_runtime::{DeviceVector, Error, Executor, Memory, PinnedVector};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{device, device_builder, executors, on_simulator, simulated};

fn borrow_scratch(exec: &Executor, bytes: usize) {
    let gpu = exec.start_gpu().unwrap();
    gpu.enter("test", |call| call.fill_zero(call.scratch::<u8>(bytes)?.slice_mut())).unwrap();
}

#[test]
fn vectors_keep_their_values_on_every_executor() {
    for exec in executors() {
        // The longest wraps around the staging block in both directions.
        for len in [0, 1, 1000, 9_000_001] {
            let values: Vec<f32> = (0..len).map(|i| i as f32).collect();
            let mut vector = DeviceVector::<f32>::zeros(&exec, len).unwrap();
            assert!(vector.to_vec().unwrap() == vec![0.0; len]);
            vector.copy_from(&values).unwrap();
            assert!(vector.to_vec().unwrap() == values);
            assert!(*PinnedVector::from_slice(&exec, &values).unwrap() == values);
            let wrong = vector.copy_from(&[1.0; 2]);
            assert!(matches!(wrong, Err(Error::ShapeMismatch { found: 2, .. })));
        }
        assert!(exec.stats().pinned_bytes <= 32 << 20);
    }
}

#[test]
fn impossible_sizes_are_errors() {
    for exec in executors() {
        let overflow = DeviceVector::<f64>::zeros(&exec, usize::MAX);
        assert!(matches!(overflow, Err(Error::TooLarge { .. })));
        let huge = DeviceVector::<f64>::zeros(&exec, 1 << 56);
        assert!(matches!(huge, Err(Error::OutOfMemory { .. })), "{huge:?}");
        let overflow = PinnedVector::<f64>::zeros(&exec, usize::MAX);
        assert!(matches!(overflow, Err(Error::TooLarge { .. })));
    }
}

#[test]
fn a_vector_does_not_start_cuda() {
    let simulator = Simulator::new(Card::h100());
    let exec = on_simulator(&simulator).build().unwrap();
    assert!(!DeviceVector::from_slice(&exec, &[1.0]).unwrap().is_on_gpu());
    assert!(simulator.opened().is_empty());
    exec.start_gpu().unwrap();
    assert!(DeviceVector::from_slice(&exec, &[1.0]).unwrap().is_on_gpu());
}

#[test]
fn a_raw_address_is_borrowed_and_never_freed() {
    let exec = device();
    let owner = DeviceVector::from_slice(&exec, &[1.0, 2.0, 3.0, 4.0]).unwrap();
    // SAFETY: `owner` outlives the views, and is not used while they are.
    unsafe {
        let address = owner.device_address().unwrap();
        let mut tail = DeviceVector::from_device_address(&exec, address + 16, 2).unwrap();
        tail.copy_from(&[7.0, 8.0]).unwrap();
        let misaligned = DeviceVector::<f64>::from_device_address(&exec, address + 8, 2);
        assert!(matches!(misaligned, Err(Error::InvalidArgument { .. })));
        assert!(exec.raw_stream().is_some() && Executor::cpu().raw_stream().is_none());
    }
    assert_eq!(owner.to_vec().unwrap(), [1.0, 2.0, 7.0, 8.0]);
}

#[test]
fn scratch_only_grows_and_ends_with_its_thread() {
    let exec = device();
    [1000, 10, 1000, 4000, 1000].into_iter().for_each(|bytes| borrow_scratch(&exec, bytes));
    assert_eq!((exec.stats().device_allocations, exec.stats().device_bytes), (2, 4000));
    let shared = exec.clone();
    let other_thread = std::thread::spawn(move || {
        borrow_scratch(&shared, 500);
        shared.stats().device_bytes
    });
    assert_eq!(other_thread.join().unwrap(), 4500);
    assert_eq!(exec.stats().device_bytes, 4000);
    exec.trim();
    assert_eq!(exec.stats().device_bytes, 0);
}

#[test]
fn scratch_ends_with_its_executor() {
    let simulator = Simulator::new(Card::h100());
    borrow_scratch(&simulated(&simulator), 1000);
    assert!(simulator.live().is_empty() && simulator.violations().is_empty());
}

#[test]
fn cached_memory_gives_way_before_the_limit_refuses() {
    let exec = device_builder().memory_limit(8000).build().unwrap();
    borrow_scratch(&exec, 3000);
    drop(DeviceVector::<f64>::zeros(&exec, 500).unwrap());
    let _all_of_it = DeviceVector::<f64>::zeros(&exec, 1000).unwrap();
    let more = DeviceVector::<f64>::zeros(&exec, 1);
    assert!(matches!(more, Err(Error::OutOfMemory { memory: Memory::Limit(8000), bytes: 8, .. })));
}
