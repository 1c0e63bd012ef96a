//! Errors as bytes, so that other ranks get the same variant and fields.

use super::wire::{Wire, write_all};
use gramlin_core::{Error, Memory, Place, internal as make};

/// The tag of a variant that this file does not know. A test keeps it from being sent.
const UNKNOWN: u8 = u8::MAX;

fn next<T: Wire>(bytes: &mut &[u8]) -> Option<T> {
    T::read(bytes)
}

impl Wire for Error {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::ShapeMismatch { what, expected, found, .. } => {
                write_all!(out, 0_u8, what, expected, found);
            }
            Self::NonFinite { what, place, .. } => write_all!(out, 1_u8, what, place),
            Self::NotPositiveDefinite { pivot, .. } => write_all!(out, 2_u8, pivot),
            Self::Singular { pivot, .. } => write_all!(out, 3_u8, pivot),
            Self::RankDeficient { column, reason, .. } => write_all!(out, 4_u8, column, reason),
            Self::NoConvergence { what, detail, .. } => {
                let detail = &detail.clone().unwrap_or_default();
                write_all!(out, 5_u8, what, detail)
            }
            Self::NotSymmetric { what, row, column, .. } => {
                write_all!(out, 6_u8, what, row, column);
            }
            Self::TooLarge { what, limit, .. } => write_all!(out, 7_u8, what, limit),
            Self::InvalidArgument { what, reason, .. } => write_all!(out, 8_u8, what, reason),
            Self::InvalidEntry { what, place, reason, .. } => {
                write_all!(out, 9_u8, what, place, reason);
            }
            Self::OutOfMemory { memory, bytes, .. } => write_all!(out, 10_u8, memory, bytes),
            Self::GpuUnavailable { reason, .. } => write_all!(out, 11_u8, reason),
            Self::Device { call, code, message, .. } => write_all!(out, 12_u8, call, code, message),
            Self::OnRank { rank, cause, .. } => write_all!(out, 13_u8, rank, cause),
            _ => UNKNOWN.write(out),
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(match u8::read(bytes)? {
            0 => make::check_len(next(bytes)?, next(bytes)?, next(bytes)?).err()?,
            1 => make::non_finite(next(bytes)?, next(bytes)?),
            2 => make::not_positive_definite(next(bytes)?),
            3 => make::singular(next(bytes)?),
            4 => make::rank_deficient_because(next(bytes)?, String::read(bytes)?),
            5 => make::no_convergence_because(next(bytes)?, String::read(bytes)?),
            6 => make::not_symmetric(next(bytes)?, next(bytes)?, next(bytes)?),
            7 => make::too_large(next(bytes)?, next(bytes)?),
            8 => make::invalid_argument(next(bytes)?, String::read(bytes)?),
            9 => make::invalid_entry(next(bytes)?, next(bytes)?, String::read(bytes)?),
            10 => make::out_of_memory(next(bytes)?, next(bytes)?),
            11 => make::gpu_unavailable(String::read(bytes)?),
            12 => make::device_error(next(bytes)?, next(bytes)?, String::read(bytes)?),
            13 => make::on_rank(next(bytes)?, next(bytes)?),
            _ => return None,
        })
    }
}

impl Wire for Place {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Index(index) => write_all!(out, 0_u8, index),
            Self::Entry(row, column) => write_all!(out, 1_u8, row, column),
            Self::BatchEntry(item, row, column) => write_all!(out, 2_u8, item, row, column),
            Self::Row(row) => write_all!(out, 3_u8, row),
            Self::Block(block) => write_all!(out, 4_u8, block),
            Self::BlockRow(block, row) => write_all!(out, 5_u8, block, row),
            _ => UNKNOWN.write(out),
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(match u8::read(bytes)? {
            0 => Self::Index(next(bytes)?),
            1 => Self::Entry(next(bytes)?, next(bytes)?),
            2 => Self::BatchEntry(next(bytes)?, next(bytes)?, next(bytes)?),
            3 => Self::Row(next(bytes)?),
            4 => Self::Block(next(bytes)?),
            5 => Self::BlockRow(next(bytes)?, next(bytes)?),
            _ => return None,
        })
    }
}

impl Wire for Memory {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Host => write_all!(out, 0_u8),
            Self::Pinned => write_all!(out, 1_u8),
            Self::Device => write_all!(out, 2_u8),
            Self::Limit(limit) => write_all!(out, 3_u8, limit),
            _ => UNKNOWN.write(out),
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(match u8::read(bytes)? {
            0 => Self::Host,
            1 => Self::Pinned,
            2 => Self::Device,
            3 => Self::Limit(next(bytes)?),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> Vec<Error> {
        let places = [
            Place::Index(1 << 40),
            Place::Entry(1, 2),
            Place::BatchEntry(1, 2, 3),
            Place::Row(4),
            Place::Block(5),
            Place::BlockRow(6, 7),
        ];
        let memories = [Memory::Host, Memory::Pinned, Memory::Device, Memory::Limit(9)];
        let mut errors = vec![
            make::check_len("the length", usize::MAX, 2).unwrap_err(),
            make::non_finite("the sum", None),
            make::not_positive_definite(3),
            make::singular(4),
            make::rank_deficient(5),
            make::no_convergence("the fit"),
            make::no_convergence_because("the fit", "it ran out of steps"),
            make::not_symmetric("the matrix", 7, 6),
            make::too_large("the order", 8),
            make::invalid_argument("λ", "−1"),
            make::invalid_entry("weights", Place::Index(2), ""),
            make::gpu_unavailable("no driver"),
            make::device_error("cuMemAlloc_v2", -2, "out of memory"),
            make::on_rank(3, make::singular(1)),
        ];
        errors.extend(places.map(|place| make::non_finite("X", Some(place))));
        errors.extend(memories.map(|memory| make::out_of_memory(memory, 10)));
        errors
    }

    #[test]
    fn every_error_arrives_equal_and_a_short_message_is_refused() {
        for error in samples() {
            let bytes = error.to_bytes();
            let mut rest = &*bytes;
            assert_eq!((Error::read(&mut rest), rest), (Some(error), &[][..]));
            assert!((0..bytes.len()).all(|len| Error::read(&mut &bytes[..len]).is_none()));
        }
    }

    /// The enums are `non_exhaustive`, so the compiler cannot point out a new variant.
    #[test]
    fn the_samples_hold_every_variant() {
        let samples = format!("{:?}", samples());
        let variants: Vec<&str> = include_str!("../../../core/src/error.rs")
            .lines()
            .filter_map(|line| line.strip_prefix("    ")?.split([' ', '(', ',']).next())
            .filter(|word| word.starts_with(char::is_uppercase))
            .collect();
        assert!(variants.contains(&"OnRank") && variants.contains(&"Pinned"), "{variants:?}");
        for variant in variants {
            assert!(samples.contains(variant), "{variant} cannot cross between ranks");
        }
    }
}
