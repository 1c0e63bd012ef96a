//! The Schur complement as an operator.
//!
//! In the sparse lane rows go in bands: one pass over a band's rows leaves a short message from
//! each, and one over the tiles collects the messages while they are in the cache.

use super::aligned::Aligned;
use super::framed::Privates;
use super::rows::{Eliminate, Factor, Message};
use super::tasks::{self, Pass};
use super::tiles::{Band, Border, Collect};
use crate::damping::Shifts;
use crate::packed::{Gradients, Lane, Packed, Pattern};
use crate::schur::cpu::Operands;
use crate::shares::Shares;
use crate::{Result, Ridges};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What the second pass reads of a band, for each thread and at most.
const BAND_ENTRIES_A_THREAD: usize = 1 << 18;
const MAX_BAND_ENTRIES: usize = 1 << 22;

pub(crate) struct Operator<'a> {
    threads: &'a Threads,
    pub packed: &'a Packed,
    pub shifts: &'a Shifts,
    pub ridges: Ridges,
    /// Each row's factor, at the place of its D.
    pub factors: Cow<'a, [f64]>,
    band_rows: usize,
    /// For each band and then the end, where each tile's uses start.
    band_uses: Vec<u32>,
    messages: Aligned,
    /// For the framed lane's product.
    shares: Shares,
    /// The multiply-adds of a pass over all rows.
    row_work: usize,
}

impl<'a> Operator<'a> {
    /// It allocates when it first needs to.
    pub fn new(threads: &'a Threads, packed: &'a Packed, shifts: &'a Shifts) -> Self {
        let Packed { pattern, values, .. } = packed;
        let (rows, channels) = (pattern.rows.len(), pattern.lane.channels());
        let row_work = values.terms.len().saturating_mul(channels.max(1));
        // Each band walks over all of β, so it is never much smaller than that.
        let band_entries = (BAND_ENTRIES_A_THREAD * threads.count())
            .min(MAX_BAND_ENTRIES)
            .max(2 * pattern.beta_dim);
        Self {
            threads,
            packed,
            shifts,
            ridges: Ridges::default(),
            factors: Cow::Borrowed(&[]),
            band_rows: (band_entries / (channels + values.terms.len() / rows.max(1) + 1)).max(1),
            band_uses: Vec::new(),
            messages: Aligned::default(),
            shares: Shares::default(),
            row_work: row_work.saturating_add(values.jacobians.len() + values.row_blocks.len()),
        }
    }

    /// Factors the row blocks, and gives the first that is not positive definite.
    pub fn factor(&mut self, ridges: Ridges) -> Result<Option<usize>> {
        self.ridges = ridges;
        let (packed, failed) = (self.packed, &AtomicUsize::new(usize::MAX));
        if let Cow::Borrowed(_) = self.factors {
            self.factors = Cow::Owned(zeroed_vec(packed.values.row_blocks.len())?);
        }
        let pass = Factor { packed, shifts: &self.shifts.rows, ridge: ridges.t, failed };
        let (rows, work) = (0..packed.pattern.rows.len(), 16 * self.factors.len());
        tasks::run(self.threads, &pass, rows, work, self.factors.to_mut())?;
        Ok(Some(failed.load(Ordering::Relaxed)).filter(|&row| row != usize::MAX))
    }

