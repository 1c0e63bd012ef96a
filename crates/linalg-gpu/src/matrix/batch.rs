//! Views of equally spaced matrices.

use super::{AsMatrix, Geometry, Matrices, MatricesMut, checked_len};
use crate::{AsVector, AsVectorMut, Layout, Result};
use gramlin_core::internal::{check_items, check_len};

/// Borrowed matrices of one shape, equally spaced in a vector on the host or on a GPU; or one
/// matrix that every item shares. Shapes are `[count, rows, columns]`.
#[derive(Clone, Copy, Debug)]
pub struct MatrixBatch<'a> {
    /// Only one, if all the items are the same.
    pub(crate) distinct: Matrices<'a>,
    /// `None` goes with any count.
    pub(crate) count: Option<usize>,
}

/// A [`MatrixBatch`] that can be written.
#[derive(Debug)]
pub struct MatrixBatchMut<'a>(pub(crate) MatricesMut<'a>);

fn packed(len: usize, shape: [usize; 3], layout: Layout) -> Result<Geometry> {
    check_len("the length of the packed batch", checked_len(shape)?, len)?;
    Ok(Geometry::packed(shape, layout))
}

impl<'a> MatrixBatch<'a> {
    /// Items that follow each other in `values` with no gaps, each in `layout`.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless they fill `values`, and
    /// [`Error::TooLarge`](crate::Error::TooLarge) if their size overflows.
    pub fn packed(
        values: &'a (impl AsVector + ?Sized),
        shape: [usize; 3],
        layout: Layout,
    ) -> Result<Self> {
        check_items("batch", values.item_shape(), [shape[1], shape[2]], layout)?;
        let distinct = Matrices::in_vector(&values.operand(), |len| packed(len, shape, layout))?;
        Ok(Self { distinct, count: Some(shape[0]) })
    }

    /// Entry (i, j) of item b is `values[b·strides[0] + i·strides[1] + j·strides[2]]`.
    ///
    /// # Errors
    /// As [`MatrixView::strided`](crate::MatrixView::strided).
    pub fn strided(
        values: &'a (impl AsVector + ?Sized),
        [count, rows, columns]: [usize; 3],
        strides: [usize; 3],
    ) -> Result<Self> {
        let shape = [if strides[0] == 0 { count.min(1) } else { count }, rows, columns];
        let geometry = |len| Geometry::within(len, shape, strides);
        Ok(Self { distinct: Matrices::in_vector(&values.operand(), geometry)?, count: Some(count) })
    }

    /// `matrix` as every item of a batch of any count. It crosses the bus at most once a call.
    pub fn shared(matrix: &'a impl AsMatrix) -> Self {
        Self { distinct: matrix.matrices(), count: None }
    }

    /// The transpose of each item.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self { distinct: self.distinct.transpose(), ..self }
    }
}

impl<'a> MatrixBatchMut<'a> {
    /// As [`MatrixBatch::packed`].
    ///
    /// # Errors
    /// As there.
    pub fn packed(
        values: &'a mut (impl AsVectorMut + ?Sized),
        shape: [usize; 3],
        layout: Layout,
    ) -> Result<Self> {
        check_items("batch", values.item_shape(), [shape[1], shape[2]], layout)?;
        MatricesMut::in_vector(values.writable(), |len| packed(len, shape, layout)).map(Self)
    }

    /// As [`MatrixBatch::strided`].
    ///
    /// # Errors
    /// As there, and each stride must step over all that the shorter ones reach.
    pub fn strided(
        values: &'a mut (impl AsVectorMut + ?Sized),
        shape: [usize; 3],
        strides: [usize; 3],
    ) -> Result<Self> {
        let geometry = |len| Geometry::within(len, shape, strides);
        MatricesMut::in_vector(values.writable(), geometry).map(Self)
    }
}
