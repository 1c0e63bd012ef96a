//! The doctor, on simulated machines.

use crate::assert_fails;
use anyhow::Result;
use gramlin_examples::doctor;
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::on_simulator;
use std::sync::Arc;

/// The outcome, after checking that the report has each of `lines`.
#[track_caller]
fn examine(setting: &str, machine: &Arc<Simulator>, lines: &[&str]) -> Result<()> {
    let mut out = Vec::new();
    let outcome = doctor::examine(&mut out, setting, &on_simulator(machine));
    let text = String::from_utf8(out).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    lines.iter().for_each(|line| assert!(text.contains(line), "{text:?} lacks {line:?}"));
    outcome
}

fn without(library: Library) -> Arc<Simulator> {
    Simulator::builder().without(library).build()
}

#[test]
fn a_working_card_runs_a_gram() {
    let lines = ["ok card", "ok cuSOLVER", "ok Gram on the GPU correct", "can use the GPU"];
    for setting in ["", "auto", "GPU:0"] {
        examine(setting, &Simulator::new(Card::h100()), &lines).unwrap();
    }
}

#[test]
fn what_is_missing_gets_a_remedy_and_is_no_failure() {
    let lines = ["missing driver", "nvidia-smi", "ok Gram on the CPU", "will run on the CPU"];
    examine("", &without(Library::Driver), &lines).unwrap();
    let lines = ["missing cuSOLVER", "LD_LIBRARY_PATH", "can use the GPU"];
    examine("", &without(Library::Cusolver), &lines).unwrap();
}

#[test]
fn the_kill_switch_is_reported() {
    let lines = ["cpu: all work runs on the CPU", "will run on the CPU"];
    examine("cpu", &Simulator::new(Card::h100()), &lines).unwrap();
}

#[test]
fn a_setting_that_cannot_work_fails_after_a_full_report() {
    let card = Simulator::new(Card::h100());
    for outcome in [
        examine("cuda", &card, &["FAILED", "\"cuda\"; use auto, cpu, gpu or gpu:N", "ok card"]),
        examine("gpu:3", &card, &["demands a GPU", "ok card"]),
        examine("gpu", &without(Library::Driver), &["demands a GPU", "missing driver"]),
    ] {
        assert_fails(outcome, "until GRAMLIN_DEVICE is changed");
    }
}
