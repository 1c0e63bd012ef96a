//! The R of one process's rows, made on the host a block at a time.

use super::triangle::absorb;
use crate::Result;
use crate::least_squares::problem::Problem;
use faer::{Mat, Par, unzip, zip};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{pieces, with_parallelism, zeros};

/// Blocks of rows are dealt in turn to lanes, each with its own R. Both follow from the shape
/// alone, so the bits do not depend on the threads.
#[derive(Debug, PartialEq)]
struct Plan {
    block_rows: usize,
    lanes: usize,
}

impl Plan {
    fn new(rows: usize, order: usize) -> Self {
        const BLOCK_ENTRIES: usize = 1 << 16;
        const MAX_LANES: usize = 32;
        const MAX_LANE_ENTRIES: usize = 1 << 25;
        let block_rows = (BLOCK_ENTRIES / order).clamp(256, 1024).min(rows.max(1));
        // Merging a lane costs as much as `order` more rows.
        let worthwhile = rows / (4 * order.max(block_rows));
        let affordable = MAX_LANE_ENTRIES / (order * (order + block_rows));
        Self { block_rows, lanes: worthwhile.min(affordable).clamp(1, MAX_LANES) }
    }
}

/// The R of √W·[1, X − centre, y − level], of this `order`; the ones are there with an intercept.
pub(super) fn triangle(problem: &Problem, order: usize) -> Result<Mat<f64>> {
    let (design, weights, y) = (&problem.centred, &*problem.weights.values, &*problem.y);
    let (threads, p, level) = (design.executor().threads(), design.ncols(), problem.level);
    let Plan { block_rows, lanes } = Plan::new(design.nrows(), order);
    let new_lane = |_| Ok((zeros(order, order)?, zeros(block_rows, order)?));
    let mut lanes: Vec<_> = (0..lanes).map(new_lane).collect::<Result<_>>()?;
    // Only a design too wide for several lanes shares out each product.
    let is_wide = lanes.len() == 1 && order >= 512;

    let height = 4 * block_rows * lanes.len();
    design.for_each_run(0..design.nrows(), height, &mut |run, x| {
        let count = lanes.len();
        threads.for_each(lanes.iter_mut().enumerate(), |(lane, (upper, block))| {
            for rows in pieces(run.clone(), block_rows).skip(lane).step_by(count) {
                let mut block = block.get_mut(..rows.len(), ..);
                let within = rows.start - run.start..rows.end - run.start;
                block.as_mut().col_mut(0).fill(1.0);
                x.copy_to(within, block.as_mut().subcols_mut(order - p - 1, p));
                let responses = block.as_mut().col_mut(order - 1).iter_mut();
                responses.zip(&y[rows.clone()]).for_each(|(to, y)| *to = y - level);
                let roots = faer::Col::from_fn(rows.len(), |i| weights[rows.start + i].sqrt());
                for column in block.as_mut().col_iter_mut() {
                    zip!(column, &roots).for_each(|unzip!(entry, root)| *entry *= root);
                }
                with_parallelism(threads, is_wide, |par| absorb(upper.as_mut(), block, par));
            }
        });
        Ok(())
    })?;

    // In pairs, so that the merges too run side by side.
    while lanes.len() > 1 {
        let mut merged = lanes.split_off(lanes.len().div_ceil(2));
        threads.for_each(lanes.iter_mut().zip(&mut merged), |((upper, _), (other, _))| {
            absorb(upper.as_mut(), other.as_mut(), Par::Seq);
        });
    }
    Ok(lanes.swap_remove(0).0)
}

#[cfg(test)]
mod tests {
    use super::Plan;

    #[test]
    fn memory_does_not_grow_with_the_rows() {
        assert_eq!(Plan::new(0, 1), Plan { block_rows: 1, lanes: 1 });
        assert_eq!(Plan::new(1 << 40, 66), Plan { block_rows: 992, lanes: 32 });
        assert_eq!(Plan::new(1 << 40, 5000), Plan { block_rows: 256, lanes: 1 });
    }
}
