//! The Gram and the solve as a careful user of cuBLAS and cuSOLVER would write them: X resident
//! in both layouts, and every buffer allocated beforehand.

use crate::problem::{Layout, Problem};
use anyhow::{Result, ensure};
use faer::Mat;
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::cublas::{FILL_LOWER, OP_N, OP_T, SIDE_LEFT, SIDE_RIGHT};
use gramlin_device_runtime::internal::{
    Call, DeviceBuffer, DeviceSlice, ExecutorInternals, Gpu, cusolver,
};
use std::cell::RefCell;
use std::fmt;

type DeviceResult<T> = gramlin_device_runtime::Result<T>;

/// The product that follows the row-scale.
#[derive(Clone, Copy)]
pub enum Product {
    Gemm,
    /// On rows scaled by √w, whose roots are taken beforehand.
    Syrk,
    Syrkx,
}

impl Product {
    pub const ALL: [Self; 3] = [Self::Gemm, Self::Syrk, Self::Syrkx];
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gemm => "gemm",
            Self::Syrk => "syrk",
            Self::Syrkx => "syrkx",
        })
    }
}

pub struct Vendor<'a> {
    problem: &'a Problem,
    gpu: Gpu,
    n: i32,
    p: i32,
    by_columns: DeviceBuffer<f64>,
    by_rows: DeviceBuffer<f64>,
    root_weights: DeviceBuffer<f64>,
    written: RefCell<Written>,
}

struct Written {
    weights: DeviceBuffer<f64>,
    scaled: DeviceBuffer<f64>,
    gram: DeviceBuffer<f64>,
    solution: DeviceBuffer<f64>,
    /// The statuses of potrf and potrs.
    info: DeviceBuffer<i32>,
    workspace: DeviceBuffer<f64>,
    workspace_len: i32,
}

impl<'a> Vendor<'a> {
    /// For Grams alone, which need no cuSOLVER.
    pub fn new(exec: &Executor, problem: &'a Problem) -> Result<Self> {
        Self::set_up(exec, problem, false)
    }

    pub fn for_solves(exec: &Executor, problem: &'a Problem) -> Result<Self> {
        Self::set_up(exec, problem, true)
    }

    fn set_up(exec: &Executor, problem: &'a Problem, solves: bool) -> Result<Self> {
        let (rows, columns) = problem.shape;
        let (n, p) = (i32::try_from(rows)?, i32::try_from(columns)?);
        let roots: Vec<f64> = problem.weights.iter().map(|weight| weight.sqrt()).collect();
        let gpu = exec.start_gpu()?;
        Ok(gpu.enter("vendor set-up", |call| {
            let upload = |values: &[f64]| call.alloc_from(values);
            let mut gram = call.alloc::<f64>(columns * columns)?;
            call.fill_zero(gram.slice_mut())?;
            let mut workspace_len = 0;
            if solves {
                // SAFETY: the matrix is p × p, and the length is written to the host.
                call.solver("cusolverDnDpotrf_bufferSize", |api, handle| unsafe {
                    let (uplo, a) = (cusolver::FILL_LOWER, gram.slice_mut().as_mut_ptr());
                    (api.dpotrf_buffer_size)(handle, uplo, p, a, p, &mut workspace_len)
                })?;
            }
            Ok(Self {
                problem,
                gpu: gpu.clone(),
                n,
                p,
                by_columns: upload(problem.entries(Layout::ColumnMajor))?,
                by_rows: upload(problem.entries(Layout::RowMajor))?,
                root_weights: upload(&roots)?,
                written: RefCell::new(Written {
                    weights: upload(&problem.weights)?,
                    scaled: call.alloc(rows * columns)?,
                    gram,
                    solution: call.alloc(columns)?,
                    info: call.alloc(2)?,
                    workspace: call.alloc(workspace_len.max(1) as usize)?,
                    workspace_len,
                }),
            })
        })?)
    }

    /// Leaves at least the Gram's lower triangle on the device, and waits.
    pub fn gram(&self, product: Product, layout: Layout) -> DeviceResult<()> {
        self.gpu.enter("vendor gram", |call| {
            self.queue_gram(call, &mut self.written.borrow_mut(), product, layout)
        })
    }

    /// The last Gram, mirrored. It is cleared on the device, so no later route can pass on it.
    pub fn take_gram(&self) -> DeviceResult<Mat<f64>> {
        let p = self.problem.shape.1;
        let mut entries = vec![0.0; p * p];
        self.gpu.enter("vendor download", |call| {
            let gram = &mut self.written.borrow_mut().gram;
            call.download(gram.slice(), &mut entries)?;
            call.fill_zero(gram.slice_mut())
        })?;
        Ok(Mat::from_fn(p, p, |i, j| entries[i.max(j) + i.min(j) * p]))
    }

