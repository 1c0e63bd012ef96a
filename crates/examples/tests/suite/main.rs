//! The example programs' tests.

mod bundle;
mod doctor;
mod doctor_check;
mod factors;
mod failures;
mod fits;
mod material_point;
mod options;
mod parquet_files;
mod reference_data;
mod reports;
mod ridge;
mod sae;
mod tables;

use anyhow::Result;
use gramlin_examples::Dataset;
use gramlin_examples::irls::{self, Fit, Model};
use gramlin_examples::table::{self, Selection};
use gramlin_linalg_gpu::Executor;

/// A table whose response is first, with `|` for a line break.
fn dataset(text: &str) -> Dataset {
    table::read(text.replace('|', "\n").as_bytes(), Selection::default(), |_| Ok(())).unwrap()
}

fn fit(executor: &Executor, data: &Dataset, model: Model) -> Result<Fit> {
    irls::fit(executor, data, &model, |_| Ok(()))
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, expected: &str) {
    let message = format!("{:#}", outcome.expect_err(expected));
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
