//! The direct route on the CPU.

use super::{Plan, Run, SETTINGS, Sums};
use crate::attempt::Attempt;
use crate::memory::{collect, copy_of};
use crate::packed::{Lane, Packed};
use crate::pcg::cpu::HostSteps;
use crate::{Executor, Result, Ridges};
use faer::{MatMut, MatRef};
use gramlin_batched_lu::internal::whiten_on_host;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{factor_on_host, host_gram, lend_factor};
use gramlin_linalg_gpu::{CholeskyFactor, Penalty};

/// A thread lays out about this many entries of Y at a time.
const TASK_ENTRIES: usize = 1 << 15;

pub(crate) fn solve(executor: &Executor, packed: &Packed, ridges: Ridges) -> Result<Attempt> {
    let plan = super::plan(packed)?;
    let steps = HostSteps::new(executor.threads(), packed, SETTINGS)?;
    super::solve(packed, &plan, ridges, steps, || HostSums::new(executor, packed, &plan))
}

struct HostSums<'a> {
    executor: &'a Executor,
    packed: &'a Packed,
    plan: &'a Plan,
    sums: Vec<f64>,
    log_dets: Vec<f64>,
    /// Room for one run.
    y: Vec<f64>,
    blocks: Vec<f64>,
    ones: Vec<f64>,
    gram: Vec<f64>,
}

impl<'a> HostSums<'a> {
    fn new(executor: &'a Executor, packed: &'a Packed, plan: &'a Plan) -> Result<Self> {
        let (lines, block_entries) = plan.room();
        let mut ones = zeroed_vec(lines)?;
        ones.fill(1.0);
        Ok(Self {
            executor,
            packed,
            plan,
            sums: border(packed, plan.columns)?,
            log_dets: zeroed_vec(packed.pattern.rows.len())?,
            y: zeroed_vec(lines * plan.stride)?,
            blocks: zeroed_vec(block_entries)?,
            ones,
            gram: zeroed_vec(plan.columns.pow(2))?,
        })
    }
}

impl Sums for HostSums<'_> {
    fn eliminate(&mut self, run: &Run, row_ridge: f64) -> Result<()> {
        let (threads, packed, order) = (self.executor.threads(), self.packed, run.order);
        let Plan { columns, stride, .. } = *self.plan;
        let y = &mut self.y[..run.lines() * stride];
        let task_rows = TASK_ENTRIES.div_ceil(order * stride);
        threads.for_each(y.chunks_mut(task_rows * order * stride).enumerate(), |(task, y)| {
            for (index, lines) in y.chunks_mut(order * stride).enumerate() {
                lay_out(packed, run.rows.start + task * task_rows + index, stride, lines);
            }
        });
        let blocks = &mut self.blocks[..run.lines() * order];
        for (row, a) in
            packed.pattern.rows[run.rows.clone()].iter().zip(blocks.chunks_mut(order * order))
        {
            a.copy_from_slice(&packed.values.row_blocks[row.block_range()]);
            a.iter_mut().step_by(order + 1).for_each(|entry| *entry += row_ridge);
        }
        whiten_on_host(
            threads,
            (order, stride),
            [blocks, y, &mut self.log_dets[run.rows.clone()]],
        )?;

        let y = MatRef::from_row_major_slice_with_stride(y, run.lines(), columns, stride);
        let gram = MatMut::from_column_major_slice_mut(&mut self.gram, columns, columns);
        host_gram(threads, y, None, &self.ones[..run.lines()], gram)?;
        self.sums.iter_mut().zip(&self.gram).for_each(|(sum, term)| *sum -= term);
        Ok(())
    }

    fn read(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let k = self.packed.pattern.beta_dim;
        Ok((std::mem::take(&mut self.log_dets), copy_of(&self.sums[k * (k + 1)..][..k])?))
    }

    fn factor(&mut self, beta_ridge: f64) -> Result<(CholeskyFactor, Vec<f64>)> {
        let k = self.packed.pattern.beta_dim;
        let schur = MatRef::from_column_major_slice_with_stride(&self.sums, k, k, k + 1);
        let factor = factor_on_host(self.executor, schur, &Penalty::Ridge(beta_ridge))?;
        let roots = lend_factor(&factor, |lower| collect((0..k).map(|j| lower[(j, j)])))?;
        Ok((factor, roots))
    }

    fn solve(&mut self, factor: &CholeskyFactor, rhs: &[f64]) -> Result<Vec<f64>> {
        factor.solve(rhs)
    }
}

/// C in the leading part of a square of zeros, packed by columns.
fn border(packed: &Packed, order: usize) -> Result<Vec<f64>> {
    let (mut square, tiles) = (zeroed_vec(order * order)?, &packed.pattern.tiles);
    for (index, output) in tiles.iter().enumerate() {
        for blocks in packed.pattern.blocks_of(index).chunk_by(|a, b| a.input == b.input) {
            let input = &tiles[blocks[0].input as usize];
            let places = |(basis, channels)| {
                (0..basis).flat_map(move |l| (0..channels).map(move |c| [l, c]))
            };
            for (j, from) in input.range().zip(places(input.shape())) {
                let column = &mut square[j * order..][output.range()];
                for (entry, to) in column.iter_mut().zip(places(output.shape())) {
                    *entry = packed.border_entry(blocks, to, from);
                }
            }
        }
    }
    Ok(square)
}

/// Writes a row's [B g], with its zeros.
fn lay_out(packed: &Packed, index: usize, stride: usize, lines: &mut [f64]) {
    let Packed { pattern, values, gradients } = packed;
    lines.fill(0.0);
    for (i, (line, unknown)) in
        lines.chunks_mut(stride).zip(pattern.rows[index].range()).enumerate()
    {
        line[pattern.beta_dim] = gradients.rows[unknown];
        for term in pattern.terms_of(index) {
            let tile = &pattern.tiles[term.tile as usize];
            let (to, from) = (&mut line[tile.range()], &values.terms[term.values as usize..]);
            match pattern.lane {
                Lane::Framed => to.copy_from_slice(&from[i * tile.len()..][..tile.len()]),
                Lane::Sparse { channels } => {
                    let jacobian = &values.jacobians[unknown * channels..][..channels];
                    for (to, weight) in to.chunks_mut(channels).zip(from) {
                        to.iter_mut().zip(jacobian).for_each(|(to, entry)| *to = weight * entry);
                    }
                }
            }
        }
    }
}
