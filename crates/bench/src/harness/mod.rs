//! What every suite shares: check each contender, time them in turns, print the ratios.

mod row;
mod side;

pub use row::Row;
pub use side::{Side, Timing, timed};

use anyhow::{Result, ensure};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::Executor;
use side::Schedule;
use std::io::{Write, stdout};
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Json,
}

pub struct Bench {
    /// `None` prints nothing.
    format: Option<Format>,
    schedule: Schedule,
    is_hurried: bool,
    rows: Vec<Row>,
    /// Without it, the headline cases go on with their other peers.
    pub has_cublas: bool,
}

impl Bench {
    pub fn new(format: Format) -> Self {
        Self { format: Some(format), ..Self::quiet() }
    }

    /// Prints nothing.
    pub fn quiet() -> Self {
        let schedule = Schedule { warm_ups: 1, rounds: 7, duration: Duration::from_secs(1) };
        Self { format: None, schedule, is_hurried: false, rows: Vec::new(), has_cublas: true }
    }

    /// Gives every later race three rounds, and no warm-up but its checked runs.
    pub fn hurry(&mut self) {
        (self.schedule, self.is_hurried) = (self.schedule.brief(), true);
    }

    /// Whether to leave out the peers that are never the fastest.
    pub fn is_hurried(&self) -> bool {
        self.is_hurried
    }

    /// Each side's fastest route, in the order given.
    pub fn race<'a>(&self, sides: impl IntoIterator<Item = Side<'a>>) -> Result<Vec<Timing>> {
        side::race(sides.into_iter().collect(), self.schedule)
    }

    /// [`Self::race`] for contenders that take seconds. Their checked runs have warmed them up.
    pub fn race_briefly<'a>(
        &self,
        sides: impl IntoIterator<Item = Side<'a>>,
    ) -> Result<Vec<Timing>> {
        side::race(sides.into_iter().collect(), self.schedule.brief())
    }

    /// One round, for contenders that take tens of seconds.
    pub fn race_once<'a>(&self, sides: impl IntoIterator<Item = Side<'a>>) -> Result<Vec<Timing>> {
        side::race(sides.into_iter().collect(), Schedule { rounds: 1, ..self.schedule.brief() })
    }

    pub fn report(
        &mut self,
        suite: &'static str,
        case: &str,
        [product, peer]: [&Timing; 2],
        target: Option<f64>,
    ) -> Result<()> {
        let (case, seconds, peer) = (case.to_owned(), product.seconds, peer.clone());
        let row = Row { suite, case, seconds, peer, target };
        match self.format {
            Some(Format::Json) => writeln!(stdout(), "{}", row.json())?,
            Some(Format::Table) if self.rows.is_empty() => {
                writeln!(stdout(), "{}\n{row}", Row::heading())?;
            }
            Some(Format::Table) => writeln!(stdout(), "{row}")?,
            None => {}
        }
        self.rows.push(row);
        Ok(())
    }

    /// Prints a line that is no comparison. One with no `json` is only for the table.
    pub fn print(&self, json: Option<serde_json::Value>, line: &str) -> Result<()> {
        match (self.format, json) {
            (Some(Format::Json), Some(json)) => writeln!(stdout(), "{json}")?,
            (Some(Format::Table), _) => writeln!(stdout(), "{line}")?,
            _ => {}
        }
        Ok(())
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows
    }

    pub fn finish(self) -> Result<()> {
        let targets = self.rows.iter().filter(|row| row.target.is_some()).count();
        let misses = self.rows.iter().filter(|row| row.is_miss()).count();
        if matches!(self.format, Some(Format::Table)) && targets > 0 {
            writeln!(stdout(), "{} of {targets} targets met", targets - misses)?;
        }
        Ok(())
    }
}

#[cfg(test)]
impl Bench {
    /// Runs every check and one round, and prints nothing.
    pub fn for_test() -> Self {
        let schedule = Schedule { warm_ups: 0, rounds: 1, duration: Duration::ZERO };
        Self { schedule, ..Self::quiet() }
    }

    /// The case, the peer and the target of each row so far.
    pub fn compared(&self) -> Vec<(&str, &str, Option<f64>)> {
        self.rows.iter().map(|row| (row.case.as_str(), row.peer.name, row.target)).collect()
    }
}

/// The GPU's targets hold on sm_90 alone.
pub fn is_sm_90(gpu: &Executor) -> Result<bool> {
    Ok(gpu.start_gpu()?.card().compute_capability() == (9, 0))
}

/// The machine's GPU, or `None` after saying why `cases` are skipped. Never the simulator.
pub fn real_gpu(cases: &str) -> Result<Option<Executor>> {
    match Executor::gpu(0) {
        Ok(exec) => Ok(Some(exec)),
        Err(reason) => {
            ensure!(!gramlin_testkit::gpu_is_required(), "GRAMLIN_REQUIRE_GPU=1, but {reason}");
            eprintln!("skipped {cases}: {reason}");
            Ok(None)
        }
    }
}
