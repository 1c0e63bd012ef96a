//! A few of a design's rows as a design of their own, on the CPU.

use super::blocks::cpu::gather;
use crate::design::{Copies, Host, OnHost, Reporter};
use crate::matrix::Sealed;
use crate::simd::{READ_COST, task_count};
use crate::{Design, Layout, OwnedMatrix, Result};
use faer::MatRef;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::ExecutorInternals;

/// Chosen rows, less the shift.
pub struct Subset {
    /// A copy of them.
    pub design: Design<'static>,
    /// The greatest size of each column's entries.
    pub reach: Vec<f64>,
}

struct ByRows(Vec<f64>, (usize, usize));

impl Sealed for ByRows {}

impl OwnedMatrix for ByRows {
    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.0, self.1.0, self.1.1)
    }
}

impl Subset {
    /// `x` is `design` on the host. There are some `rows`, and it has columns.
    pub(crate) fn new(design: &Design, x: OnHost, rows: &[usize]) -> Result<Self> {
        let (executor, shape @ (count, p)) = (design.executor(), (rows.len(), design.ncols()));
        let height = count.div_ceil(task_count(count, READ_COST * p));
        let (mut entries, mut reaches) =
            (zeroed_vec(count * p)?, zeroed_vec::<f64>(count.div_ceil(height) * p)?);
        let shares =
            rows.chunks(height).zip(entries.chunks_mut(height * p)).zip(reaches.chunks_mut(p));
        executor.threads().for_each(shares, |((rows, entries), reach)| {
            gather(x, rows, 0..p, None, Some(Layout::RowMajor), entries);
            entries.chunks(p).for_each(|row| raise(reach, row));
        });
        let mut reach = zeroed_vec(p)?;
        reaches.chunks(p).for_each(|more| raise(&mut reach, more));
        let copies = Copies::Host(Host::Owned(Box::new(ByRows(entries, shape))));
        let placement = design.placement().clone();
        Ok(Self {
            design: Design::assemble(
                executor.clone(),
                shape,
                copies,
                placement,
                Reporter::default(),
            ),
            reach,
        })
    }
}

fn raise(reach: &mut [f64], row: &[f64]) {
    reach
        .iter_mut()
        .zip(row)
        .for_each(|(most, entry)| *most = if entry.abs() > *most { entry.abs() } else { *most });
}
