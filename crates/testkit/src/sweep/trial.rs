//! One run of a sweep's case.

use super::Answer;
use gramlin_device_runtime::{ExecutorBuilder, Result};
use gramlin_simulator::{Failure, Simulator};
use std::cell::RefCell;
use std::sync::Arc;

/// The calls that fail, counted from 1, and how.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub(super) calls: Vec<usize>,
    pub(super) failure: Failure,
}

/// What became of the operation.
pub(super) struct Record {
    /// The driver and library calls that could have been made to fail.
    pub(super) calls: Vec<&'static str>,
    pub(super) outcome: Result<Vec<f64>>,
    /// The outcome of trying again after the fault.
    pub(super) again: Option<Result<Vec<f64>>>,
}

/// What a case is handed, to mark where its preparation ends and its operation begins.
pub struct Trial {
    pub(super) simulator: Arc<Simulator>,
    pub(super) builder: ExecutorBuilder,
    /// `None` too if it was set before the executor was made.
    pub(super) fault: Option<Fault>,
    pub(super) record: RefCell<Option<Record>>,
}

impl Trial {
    /// The options of the case's executor.
    pub fn builder(&self) -> ExecutorBuilder {
        self.builder.clone()
    }

    /// Runs `operation` into the fault and then once more, when it must give the same answer.
    pub fn attempt<A: Answer>(&self, mut operation: impl FnMut() -> Result<A>) -> Result<()> {
        self.attempt_numbers(&mut || operation().map(|answer| answer.numbers()));
        Ok(())
    }

    fn attempt_numbers(&self, operation: &mut dyn FnMut() -> Result<Vec<f64>>) {
        let before = self.simulator.call_count();
        self.fault.iter().for_each(|fault| fault.set(&self.simulator));
        let outcome = operation();
        let calls = calls_since(&self.simulator, before);
        let again = self.fault.is_some().then(operation);
        let earlier = self.record.replace(Some(Record { calls, outcome, again }));
        assert!(earlier.is_none(), "a case has one attempt");
    }
}

impl Fault {
    pub(super) fn set(&self, simulator: &Simulator) {
        self.calls.iter().for_each(|&call| simulator.fail_call(call as u64, self.failure));
    }
}

/// The names of the calls that the simulator has counted since its count was `before`.
pub(super) fn calls_since(simulator: &Simulator, before: u64) -> Vec<&'static str> {
    let mut calls = simulator.calls();
    calls.retain(|name| !name.contains("Current") && !name.contains("GetError"));
    calls.split_off(calls.len() - (simulator.call_count() - before) as usize)
}
