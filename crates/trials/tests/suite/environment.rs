//! Whole processes: the machine's own loader, forks, and the end of `main`.

use faer::Mat;
use gramlin_device_runtime::internal::{BuilderInternals, Source};
use gramlin_driver_sys::{DRIVER_FILE, SymbolSource};
use gramlin_linalg_gpu::{Design, DeviceChoice, Error, Executor};
use gramlin_testkit::{gpu_always_wins, in_forked_child, in_own_process};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::NonNull;
use std::sync::{Arc, Barrier};

/// What the program prints. It must end with code 0 and nothing on stderr.
fn whole_program(argument: &str, variables: &[(&str, &Path)]) -> String {
    let mut program = Command::new(env!("CARGO_BIN_EXE_whole-program"));
    program.arg(argument).env_remove("GRAMLIN_DEVICE").env("RAYON_NUM_THREADS", "2");
    let output = program.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{argument}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// A folder whose driver library holds `bytes`.
fn folder_with_driver(name: &str, bytes: &[u8]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(DRIVER_FILE), bytes).unwrap();
    folder
}

#[test]
fn with_no_card_a_program_that_aborts_on_panic_prints_the_cpus_answer() {
    let printed = whole_program("solve", &[("CUDA_VISIBLE_DEVICES", Path::new(""))]);
    assert!(printed.starts_with("[3.0]\nCPU: ") && printed.contains("CUDA"), "{printed}");
}

#[test]
fn a_driver_file_that_has_no_symbols_or_is_no_library_is_named() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let unwinder = maps.split_whitespace().find(|word| word.contains("/libgcc_s")).unwrap();
    for (name, bytes, reason) in [
        ("hollow-driver", std::fs::read(unwinder).unwrap(), "libcuda.so.1 lacks the function cu"),
        ("empty-driver", Vec::new(), "empty-driver/libcuda.so.1: file too short"),
    ] {
        let folder = folder_with_driver(name, &bytes);
        let printed = whole_program("solve", &[("LD_LIBRARY_PATH", &folder)]);
        assert!(printed.starts_with("[3.0]\nCPU: ") && printed.contains(reason), "{printed}");
    }
}

#[test]
fn handles_in_a_static_the_main_thread_and_pool_workers_end_silently() {
    for ending in ["return", "exit", "exit-from-worker"] {
        assert_eq!(whole_program(ending, &[]), "done\n");
    }
}

/// A loader that meets the test on its way in, and again before it gives up.
struct SlowLoader(Barrier);

// SAFETY: it gives no addresses.
unsafe impl SymbolSource for SlowLoader {
    fn open(&self, _: &str) -> Result<(), String> {
        self.0.wait();
        self.0.wait();
        Err("it took too long".to_owned())
    }

    fn symbol(&self, _: &str, _: &str) -> Option<NonNull<c_void>> {
        None
    }
}

#[test]
fn a_child_forked_while_another_thread_starts_cuda_does_not_wait_for_it() {
    in_own_process(&[], || {
        let loader = Arc::new(SlowLoader(Barrier::new(2)));
        let builder = Executor::builder().source(Source::new(loader.clone()));
        let exec = builder.clone().policy(gpu_always_wins()).build().unwrap();
        let answers = || {
            let design = Design::from_owned(&exec, Mat::ones(3, 1)).unwrap();
            design.gram(&[2.0; 3]).unwrap()[(0, 0)] == 6.0
        };
        std::thread::scope(|scope| {
            let starter = scope.spawn(answers);
            loader.0.wait();
            in_forked_child(|| {
                let demanded = builder.clone().device(DeviceChoice::Gpu(0)).build();
                answers()
                    && matches!(demanded, Err(Error::GpuUnavailable { .. }))
                    && builder.diagnose()[0].detail().contains("forked")
            });
            loader.0.wait();
            assert!(starter.join().unwrap());
        });
    });
}
