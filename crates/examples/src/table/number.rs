//! Turns cells into numbers, and refuses those that can be read in two ways.

use anyhow::{Result, bail};

pub(super) struct Numbers {
    point: Point,
}

/// What is known of a point's meaning. Locales that put semicolons between fields also write a
/// thousand as 1.000.
enum Point {
    Decimal,
    Unseen,
    /// Every point so far could separate thousands. This names the first.
    Doubtful(String),
}

impl Numbers {
    pub(super) fn new(delimiter: u8) -> Self {
        Self { point: if delimiter == b';' { Point::Unseen } else { Point::Decimal } }
    }

    pub(super) fn parse(&mut self, text: &str, place: impl Fn() -> String) -> Result<f64> {
        let Some(value) = text.parse().ok().filter(|value: &f64| value.is_finite()) else {
            bail!("{}: {}", place(), complaint(text));
        };
        if !matches!(self.point, Point::Decimal) && text.contains('.') {
            if !could_be_thousands(text) {
                self.point = Point::Decimal;
            } else if let Point::Unseen = self.point {
                self.point = Point::Doubtful(format!("{}: {text:?}", place()));
            }
        }
        Ok(value)
    }

    /// Fails if no number settled what the points mean.
    pub(super) fn finish(self) -> Result<()> {
        let Point::Doubtful(cell) = self.point else { return Ok(()) };
        bail!(
            "{cell} is ambiguous, because in a file with semicolons the point may separate \
             thousands; remove such separators, or save the file with commas between the fields"
        )
    }
}

fn could_be_thousands(text: &str) -> bool {
    text.trim_start_matches(['+', '-']).split_once('.').is_some_and(|(whole, part)| {
        let leading_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        leading_group && part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn complaint(text: &str) -> String {
    let shown: String = text.chars().take(40).collect();
    let is_figure = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-−.,'’eE".contains(c);
    if text.is_empty() {
        "the cell is empty; fill it in, or remove the row".into()
    } else if text.parse::<f64>().is_ok() {
        format!("{shown:?} is not a finite number")
    } else if text.chars().all(is_figure) && text.contains(|c: char| c.is_ascii_digit()) {
        format!(
            "{shown:?} is not a number; write it like -1234.5, with a decimal point and no \
             thousands separator"
        )
    } else {
        format!(
            "{shown:?} is not a number; correct it, remove the line if it is not data, or leave \
             the column out with --columns"
        )
    }
}