    /// What S is formed from.
    pub fn operands(&self) -> Operands<'_> {
        let (packed, factors, shifts) = (self.packed, &self.factors[..], &self.shifts.beta[..]);
        Operands { packed, factors, shifts, ridge: self.ridges.beta }
    }

    /// y = Sx.
    pub fn multiply(&mut self, x: &[f64], y: &mut [f64]) -> Result<()> {
        let (packed, shifts, ridge) = (self.packed, &self.shifts.beta[..], self.ridges.beta);
        let width = packed.pattern.beta_dim / packed.pattern.tiles.len().max(1);
        let work = packed.values.couplings.len().saturating_mul(width / 4 + 1);
        let border = Border { packed, shifts, ridge, x };
        self.over_tiles(&border, work + packed.values.frames.len(), y)?;
        self.add_coupling(Some(x), None, y)
    }

    /// b = −g_β + Σ BᵀA⁻¹g.
    pub fn right_hand_side(&mut self, gradients: &Gradients, b: &mut [f64]) -> Result<()> {
        b.copy_from_slice(&gradients.beta);
        self.add_coupling(None, Some(&gradients.rows), b)?;
        b.iter_mut().for_each(|entry| *entry = -*entry);
        Ok(())
    }

    /// t = −A⁻¹(g + Bβ).
    pub fn back_substitute(&self, gradients: &Gradients, beta: &[f64]) -> Result<Vec<f64>> {
        let (packed, factors, pattern) = (self.packed, &self.factors[..], &self.packed.pattern);
        let (x, gradient) = (Some(beta), Some(&gradients.rows[..]));
        let mut t = zeroed_vec(pattern.private_dim)?;
        if pattern.lane == Lane::Framed {
            Privates { packed, factors, x, gradient }.write(self.threads, &mut t)?;
        } else {
            let pass = Eliminate { packed, factors, x, gradient, message: Message::Private };
            tasks::run(self.threads, &pass, 0..pattern.rows.len(), self.row_work, &mut t)?;
        }
        Ok(t)
    }

    /// y −= Σ BᵀA⁻¹(g + Bx).
    fn add_coupling(
        &mut self,
        x: Option<&[f64]>,
        gradient: Option<&[f64]>,
        y: &mut [f64],
    ) -> Result<()> {
        let Lane::Sparse { channels } = self.packed.pattern.lane else {
            let privates = Privates { packed: self.packed, factors: &self.factors, x, gradient };
            return privates.scatter(self.threads, &mut self.shares, y);
        };
        for rows in self.bands()? {
            let work = self.send(rows.clone(), x, gradient, Message::Channels(channels))?;
            self.over_tiles(&Collect(self.band(rows)), work, y)?;
        }
        Ok(())
    }

    pub(super) fn bands(&mut self) -> Result<impl Iterator<Item = Range<usize>> + use<>> {
        let pattern = &self.packed.pattern;
        let (rows, len) = (pattern.rows.len(), self.band_rows);
        if self.band_uses.is_empty() {
            self.messages = Aligned::zeros(len.min(rows) * pattern.lane.channels())?;
            self.band_uses = band_uses(pattern, len)?;
        }
        Ok((0..rows).step_by(len).map(move |first| first..rows.min(first + len)))
    }

    /// Has `rows` leave their messages, and gives the work that it took.
    pub(super) fn send(
        &mut self,
        rows: Range<usize>,
        x: Option<&[f64]>,
        gradient: Option<&[f64]>,
        message: Message,
    ) -> Result<usize> {
        let pass = Eliminate { packed: self.packed, factors: &self.factors, x, gradient, message };
        let work = self.work_of(&rows);
        tasks::run(self.threads, &pass, rows, work, &mut self.messages)?;
        Ok(work)
    }

    pub(super) fn work_of(&self, rows: &Range<usize>) -> usize {
        (self.row_work / self.packed.pattern.rows.len().max(1)).saturating_mul(rows.len())
    }

    /// `rows` with the messages that they left last.
    pub(super) fn band(&self, rows: Range<usize>) -> Band<'_> {
        let tiles = self.packed.pattern.tiles.len();
        let (starts, ends) =
            self.band_uses[rows.start / self.band_rows * tiles..][..2 * tiles].split_at(tiles);
        Band { packed: self.packed, first_row: rows.start, starts, ends, messages: &self.messages }
    }

    pub(super) fn over_tiles(
        &self,
        pass: &impl Pass,
        work: usize,
        output: &mut [f64],
    ) -> Result<()> {
        tasks::run(self.threads, pass, 0..self.packed.pattern.tiles.len(), work, output)
    }
}

fn band_uses(pattern: &Pattern, band_rows: usize) -> Result<Vec<u32>> {
    let (rows, tiles) = (pattern.rows.len(), pattern.tiles.len());
    let mut starts = zeroed_vec((rows.div_ceil(band_rows) + 1) * tiles)?;
    starts[..tiles].copy_from_slice(&pattern.use_starts[..tiles]);
    for (band, first) in (0..rows).step_by(band_rows).enumerate() {
        let (own, next) = starts[band * tiles..][..2 * tiles].split_at_mut(tiles);
        next.copy_from_slice(own);
        let terms =
            [first, rows.min(first + band_rows)].map(|row| pattern.term_starts[row] as usize);
        pattern.terms[terms[0]..terms[1]].iter().for_each(|term| next[term.tile as usize] += 1);
    }
    Ok(starts)
}
