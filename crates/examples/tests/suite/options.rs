//! The command line of `irls`.

use crate::assert_fails;
use anyhow::Result;
use clap::Parser;
use gramlin_examples::Dataset;
use gramlin_examples::irls::Options;

fn load(line: &str) -> Result<Dataset> {
    Options::try_parse_from(["irls"].into_iter().chain(line.split(' ')))?.dataset()
}

#[test]
fn cols_counts_the_intercept() {
    let data = load("--rows 10 --cols 3").unwrap();
    assert_eq!(data.x().shape(), (10, 3));
    assert_eq!(data.terms, ["x1", "x2", "(intercept)"]);
}

#[test]
fn bad_options_are_explained() {
    for (line, expected) in [
        ("--ridge -1", "the ridge must be"),
        ("--ridge NaN", "the ridge must be"),
        ("--rows 0", "at least 1"),
        ("--cols 0", "at least 1"),
        ("--rows 100000000000000", "more memory than is available"),
        ("--rows 18446744073709551615 --cols 18446744073709551615", "more memory"),
        ("--response y", "<FILE>"),
        ("--response y --rows 10", "need a file"),
        ("data.csv --rows 10", "cannot be used with"),
        ("no-such-file.csv", "no-such-file.csv: "),
    ] {
        assert_fails(load(line), expected);
    }
}
