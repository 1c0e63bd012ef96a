//! cuBLAS's arithmetic, with scalars in host memory.

use super::handles::Call;
use super::matrix::{Matrix, Triangle};
use crate::Library::Cublas;
use crate::call::stand_ins;
use crate::error::{Error, Result, require};
use crate::machine::{Handle, Machine};

type Scalar<'a> = Option<&'a f64>;

stand_ins!(
    fn cublasDgemm_v2(
        machine: &mut Machine,
        handle: Handle,
        a_operation: u32,
        b_operation: u32,
        m: i32,
        n: i32,
        k: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        b: u64,
        ldb: i32,
        beta: Scalar,
        c: u64,
        ldc: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let scales = [read(alpha)?, read(beta)?];
        let a = operand(&mut call, "A", a, a_operation, [m, k], lda)?;
        let b = operand(&mut call, "B", b, b_operation, [k, n], ldb)?;
        let c = call.matrix("C", c, [m, n], ldc)?;
        call.submit(move || c.add_product(None, scales, a, b))
    }

    fn cublasDgemmStridedBatched(
        machine: &mut Machine,
        handle: Handle,
        a_operation: u32,
        b_operation: u32,
        m: i32,
        n: i32,
        k: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        a_stride: i64,
        b: u64,
        ldb: i32,
        b_stride: i64,
        beta: Scalar,
        c: u64,
        ldc: i32,
        c_stride: i64,
        batch: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let scales = [read(alpha)?, read(beta)?];
        require!(batch >= 0, "a batch of {batch}");
        require!(batch <= 1 || c_stride != 0, "the items of C overlap");
        let mut items = Vec::new();
        for item in 0..i64::from(batch) {
            let at =
                |first: u64, stride: i64| first.wrapping_add_signed(stride.wrapping_mul(8 * item));
            let a = operand(&mut call, "A", at(a, a_stride), a_operation, [m, k], lda)?;
            let b = operand(&mut call, "B", at(b, b_stride), b_operation, [k, n], ldb)?;
            items.push([a, b, call.matrix("C", at(c, c_stride), [m, n], ldc)?]);
        }
        call.submit(move || {
            items.into_iter().for_each(|[a, b, c]| c.add_product(None, scales, a, b))
        })
    }

    fn cublasDgemv_v2(
        machine: &mut Machine,
        handle: Handle,
        operation: u32,
        m: i32,
        n: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        x: u64,
        x_step: i32,
        beta: Scalar,
        y: u64,
        y_step: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let scales = [read(alpha)?, read(beta)?];
        require!(x_step != 0 && y_step != 0, "a vector's step is 0");
        let a = call.matrix("A", a, [m, n], lda)?.transposed_if(transposes(operation)?);
        if m == 0 || n == 0 {
            // Unlike gemm, it leaves y unwritten whatever beta is.
            return Ok(());
        }
        let x = call.vector("x", x, a.columns as i32, x_step)?;
        let y = call.vector("y", y, a.rows as i32, y_step)?;
        call.submit(move || y.add_product(None, scales, a, x))
    }

    fn cublasDdgmm(
        machine: &mut Machine,
        handle: Handle,
        side: u32,
        m: i32,
        n: i32,
        a: u64,
        lda: i32,
        x: u64,
        x_step: i32,
        c: u64,
        ldc: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let on_right = flag("side", side)?;
        let a = call.matrix("A", a, [m, n], lda)?.transposed_if(on_right);
        let c = call.matrix("C", c, [m, n], ldc)?.transposed_if(on_right);
        let x = call.vector("x", x, a.rows as i32, x_step)?;
        call.submit(move || c.positions().for_each(|(i, j)| c.set(i, j, x.get(i, 0) * a.get(i, j))))
    }

    fn cublasDsyrk_v2(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        operation: u32,
        n: i32,
        k: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        beta: Scalar,
        c: u64,
        ldc: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let (triangle, scales) = (Triangle::new(fill_mode)?, [read(alpha)?, read(beta)?]);
        let a = operand(&mut call, "A", a, operation, [n, k], lda)?;
        let c = call.matrix("C", c, [n, n], ldc)?;
        call.submit(move || c.add_product(Some(triangle), scales, a, a.transposed_if(true)))
    }

    fn cublasDsyrkx(
        machine: &mut Machine,
        handle: Handle,
        fill_mode: u32,
        operation: u32,
        n: i32,
        k: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        b: u64,
        ldb: i32,
        beta: Scalar,
        c: u64,
        ldc: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let (triangle, scales) = (Triangle::new(fill_mode)?, [read(alpha)?, read(beta)?]);
        let a = operand(&mut call, "A", a, operation, [n, k], lda)?;
        let b = operand(&mut call, "B", b, operation, [n, k], ldb)?;
        let c = call.matrix("C", c, [n, n], ldc)?;
        call.submit(move || c.add_product(Some(triangle), scales, a, b.transposed_if(true)))
    }

    fn cublasDtrsm_v2(
        machine: &mut Machine,
        handle: Handle,
        side: u32,
        fill_mode: u32,
        operation: u32,
        diagonal: u32,
        m: i32,
        n: i32,
        alpha: Scalar,
        a: u64,
        lda: i32,
        b: u64,
        ldb: i32,
    ) -> Result {
        let mut call = Call::new(machine, Cublas, handle)?;
        let (on_right, is_unit) = (flag("side", side)?, flag("diagonal type", diagonal)?);
        // X A = B is solved as Aᵀ Xᵀ = Bᵀ.
        let transposed = transposes(operation)? != on_right;
        let (triangle, alpha) = (Triangle::new(fill_mode)?.transposed_if(transposed), read(alpha)?);
        let b = call.matrix("B", b, [m, n], ldb)?.transposed_if(on_right);
        let a = call.matrix("A", a, [b.rows as i32; 2], lda)?.transposed_if(transposed);
        call.submit(move || {
            b.add_product(None, [0.0, alpha], a, b);
            if alpha != 0.0 {
                b.solve_triangular(a, triangle, is_unit);
            }
        })
    }
);

fn read(scalar: Scalar) -> Result<f64> {
    scalar.copied().ok_or_else(|| Error::invalid("a scalar's pointer is null"))
}

/// A C enum of two values.
fn flag(name: &str, value: u32) -> Result<bool> {
    require!(value <= 1, "there is no {name} {value}");
    Ok(value == 1)
}

/// Whether a `cublasOperation_t` transposes.
pub(super) fn transposes(operation: u32) -> Result<bool> {
    require!(operation <= 2, "there is no operation {operation}");
    Ok(operation != 0)
}

/// The matrix that has `shape` once `operation` is applied.
fn operand(
    call: &mut Call,
    name: &str,
    address: u64,
    operation: u32,
    [rows, columns]: [i32; 2],
    ld: i32,
) -> Result<Matrix> {
    let transposed = transposes(operation)?;
    let stored = if transposed { [columns, rows] } else { [rows, columns] };
    Ok(call.matrix(name, address, stored, ld)?.transposed_if(transposed))
}
