//! `doctor --check`: every family of kernels against the CPU, and then the headline times.

use super::cases::{CASES, Case};
use super::{Machine, write_line};
use anyhow::{Context, Result, anyhow, ensure};
use gramlin_bench::Headline;
use gramlin_device_runtime::{DeviceVector, Executor, ExecutorBuilder};
use std::io::{Write, sink};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What to run. Each size of a case is a step, and so is each headline.
#[derive(Clone, Copy)]
pub struct Check<'a> {
    /// They run on the CPU, and on the GPU if there is one.
    pub cases: &'a [Case],
    /// They run on a GPU alone.
    pub headlines: &'a [Headline],
    /// By how much the headlines are smaller than in the benchmark.
    pub divisor: usize,
    /// Not 0 only after an [`Ending::ResumeAt`].
    pub first_step: usize,
}

/// How a check ended, unless it was with an error.
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// Every step was right or skipped.
    Passed,
    /// A failure left CUDA unusable, which only a new process mends. That one should go on here.
    ResumeAt(usize),
}

enum Outcome<T> {
    Right(T),
    /// It needs this library.
    Skipped(String),
    Failed(String),
}

impl Check<'_> {
    /// The whole check. Its headlines take 256 MB an operand, which is beyond any card's cache.
    pub const WHOLE: Self =
        Self { cases: CASES, headlines: &Headline::ALL, divisor: 4, first_step: 0 };

    /// Prints the table for the machine that `builder` sees, with `setting` as `GRAMLIN_DEVICE`.
    ///
    /// It fails if a step did, or if programs would fail with this setting. No GPU is no failure.
    pub fn run(
        self,
        out: &mut dyn Write,
        setting: &str,
        builder: &ExecutorBuilder,
    ) -> Result<Ending> {
        let is_resumed = self.first_step > 0;
        let machine = match is_resumed {
            true => Machine::survey(&mut sink(), setting, builder)?,
            false => Machine::survey(out, setting, builder)?,
        };
        let gpu = machine.start_gpu().transpose().context("the card does not start")?;
        ensure!(!is_resumed || gpu.is_some(), "the card does not start again after that failure");
        let mut run = Run {
            machine: &machine,
            gpu,
            first_step: self.first_step,
            next_step: 0,
            failures: 0,
            skips: 0,
            is_lost: false,
        };
        if !is_resumed {
            let judged = match run.gpu {
                Some(_) => "the GPU against the CPU, and the CPU against a plain reference",
                None => "no GPU, so only the CPU against a plain reference",
            };
            write_line(out, "", "checking", judged)?;
        }
        self.cases.iter().try_for_each(|case| run.check(out, case))?;
        self.headlines.iter().try_for_each(|&headline| run.time(out, headline, self.divisor))?;
        if run.is_lost {
            return Ok(Ending::ResumeAt(run.next_step));
        }
        let is_right = run.failures == 0 && !is_resumed;
        ensure!(is_right, "the check failed; please put the whole table in a bug report");
        machine.require_usable_setting()?;
        let side =
            if run.gpu.is_some() { "the GPU and the CPU" } else { "the CPU; no GPU was checked" };
        write!(out, "\nEvery result is right on {side}.")?;
        if run.skips > 0 {
            write!(out, " Cases skipped for a missing library: {}.", run.skips)?;
        }
        writeln!(out)?;
        Ok(Ending::Passed)
    }
}

struct Run<'a> {
    machine: &'a Machine,
    gpu: Option<Executor>,
    first_step: usize,
    next_step: usize,
    failures: usize,
    skips: usize,
    /// The card no longer answers, so no more steps are taken.
    is_lost: bool,
}

