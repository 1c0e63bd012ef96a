//! What a design of one panel never asks of [`add_panel`]. The routes themselves are tested through
//! the public API.

use super::add_panel;
use crate::design::panel::PanelView;
use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{Call, ExecutorInternals};
use gramlin_testkit::{Rng, assert_close, assert_same_bits, device_generations, expect};

/// `start` plus the Gram of `x`, which has an even count of columns, and whether it was flagged.
fn accumulate(exec: &Executor, start: MatRef<f64>, x: MatRef<f64>, w: &[f64]) -> (Mat<f64>, bool) {
    let (rows, columns) = x.shape();
    let work = |call: &Call| {
        let upload = |values: Vec<f64>| call.alloc_from(&values);
        let row_major = |m: MatRef<f64>| m.row_iter().flat_map(|row| row.iter().copied()).collect();
        let (data, mut gram) = (upload(row_major(x))?, upload(row_major(start))?);
        let (weights, mut flag) = (upload(w.to_vec())?, call.mapped_output::<u32>(1)?);
        let panel = PanelView::at_start_of(data.slice(), rows, columns);
        add_panel(call, panel, None, weights.slice(), gram.slice_mut(), true, flag.slice_mut())?;
        let mut sum = vec![0.0; columns * columns];
        call.download(gram.slice(), &mut sum)?;
        let flagged = flag.read()?[0] != 0;
        Ok((MatRef::from_row_major_slice(&sum, columns, columns).to_owned(), flagged))
    };
    exec.start_gpu().unwrap().enter("test", work).unwrap()
}

#[test]
fn a_later_panel_adds_to_the_gram() {
    let mut rng = Rng::new(1);
    for exec in device_generations() {
        for columns in [4, 20, 134] {
            let (x, w) = (rng.matrix(60, columns), rng.vector(60));
            let whole = expect::gram(&x, &w);
            let first = reference::gram(x.subrows(0, 23), &w[..23]);
            let (sum, flagged) = accumulate(&exec, first.as_ref(), x.subrows(23, 37), &w[23..]);
            assert_close(&sum, &whole, 1e-14);
            assert_same_bits(&sum, sum.transpose());
            assert!(!flagged);
        }
    }
}

#[test]
fn finite_panels_whose_sum_overflows_are_flagged() {
    for exec in device_generations() {
        let (start, x) = (Mat::full(2, 2, f64::MAX), Mat::full(1, 2, 1.0));
        assert!(accumulate(&exec, start.as_ref(), x.as_ref(), &[f64::MAX]).1);
    }
}
