//! H⁻¹MH⁻¹, where M sums the outer products of the scores of rows, or of groups of them.
//!
//! With H⁻¹ = ZZᵀ + D⁻¹, that is ZNZᵀ + ZCᵀ + CZᵀ + D⁻¹MD⁻¹, for N = ZᵀMZ and C = D⁻¹MZ. N is well
//! conditioned, whatever the design. Without an eliminated factor there is no D.

use super::dependence::Fixed;
use super::frame::Frame;
use super::optimum::Optimum;
use crate::Result;
use crate::data::groups::Groups;
use crate::data::penalty::dot;
use faer::linalg::matmul::matmul;
use faer::{Accum, ColRef, Mat, MatRef, Par};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_linalg_gpu::internal::{
    Hessian, Sharded, SweepRoom, Wants, Weights, check_order, mirror_lower, zeros,
};

/// One sum in M: its groups, or `None` for single rows, and its multiple.
type Meat<'a> = (Option<&'a Groups>, f64);

/// In the order of the fit's parameters.
pub(crate) struct Sandwich {
    /// Z, and ZN + 2C.
    factors: [Mat<f64>; 2],
    /// For each sum in M, its multiple, and its entries by group.
    levels: Vec<(f64, Vec<Cell>)>,
}

/// An entry of D⁻¹ times a group's scores.
struct Cell {
    group: usize,
    parameter: usize,
    value: f64,
}

struct Scores<'a> {
    frame: &'a Frame<'a>,
    /// The rows that were fitted have a positive weight.
    weights: &'a Weights<'a>,
    /// Each local row's slope in η, with its weight in it.
    values: &'a [f64],
}

impl Sandwich {
    /// It is collective.
    pub(crate) fn new(
        optimum: &Optimum,
        (design, weights, values): (Sharded, &Weights, &[f64]),
        meats: &[Meat],
    ) -> Result<Self> {
        let (chart, (directions, inverses)) = (optimum.chart(), optimum.inverse_root()?);
        let (count, q) =
            (optimum.parameters.len() - usize::from(!optimum.has_intercept), chart.order.others);
        let (mut outer, mut inner) =
            (zeros(count, directions.len())?, zeros(count, directions.len())?);
        let put = |matrix: &mut Mat<f64>, at: usize, parameters: &[f64]| {
            matrix.col_as_slice_mut(at).copy_from_slice(&chart.outward(parameters, 0.0)[..count]);
        };
        directions.iter().enumerate().for_each(|(at, direction)| put(&mut outer, at, direction));
        let (mut core, mut levels) = (zeros(directions.len(), directions.len())?, Vec::new());
        optimum.with_frame(design, |frame| {
            let scores = Scores { frame, weights, values };
            if inverses.is_empty() {
                return meats
                    .iter()
                    .try_for_each(|&meat| scores.add_to_core(meat, &directions, &mut core));
            }
            for (at, direction) in directions.iter().enumerate() {
                let mut product = scores.times(meats, direction)?;
                directions
                    .iter()
                    .enumerate()
                    .for_each(|(other, z)| core[(other, at)] = dot(z, &product));
                product[q..]
                    .iter_mut()
                    .zip(inverses.iter().chain([&0.0]))
                    .for_each(|(entry, inverse)| *entry *= 2.0 * inverse);
                product[..q].fill(0.0);
                put(&mut inner, at, &product);
            }
            for &(groups, multiple) in meats {
                let mut cells = Vec::new();
                for alike in scores.by_level(groups)?.chunk_by(|a, b| a.0 == b.0) {
                    let (group, mut of_intercept) = (alike[0].0, 0.0);
                    for &(_, level, sum) in alike {
                        let Some(parameter) = chart.order.column(q + level) else { continue };
                        cells.push(Cell { group, parameter, value: sum * inverses[level] });
                        of_intercept += chart.given_shift[parameter] * sum * inverses[level];
                    }
                    cells.extend((of_intercept != 0.0).then_some(Cell {
                        group,
                        parameter: count - 1,
                        value: of_intercept,
                    }));
                }
                levels.push((multiple, cells));
            }
            Ok(())
        })?;
        matmul(inner.as_mut(), Accum::Add, &outer, &core, 1.0, Par::Seq);
        Ok(Self { factors: [outer, inner], levels })
    }

