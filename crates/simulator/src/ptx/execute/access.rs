//! Moves values between a warp's registers and memory.

use super::LaneFault;
use super::memory::Memory;
use super::races::Write;
use crate::ptx::lanes::{LANES, Row, each};
use crate::ptx::program::{Access, Combine, Register};
use crate::ptx::types::Space;

/// Calls `$function::<SIZE>` for the element size of `$access`.
macro_rules! by_size {
    ($access:expr, $function:ident $arguments:tt) => {
        match $access.element.bytes() {
            1 => $function::<1> $arguments,
            2 => $function::<2> $arguments,
            4 => $function::<4> $arguments,
            _ => $function::<8> $arguments,
        }
    };
}

/// # Safety
/// `from` must be valid for reading `SIZE` bytes.
#[inline(always)]
unsafe fn read<const SIZE: usize>(from: *const u8) -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the caller vouches for `from`, and an array of bytes needs no alignment.
    bytes[..SIZE].copy_from_slice(&unsafe { from.cast::<[u8; SIZE]>().read() });
    u64::from_le_bytes(bytes)
}

/// Returns whether the bytes changed.
///
/// # Safety
/// `to` must be valid for reading and writing `SIZE` bytes.
#[inline(always)]
unsafe fn replace<const SIZE: usize>(to: *mut u8, value: u64) -> bool {
    let mut bytes = [0; SIZE];
    bytes.copy_from_slice(&value.to_le_bytes()[..SIZE]);
    // SAFETY: the caller vouches for `to`, and an array of bytes needs no alignment.
    unsafe { to.cast::<[u8; SIZE]>().replace(bytes) != bytes }
}

#[inline(always)]
pub(super) fn load(
    memory: &mut Memory,
    access: &Access,
    rows: &mut [Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let (destinations, base) = operands.split_at(access.count.into());
    let bases = &rows[base[0] as usize];
    let leader = lanes.trailing_zeros() as usize % LANES;
    let is_private = matches!(access.space, Space::Local | Space::Generic);
    if !is_private && lanes & bases.lanes_where(|base| base != bases.0[leader]) == 0 {
        let address = access.address(bases.0[leader]);
        return broadcast(memory, access, address, rows, destinations, warp, lanes);
    }
    let places = memory.locate(access, bases, warp, lanes, false)?;

    // Neighbouring lanes that read the same bytes are checked together.
    if places.shared != 0 {
        let addresses = Row::from_fn(|lane| places.bytes[lane].addr() as u64);
        let steps = Row::from_fn(|lane| addresses.0[lane] ^ addresses.0[lane.saturating_sub(1)]);
        let starts = steps.lanes_where(|step| step != 0) | 1;
        let runs = each(places.shared & starts).map(|lane| {
            let later_starts = starts & !1 << lane;
            (places.offset(lane), u32::MAX << lane & later_starts.wrapping_sub(1) & !later_starts)
        });
        memory.races.read(runs, access.bytes(), warp)?;
    }

    let mut sources = places.bytes;
    for source in &mut sources {
        *source = if source.is_null() { places.bytes[leader] } else { *source };
    }
    let width = access.element.width();
    for (element, &destination) in destinations.iter().enumerate() {
        // SAFETY: `locate` checked all the elements at each source.
        let values = unsafe { by_size!(access, gather(&sources, element)) };
        rows[destination as usize]
            .assign(&Row::from_fn(|lane| width.extend(values.0[lane])), lanes);
    }
    Ok(())
}

/// A load whose lanes all read the same bytes.
#[inline(always)]
fn broadcast(
    memory: &mut Memory,
    access: &Access,
    address: u64,
    rows: &mut [Row],
    destinations: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let (space, size) = (access.space, access.bytes());
    let source = memory.readable(space, address, size, size);
    let source = source.map_err(|what| (lanes.trailing_zeros() as usize, what))?;
    if space == Space::Shared {
        let offset = source.addr() - memory.shared.as_ptr().addr();
        memory.races.read(std::iter::once((offset, lanes)), size, warp)?;
    }
    for (element, &destination) in destinations.iter().enumerate() {
        // SAFETY: `readable` checked all the elements.
        let value = unsafe { by_size!(access, read(source.add(element * access.element.bytes()))) };
        rows[destination as usize]
            .assign(&Row([access.element.width().extend(value); LANES]), lanes);
    }
    Ok(())
}

/// # Safety
/// Each source must be valid for reading up to and including its `element`.
#[inline(always)]
unsafe fn gather<const SIZE: usize>(sources: &[*mut u8; LANES], element: usize) -> Row {
    // SAFETY: the caller vouches for the sources.
    Row::from_fn(|lane| unsafe { read::<SIZE>(sources[lane].add(element * SIZE)) })
}

#[inline(always)]
pub(super) fn store(
    memory: &mut Memory,
    access: &Access,
    rows: &[Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let places = memory.locate(access, &rows[operands[0] as usize], warp, lanes, true)?;
    let mut changed = 0_u32;
    for (element, &source) in operands[1..].iter().enumerate() {
        let values = &rows[source as usize];
        // SAFETY: `locate` checked all the elements of these lanes, for writing.
        changed |= unsafe { by_size!(access, scatter(&places.bytes, element, values, lanes)) };
    }
    let kind = |lane: usize| if changed >> lane & 1 == 1 { Write::Plain } else { Write::SameValue };
    let writes = each(places.shared).map(|lane| (places.offset(lane), lane, kind(lane)));
    memory.races.write(writes, access.bytes(), warp)
}

/// Returns the lanes that changed their bytes.
///
/// # Safety
/// The target of each of `lanes` must be valid for writing up to and including its `element`.
#[inline(always)]
unsafe fn scatter<const SIZE: usize>(
    targets: &[*mut u8; LANES],
    element: usize,
    values: &Row,
    lanes: u32,
) -> u32 {
    each(lanes).fold(0, |changed, lane| {
        // SAFETY: the caller vouches for the targets.
        let differs = unsafe { replace::<SIZE>(targets[lane].add(element * SIZE), values.0[lane]) };
        changed | u32::from(differs) << lane
    })
}

pub(super) fn atomic(
    memory: &mut Memory,
    access: &Access,
    combine: Combine,
    rows: &mut [Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let places = memory.locate(access, &rows[operands[1] as usize], warp, lanes, true)?;
    let writes = each(places.shared).map(|lane| (places.offset(lane), lane, Write::Atomic));
    memory.races.write(writes, access.bytes(), warp)?;
    for lane in each(lanes) {
        let [b, c] = [2, 3].map(|i| rows[operands[i] as usize].0[lane]);
        let bytes = places.bytes[lane];
        // SAFETY: `locate` checked these bytes, for writing.
        unsafe {
            let old = by_size!(access, read(bytes));
            by_size!(access, replace(bytes, combine.apply(access.element, old, b, c)));
            rows[operands[0] as usize].0[lane] = old;
        }
    }
    Ok(())
}
