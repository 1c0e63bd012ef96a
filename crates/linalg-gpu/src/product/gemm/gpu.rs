//! General products by cuBLAS.

use super::job::Product;
use crate::Result;
use crate::matrix::BlasMatrix;
use crate::product::output::OnDevice;

pub(super) fn multiply(product: &Product, beta: f64, output: &mut OnDevice) -> Result<()> {
    let scales = [product.alpha, beta];
    if product.depth() == 0 {
        // gemm still scales C, which gemv does not. It wants sound leading dimensions for the
        // factors that it never reads, so C stands in for them.
        return gemm(output, scales, None, 0);
    }
    let [a, b] = product.factors;
    let (a, b) = (a.stage(output.call)?, b.stage(output.call)?);
    match product.shape() {
        [1, _, 1] => gemv(output, scales, a.blas()?, b.blas()?),
        _ => gemm(output, scales, Some([a.blas()?, b.blas()?]), product.depth() as i32),
    }
}

fn gemm(
    output: &mut OnDevice,
    [alpha, beta]: [f64; 2],
    factors: Option<[BlasMatrix; 2]>,
    k: i32,
) -> Result<()> {
    // An output that lies by rows is written as Cᵀ = Bᵀ·Aᵀ.
    let c = output.matrices.as_ref();
    let [a, b] = factors.unwrap_or([c, c]);
    let [a, b, c] = if c.is_transposed { [b, a, c].map(BlasMatrix::transpose) } else { [a, b, c] };
    let [count, m, n] = c.stored_shape();
    let (op_a, op_b) = (a.operation(), b.operation());
    let [step_a, step_b, step_c] = [a, b, c].map(BlasMatrix::item_stride);
    let ([lda, ldb, ldc], [a, b]) = ([a.ld, b.ld, c.ld], [a, b].map(BlasMatrix::as_ptr));
    if count == 1 {
        // SAFETY: the shapes agree, each matrix has its leading dimension, and C lies apart.
        return output.write("cublasDgemm_v2", |api, handle, c| unsafe {
            (api.dgemm)(handle, op_a, op_b, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc)
        });
    }
    // SAFETY: as above for each item, and a factor with a single item has a stride of 0.
    output.write("cublasDgemmStridedBatched", |api, handle, c| unsafe {
        (api.dgemm_strided_batched)(
            handle, op_a, op_b, m, n, k, &alpha, a, lda, step_a, b, ldb, step_b, &beta, c, ldc,
            step_c, count,
        )
    })
}

fn gemv(
    output: &mut OnDevice,
    [alpha, beta]: [f64; 2],
    a: BlasMatrix,
    x: BlasMatrix,
) -> Result<()> {
    let [_, m, n] = a.stored_shape();
    // A column with gaps is stored as a row, with the gap as its leading dimension.
    let step = |column: BlasMatrix| if column.is_transposed { column.ld } else { 1 };
    let (op, lda, step_x, step_y) = (a.operation(), a.ld, step(x), step(output.matrices.as_ref()));
    let [a, x] = [a, x].map(BlasMatrix::as_ptr);
    // SAFETY: the shapes agree, each operand has its step, and y lies apart.
    output.write("cublasDgemv_v2", |api, handle, y| unsafe {
        (api.dgemv)(handle, op, m, n, &alpha, a, lda, x, step_x, &beta, y, step_y)
    })
}
