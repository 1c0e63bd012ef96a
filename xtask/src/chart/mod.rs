//! `cargo xtask chart`: draws the benchmark's output for the manual.

mod dots;

use crate::shell;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// What `cargo xtask bench --json` printed.
    results: PathBuf,
}

/// The comparisons of one suite with one peer that share a kind of case.
#[derive(Debug, PartialEq)]
struct Group {
    label: String,
    points: Vec<Point>,
}

/// A case's ratio, and whether it misses its target.
type Point = (f64, bool);

pub fn run(options: &Options) -> Result<()> {
    let cannot_read = || format!("cannot read {}", options.results.display());
    let results = fs::read_to_string(&options.results).with_context(cannot_read)?;
    let groups = groups_in(&results).with_context(cannot_read)?;
    Ok(fs::write(shell::root().join("docs/performance.svg"), dots::draw(&groups))?)
}

fn groups_in(results: &str) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for (number, line) in (1..).zip(results.lines()) {
        let row = comparison(line).with_context(|| format!("line {number}"))?;
        let Some((label, point)) = row else { continue };
        match groups.iter_mut().find(|group| group.label == label) {
            Some(group) => group.points.push(point),
            None => groups.push(Group { label, points: vec![point] }),
        }
    }
    ensure!(!groups.is_empty(), "it holds no results");
    Ok(groups)
}

/// `None` for a line that has no peer, such as one of memory.
fn comparison(line: &str) -> Result<Option<(String, Point)>> {
    let row: Value = serde_json::from_str(line)?;
    let text = |key| row[key].as_str().with_context(|| format!("no {key}"));
    if row.get("peer").is_none() {
        return Ok(None);
    }
    let ratio = row["ratio"].as_f64().filter(|&ratio| ratio > 0.0).context("no positive ratio")?;
    let is_miss = row["target"].as_f64().is_some_and(|target| ratio < target);
    // A case is named by its kind, and then its sizes.
    let is_size = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    let mut words = vec![text("suite")?];
    words.extend(text("case")?.split(' ').take_while(|word| !is_size(word)));
    if words.contains(&"auto") {
        words.truncate(2);
    }
    let kind = words.join(" ");
    let kind = kind.trim_end_matches(" p =").trim_end_matches(',');
    Ok(Some((format!("{kind} / {}", text("peer")?), (ratio, is_miss))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn line(case: &str, peer: &str, ratio: f64, target: Option<f64>) -> String {
        json!({"suite": "lu", "case": case, "peer": peer, "ratio": ratio, "target": target})
            .to_string()
    }

    #[test]
    fn sizes_of_one_case_share_a_line_and_misses_are_kept() {
        let results = [
            line("cpu solve 9 of order 3", "faer", 3.5, Some(3.0)),
            line("cpu solve 9 of order 3", "nalgebra", 0.5, None),
            json!({"suite": "scale", "rows": [1, 10]}).to_string(),
            line("cpu solve, p = 4", "faer", 2.5, Some(3.0)),
        ];
        let group = |label: &str, points| Group { label: label.to_owned(), points };
        let expected = [
            group("lu cpu solve / faer", vec![(3.5, false), (2.5, true)]),
            group("lu cpu solve / nalgebra", vec![(0.5, false)]),
        ];
        assert_eq!(groups_in(&results.join("\n")).unwrap(), expected);
    }

    #[test]
    fn a_bad_line_is_named() {
        let results = line("cpu", "faer", 1.0, None) + "\nsuite case ms";
        assert!(format!("{:#}", groups_in(&results).unwrap_err()).starts_with("line 2"));
        assert!(groups_in("").is_err());
    }
}
