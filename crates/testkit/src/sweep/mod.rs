//! Fails each driver and library call of an operation in turn.

mod answer;
mod trial;

pub use answer::Answer;
pub use trial::Trial;

use crate::{gpu_always_wins, on_simulator};
use answer::agree;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_device_runtime::{DeviceChoice, Error, Executor, Memory, Result};
use gramlin_simulator::{Card, Failure, Simulator};
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use trial::{Fault, Record, calls_since};

const FAILURES: [Failure; 3] = [Failure::OutOfMemory, Failure::LaunchFailed, Failure::DeviceLost];
const ALLOCATION: &str = "cuMemAlloc_v2";
const TOLERANCE: f64 = 1e-9;

type Case<'a> = &'a dyn Fn(&Executor, &Trial) -> Result<()>;

/// Runs a case on a new simulator for each call of its operation, each kind of failure, and both
/// `gpu()` and `auto()`. It asserts that:
///
/// - the outcome is the CPU's answer or a failure of the device, and with the operands on the host
///   `auto()` always answers;
/// - unless the device is lost, a second try succeeds, on `gpu()` with the bits of a faultless run;
/// - nothing panics, nothing leaks, and no rule of CUDA is broken.
///
/// ```
/// use gramlin_device_runtime::DeviceVector;
///
/// gramlin_testkit::Sweep::on_device().run(|executor, trial| {
///     let vector = DeviceVector::from_slice(executor, &[1.0, 2.0])?;
///     trial.attempt(|| vector.to_vec())
/// });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep {
    card: Card,
    memory_limit: usize,
    is_on_host: bool,
    covers_lifetime: bool,
    skips_repeats: bool,
}

impl Sweep {
    /// For an operation whose operands are all on the host.
    pub fn on_host() -> Self {
        Self {
            card: Card::h100(),
            memory_limit: usize::MAX,
            is_on_host: true,
            covers_lifetime: false,
            skips_repeats: false,
        }
    }

    /// For one with an operand that is only on the device, so that `auto()` may fail too.
    pub fn on_device() -> Self {
        Self { is_on_host: false, ..Self::on_host() }
    }

    /// On another card than the H100.
    pub fn card(self, card: Card) -> Self {
        Self { card, ..self }
    }

    /// Within this much device memory.
    pub fn memory_limit(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// Fails every call from the start of CUDA to the last drop. There is no second try.
    pub fn whole_lifetime(self) -> Self {
        Self { covers_lifetime: true, ..self }
    }

    /// For a long loop: leaves out a call whose eight predecessors and successor have all been
    /// seen in that order before.
    pub fn skipping_repeats(self) -> Self {
        Self { skips_repeats: true, ..self }
    }

    /// Runs `case`, which prepares its operands and then calls [`Trial::attempt`].
    pub fn run(&self, case: impl Fn(&Executor, &Trial) -> Result<()>) {
        self.sweep(&case);
    }

    fn sweep(&self, case: Case) {
        let expected = self.run_once(case, DeviceChoice::Cpu, None).outcome.expect("on the CPU");
        for choice in [DeviceChoice::Gpu(0), DeviceChoice::Auto] {
            let Record { calls, outcome, .. } = self.run_once(case, choice, None);
            let faultless = outcome.expect("with no fault");
            assert!(agree(&faultless, &expected, TOLERANCE), "{faultless:?} is not {expected:?}");
            assert!(!calls.is_empty(), "on {choice} the operation never reaches the device");
            for call in self.calls_to_fail(&calls) {
                let try_fault = |fault: Fault| {
                    let trial = || {
                        let record = self.run_once(case, choice, Some(&fault));
                        self.judge(&record, choice, &fault, [&expected, &faultless]);
                        record.calls
                    };
                    catch_unwind(AssertUnwindSafe(trial))
                        .unwrap_or_else(|_| panic!("{choice}, {fault:?} at {}", calls[call - 1]))
                };
                let [later, ..] =
                    FAILURES.map(|failure| try_fault(Fault { calls: vec![call], failure }));
                // An allocation is tried again once the caches are freed, and that can fail too.
                let retry = later.iter().skip(call).position(|&name| name == ALLOCATION);
                if let (ALLOCATION, Some(distance)) = (calls[call - 1], retry) {
                    let calls = vec![call, call + 1 + distance];
                    try_fault(Fault { calls, failure: Failure::OutOfMemory });
                }
            }
        }
    }

    fn calls_to_fail(&self, calls: &[&'static str]) -> Vec<usize> {
        let mut seen = HashSet::new();
        let context = |call: usize| &calls[call.saturating_sub(9)..calls.len().min(call + 1)];
        (1..=calls.len())
            .filter(|&call| !self.skips_repeats || seen.insert(context(call)))
            .collect()
    }

    fn run_once(&self, case: Case, choice: DeviceChoice, fault: Option<&Fault>) -> Record {
        let simulator = Simulator::new(self.card.clone().with_multiprocessors(2));
        let builder = on_simulator(&simulator).device(choice).policy(gpu_always_wins());
        let builder = builder.memory_limit(self.memory_limit).threads(1);
        if let Some(fault) = fault.filter(|_| self.covers_lifetime) {
            fault.set(&simulator);
        }
        let trial = Trial {
            simulator: simulator.clone(),
            builder,
            fault: fault.filter(|_| !self.covers_lifetime).cloned(),
            record: None.into(),
        };
        let prepared = trial.builder().build().and_then(|executor| {
            if choice == DeviceChoice::Auto && !self.covers_lifetime {
                // So that vectors go to the device.
                executor.start_gpu()?;
            }
            case(&executor, &trial)?;
            let may_fall_back = choice == DeviceChoice::Auto && fault.is_some();
            assert!(may_fall_back || executor.stats().fallbacks == 0, "the CPU answered");
            Ok(())
        });
        assert_eq!(simulator.violations(), [""; 0]);
        assert!(simulator.live().is_empty(), "left behind: {:?}", simulator.live());
        let record = prepared.map(|()| trial.record.take().expect("the case makes an attempt"));
        if !self.covers_lifetime {
            return record.expect("the preparation meets no fault");
        }
        let outcome = record.and_then(|record| record.outcome);
        Record { calls: calls_since(&simulator, 0), outcome, again: None }
    }

    fn judge(
        &self,
        record: &Record,
        choice: DeviceChoice,
        fault: &Fault,
        [expected, faultless]: [&[f64]; 2],
    ) {
        assert!(fault.calls.iter().all(|&call| call <= record.calls.len()), "no call failed");
        let must_answer = choice == DeviceChoice::Auto && self.is_on_host;
        for outcome in [&record.outcome].into_iter().chain(&record.again) {
            match outcome {
                Ok(found) => {
                    assert!(agree(found, expected, TOLERANCE), "{found:?} is not {expected:?}")
                }
                Err(error) => assert!(!must_answer && is_the_devices(error), "{error}"),
            }
        }
        if let Some(again) = record.again.as_ref().filter(|_| fault.failure != Failure::DeviceLost)
        {
            let again = again.as_ref().expect("the second try");
            assert!(
                choice == DeviceChoice::Auto || agree(again, faultless, 0.0),
                "the bits changed"
            );
        }
    }
}

fn is_the_devices(error: &Error) -> bool {
    match error {
        Error::OutOfMemory { memory, .. } => *memory != Memory::Host,
        _ => matches!(error, Error::Device { .. } | Error::GpuUnavailable { .. }),
    }
}
