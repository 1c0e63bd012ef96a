//! A design's rows on the host, a bounded run at a time, wherever the design lies.

use super::{Copies, Data, Design, Host, OnHost, Shift};
use crate::simd::{pieces, prefetch};
use crate::{Executor, Result};
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::ops::Range;
use std::sync::Arc;

/// The hardware does not foresee rows that are picked by their group, so they are fetched this early.
const ROWS_AHEAD: usize = 8;

/// Consecutive rows of a design, lent on the host.
#[derive(Clone, Copy)]
pub struct RowRun<'a>(OnHost<'a>);

impl<'a> RowRun<'a> {
    /// The `stored` rows less `shift`.
    pub fn new(stored: MatRef<'a, f64>, shift: Option<&'a [f64]>) -> Self {
        Self(OnHost { x: stored, shift })
    }

    pub(crate) fn stored(self) -> MatRef<'a, f64> {
        self.0.x
    }

    /// Overwrites `to` with these `rows` of the run.
    pub fn copy_to(self, rows: Range<usize>, to: MatMut<f64>) {
        OnHost { x: self.0.x.get(rows, ..), ..self.0 }.copy_shifted(to);
    }

    /// Adds each row, times its multiple, to its group's row of the row-major `sums`. Rows whose
    /// multiple is 0 are not read. Each thread takes some of the groups, so no bit depends on their number.
    pub fn add_to_groups(
        self,
        executor: &Executor,
        groups: &[u32],
        multiples: &[f64],
        sums: &mut [f64],
    ) {
        let (OnHost { x, shift }, p, threads) = (self.0, self.0.x.ncols(), executor.threads());
        if sums.is_empty() {
            return;
        }
        let no_shift = vec![0.0; p];
        let shift = shift.unwrap_or(&no_shift);
        let share = (sums.len() / p).div_ceil(threads.count().min(p));
        threads.for_each(sums.chunks_mut(share * p).enumerate(), |(task, sums)| {
            let place = |row: usize| (groups[row] as usize).wrapping_sub(task * share);
            // Listed with no branch, which could not be predicted.
            let (mut own, mut count) = (vec![0; groups.len()], 0);
            for (row, &multiple) in multiples.iter().enumerate() {
                own[count] = row;
                count += usize::from((place(row) < share) & (multiple != 0.0));
            }
            for (at, &row) in own[..count].iter().enumerate() {
                if let Some(&later) = own[..count].get(at + ROWS_AHEAD) {
                    for j in (0..p).step_by(8) {
                        prefetch(x.ptr_at(later, j));
                        prefetch(&raw const sums[place(later) * p + j]);
                    }
                }
                let (sums, multiple) =
                    (sums[place(row) * p..][..p].iter_mut().zip(shift), multiples[row]);
                let add = |((sum, shift), entry): ((&mut f64, &f64), &f64)| {
                    *sum += multiple * (entry - shift)
                };
                match x.row(row).try_as_row_major() {
                    Some(row) => sums.zip(row.as_slice()).for_each(add),
                    None => sums.zip(x.row(row).iter()).for_each(add),
                }
            }
        });
    }

    /// The run as a design that stays on the host, and works on the executor's threads.
    pub(crate) fn as_design(self, executor: &Executor) -> Design<'a> {
        let (x, placement) = (self.0.x, executor.placement_of_empty());
        let data =
            Data::new(executor.clone(), x.shape(), Copies::Host(Host::Borrowed(x)), placement);
        let shift =
            self.0.shift.map(|shift| Arc::new(Shift { host: shift.to_vec(), device: None }));
        Design { shift, ..Design::of(Arc::new(data)) }
    }
}

impl Design<'_> {
    /// Only if the host has no copy are the rows downloaded, into room for one run.
    pub(crate) fn for_each_host_run(
        &self,
        rows: Range<usize>,
        height: usize,
        mut visit: impl FnMut(Range<usize>, RowRun) -> Result<()>,
    ) -> Result<()> {
        let mut runs = pieces(rows.clone(), height);
        if let Some(blocks) = self.blocks() {
            let mut room = crate::matrix::zeros(height.min(rows.len()), self.ncols())?;
            return blocks.dense().lend_on_host(|dense| {
                runs.try_for_each(|run| {
                    blocks.expand(dense.x, run.clone(), 0, room.get_mut(..run.len(), ..));
                    visit(run.clone(), RowRun::new(room.get(..run.len(), ..), blocks.shift()))
                })
            });
        }
        let Copies::Device(panels, None) = &self.data.copies else {
            return self.lend_on_host(|OnHost { x, shift }| {
                runs.try_for_each(|run| visit(run.clone(), RowRun::new(x.get(run, ..), shift)))
            });
        };
        let stride = super::stride_for(panels.columns);
        let mut room = zeroed_vec(height.min(rows.len()) * stride)?;
        runs.try_for_each(|run| {
            let room = &mut room[..run.len() * stride];
            panels.gpu.enter("download", |call| {
                panels.cut(run.clone()).try_for_each(|rows| {
                    let to = &mut room[(rows.start - run.start) * stride..][..rows.len() * stride];
                    call.download(panels.hold(call, rows)?.view().data(), to)
                })
            })?;
            let x =
                MatRef::from_row_major_slice(room, run.len(), stride).subcols(0, panels.columns);
            visit(run, RowRun(self.on_host(x)))
        })
    }
}

impl OnHost<'_> {
    /// Overwrites `to`, of the same shape, with the rows less the shift.
    pub(crate) fn copy_shifted(self, mut to: MatMut<f64>) {
        to.copy_from(self.x);
        for (column, offset) in to.col_iter_mut().zip(self.shift.into_iter().flatten()) {
            column.iter_mut().for_each(|entry| *entry -= offset);
        }
    }
}
