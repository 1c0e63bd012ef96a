//! The sweep catches an operation that mishandles a failure.

use gramlin_linalg_gpu::{DeviceVector, Result};
use gramlin_testkit::Sweep;

/// Sweeps a download whose outcome goes through `handle`.
fn download(sweep: Sweep, handle: impl Fn(Result<Vec<f64>>, &dyn Fn()) -> Result<Vec<f64>>) {
    sweep.run(|exec, trial| {
        let vector = DeviceVector::from_slice(exec, &[1.0])?;
        trial.attempt(|| handle(vector.to_vec(), &|| std::mem::forget(exec.clone())))
    });
}

#[test]
#[should_panic(expected = "gpu:0, Fault")]
fn a_wrong_answer() {
    download(Sweep::on_device(), |outcome, _| Ok(outcome.unwrap_or(vec![0.0])));
}

#[test]
#[should_panic(expected = "gpu:0, Fault")]
fn a_leak() {
    download(Sweep::on_device(), |outcome, leak| outcome.inspect_err(|_| leak()));
}

#[test]
#[should_panic(expected = "auto, Fault")]
fn an_error_where_the_cpu_should_answer() {
    download(Sweep::on_host(), |outcome, _| outcome);
}
