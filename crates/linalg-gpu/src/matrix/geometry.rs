//! Where the entries of equally spaced matrices lie. Pure arithmetic, for either side.

use gramlin_core::internal::{checked_size, invalid_argument};
use gramlin_core::{Layout, Result};

/// Entry (i, j) of item b is at `b·item_stride + i·row_stride + j·column_stride`. Only on the host
/// can a stride be negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    pub(crate) count: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) item_stride: isize,
    pub(crate) row_stride: isize,
    pub(crate) column_stride: isize,
}

/// The entries of a matrix that are read. A triangle includes the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    All,
    Lower,
    Upper,
}

impl Part {
    pub(crate) fn transpose(self) -> Self {
        match self {
            Self::All => Self::All,
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }
}

/// The number of entries, refused when their bytes could not be counted.
pub(crate) fn checked_len(shape: [usize; 3]) -> Result<usize> {
    if shape.contains(&0) {
        return Ok(0);
    }
    let times = |size, factor| checked_size("a matrix's size", size, factor);
    Ok(shape.into_iter().try_fold(size_of::<f64>(), times)? / size_of::<f64>())
}

impl Geometry {
    fn new([count, rows, columns]: [usize; 3], strides: [usize; 3]) -> Self {
        let [item_stride, row_stride, column_stride] = strides.map(|stride| stride as isize);
        Self { count, rows, columns, item_stride, row_stride, column_stride }
    }

    /// Items one after the other, with no gaps.
    pub(crate) fn packed(shape: [usize; 3], layout: Layout) -> Self {
        let [_, rows, columns] = shape;
        let strides = match layout {
            _ if shape.contains(&0) => [0; 3],
            Layout::ColMajor => [rows.saturating_mul(columns), 1, rows],
            Layout::RowMajor => [rows.saturating_mul(columns), columns, 1],
        };
        Self::new(shape, strides)
    }

    /// A caller's strides, checked to stay within `len` entries.
    pub(crate) fn within(len: usize, shape: [usize; 3], strides: [usize; 3]) -> Result<Self> {
        if checked_len(shape)? == 0 {
            return Ok(Self::new(shape, [0; 3]));
        }
        // A stride that is never taken may be anything.
        let strides = [0, 1, 2].map(|axis| if shape[axis] > 1 { strides[axis] } else { 0 });
        let reach = [0, 1, 2].map(|axis| (shape[axis] - 1).saturating_mul(strides[axis]));
        let last = reach.into_iter().fold(0, usize::saturating_add);
        if last >= len {
            let reason = format!("they reach index {last} of a vector of {len} entries");
            return Err(invalid_argument("strides", reason));
        }
        Ok(Self::new(shape, strides))
    }

    /// Refuses strides under which two entries might be one: each must step over the shorter ones.
    pub(crate) fn check_distinct(self) -> Result<()> {
        let mut axes = [0, 1, 2].map(|axis| (self.strides()[axis], self.shape()[axis]));
        axes.sort_unstable();
        let mut reach = 0;
        for (stride, len) in axes.into_iter().filter(|&(_, len)| len > 1 && !self.is_empty()) {
            if stride <= reach {
                return Err(invalid_argument("strides", "the entries of an output overlap"));
            }
            reach += stride * (len - 1) as isize;
        }
        Ok(())
    }

    pub(crate) fn shape(self) -> [usize; 3] {
        [self.count, self.rows, self.columns]
    }

    pub(crate) fn strides(self) -> [isize; 3] {
        [self.item_stride, self.row_stride, self.column_stride]
    }

    pub(crate) fn is_empty(self) -> bool {
        self.shape().contains(&0)
    }

    /// The size of the entries, saturating.
    pub(crate) fn bytes(self) -> usize {
        self.shape().into_iter().fold(size_of::<f64>(), usize::saturating_mul)
    }

    pub(crate) fn offset(self, item: usize, row: usize, column: usize) -> isize {
        item as isize * self.item_stride
            + row as isize * self.row_stride
            + column as isize * self.column_stride
    }

    pub(crate) fn transpose(self) -> Self {
        let (row_stride, column_stride) = (self.column_stride, self.row_stride);
        Self { rows: self.columns, columns: self.rows, row_stride, column_stride, ..self }
    }

    /// The order in which the entries are quickest to walk.
    pub(crate) fn nearest_layout(self) -> Layout {
        let rows_are_closer = self.column_stride.unsigned_abs() < self.row_stride.unsigned_abs();
        if self.columns > 1 && (self.rows == 1 || rows_are_closer) {
            Layout::RowMajor
        } else {
            Layout::ColMajor
        }
    }

    /// The leading dimension, if cuBLAS can take the items as they lie, untransposed.
    pub(crate) fn leading_dimension(self) -> Option<i32> {
        let ld = if self.columns == 1 { self.rows as isize } else { self.column_stride };
        let fits = (self.rows == 1 || self.row_stride == 1) && ld >= self.rows.max(1) as isize;
        i32::try_from(ld).ok().filter(|_| fits)
    }

    /// Whether the entries fill a range, item by item and column by column.
    pub(crate) fn is_packed(self) -> bool {
        let packed = Self::packed(self.shape(), Layout::ColMajor).strides();
        (0..3).all(|axis| self.shape()[axis] == 1 || self.strides()[axis] == packed[axis])
    }
}
