//! The plain products beside faer and cuBLAS called directly, on the same memory.

use crate::harness::{Bench, Side, timed};
use crate::problem::check_close;
use anyhow::{Result, bail};
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::cublas::{DIAG_NON_UNIT, FILL_LOWER, OP_N, OP_T, SIDE_LEFT};
use gramlin_device_runtime::internal::{
    Call, DeviceSlice, ExecutorInternals, Operand, Storage, VectorInternals,
};
use gramlin_linalg_gpu::{
    AsVector, DeviceVector, Executor, Layout, MatrixBatch, MatrixBatchMut, MatrixView,
    MatrixViewMut, Triangle, batched_gemm_into, gemm_into, gemv_into, trsm_inplace,
};
use gramlin_testkit::Rng;
use std::cell::RefCell;

/// Within 5% of the peer.
const TARGET: f64 = 1.0 / 1.05;
const BATCH: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Gemm,
    /// Aᵀ·B.
    GemmTransposed,
    BatchedGemm,
    Gemv,
    Trsm,
}

const KINDS: [(Kind, &str); 5] = [
    (Kind::Gemm, "gemm"),
    (Kind::GemmTransposed, "gemm, A transposed"),
    (Kind::BatchedGemm, "batched gemm"),
    (Kind::Gemv, "gemv"),
    (Kind::Trsm, "trsm"),
];

pub fn run(bench: &mut Bench, gpu: Option<&Executor>) -> Result<()> {
    compare(bench, &Executor::cpu(), &[256, 512, 1024])?;
    gpu.map_or(Ok(()), |gpu| compare(bench, gpu, &[256, 1024, 4096]))
}

fn compare(bench: &mut Bench, exec: &Executor, orders: &[usize]) -> Result<()> {
    for (kind, name) in KINDS {
        for &order in orders {
            let case = Case::new(exec, kind, order)?;
            let (side, peer) = if case.a.is_on_gpu() { ("gpu", "cuBLAS") } else { ("cpu", "faer") };
            let sides = [case.side("gramlin", Case::ours)?, case.side(peer, Case::direct)?];
            let timings = bench.race(sides)?;
            let label = format!("{side} {name} {order}");
            bench.report("dispatch", &label, [&timings[0], &timings[1]], Some(TARGET))?;
        }
    }
    Ok(())
}

/// Square items of A, and B and C of `shape`, all packed by columns where the executor works.
struct Case<'a> {
    exec: &'a Executor,
    kind: Kind,
    shape: [usize; 3],
    a: DeviceVector,
    b: DeviceVector,
    c: RefCell<DeviceVector>,
    /// What C is set to before each solve.
    b_on_host: Vec<f64>,
}

impl<'a> Case<'a> {
    fn new(exec: &'a Executor, kind: Kind, order: usize) -> Result<Self> {
        let count = if kind == Kind::BatchedGemm { BATCH } else { 1 };
        let columns = if kind == Kind::Gemv { 1 } else { order };
        let mut rng = Rng::new(1);
        let (mut a, b_on_host) =
            (rng.vector(count * order * order), rng.vector(count * order * columns));
        if kind == Kind::Trsm {
            for (j, column) in a.chunks_mut(order).enumerate() {
                column[..j].fill(0.0);
                column[j] = order as f64;
            }
        }
        let (a, b) =
            (DeviceVector::from_slice(exec, &a)?, DeviceVector::from_slice(exec, &b_on_host)?);
        let c = RefCell::new(DeviceVector::zeros(exec, b.len())?);
        Ok(Self { exec, kind, shape: [count, order, columns], a, b, c, b_on_host })
    }

