//! The handles of cuBLAS and cuSOLVER.

use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_device_runtime::{Error, Executor, Result};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::simulated;

fn use_both(exec: &Executor) -> Result<()> {
    exec.start_gpu()?.enter("test", |call| {
        call.blas("nothing", |_, _| 0)?;
        call.solver("nothing", |_, _| 0)
    })
}

#[test]
fn handles_are_made_once_at_first_use_and_destroyed_in_order() {
    let cuda_13 = Simulator::builder().cublas_version(13, 0, 0).cusolver_version(12, 0, 0);
    for simulator in [Simulator::new(Card::h100()), cuda_13.build()] {
        let exec = simulated(&simulator);
        assert_eq!(simulator.opened(), ["libcuda.so.1"]);
        use_both(&exec).and_then(|()| use_both(&exec)).unwrap();
        drop(exec);
        let mut calls = simulator.calls();
        calls
            .retain(|call| ["Create", "Destroy", "Release"].iter().any(|verb| call.contains(verb)));
        let made = ["cuStreamCreate", "cublasCreate_v2", "cusolverDnCreate"];
        let destroyed = ["cusolverDnDestroy", "cublasDestroy_v2", "cuStreamDestroy_v2"];
        assert_eq!(calls, [&made[..], &destroyed, &["cuDevicePrimaryCtxRelease_v2"]].concat());
        assert!(simulator.live().is_empty() && simulator.violations().is_empty());
    }
}

#[test]
fn a_handle_that_fails_half_way_is_rolled_back_and_tried_again() {
    for name in ["cublasCreate_v2", "cublasSetStream_v2", "cusolverDnCreate", "cusolverDnSetStream"]
    {
        let simulator = Simulator::new(Card::h100());
        let exec = simulated(&simulator);
        simulator.fail_next(name, Failure::OutOfMemory);
        assert!(matches!(use_both(&exec), Err(Error::Device { call, .. }) if call == name));
        use_both(&exec).unwrap();
        drop(exec);
        assert!(simulator.live().is_empty(), "{name}: {:?}", simulator.live());
    }
}
