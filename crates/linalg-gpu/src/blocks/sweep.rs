//! A sweep of blocks. The dense columns' own sweep maps the rows, with the indexed columns' products
//! added in. Their sums follow from the scores and weights that it leaves.

use super::cpu::{self, Also};
use super::gram::{Moments, Sums};
use super::indexed::Indexed;
use super::{Blocks, gpu};
use crate::Result;
use crate::design::OnHost;
use crate::sweep::{self, Hessian, RowMap, Scalars, Sweep, SweepRoom, Swept, Totals, Wants};
use gramlin_core::internal::zeroed_vec;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

impl Blocks<'_> {
    /// Whether [`Self::sweep`] takes this `map`: on a GPU it must have kernels, and only the dense
    /// columns may be shifted.
    pub(crate) fn can_sweep(&self, map: &dyn RowMap) -> bool {
        (self.index.is_none() || map.on_device().is_some()) && self.correction().is_none()
    }

    pub(crate) fn sweep(&self, whole: Sweep, room: &mut SweepRoom) -> Result<Swept> {
        let (p, levels) = (self.ncols(), self.slots_set_aside());
        let (mut table, mut dense) =
            (zeroed_vec::<[f64; 2]>(self.indexed.slots())?, [Vec::new(), Vec::new()]);
        for (side, vector) in [whole.coefficients, whole.step].into_iter().enumerate() {
            let mut of_slots;
            (of_slots, dense[side]) = self.spread(&vector[..p])?;
            of_slots[levels.clone()].copy_from_slice(&vector[p..]);
            table.iter_mut().zip(of_slots).for_each(|(to, from)| to[side] = from);
        }
        let forms_gram = matches!(whole.wants, Wants::Gram | Wants::Step(_));
        let wants = if forms_gram { Wants::Gram } else { whole.wants };
        let of_dense = Sweep { map: whole.map, coefficients: &dense[0], step: &dense[1], wants };

        // Either twin may write it, and the CPU's runs after the GPU's has failed.
        let room = RefCell::new(room);
        let on_host = |x: OnHost| self.sweep_on_host(x, &table, of_dense, &mut room.borrow_mut());
        let (Swept { totals, hessian, .. }, sums) =
            self.run("sweep", on_host, |call, x, index| {
                gpu::sweep(call, (&self.dense, x, index), &table, of_dense, &mut room.borrow_mut())
            })?;

        let of_all = |at: usize, of_dense: &[f64]| {
            let of_slot = |slot: usize| sums.moments.of(slot)[at];
            let mut all = self.collect(of_slot, |j| of_dense[j]);
            all.extend(levels.clone().map(of_slot));
            all
        };
        let (gradient, border) =
            (of_all(Moments::SCORE, totals.gradient()), of_all(Moments::WEIGHT, totals.border()));
        let totals = Totals::new(totals.scalars(), &gradient, &border);
        Ok(match hessian {
            Hessian::Gram(dense) if totals.is_finite() => Swept {
                totals,
                hessian: Hessian::Gram(self.assemble(&dense, &sums)?),
                coupling: self.coupling(&sums)?,
            },
            _ => Swept::new(totals, Hessian::Unformed),
        })
    }

    fn sweep_on_host(
        &self,
        x: OnHost,
        table: &[[f64; 2]],
        sweep: Sweep,
        room: &mut SweepRoom,
    ) -> Result<(Swept, Sums)> {
        let mut scores = room.take_spare(self.indexed.rows)?;
        const { assert!(align_of::<AtomicU64>() == align_of::<f64>()) };
        // SAFETY: the types have one size and alignment, any bits suit both, and the borrow is unique.
        let shared = unsafe { &*(std::ptr::from_mut::<[f64]>(&mut scores) as *const [AtomicU64]) };
        let map = &WithIndexed { map: sweep.map, indexed: &self.indexed, table, scores: shared };
        let swept = sweep::on_host(self.threads(), x, Sweep { map, ..sweep }, room)?;
        let (x, also) = match swept.hessian {
            Hessian::Gram(_) if swept.totals.is_finite() => (x, Also::Pairs),
            _ => (OnHost { x: x.x.get(.., ..0), shift: None }, Also::Nothing),
        };
        let sums = cpu::sums(
            self.threads(),
            &self.indexed,
            x,
            (Some(&scores), room.host_weights(scores.len())?),
            also,
        )?;
        room.put_spare(scores);
        Ok((swept, sums))
    }
}

/// A map of the dense columns' products alone.
struct WithIndexed<'a> {
    map: &'a dyn RowMap,
    indexed: &'a Indexed<'a>,
    /// For each slot, its coefficient and its step.
    table: &'a [[f64; 2]],
    /// Several tasks may map one row, and store the same bits.
    scores: &'a [AtomicU64],
}

impl RowMap for WithIndexed<'_> {
    fn apply(&self, rows: Range<usize>, [scores, weights]: [&mut [f64]; 2], scalars: &mut Scalars) {
        self.indexed.for_each_entry(rows.clone(), |row, slot, value| {
            let [coefficient, step] = self.table[slot];
            scores[row - rows.start] += value * coefficient;
            weights[row - rows.start] += value * step;
        });
        self.map.apply(rows.clone(), [scores, weights], scalars);
        self.scores[rows]
            .iter()
            .zip(scores)
            .for_each(|(kept, score)| kept.store(score.to_bits(), Relaxed));
    }
}
