//! A batch with operands on the host, taken through the card in pieces.
//!
//! A piece's results reach the caller's memory only when all of them have arrived. So after a failure
//! each system on the host is either finished or untouched, and the CPU can take over.

use super::checked::{Checked, Progress};
use super::operand::Home;
use super::repack::{self, Grid};
use super::request::role;
use super::{Operand, Twins};
use gramlin_core::internal::{is_device_failure, zeroed_vec};
use gramlin_core::{Error, Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Pipeline, Sender, Stages};
use std::marker::PhantomData;
use std::ops::Range;

/// A piece has a system for each multiprocessor, within these sizes. Smaller ones would be bound by
/// the driver's calls, and larger ones by the time that it takes to pin memory.
const MIN_PIECE_BYTES: usize = 4 << 20;
const MAX_PIECE_BYTES: usize = 64 << 20;
const ALIGNMENT: usize = 256;
const WORD: usize = size_of::<u32>();

/// # Safety
/// As [`super::Request::run`], and every operand must be on the host or on the call's device.
pub(super) unsafe fn run<T: Scalar>(
    call: &Call,
    batch: &Checked,
    twins: &impl Twins<T>,
    progress: &mut Progress,
) -> Result<()> {
    let is_resident = |operand: &Operand| operand.gpu().is_some();
    let downloaded = download_mask(call, batch)?;
    let mask = downloaded.as_deref().or(batch.host_mask());
    // Operands on the device fix each system's position. Without any, skipped systems stay behind.
    let gathers = !batch.operands[..role::MASK].iter().flatten().any(is_resident);
    let listed = mask.filter(|mask| gathers && mask.contains(&0)).map(list_active).transpose()?;
    let crosses = std::array::from_fn(|role| {
        let operand = batch.operands[role].as_ref().filter(|operand| !is_resident(operand));
        operand.filter(|operand| operand.shape.elements > 0 && !(role == role::MASK && gathers))
    });
    let mut flow = Flow {
        call,
        batch,
        twins,
        crosses,
        kept: mask.filter(|_| !gathers),
        sends_mask: !gathers,
        listed: listed.as_deref(),
        steps: 0..listed.as_ref().map_or(batch.systems, Vec::len),
        piece_systems: 1,
        has_launched: false,
        progress,
        scalar: PhantomData,
    };

    let writes_on_device =
        batch.present().any(|operand| operand.is_written && is_resident(operand));
    let mut slots = Pipeline::FULL_DEPTH;
    flow.piece_systems = flow.first_piece_size();
    loop {
        let pieces = flow.steps.len().div_ceil(flow.piece_systems);
        let shape = Pipeline { pieces, slot_bytes: flow.codes(flow.piece_systems).end, slots };
        let error = match call.pipeline(shape, &mut flow) {
            Ok(()) => break,
            Err(error) => error,
        };
        // Smaller pieces may fit, but what was done in place on the device cannot be done again.
        let is_short = matches!(error, Error::OutOfMemory { .. }) && is_device_failure(&error);
        match (flow.piece_systems, slots) {
            _ if !is_short || (flow.has_launched && writes_on_device) => return Err(error),
            (1, 1) => return Err(error),
            (1, _) => slots = 1,
            (systems, _) => flow.piece_systems = systems.div_ceil(2),
        }
        let done = flow.progress.done;
        flow.steps.start = flow.listed.map_or(done, |list| list.partition_point(|&s| s < done));
    }
    progress.done = batch.systems;
    Ok(())
}

/// A mask on the device, when the host must know which of its systems to overwrite.
fn download_mask(call: &Call, batch: &Checked) -> Result<Option<Vec<u8>>> {
    let writes_on_host =
        batch.present().any(|operand| operand.is_written && operand.gpu().is_none());
    match batch.operands[role::MASK].as_ref().map(|mask| &mask.home) {
        Some(&Home::Device { slice, .. }) if writes_on_host => {
            let mut mask = zeroed_vec(slice.len())?;
            call.download(slice, &mut mask).map(|()| Some(mask))
        }
        _ => Ok(None),
    }
}

fn list_active(mask: &[u8]) -> Result<Vec<usize>> {
    let active = || (0..mask.len()).filter(|&system| mask[system] != 0);
    let mut list = zeroed_vec(active().count())?;
    list.iter_mut().zip(active()).for_each(|(entry, system)| *entry = system);
    Ok(list)
}

/// A slot holds the operands that cross, by role, then the word that tells of a failure, then the codes.
struct Flow<'a, T, W> {
    call: &'a Call<'a>,
    batch: &'a Checked<'a>,
    twins: &'a W,
    crosses: [Option<&'a Operand<'a>>; role::COUNT],
    /// Where skipped systems cross as well, the mask that says whose results to keep.
    kept: Option<&'a [u8]>,
    sends_mask: bool,
    /// Where only some systems cross, the system at each step. Otherwise step k is system k.
    listed: Option<&'a [usize]>,
    /// The steps that the pipeline is to take.
    steps: Range<usize>,
    piece_systems: usize,
    has_launched: bool,
    progress: &'a mut Progress,
    scalar: PhantomData<T>,
}

fn system_at(listed: Option<&[usize]>, step: usize) -> usize {
    listed.map_or(step, |list| list[step])
}

