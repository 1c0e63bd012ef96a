//! Contexts, and the thread's stack of them.

use crate::rig::{P, Rig};
use gramlin_simulator::{Card, Simulator};
use std::cell::OnceCell;
use std::thread;

#[test]
fn each_thread_has_a_stack_of_its_own() {
    let rig = Rig::new();
    thread::scope(|scope| {
        scope.spawn(|| rig.rejects(rig.cuMemAlloc_v2(&mut 0, 8), 201, "no context is current"));
    });
    assert_eq!(rig.get(|out| rig.cuCtxPopCurrent_v2(out)), rig.context);
    rig.rejects(rig.cuCtxPopCurrent_v2(&mut 0), 201, "cuCtxPopCurrent_v2");
    rig.ok(rig.cuCtxSetCurrent(rig.context));
    rig.ok(rig.cuCtxSetCurrent(rig.context));
    rig.ok(rig.cuCtxSetCurrent(0));
    assert_eq!(rig.get(|out| rig.cuCtxGetCurrent(out)), 0);
}

#[test]
fn an_object_works_only_in_its_own_context() {
    let rig = Rig::on(Simulator::builder().cards([Card::h100(), Card::t4()]).build());
    let (memory, blas) = (rig.alloc(8), rig.get(|out| rig.cublasCreate_v2(out)));
    rig.ok(rig.cuCtxPushCurrent_v2(rig.get(|out| rig.cuDevicePrimaryCtxRetain(out, 1))));
    rig.rejects(rig.cuStreamSynchronize(rig.stream), 201, "stream belongs to another context");
    rig.rejects(rig.cuMemFree_v2(memory), 201, "memory belongs to another context");
    rig.rejects(rig.cuMemsetD8Async(memory, 0, 8, 0), 1, "no live allocation of this context");
    rig.rejects(rig.cublasDestroy_v2(blas), 1, "handle belongs to another context");
}

#[test]
fn a_context_lives_until_its_last_release_and_leaks_stay_counted() {
    let rig = Rig::new();
    let solver = rig.get(|out| rig.cusolverDnCreate(out));
    assert_eq!(rig.get(|out| rig.cuDevicePrimaryCtxRetain(out, 0)), rig.context);
    rig.ok(rig.cuDevicePrimaryCtxRelease_v2(0));
    rig.alloc(24);
    rig.ok(rig.cuDevicePrimaryCtxRelease_v2(0));

    rig.rejects(rig.cuMemAlloc_v2(&mut 0, 8), 709, "the context was released");
    rig.rejects(rig.cusolverDnDestroy(solver), 1, "cusolverDnDestroy: the context was released");
    rig.rejects(rig.cuDevicePrimaryCtxRelease_v2(0), 201, "not retained");
    let live = rig.simulator.live();
    assert_eq!((live.contexts, live.allocated_bytes, live.streams, live.handles), (0, 24, 1, 1));
}

#[test]
fn threads_can_free_memory_from_their_destructors() {
    struct FreedAtExit(Rig, P);
    impl Drop for FreedAtExit {
        fn drop(&mut self) {
            let Self(rig, memory) = self;
            rig.ok(rig.cuCtxPushCurrent_v2(rig.context));
            rig.ok(rig.cuMemFree_v2(*memory));
            rig.ok(rig.cuCtxPopCurrent_v2(&mut 0));
        }
    }
    thread_local!(static SCRATCH: OnceCell<FreedAtExit> = const { OnceCell::new() });

    let rig = Rig::new();
    let threads = [1_u64, 2, 3, 4].map(|value| {
        let rig = rig.clone();
        thread::spawn(move || {
            // Registered before the first driver call, so destroyed after anything that call makes.
            SCRATCH.with(|scratch| {
                rig.ok(rig.cuCtxPushCurrent_v2(rig.context));
                let memory =
                    scratch.get_or_init(|| FreedAtExit(rig.clone(), rig.upload(&[value]))).1;
                assert_eq!(rig.download::<u64>(memory, 1), [value]);
                rig.ok(rig.cuCtxPopCurrent_v2(&mut 0));
            });
        })
    });
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    rig.ok(rig.cuStreamDestroy_v2(rig.stream));
    rig.ok(rig.cuDevicePrimaryCtxRelease_v2(0));
    assert!(rig.simulator.live().is_empty());
    assert!(rig.simulator.violations().is_empty());
}