    fn side(
        &self,
        name: &'static str,
        work: fn(&Self, &mut DeviceVector) -> Result<()>,
    ) -> Result<Side<'_>> {
        // Or the check would pass on the other side's result.
        self.c.borrow_mut().copy_from(&self.b_on_host)?;
        let route = move || {
            let c = &mut *self.c.borrow_mut();
            if self.kind == Kind::Trsm {
                c.copy_from(&self.b_on_host)?;
            }
            timed(|| work(self, c))()
        };
        Side::new(name).route("in place", route, |()| self.check())
    }

    /// Compares both sides of the equation times a vector.
    fn check(&self) -> Result<()> {
        let [count, order, columns] = self.shape;
        let (a, c, v) = (self.a.to_vec()?, self.c.borrow().to_vec()?, Rng::new(2).weights(columns));
        (0..count).try_for_each(|item| {
            let a = item_of(&a, item, order, order);
            let a = if self.kind == Kind::GemmTransposed { a.transpose() } else { a };
            let [b, c] =
                [&self.b_on_host, &c].map(|m| reference::mul(item_of(m, item, order, columns), &v));
            let (factor, product) = if self.kind == Kind::Trsm { (c, b) } else { (b, c) };
            check_close("the result times a vector", &product, &reference::mul(a, &factor))
        })
    }

    fn ours(&self, c: &mut DeviceVector) -> Result<()> {
        let (exec, [_, order, columns]) = (self.exec, self.shape);
        let a = MatrixView::strided(&self.a, [order, order], [1, order])?;
        let b = MatrixView::strided(&self.b, [order, columns], [1, order])?;
        let whole = |c| MatrixViewMut::strided(c, [order, columns], [1, order]);
        Ok(match self.kind {
            Kind::Gemm => gemm_into(exec, 1.0, a, b, 0.0, whole(c)?),
            Kind::GemmTransposed => gemm_into(exec, 1.0, a.transpose(), b, 0.0, whole(c)?),
            Kind::Gemv => gemv_into(exec, 1.0, a, &self.b, 0.0, c),
            Kind::Trsm => trsm_inplace(exec, Triangle::Lower, a, whole(c)?),
            Kind::BatchedGemm => {
                let items = |values| MatrixBatch::packed(values, self.shape, Layout::ColMajor);
                let c = MatrixBatchMut::packed(c, self.shape, Layout::ColMajor)?;
                batched_gemm_into(exec, 1.0, items(&self.a)?, items(&self.b)?, 0.0, c)
            }
        }?)
    }

    fn direct(&self, c: &mut DeviceVector) -> Result<()> {
        let Self { kind, shape, .. } = *self;
        match (self.a.operand(), self.b.operand(), c.storage()) {
            (Operand::Host(a), Operand::Host(b), Storage::Host(c)) => {
                self.exec.threads().install(|threads| faer(kind, shape, [&a, &b], c, threads));
                Ok(())
            }
            (
                Operand::Device { slice: a, .. },
                Operand::Device { slice: b, .. },
                Storage::Device { gpu, slice: c },
            ) => Ok(gpu.enter("cuBLAS", |call| cublas(call, kind, shape, [a, b], c))?),
            _ => bail!("the operands lie on different sides"),
        }
    }
}

fn item_of(values: &[f64], item: usize, rows: usize, columns: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(
        &values[item * rows * columns..][..rows * columns],
        rows,
        columns,
    )
}

fn faer(
    kind: Kind,
    [_, order, columns]: [usize; 3],
    [a, b]: [&[f64]; 2],
    c: &mut [f64],
    threads: usize,
) {
    let par = if threads == 1 { Par::Seq } else { Par::rayon(threads) };
    for (item, c) in c.chunks_mut(order * columns).enumerate() {
        let (a, b) = (item_of(a, item, order, order), item_of(b, item, order, columns));
        let c = MatMut::from_column_major_slice_mut(c, order, columns);
        match kind {
            Kind::Trsm => solve_lower_triangular_in_place(a, c, par),
            Kind::GemmTransposed => matmul(c, Accum::Replace, a.transpose(), b, 1.0, par),
            _ => matmul(c, Accum::Replace, a, b, 1.0, par),
        }
    }
}

fn cublas(
    call: &Call,
    kind: Kind,
    shape: [usize; 3],
    factors: [&DeviceSlice<f64>; 2],
    out: &mut DeviceSlice<f64>,
) -> gramlin_linalg_gpu::Result<()> {
    let ([count, n, _], [a, b], c) =
        (shape.map(|len| len as i32), factors.map(DeviceSlice::as_ptr), out.as_mut_ptr());
    let (op, step) = (if kind == Kind::GemmTransposed { OP_T } else { OP_N }, i64::from(n).pow(2));
    // SAFETY: A has `count` packed items of order n, and B and C have as many of `shape`.
    call.blas("the direct call", |api, handle| unsafe {
        match kind {
            Kind::Gemm | Kind::GemmTransposed => {
                (api.dgemm)(handle, op, OP_N, n, n, n, &1.0, a, n, b, n, &0.0, c, n)
            }
            Kind::BatchedGemm => (api.dgemm_strided_batched)(
                handle, op, OP_N, n, n, n, &1.0, a, n, step, b, n, step, &0.0, c, n, step, count,
            ),
            Kind::Gemv => (api.dgemv)(handle, op, n, n, &1.0, a, n, b, 1, &0.0, c, 1),
            Kind::Trsm => (api.dtrsm)(
                handle,
                SIDE_LEFT,
                FILL_LOWER,
                op,
                DIAG_NON_UNIT,
                n,
                n,
                &1.0,
                a,
                n,
                c,
                n,
            ),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_product_and_its_peer_pass_their_checks_on_each_side() {
        for (exec, peer) in gramlin_testkit::executors().iter().zip(["faer", "cuBLAS"]) {
            let mut bench = Bench::for_test();
            compare(&mut bench, exec, &[5]).unwrap();
            let rows = bench.compared();
            assert_eq!(rows.len(), KINDS.len());
            assert!(rows.iter().all(|row| (row.1, row.2) == (peer, Some(TARGET))), "{rows:?}");
        }
    }

    #[test]
    fn a_side_that_does_nothing_fails_its_check() {
        let exec = Executor::cpu();
        for (kind, _) in KINDS {
            let case = Case::new(&exec, kind, 5).unwrap();
            case.side("gramlin", Case::ours).unwrap();
            assert!(case.side("idle", |_, _| Ok(())).is_err());
        }
    }
}
