//! What a solve adds to the diagonal.

use crate::checks::check_vector;
use crate::method::check_not_negative;
use crate::packed::Packed;
use crate::{Place, Result, Ridges};
use gramlin_core::internal::{invalid_argument, invalid_entry, non_finite, zeroed_vec};

const NAMES: [[&str; 2]; 2] = [
    ["the damping of the rows", "the length of the rows' damping"],
    ["the damping of β", "the length of β's damping"],
];

/// What a solve adds to the diagonal of the whole matrix. The default is nothing.
///
/// A solve also takes plain [`Ridges`] in its place.
///
/// ```
/// use gramlin_arrow_schur::{Damping, Ridges};
///
/// let marquardt = Damping::scaled(1e-4);
/// let floored = Damping::clamped(1e-4, 1e-3, f64::INFINITY).ridges(Ridges::new(1e-9, 0.0));
/// let given = Damping::diagonals(&[0.5, 0.5], &[1.0]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Damping<'a> {
    pub(crate) ridges: Ridges,
    diagonal: Diagonal<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Diagonal<'a> {
    #[default]
    None,
    Scaled(Rule),
    Given([&'a [f64]; 2]),
}

/// λ times each diagonal entry, clamped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rule {
    pub lambda: f64,
    pub least: f64,
    pub most: f64,
}

impl From<Ridges> for Damping<'_> {
    fn from(ridges: Ridges) -> Self {
        Self { ridges, diagonal: Diagonal::None }
    }
}

impl<'a> Damping<'a> {
    /// Marquardt's damping: [`clamped`](Self::clamped) from 10⁻⁶ to 10³², as in Ceres.
    pub const fn scaled(lambda: f64) -> Self {
        Self::clamped(lambda, 1e-6, 1e32)
    }

    /// Adds λ times each diagonal entry of D and of C, after clamping the entry from `least` to
    /// `most`. A GPU works it out from the operands that it holds.
    ///
    /// A solve refuses a λ or a `least` that is negative or not finite, and a `most` below `least`.
    pub const fn clamped(lambda: f64, least: f64, most: f64) -> Self {
        let diagonal = Diagonal::Scaled(Rule { lambda, least, most });
        Self { ridges: Ridges::new(0.0, 0.0), diagonal }
    }

    /// Adds these entries, which are laid out as t and β. A GPU receives them once for a solve or a
    /// whole ladder. A solve refuses an entry that is negative or not finite.
    pub const fn diagonals(rows: &'a [f64], beta: &'a [f64]) -> Self {
        Self { ridges: Ridges::new(0.0, 0.0), diagonal: Diagonal::Given([rows, beta]) }
    }

    /// Adds these ridges as well.
    pub const fn ridges(self, ridges: Ridges) -> Self {
        Self { ridges, ..self }
    }

    /// Checks it, and gives the part that stays the same from rung to rung.
    pub(crate) fn shifts(&self, packed: &Packed) -> Result<Shifts> {
        self.ridges.check()?;
        match self.diagonal {
            Diagonal::None => Ok(Shifts::default()),
            Diagonal::Scaled(rule) => rule.shifts(packed),
            Diagonal::Given(given @ [rows, beta]) => {
                let pattern = &packed.pattern;
                let lens = [pattern.numbering.private_dim(), pattern.numbering.beta_dim()];
                for ((names, len), entries) in NAMES.into_iter().zip(lens).zip(given) {
                    check_vector(names, len, entries)?;
                    if let Some(index) = entries.iter().position(|&entry| entry < 0.0) {
                        let reason = format!("{}; it must be at least 0", entries[index]);
                        return Err(invalid_entry(names[0], Place::Index(index), reason));
                    }
                }
                let (rows, beta) = (pattern.pack_rows(rows)?, pattern.pack_beta(beta)?);
                Ok(Shifts { rows, beta, rule: None })
            }
        }
    }
}

impl Rule {
    fn shifts(self, packed: &Packed) -> Result<Shifts> {
        let Self { lambda, least, most } = self;
        check_not_negative("damping factor λ", lambda)?;
        check_not_negative("least diagonal entry of the damping", least)?;
        if most.is_nan() || most < least {
            let reason = format!("{most}; it must be at least {least}");
            return Err(invalid_argument("greatest diagonal entry of the damping", reason));
        }
        let mut rows = zeroed_vec(packed.pattern.private_dim)?;
        for row in &packed.pattern.rows {
            let diagonal = packed.values.row_blocks[row.block_range()].iter();
            let diagonal = diagonal.step_by(row.order as usize + 1);
            rows[row.range()].iter_mut().zip(diagonal).for_each(|(to, entry)| *to = *entry);
        }
        let mut beta = packed.border_diagonal()?;
        let shift = |are_finite: bool, entry: &mut f64| {
            *entry = lambda * entry.clamp(least, most);
            are_finite & entry.is_finite()
        };
        match rows.iter_mut().chain(&mut beta).fold(true, shift) {
            true => Ok(Shifts { rows, beta, rule: Some(self) }),
            false => Err(non_finite("the damping", None)),
        }
    }
}

/// The damping less its ridges, in packed order. Empty vectors stand for zeros.
#[derive(Debug, Default)]
pub(crate) struct Shifts {
    pub rows: Vec<f64>,
    pub beta: Vec<f64>,
    /// What they were made by, unless they were given.
    pub rule: Option<Rule>,
}

/// Diagonal entry `index` with its damping.
#[inline(always)]
pub(crate) fn damped(entry: f64, shifts: &[f64], index: usize, ridge: f64) -> f64 {
    shifts.get(index).map_or(entry, |shift| entry + shift) + ridge
}
