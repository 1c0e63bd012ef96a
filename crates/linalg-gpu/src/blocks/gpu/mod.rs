//! Blocks on the device. Each operation is one walk over the dense columns' panels, with the index of
//! the same rows beside each.

mod index;
mod launch;
mod placement;

pub(super) use placement::{Index, place};

use super::gram::{Moments, Sums};
use crate::design::OnDevice;
use crate::design::panel::PanelView;
use crate::gram::add_panel_gram;
use crate::matrix::{download_matrix, zeros};
use crate::sweep::{self, Beside, Sweep, SweepRoom, Swept, Wants};
use crate::{Design, Result, matvec};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Operand, Scratch, Staged, Storage};
use launch::OnPanel;
use placement::Kept;
use std::ops::Range;

/// How much of a panel's index an operation reads.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Rows,
    Slots,
    Pairs,
}

impl Index {
    /// Lends `work` the index of the panel that has these `rows`, uploaded if it is not resident.
    fn with_panel(
        &self,
        call: &Call,
        rows: &Range<usize>,
        reach: Reach,
        work: impl FnOnce(&OnPanel) -> Result<()>,
    ) -> Result<()> {
        let (layout, kept) = &self.panels[rows.start / self.step];
        let ends = layout.ends[reach as usize];
        let (words, numbers) = match kept {
            Kept::Resident(words, numbers) => {
                (Staged::InPlace(words.slice()), Staged::InPlace(numbers.slice()))
            }
            Kept::Streamed(words, numbers) => (
                Staged::Copied(call.scratch_from(&words[..ends[0]])?),
                Staged::Copied(call.scratch_from(&numbers[..ends[1]])?),
            ),
        };
        let (words, numbers, sparse_slots) =
            (words.slice(), numbers.slice(), self.sparse_slots.clone());
        work(&OnPanel { call, layout, words, numbers, rows: rows.len(), sparse_slots })
    }
}

fn zeroed<'c>(call: &'c Call, len: usize) -> Result<Scratch<'c, f64>> {
    let mut scratch = call.scratch(len)?;
    call.fill_zero(scratch.slice_mut()).map(|()| scratch)
}

fn to_host(call: &Call, values: &Scratch<f64>) -> Result<Vec<f64>> {
    let mut copy = zeroed_vec(values.slice().len())?;
    call.download(values.slice(), &mut copy).map(|()| copy)
}

/// Whether every entry of the product is finite.
pub(super) fn mul(
    call: &Call,
    x: OnDevice,
    index: &Index,
    (of_slots, of_dense, constant): (&[f64], &[f64], f64),
    out: &mut Storage<f64>,
) -> Result<bool> {
    let (of_slots, of_dense) = (call.scratch_from(of_slots)?, call.scratch_from(of_dense)?);
    let mut non_finite = call.mapped_output(1)?;
    let flag = non_finite.slice_mut();
    for run in x.runs() {
        out.write_on_device(call, run.clone(), |product| {
            x.for_each_panel_in(run.clone(), call, |rows, view| {
                let part = product.range_mut(rows.start - run.start..rows.end - run.start);
                matvec::gpu::mul(call, view, x.shift, of_dense.slice(), part, flag)?;
                index.with_panel(call, &rows, Reach::Rows, |panel| {
                    panel.add_products((of_slots.slice(), constant), part, flag)
                })
            })
        })?;
    }
    Ok(non_finite.read()? == [0])
}

/// The sums for the slots, and for the dense columns.
pub(super) fn transpose_mul(
    call: &Call,
    x: OnDevice,
    index: &Index,
    v: &Operand<f64>,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let slots = index.sparse_slots.end;
    let (mut sums, mut flag) = (zeroed(call, slots + x.columns())?, call.scratch(1)?);
    x.for_each_panel(call, |rows, view| {
        let ((of_slots, of_dense), v) =
            (sums.slice_mut().split_at_mut(slots), v.stage(call, rows.clone(), false)?);
        matvec::gpu::add_transpose_mul(
            call,
            view,
            x.shift,
            v.slice(),
            of_dense,
            true,
            flag.slice_mut(),
        )?;
        index
            .with_panel(call, &rows, Reach::Slots, |panel| panel.add_slot_sums(v.slice(), of_slots))
    })?;
    let mut of_slots = to_host(call, &sums)?;
    let of_dense = of_slots.split_off(slots);
    Ok((of_slots, of_dense))
}

