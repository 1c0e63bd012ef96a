//! The `doctor` example: a quick look at the machine, and the whole check.

mod answer;
mod cases;
mod check;
mod machine;

pub use answer::Answer;
pub use cases::{CASES, Case, Operation};
pub use check::{Check, Ending};
pub use gramlin_bench::Headline;

use anyhow::{Result, bail, ensure};
use gramlin_device_runtime::ExecutorBuilder;
use gramlin_linalg_gpu::faer::mat;
use gramlin_linalg_gpu::{Design, Error, Executor};
use machine::Machine;
use std::io::{self, Write};

/// The variable that steers `Executor::auto`.
pub const VARIABLE: &str = "GRAMLIN_DEVICE";

/// Reports on `setting`, the value of [`VARIABLE`], and on the executors that `builder` makes.
///
/// It fails if programs would fail with this setting, or if a Gram goes wrong. No GPU is no failure.
pub fn examine(out: &mut dyn Write, setting: &str, builder: &ExecutorBuilder) -> Result<()> {
    let machine = Machine::survey(out, setting, builder)?;
    let on_cpu = write_gram(out, "Gram on the CPU", Ok(Executor::cpu()))?;
    let on_gpu = match machine.start_gpu() {
        Some(gpu) => write_gram(out, "Gram on the GPU", gpu)?,
        None => Outcome::Unavailable,
    };

    machine.require_usable_setting()?;
    ensure!(on_cpu == Outcome::Correct, "the Gram on the CPU failed");
    let verdict = match on_gpu {
        Outcome::Correct => "can use the GPU",
        Outcome::Unavailable if !machine.demands_gpu => "will run on the CPU",
        _ => bail!("the Gram on the GPU failed; set {VARIABLE}=cpu to work without it"),
    };
    Ok(writeln!(out, "\ngramlin works, and {verdict}.")?)
}

fn write_line(out: &mut dyn Write, status: &str, subject: &str, detail: &str) -> io::Result<()> {
    writeln!(out, "{status:8} {subject:22} {detail}")
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Correct,
    /// Something is missing, so `Executor::auto` would use the CPU.
    Unavailable,
    Failed,
}

fn write_gram(
    out: &mut dyn Write,
    subject: &str,
    executor: Result<Executor, Error>,
) -> io::Result<Outcome> {
    let x = mat![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let expected = mat![[94.0, 116.0], [116.0, 144.0]];
    let gram =
        executor.and_then(|executor| Design::new(&executor, x.as_ref())?.gram(&[1.0, 2.0, 3.0]));
    let (outcome, status, detail) = match gram {
        Ok(gram) if gram == expected => (Outcome::Correct, "ok", "correct".into()),
        Ok(gram) => (Outcome::Failed, "FAILED", format!("{gram:?} should be {expected:?}")),
        Err(error @ Error::GpuUnavailable { .. }) => {
            (Outcome::Unavailable, "missing", error.to_string())
        }
        Err(error) => (Outcome::Failed, "FAILED", error.to_string()),
    };
    write_line(out, status, subject, &detail).map(|()| outcome)
}
