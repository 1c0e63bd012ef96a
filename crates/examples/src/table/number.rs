//! Turns cells into numbers, and refuses those that can be read in two ways.

use anyhow::{Result, bail, ensure};

/// What programs write for a missing value.
const MISSING: [&str; 6] = ["", "NA", "N/A", "#N/A", "NaN", "NULL"];

/// A file has one decimal mark, the point or the comma. The other may separate thousands.
pub(super) struct Numbers {
    /// The mark that goes with the file's delimiter.
    usual: char,
    /// The first mark, and its cell.
    first: Option<(char, String)>,
    is_decimal: bool,
}

impl Numbers {
    pub(super) fn new(delimiter: u8) -> Self {
        Self { usual: if delimiter == b';' { ',' } else { '.' }, first: None, is_decimal: false }
    }

    /// A finite number, or NaN for a missing one.
    pub(super) fn parse(&mut self, text: &str, place: impl Fn() -> String) -> Result<f64> {
        let Some(value) = value_of(text) else {
            ensure!(is_missing(text), "{}: {}", place(), complaint(text));
            return Ok(f64::NAN);
        };
        if let Some(mark) = text.chars().find(|c| matches!(c, '.' | ',')) {
            let cell = || format!("{}: {text:?}", place());
            let (first, first_cell) = self.first.get_or_insert_with(|| (mark, cell()));
            ensure!(
                mark == *first,
                "{} has another mark than {first_cell}; use one decimal mark, and no thousands \
                 separator",
                cell()
            );
            self.is_decimal =
                self.is_decimal || mark == self.usual || !could_be_thousands(text, mark);
        }
        Ok(value)
    }

    /// Fails if no number settled what the marks mean.
    pub(super) fn finish(self) -> Result<()> {
        let Some((mark, cell)) = self.first.filter(|_| !self.is_decimal) else { return Ok(()) };
        bail!(
            "{cell} is ambiguous, because {mark:?} may separate thousands; use no thousands \
             separator, and {:?} as the decimal mark",
            self.usual
        )
    }
}

pub(super) fn is_missing(text: &str) -> bool {
    MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing))
}

pub(super) fn is_value(text: &str) -> bool {
    value_of(text).is_some()
}

pub(super) fn is_word(text: &str) -> bool {
    !is_value(text) && !is_missing(text)
}

pub(super) fn value_of(text: &str) -> Option<f64> {
    let truth = || ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    let number = text.parse().or_else(|_| text.replace(',', ".").parse()).ok();
    number.or_else(|| truth().map(|at| at as f64)).filter(|value| value.is_finite())
}

fn could_be_thousands(text: &str, mark: char) -> bool {
    text.trim_start_matches(['+', '-']).split_once(mark).is_some_and(|(whole, part)| {
        let leading_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        leading_group && part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Whether it is a number but for a currency, a percent sign or separators, or is infinite.
pub(super) fn is_figure(text: &str) -> bool {
    let bare: String =
        text.chars().filter(|&c| !c.is_whitespace() && !"$€£¥%−.,'’()".contains(c)).collect();
    bare.parse::<f64>().is_ok() && !bare.contains(['e', 'E'])
}

pub(super) fn complaint(text: &str) -> String {
    let shown: String = text.chars().take(40).collect();
    let is_numeric = |c: char| c.is_ascii_digit() || c.is_whitespace() || "+-−.,'’eE".contains(c);
    if text.parse::<f64>().is_ok() {
        format!("{shown:?} is not a finite number")
    } else if text.chars().all(is_numeric) && text.contains(|c: char| c.is_ascii_digit()) {
        format!("{shown:?} is not a number; write it like -1234.5, with no thousands separator")
    } else {
        format!(
            "{shown:?} is not a number; correct it, remove the line if it is not data, or leave \
             the column out with --columns"
        )
    }
}