    pub(crate) fn variances(&self) -> Vec<f64> {
        let [outer, inner] = &self.factors;
        let mut variances = vec![0.0; outer.nrows()];
        for at in 0..outer.ncols() {
            let entries = outer.col_as_slice(at).iter().zip(inner.col_as_slice(at));
            variances.iter_mut().zip(entries).for_each(|(sum, (a, b))| *sum += a * b);
        }
        for (multiple, cells) in &self.levels {
            cells
                .iter()
                .for_each(|cell| variances[cell.parameter] += multiple * cell.value * cell.value);
        }
        variances
    }

    /// Exactly symmetric, for these `parameters`, which differ.
    pub(crate) fn covariance(&self, parameters: &[usize]) -> Result<Mat<f64>> {
        check_order("the order of the covariance", parameters.len().saturating_sub(1))?;
        let [outer, inner] = self.factors.each_ref().map(|factor| {
            Mat::from_fn(parameters.len(), factor.ncols(), |i, j| factor[(parameters[i], j)])
        });
        let mut covariance = zeros(parameters.len(), parameters.len())?;
        matmul(covariance.as_mut(), Accum::Add, &outer, inner.transpose(), 0.5, Par::Seq);
        matmul(covariance.as_mut(), Accum::Add, &inner, outer.transpose(), 0.5, Par::Seq);
        let mut places = vec![None; self.factors[0].nrows()];
        parameters
            .iter()
            .enumerate()
            .for_each(|(place, &parameter)| places[parameter] = Some(place));
        for (multiple, cells) in &self.levels {
            for group in cells.chunk_by(|a, b| a.group == b.group) {
                let entries =
                    || group.iter().filter_map(|cell| Some((places[cell.parameter]?, cell.value)));
                entries().for_each(|(j, a)| {
                    entries().for_each(|(i, b)| covariance[(i, j)] += multiple * a * b)
                });
            }
        }
        mirror_lower(covariance.as_mut());
        Ok(covariance)
    }
}

