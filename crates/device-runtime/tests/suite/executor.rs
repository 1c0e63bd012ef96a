//! Choosing a side.

use gramlin_device_runtime::internal::{ExecutorInternals, with_default_gpu};
use gramlin_device_runtime::{DeviceChoice, DispatchOp, Error, Executor, route_through_gpu};
use gramlin_simulator::{Card, Failure, Library, Simulator};
use gramlin_testkit::{device, gpu_always_wins, in_own_process, on_simulator, real_gpu, simulated};

const LARGE: DispatchOp = DispatchOp::Gemm { m: 500, n: 500, k: 200 };
const SMALL: DispatchOp = DispatchOp::Gemm { m: 500, n: 500, k: 199 };

fn side(exec: &Executor, op: DispatchOp) -> String {
    exec.run(op, || Ok("CPU".to_owned()), |call| Ok(call.card().name().to_owned())).unwrap()
}

#[test]
fn the_variable_steers_auto_in_any_letter_case() {
    for (value, small, large) in [
        ("", "CPU", "Simulated H100"),
        ("Auto", "CPU", "Simulated H100"),
        ("CPU", "CPU", "CPU"),
        ("gpu", "Simulated H100", "Simulated H100"),
        ("GPU:1", "Simulated T4", "Simulated T4"),
    ] {
        in_own_process(&[("GRAMLIN_DEVICE", value)], || {
            let simulator = Simulator::builder().cards([Card::h100(), Card::t4()]).build();
            let policy = gpu_always_wins().gemm_min_flops(LARGE.flops());
            let exec = on_simulator(&simulator).policy(policy).build().unwrap();
            assert_eq!([side(&exec, SMALL), side(&exec, LARGE)], [small, large]);
            assert_eq!(simulator.opened().is_empty(), large == "CPU");

            let demanded = simulated(&simulator);
            assert_eq!(side(&demanded, SMALL), "Simulated H100");
            assert_eq!(side(&Executor::cpu(), LARGE), "CPU");
            with_default_gpu(&demanded, || {
                assert!(route_through_gpu(SMALL).is_none());
                assert_eq!(route_through_gpu(LARGE).is_none(), large == "CPU");
            });
        });
    }
}

#[test]
fn another_value_is_an_error_that_lists_the_right_ones() {
    in_own_process(&[("GRAMLIN_DEVICE", "cuda")], || {
        let message = "invalid GRAMLIN_DEVICE: \"cuda\"; use auto, cpu, gpu or gpu:N";
        assert_eq!(Executor::auto().unwrap_err().to_string(), message);
        assert!(with_default_gpu(&device(), || route_through_gpu(LARGE)).is_none());
    });
    for text in ["gpu:", "gpu:-1", "gpu:x", "cpu:0"] {
        assert!(matches!(text.parse::<DeviceChoice>(), Err(Error::InvalidArgument { .. })));
    }
}

#[test]
fn the_default_gpu_is_the_machines_own_and_nothing_is_printed() {
    in_own_process(&[], || {
        assert_eq!(route_through_gpu(LARGE).is_some(), real_gpu().is_ok());
        let auto = Executor::builder().policy(gpu_always_wins()).build().unwrap();
        assert_eq!(side(&auto, LARGE) != "CPU", real_gpu().is_ok());
    });
}

#[test]
fn a_demanded_gpu_that_cannot_start_says_why() {
    let simulator = Simulator::new(Card::h100());
    let start = |ordinal| on_simulator(&simulator).device(DeviceChoice::Gpu(ordinal)).build();
    assert_eq!(start(3).unwrap_err().to_string(), "no GPU 3: the driver sees 1");
    // One code that cust renames, and one that it does not know.
    for raw in [803, 917] {
        simulator.fail_next("cuStreamCreate", Failure::Code(raw));
        let error = start(0).unwrap_err();
        assert!(matches!(error, Error::Device { code, .. } if code == raw.into()), "{error}");
        assert!(simulator.live().is_empty());
    }
    assert!(matches!(Executor::builder().threads(0).build(), Err(Error::InvalidArgument { .. })));
}

#[test]
fn a_diagnosis_says_what_is_missing_and_how_to_mend_it() {
    let lacking = |machine: gramlin_simulator::SimulatorBuilder| {
        let findings = on_simulator(&machine.build()).diagnose();
        let lacking = findings.iter().filter(|finding| finding.remedy().is_some());
        (findings.len(), lacking.map(|finding| finding.subject()).collect::<String>())
    };
    assert_eq!(lacking(Simulator::builder()), (4, String::new()));
    assert_eq!(lacking(Simulator::builder().without(Library::Driver)), (1, "driver".into()));
    assert_eq!(lacking(Simulator::builder().cards([])), (2, "card".into()));
    assert_eq!(lacking(Simulator::builder().without(Library::Cublas)), (4, "cuBLAS".into()));
    let hollow = Simulator::builder().without_symbols(Library::Cusolver);
    assert_eq!(lacking(hollow), (4, "cuSOLVER".into()));
}
