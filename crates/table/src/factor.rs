//! A column of categories.

use crate::cells::label_at;
use arrow_array::Array;
use gramlin_core::internal::{invalid_argument, invalid_entry, too_large, zeroed_vec};
use gramlin_core::{Place, Result};
use std::collections::HashMap;

const MISSING: u32 = u32::MAX;

#[derive(Clone)]
pub(crate) struct Factor {
    pub(crate) codes: Vec<u32>,
    pub(crate) levels: Vec<String>,
}

impl Factor {
    /// The column `name`, from its `parts`, with the levels as they first appear.
    pub(crate) fn read(name: &str, parts: &[&dyn Array], rows: usize) -> Result<Self> {
        let (mut codes, mut known) = (zeroed_vec(rows)?, HashMap::<String, u32>::new());
        let (mut to, mut label) = (codes.iter_mut(), String::new());
        for &part in parts {
            let write_label = label_at(part).ok_or_else(|| {
                let reason =
                    format!("{name:?} has the type {}, which cannot be a factor", part.data_type());
                invalid_argument("column", reason)
            })?;
            let nulls = part.logical_nulls();
            for (row, code) in (0..part.len()).zip(&mut to) {
                label.clear();
                let is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                *code = if is_null || write_label(row, &mut label).is_err() {
                    MISSING
                } else if let Some(&code) = known.get(&label) {
                    code
                } else {
                    let next = u32::try_from(known.len()).ok().filter(|&next| next != MISSING);
                    let next =
                        next.ok_or_else(|| too_large("the number of levels", MISSING as usize))?;
                    known.insert(label.clone(), next);
                    next
                };
            }
        }
        let mut levels = vec![String::new(); known.len()];
        known.into_iter().for_each(|(label, code)| levels[code as usize] = label);
        Ok(Self { codes, levels })
    }

    pub(crate) fn is_missing(&self, row: usize) -> bool {
        self.codes[row] == MISSING
    }

    /// The other rows, coded by the `given` levels, or else by their own in sorted order.
    pub(crate) fn without_rows(
        mut self,
        is_left_out: &[bool],
        name: &str,
        given: Option<&[String]>,
    ) -> Result<Self> {
        let levels = given.map_or_else(|| self.sorted_levels(is_left_out), <[String]>::to_vec);
        let mut places = HashMap::new();
        for (code, label) in (0_u32..).zip(&levels) {
            if places.insert(label, code).is_some() {
                return Err(invalid_argument(
                    "levels",
                    format!("those of {name:?} have {label:?} twice"),
                ));
            }
        }
        let recoded: Vec<Option<u32>> =
            self.levels.iter().map(|label| places.get(label).copied()).collect();
        let mut len = 0;
        for row in (0..is_left_out.len()).filter(|&row| !is_left_out[row]) {
            let old = self.codes[row] as usize;
            self.codes[len] = recoded[old].ok_or_else(|| {
                let reason =
                    format!("{:?} is not among the levels of column {name:?}", self.levels[old]);
                invalid_entry("table", Place::Row(row), reason)
            })?;
            len += 1;
        }
        self.codes.truncate(len);
        Ok(Self { codes: self.codes, levels })
    }

    /// Numbers by value, and then text.
    fn sorted_levels(&self, is_left_out: &[bool]) -> Vec<String> {
        let mut is_used = vec![false; self.levels.len()];
        self.codes
            .iter()
            .zip(is_left_out)
            .filter(|row| !row.1)
            .for_each(|(&code, _)| is_used[code as usize] = true);
        let value = |label: &str| {
            label.parse().ok().filter(|x: &f64| x.is_finite()).unwrap_or(f64::INFINITY)
        };
        let used = self.levels.iter().zip(is_used).filter(|level| level.1);
        let mut order: Vec<(f64, &String)> = used.map(|(label, _)| (value(label), label)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
        order.into_iter().map(|(_, label)| label.clone()).collect()
    }
}
