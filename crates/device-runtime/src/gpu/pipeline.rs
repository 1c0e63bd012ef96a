//! Host data that flows through the card in pieces: while one piece is worked on, the next is on its
//! way up and the last on its way down.
//!
//! A piece has a slot: a range of device memory, and a pinned mirror of it with the same offsets.

use super::lanes::{Event, Lanes};
use super::{Call, DeviceSlice, Lines, PinnedBlock};
use crate::Result;
use crate::driver::{RawHandle, Transfer};
use gramlin_core::internal::checked_size;
use std::marker::PhantomData;
use std::ops::Range;

const ALIGNMENT: usize = 256;

/// The shape of a run. It holds `slots · slot_bytes` each of device and of pinned memory.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    pub pieces: usize,
    /// Slots start at multiples of 256 bytes on both sides.
    pub slot_bytes: usize,
    /// How many pieces are under way at once, up to [`Self::FULL_DEPTH`].
    pub slots: usize,
}

impl Pipeline {
    /// A slot each for the upload, the work and the download.
    pub const FULL_DEPTH: usize = 3;
}

/// What happens to each piece. Each stage sees the pieces in ascending order.
///
/// `'data` is the life of host memory that is sent from where it lies.
pub trait Stages<'data> {
    /// Queues the piece's uploads.
    fn send(&mut self, piece: usize, sender: &mut Sender<'_, 'data>) -> Result<()>;

    /// Queues the piece's work on the call. It runs after the uploads, and in order with the
    /// call's other work.
    fn work(&mut self, piece: usize, slot: &mut DeviceSlice<u8>) -> Result<()>;

    /// The bytes of the slot that come back after the work.
    fn results(&self, _piece: usize) -> impl Iterator<Item = Range<usize>> {
        std::iter::empty()
    }

    /// Takes the results from `mirror`. The piece has run without a fault, and `slot` is still as
    /// its work left it.
    fn receive(&mut self, _piece: usize, _mirror: &[u8], _slot: &DeviceSlice<u8>) -> Result<()> {
        Ok(())
    }
}

/// Queues one piece's uploads. Parts are sent in ascending order of their place in the slot.
///
/// Its methods panic on a part that is out of order or out of bounds, which is a bug in gramlin.
pub struct Sender<'a, 'data> {
    call: &'a Call<'a>,
    stream: RawHandle,
    slot: Slot<'a>,
    /// The end of the last part: a queued copy may be reading the mirror before it.
    sent: usize,
    /// Invariant, so that nothing shorter-lived passes for `'data`.
    data: PhantomData<*mut &'data ()>,
}

impl<'data> Sender<'_, 'data> {
    /// Sends what `fill` writes in the mirror. It must write all of `part`.
    pub fn stage(&mut self, part: Range<usize>, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        self.claim(&part);
        let from = self.slot.mirror.wrapping_add(part.start);
        // SAFETY: the part lies in the mirror, which is initialised, and no queued copy touches it.
        fill(unsafe { std::slice::from_raw_parts_mut(from, part.len()) });
        // SAFETY: the part is not written again before the piece has been waited for.
        unsafe { self.upload(part, from) }
    }

    /// Sends pinned memory to `offset` from where it lies. Other memory is right too, but slow.
    pub fn direct(&mut self, offset: usize, pinned: &'data [u8]) -> Result<()> {
        let part = offset..offset + pinned.len();
        self.claim(&part);
        // SAFETY: `'data` outlives the pipeline, which waits for its copies.
        unsafe { self.upload(part, pinned.as_ptr()) }
    }

    /// Like [`Self::direct`], for memory with gaps.
    pub fn direct_lines(&mut self, offset: usize, pinned: Lines<'data>) -> Result<()> {
        let part = offset..offset + pinned.bytes();
        self.claim(&part);
        // SAFETY: `'data` outlives the pipeline, which waits for its copies.
        unsafe { self.call.queue_lines(self.stream, self.slot.device.range_mut(part), pinned) }
    }

    fn claim(&mut self, part: &Range<usize>) {
        let (sent, len) = (self.sent, self.slot.device.len());
        assert!(sent <= part.start && part.end <= len, "{part:?} is not within {sent}..{len}");
        self.sent = part.end;
    }

    /// # Safety
    /// `from` must hold the part's bytes, unchanged until the piece has been waited for.
    unsafe fn upload(&mut self, part: Range<usize>, from: *const u8) -> Result<()> {
        let to = self.slot.device.range_mut(part);
        let ends = Transfer::ToDevice { to: to.address_mut(), from };
        // SAFETY: the caller vouches for the source, and the slot outlives the run.
        unsafe { self.call.transfer_on(self.stream, ends, to.len()) }
    }
}

struct Slot<'a> {
    device: &'a mut DeviceSlice<u8>,
    mirror: *mut u8,
}