impl Scores<'_> {
    /// Adds one sum's part of N, in one pass over X. Where most groups are single rows, those go into a Gram.
    fn add_to_core(
        &self,
        (groups, multiple): Meat,
        directions: &[Vec<f64>],
        core: &mut Mat<f64>,
    ) -> Result<()> {
        let (frame, design) = (self.frame, self.frame.design);
        let Some(groups) = groups else {
            return self.add_rows(|_| true, (directions, multiple), core);
        };
        let mut larger = None;
        if 4 * groups.count() > self.weights.count {
            let sizes = groups.sums(design, |row| f64::from(self.weights.values[row] > 0.0))?;
            let is_single = |row: usize| sizes[groups.codes[row] as usize] == 1.0;
            self.add_rows(is_single, (directions, multiple), core)?;
            let rest = |values: &[f64]| {
                Vec::from_iter(
                    (0..values.len()).map(|row| if is_single(row) { 0.0 } else { values[row] }),
                )
            };
            larger = Some((
                Groups::new(design, &rest(&self.weights.values), |row| groups.codes[row].into())?,
                rest(self.values),
            ));
        }
        let (groups, values) =
            larger.as_ref().map_or((groups, self.values), |(groups, values)| (groups, values));
        if groups.count() == 0 {
            return Ok(());
        }
        let [of_stored, of_exact] = frame.group_sums((&groups.codes, groups.count()), values)?;
        let parts = [
            design.sum(of_stored)?,
            design.sum(of_exact)?,
            groups.sums(design, |row| values[row])?,
        ];
        let of_columns = Vec::from_iter(
            directions.iter().map(|z| [&frame.of_columns(z), &z[z.len() - 1..]].concat()),
        );
        let (mut whitened, mut first) = (zeros(groups.count(), directions.len())?, 0);
        for part in parts {
            let width = part.len() / groups.count();
            let z = Mat::from_fn(width, directions.len(), |i, j| of_columns[j][first + i]);
            let sums = MatRef::from_row_major_slice(&part, groups.count(), width);
            matmul(whitened.as_mut(), Accum::Add, sums, &z, 1.0, Par::Seq);
            first += width;
        }
        matmul(core.as_mut(), Accum::Add, whitened.transpose(), &whitened, multiple, Par::Seq);
        Ok(())
    }

    fn add_rows(
        &self,
        is_taken: impl Fn(usize) -> bool,
        (directions, multiple): (&[Vec<f64>], f64),
        core: &mut Mat<f64>,
    ) -> Result<()> {
        let squares = self
            .values
            .iter()
            .enumerate()
            .map(|(row, score)| if is_taken(row) { score * score } else { 0.0 });
        let (weights, q) =
            (Weights::new(self.frame.design, squares.collect())?, self.frame.columns());
        let (map, origin) = (Fixed { weights: &weights, response: None }, &vec![0.0; q + 1]);
        let found =
            self.frame.evaluate(&map, [origin, origin], Wants::Gram, &mut SweepRoom::default())?;
        let Hessian::Gram(mut meat) = found.hessian else {
            return Err(non_finite("the covariance", None));
        };
        let border = [found.totals.border(), &[found.totals.scalars().weight]].concat();
        meat.resize_with(q + 1, q + 1, |_, _| 0.0);
        meat.col_mut(q).copy_from(ColRef::from_slice(&border));
        meat.row_mut(q).copy_from(ColRef::from_slice(&border).transpose());
        let (z, mut product) = (
            Mat::from_fn(q + 1, directions.len(), |i, j| directions[j][i]),
            zeros(q + 1, directions.len())?,
        );
        matmul(product.as_mut(), Accum::Add, &meat, &z, 1.0, Par::Seq);
        matmul(core.as_mut(), Accum::Add, z.transpose(), &product, multiple, Par::Seq);
        Ok(())
    }

    /// M times `direction`, in two passes.
    fn times(&self, meats: &[Meat], direction: &[f64]) -> Result<Vec<f64>> {
        let (frame, mut pulls) = (self.frame, zeroed_vec(self.values.len())?);
        let mut moved = frame.predictors(direction)?;
        moved.iter_mut().zip(self.values).for_each(|(moved, score)| *moved *= score);
        for &(groups, multiple) in meats {
            let sums =
                groups.map(|groups| groups.sums(frame.design, |row| moved[row])).transpose()?;
            for (row, pull) in pulls.iter_mut().enumerate() {
                *pull += multiple
                    * groups
                        .zip(sums.as_ref())
                        .map_or(moved[row], |(groups, sums)| sums[groups.codes[row] as usize]);
            }
        }
        // The map multiplies each row's weight and response, whatever their signs.
        let scores = Weights { values: self.values.into(), ..self.weights.borrowed() };
        let (map, origin) =
            (Fixed { weights: &scores, response: Some(&pulls) }, &vec![0.0; direction.len()]);
        let totals = frame
            .evaluate(&map, [origin, origin], Wants::Totals, &mut SweepRoom::default())?
            .totals;
        Ok([totals.gradient(), &[totals.scalars().score]].concat())
    }

    /// Each group's sum of the scores in each level that it has. A level's single rows act as one group.
    fn by_level(&self, groups: Option<&Groups>) -> Result<Vec<(usize, usize, f64)>> {
        let design = self.frame.design;
        let Some(levels) = design.local().levels() else { return Ok(Vec::new()) };
        let Some(groups) = groups else {
            let squares = design.sum(levels.sums(|row| self.values[row].powi(2))?)?;
            return Ok(squares
                .into_iter()
                .enumerate()
                .map(|(level, sum)| (level, level, sum.sqrt()))
                .collect());
        };
        let cells = groups.crossed(design, &self.weights.values, (levels.codes, levels.count))?;
        let sums = cells.sums(design, |row| self.values[row])?.into_iter().enumerate();
        Ok(sums
            .map(|(cell, sum)| {
                (cells.key(cell) / levels.count, cells.key(cell) % levels.count, sum)
            })
            .collect())
    }
}
