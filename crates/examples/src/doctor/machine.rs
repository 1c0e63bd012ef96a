//! What the machine offers gramlin, and how to mend what it lacks.

use super::{VARIABLE, write_line};
use anyhow::{Result, ensure};
use gramlin_device_runtime::{DeviceChoice, Error, Executor, ExecutorBuilder, Finding};
use std::env::consts::{ARCH, OS};
use std::io::{self, Write};

pub(super) struct Machine {
    /// For the card that the setting names, or else the first.
    builder: ExecutorBuilder,
    findings: Vec<Finding>,
    is_setting_usable: bool,
    pub demands_gpu: bool,
}

impl Machine {
    /// Reports on `setting`, the value of [`VARIABLE`], and on what `builder` finds.
    pub fn survey(out: &mut dyn Write, setting: &str, builder: &ExecutorBuilder) -> Result<Self> {
        write_line(out, "ok", "gramlin", &format!("version {}", env!("CARGO_PKG_VERSION")))?;
        let (simd, threads) = (gramlin_bench::simd_name(), rayon::current_num_threads());
        write_line(out, "ok", "CPU", &format!("{ARCH} {OS}, {simd}, threads: {threads}"))?;

        let choice = if setting.is_empty() { Ok(DeviceChoice::Auto) } else { setting.parse() };
        let chosen = choice.clone().and_then(|choice| builder.clone().device(choice).build());
        write_setting(out, setting, &choice, &chosen)?;

        // A setting that fails must not hide what the machine has.
        let examined = choice.ok().filter(|_| chosen.is_ok()).unwrap_or_default();
        let findings = builder.clone().device(examined).diagnose();
        for finding in &findings {
            let status = if finding.remedy().is_some() { "missing" } else { "ok" };
            write_line(out, status, finding.subject(), &finding.detail())?;
            finding.remedy().map_or(Ok(()), |remedy| write_line(out, "", "", remedy))?;
        }
        let demands_gpu = matches!(examined, DeviceChoice::Gpu(_));
        let card = if demands_gpu { examined } else { DeviceChoice::Gpu(0) };
        let builder = builder.clone().device(card);
        Ok(Self { builder, findings, is_setting_usable: chosen.is_ok(), demands_gpu })
    }

    /// Whether the finding with this `subject` is there, and works.
    pub fn has(&self, subject: &str) -> bool {
        self.findings.iter().any(|found| found.subject() == subject && found.remedy().is_none())
    }

    /// `None` if there is no card.
    pub fn start_gpu(&self) -> Option<Result<Executor, Error>> {
        self.has("card").then(|| self.builder.clone().build())
    }

    /// The library whose absence, as the survey met it, is the very cause of `error`.
    pub fn missing_library_behind(&self, error: &anyhow::Error) -> Option<&str> {
        let cause = error.root_cause().to_string();
        let is_cause = |found: &&Finding| found.remedy().is_some() && found.detail() == cause;
        self.findings.iter().find(is_cause).map(Finding::subject)
    }

    pub fn require_usable_setting(&self) -> Result<()> {
        ensure!(
            self.is_setting_usable,
            "programs that use gramlin will fail until {VARIABLE} is changed or unset"
        );
        Ok(())
    }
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
