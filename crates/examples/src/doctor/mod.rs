//! What the machine offers gramlin, and how to mend what it lacks.

use anyhow::{Result, bail, ensure};
use gramlin_device_runtime::{DeviceChoice, ExecutorBuilder};
use gramlin_linalg_gpu::faer::mat;
use gramlin_linalg_gpu::{Design, Error, Executor};
use std::io::{self, Write};

/// The variable that steers `Executor::auto`.
pub const VARIABLE: &str = "GRAMLIN_DEVICE";

/// Reports on `setting`, the value of [`VARIABLE`], and on the executors that `builder` makes.
///
/// It fails if programs would fail with this setting, or if a Gram goes wrong. No GPU is no failure.
pub fn examine(out: &mut dyn Write, setting: &str, builder: &ExecutorBuilder) -> Result<()> {
    let build = |choice| builder.clone().device(choice).build();
    let choice = if setting.is_empty() { Ok(DeviceChoice::Auto) } else { setting.parse() };
    let chosen = choice.clone().and_then(build);
    write_setting(out, setting, &choice, &chosen)?;

    // A setting that fails must not hide what the machine has.
    let examined = choice.clone().ok().filter(|_| chosen.is_ok()).unwrap_or_default();
    let mut has_card = false;
    for finding in builder.clone().device(examined).diagnose() {
        let status = if finding.remedy().is_some() { "missing" } else { "ok" };
        write_line(out, status, finding.subject(), &finding.detail())?;
        match finding.remedy() {
            Some(remedy) => write_line(out, "", "", remedy)?,
            None => has_card |= finding.subject() == "card",
        }
    }

    let on_cpu = write_gram(out, "Gram on the CPU", Ok(Executor::cpu()))?;
    let demanded = chosen.is_ok() && matches!(choice, Ok(DeviceChoice::Gpu(_)));
    let on_gpu = if has_card {
        let gpu = build(if demanded { examined } else { DeviceChoice::Gpu(0) });
        write_gram(out, "Gram on the GPU", gpu)?
    } else {
        Outcome::Unavailable
    };

    ensure!(
        chosen.is_ok(),
        "programs that use gramlin will fail until {VARIABLE} is changed or unset"
    );
    ensure!(on_cpu == Outcome::Correct, "the Gram on the CPU failed");
    let verdict = match on_gpu {
        Outcome::Correct => "can use the GPU",
        Outcome::Unavailable if !demanded => "will run on the CPU",
        _ => bail!("the Gram on the GPU failed; set {VARIABLE}=cpu to work without it"),
    };
    Ok(writeln!(out, "\ngramlin works, and {verdict}.")?)
}

fn write_line(out: &mut dyn Write, status: &str, subject: &str, detail: &str) -> io::Result<()> {
    writeln!(out, "{status:8} {subject:16} {detail}")
}

fn write_setting(
    out: &mut dyn Write,
    setting: &str,
    choice: &Result<DeviceChoice, Error>,
    chosen: &Result<Executor, Error>,
) -> io::Result<()> {
    let shown = if setting.is_empty() { "unset" } else { setting };
    let detail = match (choice, chosen) {
        (Err(error), _) => error.to_string(),
        (_, Err(error)) => format!("{shown}: it demands a GPU that cannot be used: {error}"),
        (Ok(DeviceChoice::Cpu), _) => {
            format!("{shown}: all work runs on the CPU; unset it to have CUDA checked")
        }
        (Ok(DeviceChoice::Gpu(ordinal)), _) => {
            format!("{shown}: all work runs on GPU {ordinal}, and never falls back to the CPU")
        }
        _ => format!("{shown}: large work goes to the GPU if there is one, the rest to the CPU"),
    };
    write_line(out, if chosen.is_ok() { "ok" } else { "FAILED" }, VARIABLE, &detail)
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
