//! The separation that needs no fit to find: a factor's level whose responses are all at one edge.

use super::problem::Data;
use super::settings::{Sample, Settings};
use crate::Result;
use crate::data::penalty::entry;
use gramlin_linalg_gpu::internal::{Kind, Schema};

/// The local rows of all such levels, unless no process has any, or no row would be left.
pub(super) fn rows(
    settings: &Settings,
    sample: Sample,
    schema: &Schema,
) -> Result<Option<Vec<usize>>> {
    let (local, formula) = (sample.design.local(), settings.formula());
    let factors = Vec::from_iter(
        schema.terms().iter().filter(|term| term.kind == Kind::Levels).map(|term| term.range()),
    );
    if factors.is_empty() || (local.shift().is_some() && !settings.has_intercept) {
        return Ok(None);
    }
    let (data, stored) = (Data::new(settings, sample)?, local.with_shift(None)?);
    let is_free = |column: usize| entry(&settings.penalty, column, column) == 0.0;
    let mut is_kept = Vec::from_iter(sample.prior.values.iter().map(|&weight| weight > 0.0));
    let mut left = sample.prior.count as f64;
    // Each row that goes may leave another level pure.
    for turn in 0_usize.. {
        let before = left;
        for edge in [-1.0, 1.0] {
            let resists =
                |row: usize| f64::from(is_kept[row] && formula.edge(data.row(row).0) != edge);
            let resisting = Vec::from_iter((0..is_kept.len()).map(resists));
            let total = sample.design.sum(vec![resisting.iter().sum()])?[0];
            if total == left {
                continue;
            }
            let counts = sample.design.over(&*stored).transpose_mul(&resisting)?;
            // A row's product with the marks, plus the constant, is the number of its pure levels.
            let (mut marks, mut constant) = (vec![0.0; counts.len()], 0.0);
            for columns in &factors {
                let is_reference_pure = counts[columns.clone()].iter().sum::<f64>() == total;
                let reference = f64::from(
                    is_reference_pure && settings.has_intercept && columns.clone().all(is_free),
                );
                columns
                    .clone()
                    .for_each(|j| marks[j] = f64::from(counts[j] == 0.0 && is_free(j)) - reference);
                constant += reference;
            }
            is_kept
                .iter_mut()
                .zip(stored.mul(&marks)?)
                .for_each(|(is_kept, pure)| *is_kept &= pure + constant == 0.0);
            left = sample
                .design
                .sum(vec![is_kept.iter().filter(|&&is_kept| is_kept).count() as f64])?[0];
        }
        if left == 0.0 || (left == before && turn == 0) {
            return Ok(None);
        }
        if left == before {
            break;
        }
    }
    Ok(Some(
        (0..is_kept.len()).filter(|&row| !is_kept[row] && sample.prior.values[row] > 0.0).collect(),
    ))
}
