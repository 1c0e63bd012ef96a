//! Failures on demand, and the logs.

use crate::rig::Rig;
use gramlin_simulator::{Card, Failure, Simulator};

#[test]
fn the_chosen_call_fails_once_in_its_own_librarys_terms() {
    let expected = [[2, 0, 0, 0], [0, 3, 0, 0], [0, 0, 2, 0]];
    for (k, expected) in (1..).zip(expected) {
        let rig = Rig::new();
        let before = rig.simulator.call_count();
        rig.simulator.fail_call(k, Failure::OutOfMemory);
        rig.ok(rig.cuCtxPushCurrent_v2(rig.context));
        let statuses = [
            rig.cuMemAlloc_v2(&mut 0, 8),
            rig.cublasCreate_v2(&mut 0),
            rig.cusolverDnCreate(&mut 0),
            rig.cuMemAlloc_v2(&mut 0, 8),
        ];
        assert_eq!(statuses, expected);
        assert_eq!(rig.simulator.call_count(), before + 4);
        let live = rig.simulator.live();
        assert_eq!(live.allocations + live.handles, 3);
        assert!(rig.simulator.violations().is_empty());
    }
}

#[test]
fn a_failed_wait_still_waits_and_a_failed_release_still_releases() {
    let rig = Rig::new();
    rig.simulator.fail_next("cuStreamSynchronize", Failure::LaunchFailed);
    rig.simulator.fail_next("cuMemFree_v2", Failure::Code(803));
    let block = rig.upload(&[1.0]);
    assert_eq!([rig.cuStreamSynchronize(rig.stream), rig.cuMemFree_v2(block)], [719, 803]);
    assert_eq!(rig.simulator.live().allocations, 0);
    rig.ok(rig.cuStreamSynchronize(rig.stream));
}

#[test]
fn a_lost_card_stays_lost_but_gives_everything_back() {
    let rig = Rig::on(Simulator::builder().cards([Card::h100(), Card::t4()]).build());
    let (block, blas) = (rig.upload(&[1.0]), rig.get(|out| rig.cublasCreate_v2(out)));
    rig.simulator.fail_call(1, Failure::DeviceLost);
    assert_eq!([rig.cuMemAlloc_v2(&mut 0, 8), rig.cuMemAlloc_v2(&mut 0, 8)], [999; 2]);
    assert_eq!(rig.cublasDestroy_v2(blas), 13);
    assert_eq!([rig.cuMemFree_v2(block), rig.cuStreamDestroy_v2(rig.stream)], [999; 2]);
    rig.ok(rig.cuCtxPopCurrent_v2(&mut 0));
    rig.ok(rig.cuDevicePrimaryCtxRelease_v2(0));
    assert!(rig.simulator.live().is_empty() && rig.simulator.violations().is_empty());
    assert_eq!([0, 1].map(|device| rig.cuDevicePrimaryCtxRetain(&mut 0, device)), [999, 0]);
}

#[test]
fn logs_stay_bounded() {
    let rig = Rig::new();
    assert_eq!(rig.simulator.calls()[..2], ["cuInit", "cuDevicePrimaryCtxRetain"]);
    assert!((0..70_000).all(|_| rig.cuMemFree_v2(8) == 1));
    rig.ok(rig.cuCtxSynchronize());
    let calls = rig.simulator.calls();
    assert_eq!((calls.len(), calls.last()), (65_536, Some(&"cuCtxSynchronize")));
    assert_eq!(rig.simulator.violations().len(), 100);
}
