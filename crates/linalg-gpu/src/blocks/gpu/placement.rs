//! Where a design of blocks goes, and how much of it stays there.

use super::index::{Layout, Panel, Size};
use crate::Result;
use crate::blocks::gram::Moments;
use crate::blocks::indexed::Indexed;
use crate::construct::split_for;
use crate::design::panel::row_bytes;
use crate::design::panels::Panels;
use crate::design::split::{LEAST_STEP, Split};
use crate::design::{Copies, Host, sending};
use crate::gram::{scratch_bytes, triangle};
use crate::matrix::zeros;
use crate::simd::pieces;
use crate::{Design, DesignBuilder};
use faer::MatRef;
use gramlin_device_runtime::internal::{Call, DeviceBuffer};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::Demand;
use std::ops::Range;

/// Kernels count a panel's terms in 31 bits.
const MOST_TERMS: usize = 1 << 30;
/// Sorting a term takes the host about as long as uploading so many bytes.
const SORTING_BYTES: usize = 100;

/// The index of every panel, and the shape of the sums.
pub(in crate::blocks) struct Index {
    pub(super) panels: Vec<(Layout, Kept)>,
    pub(super) step: usize,
    pub(super) sparse_slots: Range<usize>,
    pub(super) triangle: Range<usize>,
}

/// A panel's words and numbers.
pub(super) enum Kept {
    Resident(DeviceBuffer<u32>, DeviceBuffer<f64>),
    Streamed(Vec<u32>, Vec<f64>),
}

/// The dense columns as a design, and the index if that is on a GPU. There it has at least one column,
/// since its panels lead every walk over the rows.
pub(in crate::blocks) fn place<'a>(
    builder: DesignBuilder,
    dense: Host<'a>,
    indexed: &Indexed,
) -> Result<(Design<'a>, Option<Index>)> {
    let (executor, (n, k), size) = (&builder.executor, dense.view().shape(), Size::of(indexed));
    if n == 0 {
        return Ok((Design::on_host_only(executor, dense), None));
    }
    let x = if k > 0 { dense.view() } else { MatRef::from_repeated_ref(&0.0, n, 1) };
    let demand = |resident_rows: usize| {
        let (entries, products) =
            (indexed.entries(), size.terms - indexed.entries() + size.sparse_products);
        let sums = indexed.slots() * Moments::pitch(k)
            + size.terms.min(indexed.slots().pow(2))
            + triangle(indexed.sparse.columns);
        let gram = Demand::new(DispatchOp::BlockXtDiagX { n, dense: k, entries, products })
            .upload(n * size_of::<f64>() + size.bytes / n * (n - resident_rows))
            .download((k * k + sums) * size_of::<f64>())
            .one_off_upload(
                resident_rows * (row_bytes(x.ncols()) + size.bytes / n)
                    + SORTING_BYTES * size.terms,
            )
            .expected_uses(builder.uses);
        sending(gram, executor, x, n - resident_rows)
    };
    let split = |call: &Call| split(call, x.shape(), indexed, &size);
    let upload = |call: &Call, split: Split| {
        Ok((Panels::upload(call, x, split, &builder.progress)?, Index::new(call, indexed, split)?))
    };
    let (placed, placement) = builder.place_rows(n, demand, split, upload)?;
    let Some((panels, index)) = placed else {
        return Ok((
            Design::assemble(
                builder.executor,
                (n, k),
                Copies::Host(dense),
                placement,
                builder.progress,
            ),
            None,
        ));
    };
    let dense = if k > 0 { dense } else { Host::owned(zeros(n, 1)?) };
    let copies = Copies::Device(panels, Some(dense));
    Ok((
        Design::assemble(builder.executor, (n, k.max(1)), copies, placement, builder.progress),
        Some(index),
    ))
}

/// As for a dense design whose rows take as many bytes.
fn split(call: &Call, (n, k): (usize, usize), indexed: &Indexed, size: &Size) -> Result<Split> {
    let (pitch, cells) = (Moments::pitch(k), indexed.pairs()?.triangle.end);
    let scratch = |rows: usize| {
        let parts = Size::parts(rows * size.terms.div_ceil(n)) * pitch;
        scratch_bytes(call.card(), rows, k)
            + (indexed.slots() * (pitch + 2) + cells + parts) * size_of::<f64>()
    };
    let split = split_for(call, (n, k + size.bytes.div_ceil(n * size_of::<f64>())), scratch)?;
    let most_rows = (MOST_TERMS / size.most_terms_in_a_row.max(1)).max(LEAST_STEP);
    Ok(Split { step: split.step.min(1 << most_rows.ilog2()), ..split })
}

impl Index {
    fn new(
        call: &Call,
        indexed: &Indexed,
        Split { step, resident_rows, .. }: Split,
    ) -> Result<Self> {
        let of_rows = |rows: Range<usize>| {
            let Panel { words, numbers, layout } = Panel::new(indexed, rows.clone())?;
            Ok(match rows.start < resident_rows {
                true => (
                    layout,
                    Kept::Resident(
                        call.alloc_from(&words)?.unpooled(),
                        call.alloc_from(&numbers)?.unpooled(),
                    ),
                ),
                false => (layout, Kept::Streamed(words, numbers)),
            })
        };
        Ok(Self {
            panels: pieces(0..indexed.rows, step).map(of_rows).collect::<Result<_>>()?,
            step,
            sparse_slots: indexed.first_sparse_slot()..indexed.slots(),
            triangle: indexed.pairs()?.triangle.clone(),
        })
    }
}
