//! What every suite shares: check each contender, time them in turns, print the ratios.

mod row;
mod side;

pub use side::{Side, Timing, timed};

use anyhow::{Result, ensure};
use gramlin_linalg_gpu::Executor;
use row::Row;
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
    rows: Vec<Row>,
}

impl Bench {
    pub fn new(format: Format) -> Self {
        let schedule = Schedule { warm_ups: 1, rounds: 7, duration: Duration::from_secs(1) };
        Self { format: Some(format), schedule, rows: Vec::new() }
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
        let schedule =
            Schedule { warm_ups: 0, rounds: self.schedule.rounds.min(3), ..self.schedule };
        side::race(sides.into_iter().collect(), schedule)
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
        Self { format: None, schedule, rows: Vec::new() }
    }

    /// The case, the peer and the target of each row so far.
    pub fn compared(&self) -> Vec<(&str, &str, Option<f64>)> {
        self.rows.iter().map(|row| (row.case.as_str(), row.peer.name, row.target)).collect()
    }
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
