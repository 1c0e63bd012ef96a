//! Compiling one module holds up no launch from another.

use gramlin_device_runtime::internal::{ExecutorInternals, Launch, Ptx};
use std::sync::{Barrier, mpsc};
use std::time::Duration;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

const IDLE: &str = ".version 8.1\n.target sm_70\n.address_size 64\n.visible .entry idle(.param .u32 unused)\n{\nret;\n}\n";
static SLOW: Ptx = Ptx::new("slow", IDLE);
static QUICK: Ptx = Ptx::new("quick", IDLE);

/// Met when the slow module starts to compile, and again to let it finish.
static COMPILING: Barrier = Barrier::new(2);

struct StallsTheCompiler;

impl Subscriber for StallsTheCompiler {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.name() == "load PTX"
    }
    fn new_span(&self, _: &Attributes) -> Id {
        COMPILING.wait();
        COMPILING.wait();
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn a_launch_does_not_wait_for_another_modules_compiler() {
    // Other tests' threads could make tracing forget that anyone listens for the span.
    gramlin_testkit::in_own_process(&[], launch_beside_a_stalled_compiler);
}

fn launch_beside_a_stalled_compiler() {
    let gpu = gramlin_testkit::device().start_gpu().unwrap();
    let shape = Launch { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
    // SAFETY: the kernel takes one word, and touches no memory.
    let launch =
        |ptx| gpu.enter("test", |call| unsafe { call.launch(ptx, "idle", shape, (0_u32,)) });
    let (done, heard) = mpsc::channel();
    let quick = std::thread::scope(|scope| {
        scope.spawn(|| {
            tracing::subscriber::with_default(StallsTheCompiler, || launch(&SLOW).unwrap())
        });
        COMPILING.wait();
        scope.spawn(|| done.send(launch(&QUICK)));
        let quick = heard.recv_timeout(Duration::from_secs(60));
        COMPILING.wait();
        quick
    });
    assert_eq!(quick, Ok(Ok(())));
}
