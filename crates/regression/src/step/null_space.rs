//! The directions along which neither some rows nor the penalty determine the parameters.

use super::chart::uncentred;
use super::dependence::{Dependence, Fixed, Strength};
use super::problem::{centred_if, parted};
use super::settings::{Sample, Settings};
use crate::Result;
use crate::data::elimination::{Elimination, Order};
use crate::model::NEGLIGIBLE;
use gramlin_core::internal::{SplitMix, zeroed_vec};
use gramlin_linalg_gpu::internal::{Operations, Weights};
use std::collections::{BTreeMap, BTreeSet};

/// Each entry is a column, and how far it moves a typical row's η. Negligible ones are left out.
type Direction = BTreeMap<usize, f64>;

#[derive(Default)]
pub(super) struct NullSpace {
    /// A basis in which no two end at the same column, by that column. Without those columns, the others
    /// are determined.
    by_last: BTreeMap<usize, Direction>,
    /// The parameters that some direction moves. The intercept counts as column p.
    pub(super) moved: BTreeSet<usize>,
}

/// What makes a direction's entries comparable.
pub(super) struct Scales {
    /// Each column's root mean square about its entry of `means`, to within a small factor.
    sizes: Vec<f64>,
    means: Vec<f64>,
}

fn shift_of(design: &dyn Operations) -> Vec<f64> {
    design.shift().map_or_else(|| vec![0.0; design.ncols()], <[f64]>::to_vec)
}

/// From 1 to 2, with either sign.
fn draw(generator: &mut SplitMix) -> f64 {
    let bits = generator.bits();
    f64::from_bits(1.0_f64.to_bits() | bits >> 12 | bits << 63)
}

impl Scales {
    /// From products with random vectors, since a Gram may be far too large.
    pub(super) fn new(has_intercept: bool, Sample { design, prior, .. }: Sample) -> Result<Self> {
        const PRODUCTS: usize = 4;
        let centred = centred_if(has_intercept, design, prior)?;
        let means = Vec::from_iter(
            shift_of(&*centred)
                .iter()
                .zip(shift_of(design.local()))
                .map(|(own, given)| own - given),
        );
        let (mut sizes, mut random) = (vec![0.0_f64; means.len()], zeroed_vec(prior.values.len())?);
        for product in 0..PRODUCTS {
            for (row, (random, weight)) in
                (design.rows_before()..).zip(random.iter_mut().zip(&*prior.values))
            {
                let share = if *weight > 0.0 { weight / prior.sum } else { 0.0 };
                *random =
                    share.sqrt() * draw(&mut SplitMix::new((row * PRODUCTS + product) as u64));
            }
            let sums = design.over(&*centred).transpose_mul(&random)?;
            sizes.iter_mut().zip(sums).for_each(|(size, sum)| *size = size.max(0.5 * sum.abs()));
        }
        // A constant is as large as its rounding allows, and in an empty column anything counts.
        sizes.iter_mut().zip(&means).for_each(|(size, mean)| *size = size.max(1e-6 * mean.abs()));
        sizes.iter_mut().filter(|size| **size == 0.0).for_each(|size| *size = 1e-50);
        Ok(Self { sizes, means })
    }
}

