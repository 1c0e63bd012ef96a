//! Products of a matrix with a matrix or a vector, singly or in batches.

mod cpu;
mod gpu;
mod job;

use super::output::Name;
use crate::matrix::{Matrices, checked_len, zeros};
use crate::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Executor, Layout, MatrixBatch, MatrixBatchMut,
    Result,
};
use faer::Mat;
use gramlin_core::internal::{check_len, zeroed_vec};
use gramlin_device_runtime::internal::Operand;
use job::Product;

const LEFT: &str = "the left factor";
const RIGHT: &str = "the right factor";
const OUTPUT: &str = "the output";

/// A·B, on the host. To transpose a factor, pass its `transpose()`, which copies nothing.
///
/// # Errors
/// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch);
/// [`Error::TooLarge`](crate::Error::TooLarge) for a dimension above 2³¹ − 1;
/// [`Error::NonFinite`](crate::Error::NonFinite), which names the first such entry of A or else of
/// B, or else an overflow; [`Error::OutOfMemory`](crate::Error::OutOfMemory); and the device's errors.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, gemm};
///
/// let a = mat![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(gemm(&Executor::auto()?, a.transpose(), &a)?, mat![[10.0, 14.0], [14.0, 20.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn gemm(executor: &Executor, a: impl AsMatrix, b: impl AsMatrix) -> Result<Mat<f64>> {
    let product = of_matrices(1.0, a.matrices(), b.matrices())?;
    let [_, rows, columns] = product.shape();
    let mut c = zeros(rows, columns)?;
    product.add_to(executor, 0.0, c.matrices_mut()).map(|()| c)
}

/// C ← α·A·B + β·C. With all three on the GPU, no entry crosses the bus.
///
/// What a zero scales is not read: C may hold anything if β is 0, and so may A and B if α is.
///
/// With every operand on the GPU a call waits once, allocates nothing after the first time, and brings back 4
/// bytes that say whether the result is finite, or 12 if it also read C. A C on the host changes only once
/// the whole result has arrived, so after a device failure the CPU starts from the old values.
///
/// # Errors
/// As [`gemm`], and α, β and C must be finite. C is unspecified after an error other than a wrong
/// shape or size. If C is on the GPU and β is not 0, a device failure that may have changed it is
/// an error even on [`Executor::auto`].
///
/// ```
/// use gramlin_linalg_gpu::{DeviceMatrix, Executor, faer::mat, gemm_into};
///
/// let exec = Executor::auto()?;
/// let a = DeviceMatrix::from_matrix(&exec, mat![[1.0, 1.0], [1.0, 0.0]])?;
/// let mut c = DeviceMatrix::zeros(&exec, 2, 2)?;
/// gemm_into(&exec, 1.0, &a, &a, 0.0, &mut c)?;
/// gemm_into(&exec, -1.0, &a, a.view().transpose(), 3.0, &mut c)?;
/// assert_eq!(c.to_mat()?, mat![[4.0, 2.0], [2.0, 2.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn gemm_into(
    executor: &Executor,
    alpha: f64,
    a: impl AsMatrix,
    b: impl AsMatrix,
    beta: f64,
    mut c: impl AsMatrixMut,
) -> Result<()> {
    of_matrices(alpha, a.matrices(), b.matrices())?.add_to(executor, beta, c.matrices_mut())
}

/// The product of each pair of items, on the host: one after the other, each packed by columns.
///
/// # Errors
/// As [`gemm`], and the counts must agree and be at most 2³¹ − 1. A NaN or an infinity is named
/// with its item.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, Layout, MatrixBatch, batched_gemm, faer::mat};
///
/// let (swap, columns) = (mat![[0.0, 1.0], [1.0, 0.0]], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// let columns = MatrixBatch::packed(&columns, [3, 2, 1], Layout::ColMajor)?;
/// let swapped = batched_gemm(&Executor::auto()?, MatrixBatch::shared(&swap), columns)?;
/// assert_eq!(swapped, [2.0, 1.0, 4.0, 3.0, 6.0, 5.0]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn batched_gemm(executor: &Executor, a: MatrixBatch, b: MatrixBatch) -> Result<Vec<f64>> {
    to_vec(executor, of_batches(1.0, a, b, 1)?)
}

