//! Tells a column of text from one of numbers with a fault in it.

use super::Levels;
use super::number::{Numbers, complaint, is_figure, is_missing, is_value};
use anyhow::{Result, bail};

/// A column that has had so many numbers and no word is not text, so its labels need not be kept.
const MOST_LEADING_NUMBERS: usize = 256;

/// A column that may turn out to be a factor.
pub(super) struct Predictor {
    is_forced: bool,
    levels: Option<Levels>,
    words: usize,
    figures: usize,
    /// What is wrong with the first cell that is no number.
    fault: Option<String>,
}

impl Predictor {
    pub(super) fn new(is_forced: bool) -> Self {
        Self { is_forced, levels: Some(Levels::default()), words: 0, figures: 0, fault: None }
    }

    /// The cell's number, or NaN if it has none.
    pub(super) fn read(
        &mut self,
        text: &str,
        numbers: &mut Numbers,
        place: impl Fn() -> String,
    ) -> Result<f64> {
        let Some(levels) = &mut self.levels else { return numbers.parse(text, place) };
        levels.push(text);
        if self.is_forced || is_missing(text) {
            return Ok(f64::NAN);
        }
        *if is_value(text) || is_figure(text) { &mut self.figures } else { &mut self.words } += 1;
        if self.fault.is_some() || !is_value(text) {
            self.fault.get_or_insert_with(|| format!("{}: {}", place(), complaint(text)));
            return Ok(f64::NAN);
        }
        if levels.names.len() > MOST_LEADING_NUMBERS {
            self.levels = None;
        }
        numbers.parse(text, place)
    }

    /// Its levels, if it is a factor. Most of its cells must then be words, unless an option says so. So
    /// must a fair share of its labels, or the words are only a mark such as `.` or `<0.5` among numbers.
    pub(super) fn finish(self) -> Result<Option<Levels>> {
        let labels =
            self.levels.iter().flat_map(|levels| &levels.names).filter(|label| !is_missing(label));
        let (figures, words): (Vec<_>, Vec<_>) =
            labels.partition(|label| is_value(label) || is_figure(label));
        let is_text = self.words > self.figures && 2 * words.len() >= figures.len();
        match self.fault {
            _ if self.is_forced || is_text => Ok(self.levels),
            Some(fault) => bail!("{fault}; if the column holds categories, name it in --factors"),
            None => Ok(None),
        }
    }
}
