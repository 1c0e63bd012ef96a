//! Tests that need a process to themselves: for its environment, a fork or its exit.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const MARKER: &str = "GRAMLIN_TEST_PROCESS";
const HANG: Duration = Duration::from_secs(120);

/// Runs the calling test again in a new process with these variables, where it runs `body`.
///
/// Asserts that the process ends with code 0 and nothing on stderr. One test may call this several
/// times with different variables.
#[track_caller]
pub fn in_own_process(variables: &[(&str, &str)], body: impl FnOnce()) {
    const STARTED: &str = "the test's body has started";
    let identity = format!("{variables:?}");
    if let Some(wanted) = std::env::var_os(MARKER) {
        if wanted == *identity {
            println!("{STARTED}");
            body();
        }
        return;
    }
    let test = std::thread::current().name().expect("a test names its thread").to_owned();
    let mut child = Command::new(std::env::current_exe().expect("the test program has a path"))
        .args(["--exact", &test, "--nocapture", "--include-ignored"])
        .env_remove("GRAMLIN_DEVICE")
        .env(MARKER, identity)
        .envs(variables.iter().copied())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("the test program starts");
    let start = Instant::now();
    while child.try_wait().expect("the child is ours").is_none() {
        if start.elapsed() > HANG {
            child.kill().expect("the child is ours");
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let status = child.wait().expect("the child is ours");
    let (stdout, stderr) = (read(child.stdout), read(child.stderr));
    assert!(status.success() && stderr.is_empty(), "{variables:?}: {status}\n{stdout}\n{stderr}");
    assert!(stdout.contains(STARTED), "{test} did not run:\n{stdout}");
}

/// Runs `work` in a forked child, and asserts that it returns true without hanging. It is for use
/// within [`in_own_process`].
#[cfg(unix)]
pub fn in_forked_child(work: impl FnOnce() -> bool) {
    // SAFETY: the test has the process to itself, and the child never returns from here.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            libc::_exit(i32::from(!outcome.unwrap_or(false)));
        }
        let mut status = -1;
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        assert_eq!(status, 0);
    }
}

fn read(pipe: Option<impl Read>) -> String {
    std::io::read_to_string(pipe.expect("it is piped")).expect("the output is text")
}