impl Call<'_> {
    /// Takes every piece through `stages`, with one wait for each.
    ///
    /// It allocates before the first stage, and only when it is larger than this thread's earlier
    /// runs. When it returns, on failure too, nothing that it queued is under way.
    pub fn pipeline<'data>(&self, shape: Pipeline, stages: &mut impl Stages<'data>) -> Result<()> {
        if shape.pieces == 0 {
            return Ok(());
        }
        let slots = shape.slots.min(shape.pieces).clamp(1, Pipeline::FULL_DEPTH);
        let what = "a pipeline's memory";
        let pitch = checked_size(what, shape.slot_bytes.max(1).div_ceil(ALIGNMENT), ALIGNMENT)?;
        let mut device = self.scratch::<u8>(checked_size(what, slots, pitch)?)?;
        let mut run = Run::new(self, slots > 1);
        let mirrors: *mut u8 = self.grow_pinned(&mut run.ring, slots * pitch)?.host();
        if slots > 1 && run.lanes.is_none() {
            run.lanes = Some(Lanes::new(self.context(), Pipeline::FULL_DEPTH)?);
        }
        let bytes_of = |piece: usize| {
            let start = piece % slots * pitch;
            (start..start + shape.slot_bytes, mirrors.wrapping_add(start))
        };

        // Work that is already queued may still be using the scratch.
        run.order(0, Lane::Work, Lane::Upload)?;
        for step in 0..shape.pieces + slots {
            if let Some(piece) = step.checked_sub(slots) {
                let (part, mirror) = bytes_of(piece);
                let slot = Slot { device: device.slice_mut().range_mut(part), mirror };
                run.finish(piece, piece % slots, slot, stages)?;
            }
            if step < shape.pieces {
                let (part, mirror) = bytes_of(step);
                let slot = Slot { device: device.slice_mut().range_mut(part), mirror };
                run.start(step, step % slots, slot, stages)?;
            }
        }
        run.is_complete = true;
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Lane {
    Upload,
    Work,
    Download,
}

/// A pipeline under way. With one slot nothing can overlap, so all lanes are the call's stream.
struct Run<'a> {
    call: &'a Call<'a>,
    ring: Option<PinnedBlock>,
    lanes: Option<Lanes>,
    overlaps: bool,
    is_complete: bool,
}

impl<'a> Run<'a> {
    fn new(call: &'a Call<'a>, overlaps: bool) -> Self {
        let mut workspace = call.workspace.borrow_mut();
        let (ring, lanes) = (workspace.ring.take(), workspace.lanes.take());
        Self { call, ring, lanes, overlaps, is_complete: false }
    }

    fn lanes(&self) -> Option<&Lanes> {
        self.lanes.as_ref().filter(|_| self.overlaps)
    }

    fn event(&self, index: usize) -> Option<&Event> {
        self.lanes().map(|lanes| &lanes.events[index])
    }

    fn stream(&self, lane: Lane) -> RawHandle {
        match (lane, self.lanes()) {
            (Lane::Upload, Some(lanes)) => lanes.upload.handle,
            (Lane::Download, Some(lanes)) => lanes.download.handle,
            _ => self.call.context().stream,
        }
    }

    fn order(&self, event: usize, first: Lane, second: Lane) -> Result<()> {
        let (first, second) = (self.stream(first), self.stream(second));
        // SAFETY: the streams live as long as the run.
        self.event(event).map_or(Ok(()), |event| unsafe { event.order(first, second) })
    }

    fn start<'data>(
        &self,
        piece: usize,
        event: usize,
        slot: Slot,
        stages: &mut impl Stages<'data>,
    ) -> Result<()> {
        let (call, stream) = (self.call, self.stream(Lane::Upload));
        let lent = Slot { device: slot.device, mirror: slot.mirror };
        stages.send(piece, &mut Sender { call, stream, slot: lent, sent: 0, data: PhantomData })?;
        self.order(event, Lane::Upload, Lane::Work)?;
        stages.work(piece, slot.device)?;
        self.order(event, Lane::Work, Lane::Download)?;
        let stream = self.stream(Lane::Download);
        for part in stages.results(piece) {
            let (to, from) = (slot.mirror.wrapping_add(part.start), slot.device.range(part));
            let ends = Transfer::ToHost { to, from: from.address() };
            // SAFETY: the part lies in the slot, whose mirror is not read before `finish` waits.
            unsafe { call.transfer_on(stream, ends, from.len()) }?;
        }
        // SAFETY: the stream lives as long as the run.
        self.event(event).map_or(Ok(()), |event| unsafe { event.record(stream) })
    }

    fn finish<'data>(
        &self,
        piece: usize,
        event: usize,
        slot: Slot,
        stages: &mut impl Stages<'data>,
    ) -> Result<()> {
        self.event(event).map_or_else(|| self.call.wait(), Event::wait)?;
        // SAFETY: the mirror is initialised, and the copies that touch it are done.
        let mirror = unsafe { std::slice::from_raw_parts(slot.mirror, slot.device.len()) };
        stages.receive(piece, mirror, slot.device)
    }
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        if !self.is_complete {
            // The failure that ended the run is the one to report. A wait that fails as well means
            // a lost context, whose copies have stopped.
            let _ = self.call.wait();
            if let Some(lanes) = self.lanes() {
                let _ = (lanes.upload.wait(), lanes.download.wait());
            }
        }
        let mut workspace = self.call.workspace.borrow_mut();
        (workspace.ring, workspace.lanes) = (self.ring.take(), self.lanes.take());
    }
}
