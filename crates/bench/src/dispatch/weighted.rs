//! Xᵀ diag(w) Y and the joint Hessian against row-scale + gemm, as the suite `gram` tunes that.

use crate::gram::{faer_product, multiply, scale_rows};
use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use anyhow::{Result, ensure};
use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, ExecutorInternals};
use gramlin_linalg_gpu::{Design, DeviceMatrix, DeviceVector, Executor};
use gramlin_testkit::Rng;
use std::cell::RefCell;

const SUITE: &str = "dispatch";
const TARGET: Option<f64> = Some(1.5);

/// Rows, the columns of each design, and the target.
type Case = (usize, [usize; 2], Option<f64>);

const CPU_CASES: [Case; 2] = [(500_000, [64, 64], TARGET), (500_000, [64, 1], None)];

/// The targets apply to sm_90. Each pair of designs is about 1 GB.
const GPU_CASES: [Case; 5] = [
    (1_000_000, [64, 64], TARGET),
    (2_000_000, [64, 1], None),
    (4_000_000, [16, 16], None),
    (500_000, [130, 100], None),
    (60_000, [1024, 1024], None),
];

pub fn run(bench: &mut Bench, gpu: Option<&Executor>) -> Result<()> {
    for (n, columns, target) in CPU_CASES {
        on_cpu(bench, &Pair::new(n, columns), target)?;
    }
    let Some(exec) = gpu else { return Ok(()) };
    let is_sm_90 = exec.start_gpu()?.card().compute_capability() == (9, 0);
    for (n, columns, target) in GPU_CASES {
        on_gpu(bench, exec, &Pair::new(n, columns), target.filter(|_| is_sm_90))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    XtDiagY,
    Hessian,
}

/// One weighted product within a result. The designs and the weights are given by their indices.
struct Block {
    designs: [usize; 2],
    weights: usize,
    corner: (usize, usize),
}

/// Two designs, and the weights w_aa, w_ab and w_bb.
struct Pair {
    designs: [Problem; 2],
    weights: [Vec<f64>; 3],
}

impl Pair {
    fn new(n: usize, [p, q]: [usize; 2]) -> Self {
        let mut rng = Rng::new(3);
        let designs = [Problem::seeded((n, p), 1), Problem::seeded((n, q), 2)];
        Self { designs, weights: [rng.weights(n), rng.vector(n), rng.weights(n)] }
    }

    /// The result's shape, and the blocks that a peer computes: it is spared the mirrored one.
    fn outline(&self, operation: Operation) -> ((usize, usize), Vec<Block>) {
        let [p, q] = self.designs.each_ref().map(|design| design.shape.1);
        let block = |a, b, corner| Block { designs: [a, b], weights: a + b, corner };
        match operation {
            Operation::XtDiagY => ((p, q), vec![block(0, 1, (0, 0))]),
            Operation::Hessian => (
                (p + q, p + q),
                vec![block(0, 0, (0, 0)), block(0, 1, (0, p)), block(1, 1, (p, p))],
            ),
        }
    }

    fn operands(&self, block: &Block) -> ([&Problem; 2], &[f64]) {
        (block.designs.map(|index| &self.designs[index]), &self.weights[block.weights])
    }

    fn check(&self, operation: Operation, result: MatRef<f64>) -> Result<()> {
        let (shape, blocks) = self.outline(operation);
        ensure!(result.shape() == shape, "the result has the wrong shape");
        blocks.iter().try_for_each(|block| {
            let (([x, y], weights), (row, column)) = (self.operands(block), block.corner);
            x.check_product(y, weights, result.submatrix(row, column, x.shape.1, y.shape.1))
        })
    }

    fn place(&self, exec: &Executor, layout: Layout) -> Result<[Design<'_>; 2]> {
        let [a, b] = self.designs.each_ref().map(|design| Design::new(exec, design.x(layout)));
        Ok([a?, b?])
    }

    /// Room for a scaled copy of either design.
    fn scaled_len(&self) -> usize {
        self.designs.iter().map(|design| design.shape.0 * design.shape.1).fold(0, usize::max)
    }

    fn case(&self, side: &str, operation: Operation) -> String {
        format!("{side} {operation:?} {},{}", self.designs[0], self.designs[1].shape.1)
    }
}

fn on_cpu(bench: &mut Bench, pair: &Pair, target: Option<f64>) -> Result<()> {
    let (exec, [w_aa, w_ab, w_bb]) = (&Executor::cpu(), &pair.weights);
    for operation in [Operation::XtDiagY, Operation::Hessian] {
        let check = |result: Mat<f64>| pair.check(operation, result.as_ref());
        let (mut sides, mut faer) = (Vec::new(), Side::new("faer"));
        for layout in Layout::BOTH {
            let [a, b] = pair.place(exec, layout)?;
            let ours = move || match operation {
                Operation::XtDiagY => a.xt_diag_y(&b, w_ab),
                Operation::Hessian => a.joint_hessian(&b, w_aa, w_ab, w_bb),
            };
            sides.push(Side::new("gramlin").route(layout, timed(ours), check)?);
            let (((rows, columns), blocks), mut scaled) =
                (pair.outline(operation), vec![0.0; pair.scaled_len()]);
            let theirs = move || {
                let mut result = Mat::zeros(rows, columns);
                for block in &blocks {
                    let (([x, y], weights), (row, column)) = (pair.operands(block), block.corner);
                    let out = result.submatrix_mut(row, column, x.shape.1, y.shape.1);
                    faer_product(exec.threads(), [x, y], weights, layout, &mut scaled, out);
                }
                anyhow::Ok(result)
            };
            faer = faer.route(layout, timed(theirs), check)?;
        }
        let timings = bench.race(sides.into_iter().chain([faer]))?;
        for ours in &timings[..2] {
            let case = format!("{} {}", pair.case("cpu", operation), ours.route);
            bench.report(SUITE, &case, [ours, &timings[2]], target)?;
        }
    }
    Ok(())
}

/// Every operand and result is on the device, and the peer's buffers are allocated beforehand.
fn on_gpu(bench: &mut Bench, exec: &Executor, pair: &Pair, target: Option<f64>) -> Result<()> {
    let [a, b] = &pair.place(exec, Layout::ColumnMajor)?;
    let [w_aa, w_ab, w_bb] = pair.weights.each_ref().map(|w| DeviceVector::from_slice(exec, w));
    let (w_aa, w_ab, w_bb) = (&w_aa?, &w_ab?, &w_bb?);
    let gpu = &exec.start_gpu()?;
    let vendor = &gpu.enter("vendor set-up", |call| Vendor::new(call, pair))?;

    for operation in [Operation::XtDiagY, Operation::Hessian] {
        let ((rows, columns), blocks) = &pair.outline(operation);
        let check = |result: Mat<f64>| pair.check(operation, result.as_ref());
        let product = RefCell::new(DeviceMatrix::zeros(exec, a.ncols(), b.ncols())?);
        let ours = match operation {
            Operation::XtDiagY => {
                let work = || a.xt_diag_y_into(b, w_ab, &mut *product.borrow_mut());
                Side::new("gramlin")
                    .route("fused", timed(work), |()| check(product.borrow().to_mat()?))
            }
            Operation::Hessian => {
                let work = || a.resident_joint_hessian(b, w_aa, w_ab, w_bb);
                Side::new("gramlin").route("fused", timed(work), |hessian| check(hessian.to_mat()?))
            }
        }?;
        let mut cublas = Side::new("cuBLAS");
        for layout in Layout::BOTH {
            let work = move || {
                gpu.enter("vendor product", |call| vendor.queue(call, layout, blocks, *rows))
            };
            cublas = cublas.route(format!("dgmm + gemm, {layout}"), timed(work), |()| {
                let entries =
                    gpu.enter("vendor download", |call| vendor.take(call, rows * columns))?;
                check(MatRef::from_column_major_slice(&entries, *rows, *columns).to_owned())
            })?;
        }
        let timings = bench.race([ours, cublas])?;
        bench.report(SUITE, &pair.case("gpu", operation), [&timings[0], &timings[1]], target)?;
    }
    Ok(())
}

type DeviceResult<T> = gramlin_device_runtime::Result<T>;

struct Vendor {
    /// The two designs in each layout.
    designs: Vec<[DeviceBuffer<f64>; 2]>,
    weights: Vec<DeviceBuffer<f64>>,
    scaled: RefCell<DeviceBuffer<f64>>,
    result: RefCell<DeviceBuffer<f64>>,
}

impl Vendor {
    fn new(call: &Call, pair: &Pair) -> DeviceResult<Self> {
        let [a, b] = &pair.designs;
        let both =
            |layout| Ok([call.alloc_from(a.entries(layout))?, call.alloc_from(b.entries(layout))?]);
        Ok(Self {
            designs: Layout::BOTH.into_iter().map(both).collect::<DeviceResult<_>>()?,
            weights: pair
                .weights
                .iter()
                .map(|w| call.alloc_from(w))
                .collect::<DeviceResult<_>>()?,
            scaled: call.alloc(pair.scaled_len())?.into(),
            result: call.alloc_from(&vec![0.0; (a.shape.1 + b.shape.1).pow(2)])?.into(),
        })
    }

    fn queue(&self, call: &Call, layout: Layout, blocks: &[Block], ld: usize) -> DeviceResult<()> {
        blocks.iter().try_for_each(|Block { designs, weights, corner: (row, column) }| {
            let [x, y] = designs.map(|index| self.designs[layout as usize][index].slice());
            let (mut scaled, mut result) = (self.scaled.borrow_mut(), self.result.borrow_mut());
            let weights = self.weights[*weights].slice();
            let scaled = scaled.slice_mut().range_mut(0..y.len());
            scale_rows(call, layout, y, weights, scaled)?;
            let out = result.slice_mut().split_at_mut(row + column * ld).1;
            multiply(call, layout, weights.len(), [x, scaled], out, ld)
        })
    }

    /// The last result. It is cleared on the device, so no later route can pass on it.
    fn take(&self, call: &Call, len: usize) -> DeviceResult<Vec<f64>> {
        let mut entries = vec![0.0; len];
        call.download(self.result.borrow().slice().range(0..len), &mut entries)?;
        call.fill_zero(self.result.borrow_mut().slice_mut()).map(|()| entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_passes_its_check() {
        let (mut bench, pair) = (Bench::for_test(), Pair::new(131, [9, 6]));
        on_cpu(&mut bench, &pair, TARGET).unwrap();
        on_gpu(&mut bench, &gramlin_testkit::device(), &pair, None).unwrap();
        let expected = [
            ("cpu XtDiagY 131x9,6 column-major", "faer", TARGET),
            ("cpu XtDiagY 131x9,6 row-major", "faer", TARGET),
            ("cpu Hessian 131x9,6 column-major", "faer", TARGET),
            ("cpu Hessian 131x9,6 row-major", "faer", TARGET),
            ("gpu XtDiagY 131x9,6", "cuBLAS", None),
            ("gpu Hessian 131x9,6", "cuBLAS", None),
        ];
        assert_eq!(bench.compared(), expected);
    }

    #[test]
    fn one_wrong_entry_in_any_block_is_refused() {
        let pair = Pair::new(20, [3, 2]);
        let ([a, b], [aa, ab, bb]) =
            (pair.place(&Executor::cpu(), Layout::RowMajor).unwrap(), &pair.weights);
        for place in [(2, 1), (0, 4), (3, 3)] {
            let mut hessian = a.joint_hessian(&b, aa, ab, bb).unwrap();
            hessian[place] += 1e-6;
            assert!(pair.check(Operation::Hessian, hessian.as_ref()).is_err());
        }
    }
}
