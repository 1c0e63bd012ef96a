//! run.sh, on stand-ins for the programs.

use crate::shell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;

/// A test program with the ordinary test `small` and the ignored test `large`.
const TESTS: &str = r#"
    name=small; [[ $* != *--ignored* ]] || name=large
    [[ $* != *--list* ]] || { echo "$name: test"; exit; }
    filter=${!#}; [[ $filter != --* && $filter != reference_data_ ]] || filter=
    passed=0; [[ $name != *"$filter"* ]] || { passed=1; echo "test $name ... ok"; }
    echo "test result: ok. $passed passed; 0 failed""#;

const HANGS: &str = "sleep 600";

/// Passes on the program's output, but not its exit code.
const SANITIZER: &str = r#"shift 8; "$@"; echo '========= ERROR SUMMARY: 0 errors'"#;

const PROGRAMS: [(&str, &str); 7] = [
    ("examples/doctor", "echo 'the card | ok'"),
    ("examples/irls", ""),
    ("examples/ridge", "test -s \"$1\""),
    ("benches/bench", "echo 'gram 3.5x'"),
    ("tests/core-lib", TESTS),
    ("tests/linalg-gpu-suite", TESTS),
    ("bin/compute-sanitizer", SANITIZER),
];

struct Bundle(TempDir);

impl Bundle {
    /// Each program notes its call, then runs its script in `changes` or else in [`PROGRAMS`].
    fn with(changes: &[(&str, &str)]) -> Self {
        // A space in the path shows a missing quote.
        let bundle = Self(TempDir::with_prefix("a bundle").unwrap());
        for (name, script) in PROGRAMS.iter().chain(changes) {
            let path = bundle.path().join("programs").join(name);
            let settings = "${GRAMLIN_DEVICE:--} ${GRAMLIN_REQUIRE_GPU:--}";
            let note = format!("echo \"{name} {settings} $*\" >>calls");
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, format!("#!/usr/bin/env bash\n{note}\n{script}\n")).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut tar = Command::new("tar");
        tar.args("-cJf programs.tar.xz -C programs .".split(' ')).env("XZ_OPT", "-0");
        shell::run(tar.current_dir(bundle.path())).unwrap();
        fs::write(bundle.path().join("run.sh"), include_str!("run.sh")).unwrap();
        bundle
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["run.sh", "--logs", "logs"]).args(arguments.split_whitespace());
        bash.env("PATH", format!("{}/programs/bin:/usr/bin:/bin", self.path().display()));
        bash.env("GRAMLIN_DEVICE", "cpu").env("GRAMLIN_REQUIRE_GPU", "1");
        bash.current_dir(self.path()).stdout(Stdio::null());
        bash
    }

    /// Asserts the exit code, and that the summary has `texts` in this order. Returns the summary.
    #[track_caller]
    fn assert_run(&self, arguments: &str, code: i32, texts: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        let summary = self.read("logs/summary.txt");
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        assert_eq!(output.status.code(), Some(code), "{summary}");
        assert_in_order(&summary, texts);
        summary
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    fn logs(&self) -> String {
        let entries = fs::read_dir(self.path().join("logs")).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names.join(" ")
    }
}

#[track_caller]
fn assert_in_order(whole: &str, texts: &[&str]) {
    let mut rest = whole;
    for text in texts {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("no `{text}` in turn in\n{whole}")).1;
    }
}

#[test]
fn the_most_telling_parts_run_first_and_leave_a_log_each() {
    let bundle = Bundle::with(&[]);
    let texts = ["a limit of 530 s", "the card | ok", "2 tests passed", "gram 3.5x", "\nPASSED"];
    assert!(!bundle.assert_run("", 0, &texts).contains("NO GPU"));
    let calls = [
        "examples/doctor gpu 1 --check\n",
        "tests/linalg-gpu-suite - 1 --nocapture\ntests/core-lib - 1 --nocapture\n",
        "benches/bench - 1 --headline\n",
        "tests/linalg-gpu-suite - 1 --nocapture --ignored --skip reference_data_\n",
        "examples/irls gpu 1",
        "bin/compute-sanitizer - 1 --tool memcheck",
    ];
    assert_in_order(&bundle.read("calls"), &calls);
    assert_eq!(
        bundle.logs(),
        "doctor.log examples.log full-sizes.log headline.log memcheck.log parity.log summary.txt"
    );

    bundle.assert_run("benches -- lu --json", 0, &["passed: benches\n"]);
    assert!(bundle.read("calls").ends_with("bench - 1 lu --json\n"));
    assert_eq!(bundle.logs(), "benches.log summary.txt");
}

#[test]
fn it_goes_on_after_a_failure() {
    let fails = "echo 'test wide ... FAILED'; echo 'test result: FAILED. 4 passed;'; exit 101";
    let bundle = Bundle::with(&[("examples/doctor", "exit 1"), ("tests/linalg-gpu-suite", fails)]);
    let texts = [
        "doctor: FAILED",
        "linalg-gpu-suite: exit code 101\n    test wide ... FAILED\nparity: FAILED",
        "5 tests passed",
        "\npassed: headline examples\nFAILED: doctor parity full-sizes memcheck\nFAILED",
    ];
    bundle.assert_run("", 1, &texts);
}

