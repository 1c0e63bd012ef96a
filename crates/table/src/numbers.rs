//! A column of numbers, or of fixed-size lists of them.

use crate::cells::number_at;
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_buffer::ScalarBuffer;
use gramlin_core::Result;
use gramlin_core::internal::{checked_size, invalid_argument, zeroed_vec};

#[derive(Clone)]
pub(crate) struct Numbers {
    /// Row after row, with NaN for a null.
    pub(crate) values: ScalarBuffer<f64>,
    /// The numbers in a row.
    pub(crate) width: usize,
}

fn flattened(array: &dyn Array) -> (&dyn Array, usize) {
    array
        .as_fixed_size_list_opt()
        .map_or((array, 1), |lists| (lists.values(), lists.value_length() as usize))
}

impl Numbers {
    /// The column `name`, from its `parts`, which have so many `rows` in all. There is at least one part.
    pub(crate) fn read(name: &str, parts: &[&dyn Array], rows: usize) -> Result<Self> {
        let refuse = |why: String| invalid_argument("column", format!("{name:?} {why}"));
        let (first, width) = flattened(parts[0]);
        if let ([only], Some(floats)) = (parts, first.as_primitive_opt::<Float64Type>())
            && only.null_count() + floats.null_count() == 0
        {
            return Ok(Self { values: floats.values().clone(), width });
        }
        let mut values = zeroed_vec(checked_size("a column's size", rows, width)?)?;
        let mut rest = &mut values[..];
        for &part in parts {
            let (cells, part_width) = flattened(part);
            let number = number_at(cells).ok_or_else(|| {
                refuse(format!("has the type {}; cast it to numbers or to text", part.data_type()))
            })?;
            if part_width != width {
                return Err(refuse(format!(
                    "has {width} numbers a row in one batch, and {part_width} in another"
                )));
            }
            let to;
            (to, rest) = rest.split_at_mut(part.len() * width);
            to.iter_mut().enumerate().for_each(|(at, to)| *to = number(at));
            for (nulls, size) in [(part.nulls(), width), (cells.nulls(), 1)] {
                let at_nulls =
                    nulls.into_iter().flatten().enumerate().filter(|(_, is_valid)| !is_valid);
                at_nulls.for_each(|(at, _)| to[at * size..][..size].fill(f64::NAN));
            }
        }
        Ok(Self { values: values.into(), width })
    }

    pub(crate) fn is_missing(&self, row: usize) -> bool {
        self.values[row * self.width..][..self.width].iter().any(|value| value.is_nan())
    }

    pub(crate) fn without_rows(self, is_left_out: &[bool]) -> Result<Self> {
        let kept = (0..is_left_out.len()).filter(|&row| !is_left_out[row]);
        let (rows, width) = (kept.clone().count(), self.width);
        if rows == is_left_out.len() {
            return Ok(self);
        }
        let mut values = zeroed_vec(rows * width)?;
        for (to, from) in kept.enumerate() {
            values[to * width..][..width].copy_from_slice(&self.values[from * width..][..width]);
        }
        Ok(Self { values: values.into(), width })
    }
}
