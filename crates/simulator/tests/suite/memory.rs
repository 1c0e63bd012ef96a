//! Allocations and copies.

use crate::rig::{P, Rig};
use gramlin_simulator::{Card, Simulator};

#[test]
fn fresh_memory_is_poison() {
    let rig = Rig::new();
    assert!(rig.download::<f64>(rig.alloc(32), 4).iter().all(|value| value.is_nan()));
    assert_eq!(rig.pinned_word().get(), u64::MAX);
}

#[test]
fn a_card_runs_out_of_memory() {
    let rig = Rig::on(Simulator::new(Card::t4().with_memory(1000)));
    let block = rig.alloc(600);
    assert_eq!(rig.get(|free| rig.cuMemGetInfo_v2(free, &mut 0)), 400);
    assert_eq!([401, usize::MAX].map(|len| rig.cuMemAlloc_v2(&mut 0, len)), [2, 2]);
    assert_eq!(rig.cuMemHostAlloc(&mut 0, usize::MAX, 0), 2);
    rig.ok(rig.cuMemFree_v2(block));
    rig.alloc(1000);
    assert!(rig.simulator.violations().is_empty());
    rig.rejects(rig.cuMemHostAlloc(&mut 0, 0, 0), 1, "no bytes");
}

#[test]
fn copies_stay_in_bounds() {
    let rig = Rig::new();
    let (a, b, pinned, stream) = (rig.alloc(16), rig.alloc(32), rig.pinned_word().0, rig.stream);
    let mut host = [0_u8; 32];
    let host = host.as_mut_ptr() as P;
    rig.rejects(rig.cuMemcpyHtoDAsync_v2(a, host, 17, stream), 1, "destination is out of bounds");
    rig.rejects(rig.cuMemcpyDtoHAsync_v2(host, a + 8, 9, stream), 1, "source is out of bounds");
    rig.rejects(rig.cuMemcpyDtoHAsync_v2(pinned, a, 9, stream), 1, "destination is out of bounds");
    rig.rejects(rig.cuMemcpyDtoDAsync_v2(b, a, 32, stream), 1, "source is out of bounds");
    rig.rejects(rig.cuMemsetD8Async(a + 1, 0, 16, stream), 1, "destination is out of bounds");
    rig.rejects(rig.cuMemcpyDtoDAsync_v2(b + 8, b, 16, stream), 1, "overlap");
    rig.rejects(rig.cuMemcpyHtoDAsync_v2(a, b, 8, stream), 1, "source is not host memory");
    rig.rejects(rig.cuMemcpyDtoDAsync_v2(a, host, 8, stream), 1, "no live allocation");
    rig.rejects(rig.cuMemHostGetDevicePointer_v2(&mut 0, host, 0), 1, "not pinned");
    assert_eq!(rig.get(|out| rig.cuMemHostGetDevicePointer_v2(out, pinned + 4, 0)), pinned + 4);
}

#[test]
fn freed_memory_is_gone_for_good() {
    let rig = Rig::new();
    let block = rig.alloc(16);
    rig.rejects(rig.cuMemFree_v2(block + 8), 1, "starts no live Device allocation");
    rig.rejects(rig.cuMemFreeHost(block), 1, "starts no live Pinned allocation");
    rig.ok(rig.cuMemFree_v2(block));
    assert_ne!(rig.alloc(16), block);
    rig.rejects(rig.cuMemsetD8Async(block, 0, 16, rig.stream), 1, "no live allocation");
    rig.rejects(rig.cuMemFree_v2(block), 1, "starts no live Device allocation");
}

#[test]
fn memory_cannot_be_freed_under_pending_work() {
    let rig = Rig::new();
    let (block, pinned) = (rig.alloc(8), rig.pinned_word().0);
    rig.ok(rig.cuMemcpyHtoDAsync_v2(block, pinned, 8, rig.stream));
    rig.rejects(rig.cuMemFree_v2(block), 1, "cuMemFree_v2: pending work");
    rig.rejects(rig.cuMemFreeHost(pinned), 1, "cuMemFreeHost: pending work");
    rig.ok(rig.cuStreamSynchronize(rig.stream));
    rig.ok(rig.cuMemFree_v2(block));
    rig.ok(rig.cuMemFreeHost(pinned));
}

#[test]
fn a_pitched_copy_moves_only_its_rectangle() {
    let rig = Rig::new();
    let (host, device) = (*b"abcdefghijkl", rig.upload(b".........."));
    let copy = |pitch, rows| {
        // x, y, memory type, host address, device address, array, pitch
        let ends = [[1, 1, 1, host.as_ptr() as P, 0, 0, 4], [2, 0, 2, 0, device, 0, pitch]];
        let fields = [ends.as_flattened(), &[3, rows]].concat();
        rig.cuMemcpy2DAsync_v2(&fields.try_into().unwrap(), rig.stream)
    };
    rig.ok(copy(5, 2));
    assert_eq!(rig.download::<u8>(device, 10), b"..fgh..jkl");
    rig.rejects(copy(4, 2), 1, "a pitch of 4");
    rig.rejects(copy(6, 2), 1, "out of bounds");
}
