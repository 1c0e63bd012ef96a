//! Small chunks, gathered until they are worth a decision and a pass.

use crate::Result;
use crate::design::OnHost;
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Operand;
use std::borrow::Cow;

const BYTES: usize = 8 << 20;
const MOST_ROWS: usize = 1 << 16;

/// A backlog of entries up to this size sums to less than 10²⁴⁶, which is lost in the rounding of
/// any number that is near overflow. So summing it later cannot fail on an earlier chunk's account.
const TAME: f64 = 1e80;

pub(super) struct Backlog {
    columns: usize,
    capacity: usize,
    rows: usize,
    /// Row-major. Each of these is empty until it is first needed.
    x: Vec<f64>,
    weights: Vec<f64>,
    response: Vec<f64>,
}

fn is_tame<'a>(values: impl IntoIterator<Item = &'a f64>) -> bool {
    // No early exit, so that it vectorises.
    values.into_iter().fold(true, |tame, value| tame & (value.abs() <= TAME))
}

fn is_tame_matrix(x: MatRef<f64>) -> bool {
    let by_rows = x.nrows() == 1 || x.col_stride().unsigned_abs() < x.row_stride().unsigned_abs();
    let lines = if by_rows { x.transpose() } else { x };
    lines.col_iter().all(|line| match line.try_as_col_major() {
        Some(packed) => is_tame(packed.as_slice()),
        None => is_tame(line.iter()),
    })
}

impl Backlog {
    pub(super) fn new(columns: usize) -> Self {
        // With fewer rows than columns, a pass would be spent on adding up the Gram.
        let capacity = (BYTES / size_of::<f64>() / columns.max(1)).min(MOST_ROWS).max(columns);
        Self { columns, capacity, rows: 0, x: vec![], weights: vec![], response: vec![] }
    }

    /// The weights on the host, if the chunk may wait here. Otherwise it must be summed at once: it
    /// is large enough for that, or might be at fault.
    pub(super) fn admit<'w>(
        &self,
        OnHost { x, shift }: OnHost,
        weights: &'w Operand<f64>,
        response: Option<&[f64]>,
    ) -> Result<Option<Cow<'w, [f64]>>> {
        if x.nrows() > self.capacity / 2 {
            return Ok(None);
        }
        let weights = weights.to_host()?;
        let are_tame = [Some(&*weights), response, shift].into_iter().flatten().all(is_tame);
        Ok((are_tame && is_tame_matrix(x)).then_some(weights))
    }

    pub(super) fn has_room_for(&self, rows: usize) -> bool {
        self.rows + rows <= self.capacity
    }

    pub(super) fn push(
        &mut self,
        x: MatRef<f64>,
        weights: &[f64],
        response: Option<&[f64]>,
    ) -> Result<()> {
        let Self { columns, capacity, rows: first, .. } = *self;
        if self.x.is_empty() {
            let for_response = if response.is_some() { capacity } else { 0 };
            (self.x, self.weights, self.response) =
                (zeroed_vec(capacity * columns)?, zeroed_vec(capacity)?, zeroed_vec(for_response)?);
        }
        self.rows += x.nrows();
        let room = &mut self.x[first * columns..self.rows * columns];
        MatMut::from_row_major_slice_mut(room, x.nrows(), columns).copy_from(x);
        self.weights[first..self.rows].copy_from_slice(weights);
        if let Some(response) = response {
            self.response[first..self.rows].copy_from_slice(response);
        }
        Ok(())
    }

    /// The rows, their weights, and their response if they have one.
    pub(super) fn contents(&self) -> (MatRef<'_, f64>, &[f64], Option<&[f64]>) {
        let Self { rows, columns, .. } = *self;
        let x = MatRef::from_row_major_slice(&self.x[..rows * columns], rows, columns);
        (x, &self.weights[..rows], self.response.get(..rows))
    }

    pub(super) fn clear(&mut self) {
        self.rows = 0;
    }
}