impl NullSpace {
    /// For the rows that have `weights`. It adds a random multiple of each direction to each of the `probes`.
    pub(super) fn find(
        settings: &Settings,
        (sample, weights): (Sample, &Weights),
        scales: &Scales,
        probes: &mut [Vec<f64>; 2],
    ) -> Result<Self> {
        let (Settings { has_intercept, penalty, .. }, local) = (settings, sample.design.local());
        let elimination = Elimination::of(local, penalty, *has_intercept)?;
        let (columns, penalties) = parted(sample.design, elimination.as_ref(), *penalty);
        let centred = centred_if(*has_intercept, columns, weights)?;
        let (order, given_shift) = (Order::of(&*centred), shift_of(local));
        let map = Fixed { weights, response: None };
        let found = Dependence::find(
            columns.over(&*centred),
            *has_intercept,
            (penalties, Strength::AsGiven),
            map,
        )?;
        found.check_not_faint(weights, &order)?;

        let (Dependence { frame, dependent, evaluation }, mut space) = (&found, Self::default());
        let mut generator =
            SplitMix::new(probes[0].iter().fold(1, |seed, entry| seed ^ entry.to_bits()));
        let mut add = |entries: &[(usize, f64)], intercept: f64| {
            space.add((entries, intercept), scales, (probes, &mut generator))
        };
        let mut add_whole = |gamma: &[f64], tail: Vec<f64>| {
            let plain = frame.plain(&[gamma, &tail].concat());
            let mut whole =
                uncentred((&order, *has_intercept), [&frame.shift(), &given_shift], &plain, 0.0);
            let intercept = whole.pop().unwrap_or(0.0);
            add(
                &Vec::from_iter(whole.into_iter().enumerate().filter(|entry| entry.1 != 0.0)),
                intercept,
            );
        };
        let unit =
            |len: usize, at: usize| Vec::from_iter((0..len).map(|each| f64::from(each == at)));
        for gamma in dependent.iter().map(|&j| unit(order.others, j)) {
            add_whole(&gamma, evaluation.answer(frame, &gamma, None)?);
        }
        if *has_intercept && !evaluation.fixes_intercept(frame) {
            let gamma = vec![0.0; order.others];
            add_whole(
                &gamma,
                evaluation.answer(frame, &gamma, Some(&unit(order.count + 1, order.count)))?,
            );
        }
        let free = evaluation.absorbed.iter().flat_map(|absorbed| &absorbed.free);
        for column in free.filter_map(|level| order.column(order.others + level)) {
            add(&[(column, 1.0)], given_shift[column]);
        }
        Ok(space)
    }

    /// The later column of each dependent set, ascending.
    pub(super) fn last_columns(&self) -> impl Iterator<Item = usize> {
        self.by_last.keys().copied()
    }

    fn add(
        &mut self,
        (entries, intercept): (&[(usize, f64)], f64),
        Scales { sizes, means }: &Scales,
        (probes, generator): (&mut [Vec<f64>; 2], &mut SplitMix),
    ) {
        let (p, most) = (
            sizes.len(),
            entries.iter().map(|&(j, entry)| (entry * sizes[j]).abs()).fold(0.0, f64::max),
        );
        let counts = |&&(j, entry): &&(usize, f64)| (entry * sizes[j]).abs() > NEGLIGIBLE * most;
        // Beside a large mean, a negligible entry would pass for a move of the intercept.
        let stray: f64 =
            entries.iter().filter(|entry| !counts(entry)).map(|&(j, entry)| means[j] * entry).sum();
        let uncancelled: f64 =
            entries.iter().filter(counts).map(|&(j, entry)| (means[j] * entry).abs()).sum();
        if (intercept + stray).abs() > NEGLIGIBLE * most + 1e-12 * uncancelled {
            self.moved.insert(p);
        }
        for probe in probes {
            let multiple = draw(generator) / most;
            entries
                .iter()
                .chain([&(p, intercept)])
                .for_each(|&(j, entry)| probe[j] += multiple * entry);
        }

        let mut direction: Direction =
            entries.iter().filter(counts).map(|&(j, entry)| (j, entry * sizes[j] / most)).collect();
        self.moved.extend(direction.keys());
        while let Some((&last, &entry)) = direction.last_key_value() {
            let Some(other) = self.by_last.get_mut(&last) else {
                self.by_last.insert(last, direction);
                return;
            };
            if entry.abs() > other[&last].abs() {
                std::mem::swap(other, &mut direction);
            }
            let multiple = direction[&last] / other[&last];
            other
                .iter()
                .for_each(|(&j, taken)| *direction.entry(j).or_default() -= multiple * taken);
            direction.retain(|&j, entry| j != last && entry.abs() > NEGLIGIBLE);
        }
    }
}
