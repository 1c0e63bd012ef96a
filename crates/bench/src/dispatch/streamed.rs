//! A Gram that streams from pinned memory, against one plain copy of the streamed rows.

use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use anyhow::{Result, ensure};
use gramlin_device_runtime::internal::{ExecutorInternals, Lines};
use gramlin_linalg_gpu::{Design, DeviceChoice, DeviceVector, Executor, PinnedVector};

/// X takes twice the limit.
const SHAPE: (usize, usize) = (1 << 22, 64);
const MEMORY_LIMIT: usize = 1 << 30;
const SHARE_OF_THE_BUS: f64 = 0.8;

pub fn run(bench: &mut Bench, gpu: Option<&Executor>) -> Result<()> {
    let Some(gpu) = gpu else { return Ok(()) };
    let limited = Executor::builder().device(DeviceChoice::Gpu(0)).memory_limit(MEMORY_LIMIT);
    let (limited, problem) = (limited.build()?, Problem::new(SHAPE));
    Layout::BOTH.into_iter().try_for_each(|layout| race(bench, [&limited, gpu], &problem, layout))
}

fn race(
    bench: &mut Bench,
    [limited, roomy]: [&Executor; 2],
    problem: &Problem,
    layout: Layout,
) -> Result<()> {
    let x = PinnedVector::from_slice(limited, problem.entries(layout))?;
    let weights = DeviceVector::from_slice(limited, &problem.weights)?;
    let design = Design::new(limited, layout.view(&x, problem.shape))?;
    let streamed = &x[design.resident_rows() * design.ncols()..];
    ensure!(!streamed.is_empty(), "the design fits, so nothing streams");
    let ours = Side::new("gramlin").route(
        "streamed",
        timed(|| design.resident_gram(&weights)),
        |gram| problem.check_gram(gram.to_mat()?.as_ref()),
    )?;

    let gpu = roomy.start_gpu()?;
    let target = std::cell::RefCell::new(
        gpu.enter("allocate", |call| call.alloc::<f64>(streamed.len()))?.unpooled(),
    );
    // SAFETY: it is one line, which is all of a slice that outlives it.
    let line = unsafe { Lines::new(streamed.as_ptr(), streamed.len(), streamed.len(), 1) };
    let copy =
        || gpu.enter("copy", |call| call.upload_lines(target.borrow_mut().slice_mut(), line));
    let bus = Side::new("the bus").route("one pinned copy", timed(copy), |()| {
        let mut arrived = vec![0.0; streamed.len()];
        gpu.enter("download", |call| call.download(target.borrow().slice(), &mut arrived))?;
        ensure!(arrived == streamed, "the copy differs");
        Ok(())
    })?;

    let timings = bench.race([ours, bus])?;
    let case = format!("gpu streamed Gram {problem}, {layout}");
    bench.report("dispatch", &case, [&timings[0], &timings[1]], Some(SHARE_OF_THE_BUS))
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_testkit::{device, device_builder};

    #[test]
    fn both_layouts_stream_and_pass_their_checks() {
        let (mut bench, problem) = (Bench::for_test(), Problem::new((3000, 6)));
        let limited = device_builder().memory_limit(100_000).build().unwrap();
        for layout in Layout::BOTH {
            race(&mut bench, [&limited, &device()], &problem, layout).unwrap();
        }
        let expected = [
            ("gpu streamed Gram 3000x6, column-major", "the bus", Some(0.8)),
            ("gpu streamed Gram 3000x6, row-major", "the bus", Some(0.8)),
        ];
        assert_eq!(bench.compared(), expected);
    }
}
