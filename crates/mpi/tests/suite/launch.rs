//! Running a test again as the ranks of an MPI job on this machine.

use gramlin_mpi::mpi::environment::Universe;
use gramlin_mpi::mpi::topology::SimpleCommunicator;
use gramlin_mpi::mpi::{self, Threading};
use std::process::{self, Command, Output, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, panic, thread};

const MARKER: &str = "GRAMLIN_TEST_RANKS";
const FINISHED: &str = "this rank has finished";
const HANG: &str = "300s";
const SETTINGS: &str = include_str!("../../one-machine.env");

/// Runs `body` on every rank of a job of each size.
#[track_caller]
pub fn on_ranks(sizes: &[usize], body: impl Fn(&SimpleCommunicator)) {
    for &size in sizes {
        launch(size, &[], || body(&start_mpi().world()));
    }
}

pub fn start_mpi() -> Universe {
    mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts once").0
}

/// Runs the calling test again in `size` processes with these variables, where it runs `body`.
#[track_caller]
pub fn launch(size: usize, variables: &[(&str, &str)], body: impl FnOnce()) {
    let job = run_job(size, variables, || {
        exit_on_panic();
        body();
        println!("{FINISHED}");
    });
    let Some(Output { status, stdout, stderr }) = job else { return };
    let [stdout, stderr] = [&stdout, &stderr].map(|out| String::from_utf8_lossy(out));
    let passed = status.success() && stdout.matches(FINISHED).count() == size;
    assert!(
        passed,
        "{size} ranks with {variables:?}: {status} (124 is a hang)\n{stdout}\n{stderr}"
    );
}

/// [`launch`] for a job that may fail. In the ranks themselves it gives `None`.
pub fn run_job(size: usize, variables: &[(&str, &str)], body: impl FnOnce()) -> Option<Output> {
    let identity = format!("{size} ranks with {variables:?}");
    if let Some(wanted) = env::var_os(MARKER) {
        if wanted == *identity {
            body();
        }
        return None;
    }
    // Jobs that start together race for Open MPI's temporary folder, and would crowd the cores.
    static ONE_JOB: Mutex<()> = Mutex::new(());
    let _turn = ONE_JOB.lock().unwrap_or_else(PoisonError::into_inner);
    let test = thread::current().name().expect("a test names its thread").to_owned();
    let output = Command::new("timeout")
        .args(["--foreground", "--kill-after=10s", HANG, "mpirun", "-n", &size.to_string()])
        .arg(env::current_exe().expect("the test program has a path"))
        .args(["--exact", &test, "--nocapture", "--include-ignored"])
        .env_remove("GRAMLIN_DEVICE")
        .env(MARKER, &identity)
        .envs(SETTINGS.lines().filter_map(|line| line.split_once('=')))
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .output()
        .expect("timeout starts");
    Some(output)
}

/// A test may fail before its first call to gramlin, and would then wait in `MPI_Finalize`.
fn exit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(101);
    }));
}
