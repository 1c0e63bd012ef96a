//! One comparison, as a line of the table or of JSON.

use super::Timing;
use serde_json::{Value, json};
use std::fmt;

/// gramlin's time for a case, beside one peer's.
pub struct Row {
    pub(super) suite: &'static str,
    pub(super) case: String,
    pub(super) seconds: f64,
    pub(super) peer: Timing,
    pub(super) target: Option<f64>,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.peer.seconds / self.seconds
    }

    /// The case, gramlin's time and the ratio, in words.
    pub fn summary(&self) -> String {
        let Self { case, seconds, peer: Timing { name, route, .. }, .. } = self;
        let (ms, ratio) = (1e3 * seconds, self.ratio());
        format!("{case}: {ms:.3} ms, {ratio:.2} times the speed of {name} ({route})")
    }

    pub(super) fn is_miss(&self) -> bool {
        self.target.is_some_and(|target| self.ratio() < target)
    }

    pub(super) fn json(&self) -> Value {
        json!({
            "suite": self.suite,
            "case": self.case,
            "peer": self.peer.name,
            "ratio": self.ratio(),
            "target": self.target,
            "seconds": self.seconds,
            "peer_seconds": self.peer.seconds,
            "peer_route": self.peer.route,
        })
    }

    pub(super) fn heading() -> String {
        columns(["suite", "case", "ms", "peer ms", "ratio", "target", "", "peer"])
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&columns([
            self.suite,
            &self.case,
            &format!("{:.3}", 1e3 * self.seconds),
            &format!("{:.3}", 1e3 * self.peer.seconds),
            &format!("{:.2}", self.ratio()),
            &self.target.map_or("-".to_owned(), |target| format!("{target:.2}")),
            if self.is_miss() { "MISS" } else { "" },
            &format!("{} ({})", self.peer.name, self.peer.route),
        ]))
    }
}

fn columns([suite, case, ms, peer_ms, ratio, target, miss, peer]: [&str; 8]) -> String {
    format!("{suite:<9}{case:<44}{ms:>9}{peer_ms:>10}{ratio:>7}{target:>7} {miss:<5}{peer}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(target: Option<f64>) -> Row {
        let peer = Timing { name: "faer", route: "row-major".to_owned(), seconds: 3.0 };
        Row { suite: "gram", case: "cpu 5x2".to_owned(), seconds: 1.0, peer, target }
    }

    #[test]
    fn json_has_the_ratio_and_a_null_for_no_target() {
        let expected = json!({
            "suite": "gram", "case": "cpu 5x2", "peer": "faer", "ratio": 3.0, "target": null,
            "seconds": 1.0, "peer_seconds": 3.0, "peer_route": "row-major",
        });
        assert_eq!(row(None).json(), expected);
    }

    #[test]
    fn only_a_ratio_below_its_target_is_a_miss() {
        let marked = [None, Some(3.0), Some(3.1)].map(|t| row(t).to_string().contains("MISS"));
        assert_eq!(marked, [false, false, true]);
    }
}
