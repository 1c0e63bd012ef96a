//! Changing the frame until the Newton system is well conditioned under given weights.
//!
//! A round either moves the shift to the weighted means, or replaces each column that the earlier ones
//! nearly reproduce by its residual on them. The residual is made from X in doubled precision, so each
//! round gains about ten digits, and the next Gram sees what this one rounded away.

use super::frame::Frame;
use super::system::Evaluation;
use crate::Result;
use crate::data::penalty::dot;
use faer::MatRef;

/// A system that magnifies its rounding by more than this is worth another frame.
pub(super) const WELL_CONDITIONED: f64 = 1e6;
/// Enough for any design that double precision can tell from a dependent one.
pub(super) const MAX_ROUNDS: usize = 12;
/// The shift has all its digits after so many moves, and what is left is rounding.
const MAX_MOVES: usize = 3;

/// The rounds of one change of frame.
#[derive(Default)]
pub(super) struct Rounds {
    moves: usize,
}

impl Rounds {
    /// Takes a round from `evaluation`, whose Newton `system` this is, and passes over the columns
    /// that are `set_aside`. False if there was nothing to mend.
    pub(super) fn improve(
        &mut self,
        frame: &mut Frame,
        (evaluation, system): (&Evaluation, MatRef<f64>),
        set_aside: &[usize],
        carried: &mut [&mut Vec<f64>],
    ) -> Result<bool> {
        if evaluation.is_off_centre && self.moves < MAX_MOVES {
            self.moves += 1;
            return frame.recentre(&evaluation.drift, carried).map(|()| true);
        }
        let sizes = evaluation.sizes(frame, |j| system[(j, j)]);
        let mut weak = weak_columns(system, &sizes, set_aside, &[]);
        let is_new = |weak: &Vec<f64>| {
            let j = weak.len() - 1;
            frame.has_lifts()
                || frame.exact_column(j).is_none()
                || weak[..j].iter().any(|&multiple| multiple != 0.0)
        };
        weak.retain(is_new);
        if weak.is_empty() {
            return Ok(false);
        }
        frame.replace((&weak, evaluation), carried).map(|()| true)
    }
}

/// Makes the exact columns orthogonal to the earlier ones, however well conditioned they are.
pub(super) fn orthogonalise(
    frame: &mut Frame,
    (evaluation, system): (&Evaluation, MatRef<f64>),
    carried: &mut [&mut Vec<f64>],
) -> Result<()> {
    let Some(basis) = &frame.basis else { return Ok(()) };
    let sizes = evaluation.sizes(frame, |j| system[(j, j)]);
    frame.replace((&weak_columns(system, &sizes, &[], basis.exact()), evaluation), carried)
}

/// For each column that is `listed`, or whose residual on the sound ones before it is small beside the
/// terms that make it, those terms' multiples, ending with its own 1. It is Cholesky's method by rows.
fn weak_columns(
    system: MatRef<f64>,
    sizes: &[f64],
    set_aside: &[usize],
    listed: &[usize],
) -> Vec<Vec<f64>> {
    let (mut sound, mut rows, mut weak) = (Vec::<usize>::new(), Vec::<Vec<f64>>::new(), Vec::new());
    for j in (0..sizes.len()).filter(|j| !set_aside.contains(j)) {
        let mut row = Vec::with_capacity(sound.len() + 1);
        for (&i, earlier) in sound.iter().zip(&rows) {
            row.push((system[(i, j)] - dot(earlier, &row)) / earlier[row.len()]);
        }
        let (pivot, mut multiples) = (system[(j, j)] - dot(&row, &row), row.clone());
        for (k, earlier) in rows.iter().enumerate().rev() {
            let multiple = multiples[k] / earlier[k];
            multiples[..k]
                .iter_mut()
                .zip(earlier)
                .for_each(|(entry, term)| *entry -= multiple * term);
            multiples[k] = multiple;
        }
        let terms: f64 = sound.iter().zip(&multiples).map(|(&i, m)| m * sizes[i] * m).sum();
        if pivot * WELL_CONDITIONED > sizes[j] + terms && !listed.contains(&j) {
            row.push(pivot.sqrt());
            sound.push(j);
            rows.push(row);
        } else if terms.is_finite() {
            let mut combination = vec![0.0; j + 1];
            sound.iter().zip(multiples).for_each(|(&i, multiple)| combination[i] = -multiple);
            combination[j] = 1.0;
            weak.push(combination);
        }
    }
    weak
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn a_weak_column_is_given_in_terms_of_the_sound_ones() {
        let x = mat![[1.0, 0.0, 2.0, 0.0], [0.0, 4.0, -4.0, 0.0], [0.0, 0.0, 0.0, 1e-30]];
        let gram = x.transpose() * &x;
        let sizes: Vec<f64> = (0..4).map(|j| gram[(j, j)]).collect();
        assert_eq!(weak_columns(gram.as_ref(), &sizes, &[], &[]), [[-2.0, 1.0, 1.0]]);
        assert!(weak_columns(gram.as_ref(), &sizes, &[0], &[]).is_empty());
    }
}