impl Run<'_> {
    /// One line for the sizes that are right, one for those skipped, and one for each failure.
    fn check(&mut self, out: &mut dyn Write, case: &Case) -> Result<()> {
        let (mut right, mut skipped, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        let mut largest = 0.0_f64;
        for &size in case.sizes {
            match self.step(|gpu| compare(case, size, gpu)) {
                Some(Outcome::Right(share)) => {
                    largest = largest.max(share);
                    right.push(size);
                }
                Some(Outcome::Skipped(library)) => skipped.push((size, library)),
                Some(Outcome::Failed(reason)) => failed.push((size, reason)),
                None => {}
            }
        }
        let mut write = |status, sizes: &[usize], detail: &str| {
            let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
            write_line(
                out,
                status,
                case.name,
                &format!("{} {}: {detail}", case.measure, sizes.join(", ")),
            )
        };
        if !right.is_empty() {
            let error = format!("errors up to {largest:.0e} of their bounds");
            write("ok", &right, if largest == 0.0 { "equal" } else { &error })?;
        }
        for alike in skipped.chunk_by(|a, b| a.1 == b.1) {
            let sizes: Vec<_> = alike.iter().map(|&(size, _)| size).collect();
            write("skipped", &sizes, &format!("needs {}", alike[0].1))?;
        }
        Ok(failed.iter().try_for_each(|(size, reason)| write("FAILED", &[*size], reason))?)
    }

    fn time(&mut self, out: &mut dyn Write, headline: Headline, divisor: usize) -> Result<()> {
        let Some(gpu) = self.gpu.clone() else { return Ok(()) };
        let (name, has_cublas) = (headline.to_string(), self.machine.has("cuBLAS"));
        Ok(match self.step(|_| headline.time(&gpu, has_cublas, divisor)) {
            Some(Outcome::Right(rows)) => {
                rows.iter().try_for_each(|row| write_line(out, "timed", &name, &row.summary()))
            }
            Some(Outcome::Skipped(library)) => {
                write_line(out, "skipped", &name, &format!("needs {library}"))
            }
            Some(Outcome::Failed(reason)) => write_line(out, "FAILED", &name, &reason),
            None => Ok(()),
        }?)
    }

    /// `None` if the step belongs to another process.
    fn step<T>(&mut self, work: impl FnOnce(Option<&Executor>) -> Result<T>) -> Option<Outcome<T>> {
        if self.is_lost {
            return None;
        }
        self.next_step += 1;
        if self.next_step <= self.first_step {
            return None;
        }
        let error = match without_panic(|| work(self.gpu.as_ref())) {
            Ok(result) => return Some(Outcome::Right(result)),
            Err(error) => error,
        };
        if let Some(library) = self.machine.missing_library_behind(&error) {
            self.skips += 1;
            return Some(Outcome::Skipped(library.to_owned()));
        }
        self.failures += 1;
        let answers = |gpu| without_panic(|| Ok(DeviceVector::from_slice(gpu, &[1.0])?.to_vec()?));
        self.is_lost = self.gpu.as_ref().is_some_and(|gpu| answers(gpu).is_err());
        Some(Outcome::Failed(format!("{error:#}").replace('\n', " ")))
    }
}

/// The largest error on either side, as a share of its bound.
fn compare(case: &Case, size: usize, gpu: Option<&Executor>) -> Result<f64> {
    let on_cpu = (case.operation)(&Executor::cpu(), size).context("on the CPU")?;
    let mut shares: Vec<_> =
        on_cpu.iter().map(|answer| answer.check_on_cpu()).collect::<Result<_>>()?;
    if let Some(gpu) = gpu {
        let on_gpu = (case.operation)(gpu, size).context("on the GPU")?;
        ensure!(
            on_gpu.len() == on_cpu.len(),
            "the GPU and the CPU gave different kinds of results"
        );
        for (found, expected) in on_gpu.iter().zip(&on_cpu) {
            shares.push(found.check_on_gpu(expected)?);
        }
    }
    shares.into_iter().reduce(f64::max).context("the case compares nothing")
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(anyhow!(
            "it panicked: {}",
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("")
        ))
    })
}