impl<'a, T, W> Flow<'a, T, W> {
    fn first_piece_size(&self) -> usize {
        let system_bytes = WORD + self.crossing().map(|(_, o)| o.bytes_per_system()).sum::<usize>();
        let wave = system_bytes.saturating_mul(self.call.card().multiprocessors() as usize);
        // Half of the limit is left to the caller's vectors and the twin's scratch.
        let share = self.call.gpu().memory_limit() / (2 * Pipeline::FULL_DEPTH);
        let bytes = wave.clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES).min(share);
        (bytes / system_bytes).min(self.steps.len()).max(1)
    }

    fn crossing(&self) -> impl Iterator<Item = (usize, &'a Operand<'a>)> + use<'a, T, W> {
        self.crosses.into_iter().enumerate().filter_map(|(role, operand)| Some((role, operand?)))
    }

    fn steps_of(&self, piece: usize) -> Range<usize> {
        let start = self.steps.start + piece * self.piece_systems;
        start..self.steps.end.min(start + self.piece_systems)
    }

    fn offset(&self, role: usize) -> usize {
        let bytes = |operand: &&Operand| operand.bytes_per_system() * self.piece_systems;
        self.crosses[..role].iter().flatten().map(|o| bytes(o).next_multiple_of(ALIGNMENT)).sum()
    }

    fn part(&self, role: usize, operand: &Operand, systems: usize) -> Range<usize> {
        self.offset(role)..self.offset(role) + operand.bytes_per_system() * systems
    }

    fn any_failed(&self) -> Range<usize> {
        self.offset(role::COUNT)..self.offset(role::COUNT) + WORD
    }

    fn codes(&self, systems: usize) -> Range<usize> {
        let start = self.offset(role::COUNT) + ALIGNMENT;
        start..start + WORD * systems
    }
}

/// The caller's operand, and a piece of `systems` of it that is staged at `address`.
fn grids(operand: &Operand, address: *mut u8, systems: usize) -> (Grid, Grid) {
    let whole = Grid { address: operand.address_of(0), shape: operand.shape, width: operand.width };
    (whole, Grid { address, shape: operand.shape.dense(systems), ..whole })
}

impl<'a, T: Scalar, W: Twins<T>> Stages<'a> for Flow<'a, T, W> {
    fn send(&mut self, piece: usize, sender: &mut Sender<'_, 'a>) -> Result<()> {
        let (steps, listed) = (self.steps_of(piece), self.listed);
        let (first, systems) = (steps.start, steps.len());
        for (role, operand) in self.crossing().filter(|(_, operand)| operand.is_read) {
            let part = self.part(role, operand, systems);
            let is_pinned = matches!(&operand.home, Home::Host { pinned_by: Some(gpu), .. } if gpu == self.call.gpu());
            if is_pinned && listed.is_none() && operand.shape == operand.shape.dense(systems) {
                // SAFETY: the piece is one range of the operand, which is next written when the
                // piece is received.
                let bytes =
                    unsafe { std::slice::from_raw_parts(operand.address_of(first), part.len()) };
                sender.direct(part.start, bytes)?;
            } else {
                sender.stage(part, |mirror| {
                    let (whole, staged) = grids(operand, mirror.as_mut_ptr(), systems);
                    let route = |k| Some([k, system_at(listed, first + k)]);
                    // SAFETY: the part holds `systems`, and each step is a system of the batch.
                    unsafe { repack::copy(self.call.threads(), &staged, &whole, systems, route) }
                })?;
            }
        }
        Ok(())
    }

    fn work(&mut self, piece: usize, slot: &mut DeviceSlice<u8>) -> Result<()> {
        let steps = self.steps_of(piece);
        let (operands, status) = slot.split_at_mut(self.any_failed().start);
        let (first, len) = (operands.as_mut_ptr(), operands.len());
        let job = self.batch.job(steps.len(), |role, operand| match self.crosses[role] {
            _ if role == role::MASK && !self.sends_mask => None,
            Some(_) => {
                let part = self.part(role, operand, steps.len());
                assert!(part.end <= len);
                Some((first.wrapping_add(part.start), operand.shape.dense(steps.len())))
            }
            None => Some((operand.address_of(steps.start), operand.shape)),
        });
        let [any_failed, _, codes] = status.split_mut([WORD, ALIGNMENT - WORD, WORD * steps.len()]);
        self.call.fill_zero(any_failed)?;
        self.has_launched = true;
        // SAFETY: each operand is in the slot, or is those systems of a checked one on this device.
        unsafe { self.twins.gpu(self.call, &job, codes.cast_mut(), any_failed.cast_mut()) }
    }

    fn results(&self, piece: usize) -> impl Iterator<Item = Range<usize>> {
        let systems = self.steps_of(piece).len();
        let written = self.crossing().filter(|(_, operand)| operand.is_written);
        written
            .map(move |(role, operand)| self.part(role, operand, systems))
            .chain([self.any_failed()])
    }

    fn receive(&mut self, piece: usize, mirror: &[u8], slot: &DeviceSlice<u8>) -> Result<()> {
        let (steps, listed, kept) = (self.steps_of(piece), self.listed, self.kept);
        let system = |k| system_at(listed, steps.start + k);
        if mirror[self.any_failed()] != [0; WORD] {
            let codes = slot.range(self.codes(steps.len())).cast();
            self.progress.fetch_failures(self.call, codes, system)?;
        }
        for (role, operand) in self.crossing().filter(|(_, operand)| operand.is_written) {
            let part = &mirror[self.part(role, operand, steps.len())];
            let (whole, staged) = grids(operand, part.as_ptr().cast_mut(), steps.len());
            let route = |k| kept.is_none_or(|mask| mask[system(k)] != 0).then(|| [system(k), k]);
            // SAFETY: the part holds the piece, whose steps are distinct systems of an operand that
            // was lent to be written.
            unsafe { repack::copy(self.call.threads(), &whole, &staged, steps.len(), route) }
        }
        self.progress.done = system(steps.len() - 1) + 1;
        Ok(())
    }
}