    /// One step of a solver loop: the weights and right-hand side come from ordinary memory.
    pub fn solve(&self, layout: Layout) -> Result<Vec<f64>> {
        let (p, uplo) = (self.p, cusolver::FILL_LOWER);
        let written = &mut *self.written.borrow_mut();
        let (beta, statuses) = self.gpu.enter("vendor solve", |call| {
            // SAFETY: both are plain vectors, which nothing has pinned.
            unsafe {
                call.upload_pageable(written.weights.slice_mut(), &self.problem.weights)?;
                call.upload_pageable(written.solution.slice_mut(), &self.problem.rhs)?;
            }
            self.queue_gram(call, written, Product::Gemm, layout)?;
            let (gram, solution) = (written.gram.slice_mut(), written.solution.slice_mut());
            let info = written.info.slice_mut();
            // SAFETY: the matrix is p × p, and the workspace has the length that was asked for.
            call.solver("cusolverDnDpotrf", |api, handle| unsafe {
                let (work, len) =
                    (written.workspace.slice_mut().as_mut_ptr(), written.workspace_len);
                (api.dpotrf)(handle, uplo, p, gram.as_mut_ptr(), p, work, len, info.as_mut_ptr())
            })?;
            // SAFETY: the factor is p × p, and the right-hand side has p entries.
            call.solver("cusolverDnDpotrs", |api, handle| unsafe {
                let info = info.range_mut(1..2).as_mut_ptr();
                (api.dpotrs)(handle, uplo, p, 1, gram.as_ptr(), p, solution.as_mut_ptr(), p, info)
            })?;
            let (beta, statuses) = (call.fetch(solution)?, call.fetch(info)?);
            Ok((beta.read()?.to_vec(), statuses.read()?.to_vec()))
        })?;
        ensure!(statuses == [0, 0], "potrf and potrs report {statuses:?}");
        Ok(beta)
    }

    fn queue_gram(
        &self,
        call: &Call,
        written: &mut Written,
        product: Product,
        layout: Layout,
    ) -> DeviceResult<()> {
        let (n, p) = (self.n, self.p);
        let x = match layout {
            Layout::ColumnMajor => self.by_columns.slice(),
            Layout::RowMajor => self.by_rows.slice(),
        };
        let scales =
            if let Product::Syrk = product { &self.root_weights } else { &written.weights };
        let (scaled, gram) = (written.scaled.slice_mut(), written.gram.slice_mut());
        scale_rows(call, layout, x, scales.slice(), scaled)?;
        let (rows, op) = match layout {
            Layout::ColumnMajor => (n, OP_T),
            Layout::RowMajor => (p, OP_N),
        };
        let (x_at, z, g) = (x.as_ptr(), scaled.as_ptr(), gram.as_mut_ptr());
        match product {
            Product::Gemm => multiply(call, layout, n as usize, [x, scaled], gram, p as usize),
            // SAFETY: X and its scaled copy have `rows` as leading dimension, and the Gram is p × p.
            Product::Syrk => call.blas("cublasDsyrk_v2", |api, handle| unsafe {
                (api.dsyrk)(handle, FILL_LOWER, op, p, n, &1.0, z, rows, &0.0, g, p)
            }),
            // SAFETY: likewise.
            Product::Syrkx => call.blas("cublasDsyrkx", |api, handle| unsafe {
                (api.dsyrkx)(handle, FILL_LOWER, op, p, n, &1.0, x_at, rows, z, rows, &0.0, g, p)
            }),
        }
    }
}

/// Queues `scaled` = diag(`scales`) X, in the same layout.
pub fn scale_rows(
    call: &Call,
    layout: Layout,
    x: &DeviceSlice<f64>,
    scales: &DeviceSlice<f64>,
    scaled: &mut DeviceSlice<f64>,
) -> DeviceResult<()> {
    let (n, p) = (scales.len() as i32, (x.len() / scales.len()) as i32);
    // To cuBLAS a row-major X is the column-major Xᵀ.
    let (rows, columns, side) = match layout {
        Layout::ColumnMajor => (n, p, SIDE_LEFT),
        Layout::RowMajor => (p, n, SIDE_RIGHT),
    };
    let (z, x, w) = (scaled.range_mut(0..x.len()).as_mut_ptr(), x.as_ptr(), scales.as_ptr());
    // SAFETY: X and its scaled copy are `rows` × `columns`, and there are n scales.
    call.blas("cublasDdgmm", |api, handle| unsafe {
        (api.ddgmm)(handle, side, rows, columns, x, rows, w, 1, z, rows)
    })
}

/// Queues `product` = XᵀZ, by columns that lie `ld` apart, for X and Z of `n` rows.
pub fn multiply(
    call: &Call,
    layout: Layout,
    n: usize,
    [x, z]: [&DeviceSlice<f64>; 2],
    product: &mut DeviceSlice<f64>,
    ld: usize,
) -> DeviceResult<()> {
    let (p, q) = (x.len() / n, z.len() / n);
    let (x, z, c) = (x.as_ptr(), z.as_ptr(), product.range_mut(0..(q - 1) * ld + p).as_mut_ptr());
    let [n, p, q, ld] = [n, p, q, ld].map(|count| count as i32);
    let (x_op, x_ld, z_op, z_ld) = match layout {
        Layout::ColumnMajor => (OP_T, n, OP_N, n),
        Layout::RowMajor => (OP_N, p, OP_T, q),
    };
    // SAFETY: the dimensions come from the operands' lengths, and the product's range is checked.
    call.blas("cublasDgemm_v2", |api, handle| unsafe {
        (api.dgemm)(handle, x_op, z_op, p, q, n, &1.0, x, x_ld, z, z_ld, &0.0, c, ld)
    })
}