/// [`gemm_into`] for each item of a batch.
///
/// # Errors
/// As [`batched_gemm`] and [`gemm_into`], but after
/// [`Error::NonFinite`](crate::Error::NonFinite) for an entry or an overflow, every item that is
/// finite is right.
///
/// # Example
/// ```
/// use gramlin_linalg_gpu::{Executor, Layout, MatrixBatch, MatrixBatchMut, batched_gemm_into, faer::mat};
///
/// let (swap, vectors, mut out) = (mat![[0.0, 1.0], [1.0, 0.0]], [1.0, 2.0, 3.0, 4.0], [0.0; 4]);
/// let b = MatrixBatch::packed(&vectors, [2, 2, 1], Layout::ColMajor)?;
/// let c = MatrixBatchMut::packed(&mut out, [2, 2, 1], Layout::ColMajor)?;
/// batched_gemm_into(&Executor::auto()?, 1.0, MatrixBatch::shared(&swap), b, 0.0, c)?;
/// assert_eq!(out, [2.0, 1.0, 4.0, 3.0]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn batched_gemm_into(
    executor: &Executor,
    alpha: f64,
    a: MatrixBatch,
    b: MatrixBatch,
    beta: f64,
    c: MatrixBatchMut,
) -> Result<()> {
    of_batches(alpha, a, b, c.0.as_ref().geometry().count)?.add_to(executor, beta, c.0)
}

/// A·x, on the host. For many products with one tall matrix, see [`Design`](crate::Design).
///
/// # Errors
/// As [`gemm`].
///
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, gemv};
///
/// let a = mat![[1.0, 2.0], [3.0, 4.0]];
/// assert_eq!(gemv(&Executor::auto()?, a.transpose(), &[1.0, 1.0])?, [4.0, 6.0]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn gemv(
    executor: &Executor,
    a: impl AsMatrix,
    x: &(impl AsVector + ?Sized),
) -> Result<Vec<f64>> {
    let x = x.operand();
    to_vec(executor, with_vector(1.0, a.matrices(), &x)?)
}

/// y ← α·A·x + β·y.
///
/// # Errors
/// As [`gemm_into`].
///
/// # Example
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, gemv_into};
///
/// let mut y = [10.0, 20.0];
/// gemv_into(&Executor::auto()?, -1.0, mat![[1.0, 2.0], [3.0, 4.0]], &[1.0, 1.0], 1.0, &mut y)?;
/// assert_eq!(y, [7.0, 13.0]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn gemv_into(
    executor: &Executor,
    alpha: f64,
    a: impl AsMatrix,
    x: &(impl AsVector + ?Sized),
    beta: f64,
    y: &mut (impl AsVectorMut + ?Sized),
) -> Result<()> {
    let (a, x) = (a.matrices(), x.operand());
    let product = with_vector(alpha, a, &x)?;
    check_len("the length of the output", a.shape().0, y.operand().len())?;
    product.add_to(executor, beta, MatrixBatchMut::packed(y, product.shape(), Layout::ColMajor)?.0)
}

fn of_matrices<'a>(alpha: f64, a: Matrices<'a>, b: Matrices<'a>) -> Result<Product<'a>> {
    Product::new(alpha, [a, b], 1, [LEFT, RIGHT, OUTPUT].map(Name::Matrix))
}

fn of_batches<'a>(
    alpha: f64,
    a: MatrixBatch<'a>,
    b: MatrixBatch<'a>,
    count_if_both_are_shared: usize,
) -> Result<Product<'a>> {
    let count = a.count.or(b.count).unwrap_or(count_if_both_are_shared);
    check_len("the number of items in the right factor", count, b.count.unwrap_or(count))?;
    let name = |batch: MatrixBatch, what| match batch.count {
        Some(_) => Name::Batch(what),
        None => Name::Matrix(what),
    };
    let names = [name(a, LEFT), name(b, RIGHT), Name::Batch(OUTPUT)];
    Product::new(alpha, [a.distinct, b.distinct], count, names)
}

fn with_vector<'a>(alpha: f64, a: Matrices<'a>, x: &'a Operand<f64>) -> Result<Product<'a>> {
    check_len("the length of the vector", a.shape().1, x.len())?;
    let names = [Name::Matrix("the matrix"), Name::Vector("the vector"), Name::Vector(OUTPUT)];
    Product::new(alpha, [a, Matrices::column(x)?], 1, names)
}

fn to_vec(executor: &Executor, product: Product) -> Result<Vec<f64>> {
    let mut c = zeroed_vec(checked_len(product.shape())?)?;
    let items = MatrixBatchMut::packed(&mut c, product.shape(), Layout::ColMajor)?;
    product.add_to(executor, 0.0, items.0).map(|()| c)
}
