//! Strides that are known to fit their vector.

use super::arrangement::Arrangement;
use gramlin_core::Result;
use gramlin_core::internal::{check_len, checked_size, invalid_argument};

/// What errors call an operand and its sizes.
pub(super) struct Names {
    pub(super) operand: &'static str,
    pub(super) length: &'static str,
    pub(super) systems: &'static str,
    pub(super) strides: &'static str,
}

macro_rules! names {
    ($operand:literal) => {
        $crate::batch::shape::Names {
            operand: $operand,
            length: concat!("the length of the ", $operand),
            systems: concat!("the number of systems in the ", $operand),
            strides: concat!("strides of the ", $operand),
        }
    };
}
pub(super) use names;

/// Element e of system s is at `s·system_stride + e·element_stride`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Shape {
    /// How many each system has.
    pub(super) elements: usize,
    pub(super) system_stride: usize,
    pub(super) element_stride: usize,
}

impl Shape {
    pub(super) fn packed(elements: usize) -> Self {
        Self { elements, system_stride: elements, element_stride: 1 }
    }

    fn interleaved(systems: usize, elements: usize) -> Self {
        if systems <= 1 || elements <= 1 {
            return Self::packed(elements);
        }
        Self { elements, system_stride: 1, element_stride: systems }
    }

    /// A shape for `systems` with no gaps, whose short stride is the same one as in `self`.
    pub(super) fn dense(self, systems: usize) -> Self {
        if self.system_stride < self.element_stride {
            Self::interleaved(systems, self.elements)
        } else {
            Self::packed(self.elements)
        }
    }
}

impl Arrangement {
    /// How many systems of `elements` a vector of `len` is meant to hold. A part counts as one.
    pub(super) fn systems(self, len: usize, elements: usize) -> usize {
        match self {
            _ if elements == 0 => 0,
            Self::Packed | Self::Interleaved => len.div_ceil(elements),
            Self::Strided { systems, .. } => systems,
        }
    }

    /// The shape, if `systems` of `elements` each have places of their own in a vector of `len`.
    pub(super) fn check(
        self,
        names: &Names,
        len: usize,
        systems: usize,
        elements: usize,
    ) -> Result<Shape> {
        let total = checked_size(names.length, systems, elements)?;
        let Self::Strided { systems: given, system_stride, element_stride } = self else {
            check_len(names.length, total, len)?;
            return Ok(match self {
                Self::Interleaved => Shape::interleaved(systems, elements),
                _ => Shape::packed(elements),
            });
        };
        if elements > 0 {
            check_len(names.systems, systems, given)?;
        }
        if total == 0 {
            return Ok(Shape::packed(elements));
        }
        let refuse = |fault: String| {
            let reason = format!(
                "{system_stride} between systems and {element_stride} between elements, with \
                 {systems} systems of {elements} elements, {fault}"
            );
            Err(invalid_argument(names.strides, reason))
        };
        let span = (elements - 1).saturating_mul(element_stride).saturating_add(1);
        if (systems - 1).saturating_mul(system_stride).saturating_add(span) > len {
            return refuse(format!("reach past the {len} given"));
        }
        if overlaps([systems, elements], [system_stride, element_stride]) {
            return refuse("overlap".to_owned());
        }
        // A stride that is never taken may be anything, so the twins get a tame one.
        Ok(Shape {
            elements,
            system_stride: if systems == 1 { span } else { system_stride },
            element_stride: if elements == 1 { 1 } else { element_stride },
        })
    }
}

/// Whether i·a = j·b for some i < m and j < n that are not both 0. Every such pair is a multiple of
/// (b, a) / gcd(a, b).
fn overlaps([m, n]: [usize; 2], [a, b]: [usize; 2]) -> bool {
    match gcd(a, b) {
        0 => m > 1 || n > 1,
        divisor => b / divisor < m && a / divisor < n,
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn overlap_agrees_with_listing_every_place() {
        for (m, n) in (1..7).flat_map(|m| (1..7).map(move |n| (m, n))) {
            for (a, b) in (0..16).flat_map(|a| (0..16).map(move |b| (a, b))) {
                let places: HashSet<_> = (0..m * n).map(|k| k / n * a + k % n * b).collect();
                assert_eq!(overlaps([m, n], [a, b]), places.len() < m * n, "{m} {n} {a} {b}");
            }
        }
    }
}
