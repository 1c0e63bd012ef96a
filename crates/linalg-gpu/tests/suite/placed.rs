//! Matrices and batches laid out in every way, on the host or with an executor.

use faer::Mat;
use gramlin_linalg_gpu::{
    DeviceVector, Executor, MatrixBatch, MatrixBatchMut, MatrixView, MatrixViewMut,
};
use proptest::prelude::*;

#[derive(Clone, Copy, Debug)]
pub struct Arrangement {
    pub on_host: bool,
    /// The axes (item, row, column), from the one with the shortest stride.
    pub order: [usize; 3],
    /// The shortest stride.
    pub step: usize,
    /// What is added to each of the longer strides.
    pub gap: usize,
}

pub fn arrangements() -> impl Strategy<Value = Arrangement> {
    let order = Just([0, 1, 2]).prop_shuffle();
    let step = prop_oneof![3 => Just(1_usize), 1 => Just(2)];
    (any::<bool>(), order, step, prop_oneof![Just(0_usize), Just(3)])
        .prop_map(|(on_host, order, step, gap)| Arrangement { on_host, order, step, gap })
}

/// On each side: by columns, by rows with gaps, and with no stride of 1.
pub fn typical_arrangements() -> impl Iterator<Item = Arrangement> {
    [([1, 2, 0], 1, 0), ([2, 1, 0], 1, 3), ([1, 2, 0], 2, 1)].into_iter().flat_map(
        |(order, step, gap)| [true, false].map(|on_host| Arrangement { on_host, order, step, gap }),
    )
}

/// The gaps hold NaN, so that reading or writing one shows.
pub struct Placed {
    values: DeviceVector,
    shape: [usize; 3],
    strides: [usize; 3],
}

impl Placed {
    pub fn one(exec: &Executor, how: Arrangement, matrix: &Mat<f64>) -> Self {
        Self::new(exec, how, matrix.shape(), std::slice::from_ref(matrix))
    }

    pub fn new(
        exec: &Executor,
        how: Arrangement,
        (rows, columns): (usize, usize),
        items: &[Mat<f64>],
    ) -> Self {
        let (shape, mut strides, mut len) = ([items.len(), rows, columns], [0; 3], how.step);
        for axis in how.order {
            strides[axis] = len;
            len = len * shape[axis].max(1) + how.gap;
        }
        let mut values = vec![f64::NAN; len];
        for (item, matrix) in items.iter().enumerate() {
            for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                values[item * strides[0] + i * strides[1] + j * strides[2]] = matrix[(i, j)];
            }
        }
        let home = if how.on_host { &Executor::cpu() } else { exec };
        Self { values: DeviceVector::from_slice(home, &values).unwrap(), shape, strides }
    }

    pub fn view(&self) -> MatrixView<'_> {
        let ([_, shape @ ..], [_, strides @ ..]) = (self.shape, self.strides);
        MatrixView::strided(&self.values, shape, strides).unwrap()
    }

    pub fn view_mut(&mut self) -> MatrixViewMut<'_> {
        let ([_, shape @ ..], [_, strides @ ..]) = (self.shape, self.strides);
        MatrixViewMut::strided(&mut self.values, shape, strides).unwrap()
    }

    pub fn batch(&self) -> MatrixBatch<'_> {
        MatrixBatch::strided(&self.values, self.shape, self.strides).unwrap()
    }

    pub fn batch_mut(&mut self) -> MatrixBatchMut<'_> {
        MatrixBatchMut::strided(&mut self.values, self.shape, self.strides).unwrap()
    }

    /// The items, after a check that the gaps are as they were.
    pub fn items(&self) -> Vec<Mat<f64>> {
        let (mut values, [count, rows, columns]) = (self.values.to_vec().unwrap(), self.shape);
        let mut take = |item: usize, i: usize, j: usize| {
            let index = item * self.strides[0] + i * self.strides[1] + j * self.strides[2];
            std::mem::replace(&mut values[index], f64::NAN)
        };
        let items = (0..count).map(|item| Mat::from_fn(rows, columns, |i, j| take(item, i, j)));
        let items = items.collect();
        assert!(values.iter().all(|gap| gap.is_nan()), "a gap was written");
        items
    }
}
