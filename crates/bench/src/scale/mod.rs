//! The suite `scale`: how time and memory grow with ten times the other suites' rows or batch.

mod cases;

use crate::harness::{Bench, real_gpu};
use crate::problem::check_close;
use anyhow::{Context, Result};
use cases::{CASES, Case};
use gramlin_linalg_gpu::Executor;
use gramlin_testkit::heap;
use serde_json::json;
use std::time::{Duration, Instant};

const COPIES: usize = 10;
/// The most that a case may hold. It also leaves a quarter of the machine's free memory alone.
const MOST_BYTES: usize = 10 << 30;
/// A case runs again until this much time has passed, and its least time counts.
const PATIENCE: Duration = Duration::from_secs(1);

struct Cost {
    seconds: f64,
    /// The peak of the heap beyond the operands.
    host_bytes: usize,
    /// What the executor holds afterwards, the operands and all scratch included.
    device_bytes: usize,
    answer: Vec<f64>,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let gpu = real_gpu("the GPU cases of scale")?.map(|gpu| ("gpu", gpu));
    let budget = free_memory().map_or(MOST_BYTES, |free| MOST_BYTES.min(free / 4 * 3));
    bench.print(None, &columns(["case", "rows", "ms", "host MiB", "device MiB"]))?;
    for (side, exec) in [("cpu", Executor::cpu())].into_iter().chain(gpu) {
        for case in CASES {
            let name = format!("{side} {} {}", case.name, case.width);
            match COPIES.min(budget / case.bytes()) {
                ..2 => eprintln!("skipped {name}: there is no memory for twice its size"),
                copies => {
                    let costs = grow(case, &exec, copies, PATIENCE).context(name.clone())?;
                    report(bench, &name, [case.rows, copies * case.rows], &costs)?;
                }
            }
        }
    }
    Ok(())
}

/// The cost of the case, and of `copies` of its rows, which must give the same answer.
fn grow(case: &Case, exec: &Executor, copies: usize, patience: Duration) -> Result<[Cost; 2]> {
    let [small, large] =
        [measure(case, exec, 1, patience)?, measure(case, exec, copies, patience)?];
    check_close("the answer for repeated rows", &large.answer, &small.answer)?;
    Ok([small, large])
}

fn measure(case: &Case, exec: &Executor, copies: usize, patience: Duration) -> Result<Cost> {
    exec.trim();
    let mut work = (case.prepare)(exec, case, copies)?;
    let (start, mut least, mut answer) = (Instant::now(), Duration::MAX, Ok(Vec::new()));
    let host_bytes = heap::peak_of(|| {
        while least == Duration::MAX || answer.is_ok() && start.elapsed() < patience {
            let began = Instant::now();
            answer = work();
            least = least.min(began.elapsed());
        }
    });
    let device_bytes = exec.stats().device_bytes as usize;
    Ok(Cost { seconds: least.as_secs_f64(), host_bytes, device_bytes, answer: answer? })
}

fn report(bench: &Bench, name: &str, rows: [usize; 2], costs: &[Cost; 2]) -> Result<()> {
    let seconds = costs.each_ref().map(|cost| cost.seconds);
    let host = costs.each_ref().map(|cost| cost.host_bytes);
    let device = costs.each_ref().map(|cost| cost.device_bytes);
    let mebibytes =
        |bytes: [usize; 2]| growth(bytes.map(|bytes| bytes as f64 / f64::from(1 << 20)));
    let json = json!({
        "suite": "scale", "case": name, "rows": rows, "seconds": seconds,
        "host_bytes": host, "device_bytes": device,
    });
    let (rows, time) =
        (format!("{} ×{}", rows[0], rows[1] / rows[0]), growth(seconds.map(|s| 1e3 * s)));
    bench.print(Some(json), &columns([name, &rows, &time, &mebibytes(host), &mebibytes(device)]))
}

fn growth([small, large]: [f64; 2]) -> String {
    if small == 0.0 {
        format!("0 → {large:.1}")
    } else {
        format!("{small:.1} → {large:.1} ×{:.1}", large / small)
    }
}

fn columns([case, rows, time, host, device]: [&str; 5]) -> String {
    format!("{case:<26}{rows:>13}{time:>26}{host:>24}{device:>24}")
}

fn free_memory() -> Option<usize> {
    let report = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = report.split_once("MemAvailable:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<usize>().ok()? << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_keeps_its_answer_when_its_rows_repeat() {
        for exec in gramlin_testkit::executors() {
            for case in CASES {
                let small = Case { rows: 30, width: case.width.min(4), ..*case };
                let [_, large] = grow(&small, &exec, 2, Duration::ZERO).expect(case.name);
                assert!(large.answer.iter().any(|&entry| entry != 0.0), "{}", case.name);
            }
        }
    }

    #[test]
    fn an_answer_that_changes_is_an_error() {
        let case = Case {
            prepare: |_, _, copies| Ok(Box::new(move || Ok(vec![copies as f64]))),
            ..CASES[0]
        };
        assert!(grow(&case, &Executor::cpu(), 2, Duration::ZERO).is_err());
    }
}
