//! The Schur complement as an operator.
//!
//! Applying Bᵀ would scatter, so rows go in bands: one pass over a band's rows leaves a short
//! message from each, and one over the tiles collects the messages while they are in the cache.

use super::aligned::Aligned;
use super::rows::{Eliminate, Factor, Message};
use super::tasks::{self, Pass};
use super::tiles::{Band, Border, Collect};
use crate::packed::{Lane, Packed, Pattern};
use crate::{Result, Ridges};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// What the second pass reads of a band, for each thread and at most.
const BAND_ENTRIES_A_THREAD: usize = 1 << 18;
const MAX_BAND_ENTRIES: usize = 1 << 22;

pub(super) struct Operator<'a> {
    pub threads: &'a Threads,
    pub packed: &'a Packed,
    pub ridges: Ridges,
    /// Each row's factor, at the place of its D.
    pub factors: Vec<f64>,
    band_rows: usize,
    /// For each band and then the end, where each tile's uses start.
    band_uses: Vec<u32>,
    messages: Aligned,
    /// The multiply-adds of a pass over all rows.
    row_work: usize,
}

impl<'a> Operator<'a> {
    pub fn new(threads: &'a Threads, packed: &'a Packed) -> Result<Self> {
        let Packed { pattern, values, .. } = packed;
        let rows = pattern.rows.len();
        let (channels, row_work) = match pattern.lane {
            Lane::Sparse { channels } => (channels, values.terms.len().saturating_mul(channels)),
            Lane::Framed => (0, values.terms.len()),
        };
        let row_work = row_work.saturating_add(values.jacobians.len() + values.row_blocks.len());
        // Each band walks over all of β, so it is never much smaller than that.
        let band_entries = (BAND_ENTRIES_A_THREAD * threads.count())
            .min(MAX_BAND_ENTRIES)
            .max(2 * pattern.beta_dim);
        let band_rows = (band_entries / (channels + values.terms.len() / rows.max(1) + 1)).max(1);
        let messages = match pattern.lane {
            Lane::Sparse { channels } => band_rows.min(rows) * channels,
            Lane::Framed => pattern.private_dim,
        };
        let (factors, messages) = (zeroed_vec(values.row_blocks.len())?, Aligned::zeros(messages)?);
        Ok(Self {
            threads,
            packed,
            ridges: Ridges::default(),
            factors,
            band_rows,
            band_uses: band_uses(pattern, band_rows)?,
            messages,
            row_work,
        })
    }

    /// Factors the row blocks, and gives the first that is not positive definite.
    pub fn factor(&mut self, ridges: Ridges) -> Result<Option<usize>> {
        self.ridges = ridges;
        let (packed, failed) = (self.packed, &AtomicUsize::new(usize::MAX));
        let (pass, work) = (Factor { packed, ridge: ridges.t, failed }, 16 * self.factors.len());
        tasks::run(self.threads, &pass, 0..packed.pattern.rows.len(), work, &mut self.factors)?;
        Ok(Some(failed.load(Ordering::Relaxed)).filter(|&row| row != usize::MAX))
    }

    /// y = Sx.
    pub fn multiply(&mut self, x: &[f64], y: &mut [f64]) -> Result<()> {
        let (packed, ridge) = (self.packed, self.ridges.beta);
        let width = packed.pattern.beta_dim / packed.pattern.tiles.len().max(1);
        let work = packed.values.couplings.len().saturating_mul(width / 4 + 1);
        self.over_tiles(&Border { packed, ridge, x }, work + packed.values.frames.len(), y)?;
        self.add_coupling(Some(x), y)
    }

    /// b = −g_β + Σ BᵀA⁻¹g.
    pub fn right_hand_side(&mut self, b: &mut [f64]) -> Result<()> {
        b.copy_from_slice(&self.packed.gradients.beta);
        self.add_coupling(None, b)?;
        b.iter_mut().for_each(|entry| *entry = -*entry);
        Ok(())
    }

    /// t = −A⁻¹(g + Bβ).
    pub fn back_substitute(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let Packed { pattern, gradients, .. } = self.packed;
        let (packed, factors, message) = (self.packed, &self.factors[..], Message::Private);
        let pass =
            Eliminate { packed, factors, x: Some(beta), gradient: Some(&gradients.rows), message };
        let mut t = zeroed_vec(pattern.private_dim)?;
        tasks::run(self.threads, &pass, 0..pattern.rows.len(), self.row_work, &mut t)?;
        Ok(t)
    }

    /// y −= Σ BᵀA⁻¹Bx, or with no x, y −= Σ BᵀA⁻¹g.
    fn add_coupling(&mut self, x: Option<&[f64]>, y: &mut [f64]) -> Result<()> {
        let packed = self.packed;
        let gradient = x.is_none().then_some(&packed.gradients.rows[..]);
        let message = match packed.pattern.lane {
            Lane::Sparse { channels } => Message::Channels(channels),
            Lane::Framed => Message::Private,
        };
        for rows in self.bands() {
            let work = self.send(rows.clone(), x, gradient, message)?;
            self.over_tiles(&Collect(self.band(rows)), work, y)?;
        }
        Ok(())
    }

    pub fn bands(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (rows, len) = (self.packed.pattern.rows.len(), self.band_rows);
        (0..rows).step_by(len).map(move |first| first..rows.min(first + len))
    }

    /// Has `rows` leave their messages, and gives the work that it took.
    pub fn send(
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

    pub fn work_of(&self, rows: &Range<usize>) -> usize {
        (self.row_work / self.packed.pattern.rows.len().max(1)).saturating_mul(rows.len())
    }

    /// `rows` with the messages that they left last.
    pub fn band(&self, rows: Range<usize>) -> Band<'_> {
        let tiles = self.packed.pattern.tiles.len();
        let (starts, ends) =
            self.band_uses[rows.start / self.band_rows * tiles..][..2 * tiles].split_at(tiles);
        Band { packed: self.packed, first_row: rows.start, starts, ends, messages: &self.messages }
    }

    pub fn over_tiles(&self, pass: &impl Pass, work: usize, output: &mut [f64]) -> Result<()> {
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
