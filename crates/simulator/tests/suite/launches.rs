//! What the driver checks before a kernel runs.

use crate::rig::{GRAM, LU_3, P, Rig};
use gramlin_simulator::{Card, Simulator};

const MAX_DYNAMIC_SHARED: u32 = 8;

#[test]
fn ptx_must_suit_the_card_and_the_driver() {
    let ampere = Rig::on(Simulator::new(Card::a100()));
    assert_eq!([GRAM, LU_3].map(|ptx| ampere.try_load(&mut 0, ptx)), [209, 0]);
    let old_driver = Rig::on(Simulator::builder().driver_version(12, 0).build());
    assert_eq!(old_driver.try_load(&mut 0, LU_3), 222);
}

#[test]
fn bad_ptx_is_explained_in_the_error_log() {
    let rig = Rig::new();
    let text = std::ffi::CString::new(LU_3.replacen("ret;", "frobnicate;", 1)).unwrap();
    let mut log = [0_u8; 256];
    let (options, mut values) = ([5, 6], [log.as_mut_ptr() as P, 256]);
    let status =
        rig.cuModuleLoadDataEx(&mut 0, text.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr());
    let log = String::from_utf8_lossy(&log[..values[1] as usize]);
    assert!(status == 218 && log.contains("frobnicate"), "{status}: {log}");
    let (module, _) = rig.load(LU_3, "solve");
    assert_eq!(rig.cuModuleGetFunction(&mut 0, module, c"absent".as_ptr()), 500);
}

#[test]
fn a_launch_must_have_a_valid_shape() {
    let rig = Rig::new();
    let (bounded, unbounded) = (rig.load(GRAM, "narrow_16").1, rig.load(GRAM, "gather").1);
    let launch = |function, grid, block| rig.launch(function, grid, block, 0, &[0; 6]);
    rig.rejects(launch(bounded, [0, 1], [32, 1]), 1, "a grid of [0, 1, 1]");
    rig.rejects(launch(bounded, [1, 65_536], [32, 1]), 1, "a grid of [1, 65536, 1]");
    rig.rejects(launch(bounded, [1, 1], [0, 1]), 1, "a block of [0, 1, 1]");
    rig.rejects(launch(bounded, [1, 1], [257, 1]), 1, "at most 256 threads");
    rig.rejects(launch(unbounded, [1, 1], [32, 33]), 1, "at most 1024 threads");
    assert!(rig.simulator.launched().is_empty());
}

#[test]
fn shared_memory_past_48_kib_must_be_asked_for() {
    let rig = Rig::new();
    let (function, fixed) = (rig.load(GRAM, "narrow_16").1, 2048);
    let launch = |bytes| rig.launch(function, [1, 1], [256, 1], bytes, &[0; 4]);
    let (default, most) = (48 * 1024 - fixed, 227 * 1024 - fixed);
    rig.ok(launch(default));
    rig.rejects(launch(default + 1), 1, "dynamic shared memory");
    let ask = |bytes: u32| rig.cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED, bytes as i32);
    rig.rejects(ask(most + 1), 1, "the card has 232448");
    rig.ok(ask(most));
    rig.ok(launch(most));
    rig.rejects(launch(most + 1), 1, "dynamic shared memory");
}

#[test]
fn a_pending_kernel_holds_its_module_and_its_arguments() {
    let rig = Rig::new();
    let ((module, function), out) = (rig.load(GRAM, "narrow_16"), rig.alloc(2048));
    let launch = || rig.launch(function, [1, 1], [32, 1], 0, &[0, 0, 0, out]);
    rig.ok(launch());
    rig.rejects(rig.cuModuleUnload(module), 1, "pending work uses the module");
    rig.rejects(rig.cuMemFree_v2(out), 1, "pending work uses the memory");
    assert_eq!(rig.download::<f64>(out, 256), [0.0; 256]);
    rig.ok(rig.cuModuleUnload(module));
    rig.rejects(launch(), 400, "function was destroyed");
    assert_eq!(rig.simulator.launched(), ["narrow_16"]);
}

#[test]
fn a_fault_appears_at_the_next_wait_and_sticks() {
    let rig = Rig::new();
    let (function, freed) = (rig.load(GRAM, "narrow_16").1, rig.alloc(2048));
    rig.ok(rig.cuMemFree_v2(freed));
    rig.ok(rig.launch(function, [1, 1], [32, 1], 0, &[0, 0, 0, freed]));
    let block = rig.alloc(8);
    rig.rejects(rig.cuStreamSynchronize(rig.stream), 719, "narrow_16");
    assert_eq!([rig.cuMemAlloc_v2(&mut 0, 8), rig.cuMemFree_v2(block)], [719; 2]);

    let [fault] = rig.simulator.violations().try_into().unwrap();
    assert!(rig.text(|out| rig.cuGetErrorString(719, out)).ends_with(&fault));
    assert_eq!(rig.simulator.live().allocations, 0);
}
