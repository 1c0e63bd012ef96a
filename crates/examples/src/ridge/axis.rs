//! An axis with round ends and ticks, for values of 0 or more.

use super::report::short;

const MOST_INTERVALS: f64 = 8.0;

/// Its ticks are the multiples `first..=last` of a step, in decades if it is logarithmic.
pub(super) struct Axis {
    is_logarithmic: bool,
    first: i64,
    last: i64,
    /// The step is `digit`·10^`power`.
    digit: i64,
    power: i32,
}

impl Axis {
    /// Whole decades around positive values.
    pub(super) fn logarithmic(least: f64, most: f64) -> Self {
        let low = least.log10().floor();
        let high = most.log10().ceil().max(low + 1.0);
        Self::covering(true, low, high, ((high - low) / MOST_INTERVALS).max(1.0))
    }

    /// Logarithmic only if the values span more than a decade or so.
    pub(super) fn suiting(least: f64, most: f64) -> Self {
        if least > 0.0 && most > 20.0 * least {
            return Self::logarithmic(least, most);
        }
        // A flat curve still needs a range.
        let most = if most < 1e-300 { 1.0 } else { most.max(least + 1e-3 * most) };
        Self::covering(false, least, most, (most - least) / MOST_INTERVALS)
    }

    fn covering(is_logarithmic: bool, low: f64, high: f64, least_step: f64) -> Self {
        let power = least_step.log10().floor() as i32;
        let unit = 10_f64.powi(power);
        let digit = [1, 2, 5].into_iter().find(|&d| d as f64 * unit >= least_step).unwrap_or(10);
        let step = digit as f64 * unit;
        let (first, last) = ((low / step).floor() as i64, (high / step).ceil() as i64);
        Self { is_logarithmic, first, last, digit, power }
    }

    /// Where `value` lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        let value = if self.is_logarithmic { value.log10() } else { value };
        let steps = value / (self.digit as f64 * 10_f64.powi(self.power));
        (steps - self.first as f64) / (self.last - self.first) as f64
    }

    /// Each tick's share and label.
    pub(super) fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.first..=self.last).map(|tick| {
            // Through text, so that a label has no digits of rounding.
            let value: f64 = format!("{}e{}", tick * self.digit, self.power).parse().unwrap_or(0.0);
            let label = match self.is_logarithmic {
                true if value.abs() < 300.0 => short(format!("1e{value}").parse().unwrap_or(0.0)),
                true => format!("1e{value}"),
                false => short(value),
            };
            ((tick - self.first) as f64 / (self.last - self.first) as f64, label)
        })
    }
}