#[test]
fn a_program_that_hangs_is_unfinished_and_leaves_time_for_the_others() {
    let ignores_signals = format!("trap '' TERM; echo 'test first ... ok'; {HANGS}");
    let bundle = Bundle::with(&[("tests/linalg-gpu-suite", &ignores_signals)]);
    let texts = [
        "linalg-gpu-suite: stopped after",
        "parity: UNFINISHED",
        "\npassed: headline\nUNFINISHED: parity\nUNFINISHED",
    ];
    bundle.assert_run("--seconds 12 parity headline", 3, &texts);
    assert!(bundle.read("logs/parity.log").contains("test first ... ok"));
}

#[test]
fn once_the_time_is_spent_nothing_starts() {
    let names = ["tests/linalg-gpu-suite", "tests/regression-suite"];
    let bundle = Bundle::with(&names.map(|name| (name, HANGS)));
    bundle.assert_run("--seconds 4 parity", 3, &["core-lib: not started", "\nUNFINISHED"]);
}

#[test]
fn a_failure_before_the_time_limit_is_a_failure() {
    let script = format!("echo 'test first ... FAILED'; {HANGS}");
    let bundle = Bundle::with(&[("tests/linalg-gpu-suite", &script)]);
    bundle.assert_run("--seconds 5 parity", 1, &["stopped after", "first ... FAILED", "\nFAILED"]);
}

#[test]
fn a_program_that_is_killed_early_failed() {
    let bundle = Bundle::with(&[("examples/irls", "kill -KILL $$")]);
    bundle.assert_run("examples", 1, &["irls: exit code 137", "examples: FAILED"]);
}

#[test]
fn a_program_that_dies_under_a_silent_sanitizer_failed() {
    let bundle = Bundle::with(&[("tests/core-lib", "echo 'test first ... ok'; exit 139")]);
    bundle.assert_run("racecheck", 1, &["core-lib: ended with no result", "racecheck: FAILED"]);
}

#[test]
fn a_filter_must_match_some_test() {
    let bundle = Bundle::with(&[]);
    let texts = ["\npassed: full-sizes\nskipped: parity memcheck\nPASSED"];
    bundle.assert_run("--filter larg", 0, &texts);
    let summary = bundle.assert_run("--filter nothing", 1, &["no test ran with 'nothing'"]);
    assert!(!summary.contains("passed"), "{summary}");
}

#[test]
fn a_rehearsal_says_that_no_gpu_was_used() {
    let bundle = Bundle::with(&[("examples/irls", "test \"$CUDA_VISIBLE_DEVICES\" = -1")]);
    let texts = ["NO GPU", "2 tests were only listed", "skipped: full-sizes memcheck", "\nPASSED"];
    assert!(bundle.assert_run("--rehearse", 0, &texts).ends_with("NO GPU WAS USED)\n"));
    assert_in_order(&bundle.read("calls"), &["doctor cpu - --check", "core-lib - - --nocapture"]);
    bundle.assert_run("--rehearse memcheck", 1, &["nothing ran"]);
}

#[test]
fn the_libraries_of_pip_wheels_come_after_the_users_own() {
    let python = ("bin/python3", "echo /site/nvidia/cublas/lib");
    let bundle = Bundle::with(&[python, ("examples/doctor", "echo \"[$LD_LIBRARY_PATH]\"")]);
    for (own, expected) in [("", "[/site/"), ("/own", "[/own:/site/")] {
        shell::run(bundle.command("doctor").env("LD_LIBRARY_PATH", own)).unwrap();
        assert_in_order(&bundle.read("logs/doctor.log"), &[expected, "nvidia/cublas/lib]"]);
    }
}

#[test]
fn an_interrupted_run_keeps_what_it_has() {
    let script = format!("echo 'so far'; echo yes >started; {HANGS}");
    let bundle = Bundle::with(&[("benches/bench", &script)]);
    let mut run = bundle.command("doctor headline").spawn().unwrap();
    while bundle.read("started").is_empty() {
        assert_eq!(run.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(20));
    }
    shell::run(Command::new("bash").args(["-c", &format!("kill {}", run.id())])).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(3));
    assert_in_order(&bundle.read("logs/summary.txt"), &["doctor: passed", "UNFINISHED"]);
    assert!(bundle.read("logs/headline.log").contains("so far"));
}

#[test]
fn bad_usage_and_a_broken_archive_run_nothing() {
    let bundle = Bundle::with(&[]);
    for arguments in ["tets", "@", "--seconds 0", "--seconds 9m", "--filter", "--filter --rehearse"]
    {
        let output = bundle.command(arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
    }
    fs::write(bundle.path().join("programs.tar.xz"), "cut short").unwrap();
    bundle.assert_run("", 1, &["FAILED: cannot unpack"]);
    assert_eq!(bundle.read("calls"), "");
}