/// [`Sums`] that the device is forming.
struct Forming<'a> {
    call: &'a Call<'a>,
    index: &'a Index,
    shift: &'a DeviceSlice<f64>,
    /// `Slots` leaves out the dense columns too.
    reach: Reach,
    pitch: usize,
    moments: Scratch<'a, f64>,
    cells: Scratch<'a, f64>,
}

impl<'a> Forming<'a> {
    fn new(call: &'a Call, x: OnDevice<'a>, index: &'a Index, reach: Reach) -> Result<Self> {
        let (columns, cells) =
            if reach == Reach::Pairs { (x.columns(), index.triangle.end) } else { (0, 0) };
        let (pitch, shift) = (Moments::pitch(columns), x.shift.unwrap_or(DeviceSlice::empty()));
        let (moments, cells) =
            (zeroed(call, index.sparse_slots.end * pitch)?, zeroed(call, cells)?);
        Ok(Self { call, index, shift, reach, pitch, moments, cells })
    }

    fn add(
        &mut self,
        panel: &OnPanel,
        view: PanelView,
        vectors @ [_, weights]: [&DeviceSlice<f64>; 2],
    ) -> Result<()> {
        let is_whole = self.reach == Reach::Pairs;
        panel.add_moments(
            vectors,
            is_whole.then_some((view, self.shift)),
            self.moments.slice_mut(),
        )?;
        if is_whole {
            panel.add_pairs(weights, self.cells.slice_mut(), self.index.triangle.clone())
        } else {
            Ok(())
        }
    }

    fn finish(self) -> Result<Sums> {
        let moments = Moments { sums: to_host(self.call, &self.moments)?, pitch: self.pitch };
        Ok(Sums { moments, cells: to_host(self.call, &self.cells)? })
    }
}

/// The Gram of the dense columns, and every other sum.
pub(super) fn weighted_sums(
    call: &Call,
    x: OnDevice,
    index: &Index,
    weights: &Operand<f64>,
) -> Result<(Mat<f64>, Sums)> {
    let (k, mut sums) = (x.columns(), Forming::new(call, x, index, Reach::Pairs)?);
    let (mut gram, mut flag, mut copy) = (call.scratch(k * k)?, call.scratch(1)?, zeros(k, k)?);
    x.for_each_panel(call, |rows, view| {
        let weights = weights.stage(call, rows.clone(), false)?;
        add_panel_gram(
            call,
            view,
            x.shift,
            weights.slice(),
            gram.slice_mut(),
            rows.start > 0,
            flag.slice_mut(),
        )?;
        index.with_panel(call, &rows, Reach::Pairs, |panel| {
            sums.add(panel, view, [DeviceSlice::empty(), weights.slice()])
        })
    })?;
    download_matrix(call, gram.slice(), copy.as_mut())?;
    Ok((copy, sums.finish()?))
}

/// The dense columns' `sweep`, with `table` for the slots' coefficients and steps.
pub(super) fn sweep(
    call: &Call,
    (dense, x, index): (&Design, OnDevice, &Index),
    table: &[[f64; 2]],
    sweep: Sweep,
    room: &mut SweepRoom,
) -> Result<(Swept, Sums)> {
    let reach = if matches!(sweep.wants, Wants::Gram) { Reach::Pairs } else { Reach::Slots };
    let (table, mut sums) = (call.scratch_from(table)?, Forming::new(call, x, index, reach)?);
    let beside: Beside = &mut |(rows, view), [scores, weights], map| {
        index.with_panel(call, &rows, reach, |panel| {
            panel.both_products(table.slice(), [&mut *scores, &mut *weights])?;
            map([&mut *scores, &mut *weights])?;
            sums.add(panel, view, [scores, weights])
        })
    };
    let swept = sweep::on_device(call, (dense, x), sweep, room, Some(beside))?;
    Ok((swept, sums.finish()?))
}
