//! Moves values between a warp's registers and memory.

use super::LaneFault;
use super::memory::Memory;
use super::races::Write;
use crate::ptx::lanes::{LANES, Row, each};
use crate::ptx::program::{Access, Combine, Register};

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

pub(super) fn load(
    memory: &mut Memory,
    access: &Access,
    rows: &mut [Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    by_size!(access, load_sized(memory, *access, rows, operands, warp, lanes))
}

fn load_sized<const SIZE: usize>(
    memory: &mut Memory,
    access: Access,
    rows: &mut [Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let (destinations, base) = operands.split_at(access.count.into());
    let (bases, size) = (&rows[base[0] as usize], access.bytes());
    let mut sources = [std::ptr::null_mut(); LANES];
    for lane in each(lanes) {
        let address = access.address(bases.0[lane]);
        let place = memory.locate(access.space, address, size, warp * LANES + lane, false);
        let place = place.map_err(|what| (lane, what))?;
        if let Some(offset) = place.shared {
            memory.races.read(offset, size, warp, lane).map_err(|what| (lane, what))?;
        }
        sources[lane] = place.bytes;
    }
    let width = access.element.width();
    for (element, &destination) in destinations.iter().enumerate() {
        let row = &mut rows[destination as usize];
        for lane in each(lanes) {
            // SAFETY: `locate` checked all the elements of this lane's access.
            row.0[lane] = width.extend(unsafe { read::<SIZE>(sources[lane].add(element * SIZE)) });
        }
    }
    Ok(())
}

pub(super) fn store(
    memory: &mut Memory,
    access: &Access,
    rows: &[Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    by_size!(access, store_sized(memory, *access, rows, operands, warp, lanes))
}

fn store_sized<const SIZE: usize>(
    memory: &mut Memory,
    access: Access,
    rows: &[Row],
    operands: &[Register],
    warp: usize,
    lanes: u32,
) -> Result<(), LaneFault> {
    let (bases, size) = (&rows[operands[0] as usize], access.bytes());
    for lane in each(lanes) {
        let address = access.address(bases.0[lane]);
        let place = memory.locate(access.space, address, size, warp * LANES + lane, true);
        let place = place.map_err(|what| (lane, what))?;
        let mut changed = false;
        for (element, &source) in operands[1..].iter().enumerate() {
            let value = rows[source as usize].0[lane];
            // SAFETY: `locate` checked all the elements of this access, for writing.
            changed |= unsafe { replace::<SIZE>(place.bytes.add(element * SIZE), value) };
        }
        if let Some(offset) = place.shared {
            let write = if changed { Write::Plain } else { Write::SameValue };
            memory.races.write(offset, size, warp, lane, write).map_err(|what| (lane, what))?;
        }
    }
    Ok(())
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
    let (ty, size) = (access.element, access.bytes());
    for lane in each(lanes) {
        let [base, b, c] = [1, 2, 3].map(|i| rows[operands[i] as usize].0[lane]);
        let place =
            memory.locate(access.space, access.address(base), size, warp * LANES + lane, true);
        let place = place.map_err(|what| (lane, what))?;
        if let Some(offset) = place.shared {
            memory
                .races
                .write(offset, size, warp, lane, Write::Atomic)
                .map_err(|what| (lane, what))?;
        }
        // SAFETY: `locate` checked these bytes, for writing.
        unsafe {
            let old = by_size!(access, read(place.bytes));
            by_size!(access, replace(place.bytes, combine.apply(ty, old, b, c)));
            rows[operands[0] as usize].0[lane] = old;
        }
    }
    Ok(())
}
