//! What is refused, before any work.

use crate::sample::{Sample, cost};
use gramlin_batched_lu::{
    BatchStatus, CooperativeLUpp, Error, Interleaved, Layout, Result, Strided,
};
use gramlin_testkit::executors;

type Operands = (Vec<f64>, Vec<i32>, Vec<f64>);

/// The message of the error that `call` gives on every executor, for 4 systems of order 3.
#[track_caller]
fn refusal(call: impl Fn(CooperativeLUpp<f64>, &mut Operands) -> Result<BatchStatus>) -> String {
    let sample = Sample::new(3, 4, 1, &[]);
    let [on_cpu, on_device] = executors().map(|exec| {
        let (mut operands, mut outcome) = (sample.inputs(), None);
        let stats = cost(&exec, || outcome = call(sample.solver(&exec), &mut operands).err());
        assert_eq!((stats.launches, stats.bytes_to_device, stats.device_allocations), (0, 0, 0));
        assert_eq!(operands, sample.inputs());
        outcome.expect("the call is refused")
    });
    assert_eq!(on_cpu, on_device);
    on_cpu.to_string()
}

#[test]
fn wrong_lengths_are_named() {
    assert_eq!(
        refusal(|lu, (a, pivots, _)| lu.factorize(&mut a[1..], pivots)),
        "the length of the matrices is 35, but must be 36"
    );
    assert_eq!(
        refusal(|lu, (a, pivots, b)| lu.solve_inplace(a, &mut Interleaved(&mut pivots[3..]), b)),
        "the length of the pivots is 9, but must be 12"
    );
    assert_eq!(
        refusal(|lu, (a, pivots, b)| lu.solve(a, pivots, b, &mut [0.0; 13])),
        "the length of the solutions is 13, but must be 12"
    );
    assert_eq!(
        refusal(|lu, (a, pivots, b)| lu.only(&[true; 5]).solve_inplace(a, pivots, b)),
        "the length of the mask is 5, but must be 4"
    );
    assert_eq!(
        refusal(|lu, (a, pivots, b)| lu.solve_inplace(a, pivots, &mut Strided::new(b, 3, 3, 1))),
        "the number of systems in the right-hand sides is 3, but must be 4"
    );
}

#[test]
fn a_length_never_passes_for_another_count_of_right_hand_sides() {
    assert_eq!(
        refusal(|lu, (a, pivots, _)| lu.solve_inplace(a, pivots, &mut [0.0; 24])),
        "the length of the right-hand sides is 24, but must be 12"
    );
    assert_eq!(
        refusal(|lu, (a, pivots, b)| lu.right_hand_sides(2).solve_inplace(a, pivots, b)),
        "the length of the right-hand sides is 12, but must be 24"
    );
    for count in [usize::MAX, usize::MAX / 8] {
        let huge =
            refusal(|lu, (a, pivots, b)| lu.right_hand_sides(count).solve_inplace(a, pivots, b));
        assert!(huge.contains("too large"), "{huge}");
    }
}

#[test]
fn strides_that_overlap_or_overflow_are_refused() {
    const MAX: usize = usize::MAX;
    for (between, within, fault) in [
        (2, 1, "overlap"),
        (1, 3, "overlap"),
        (0, 1, "overlap"),
        (3, 0, "overlap"),
        (4, 1, "reach past the 12 given"),
        (MAX, 1, "reach past the 12 given"),
        (1, MAX / 2 + 1, "reach past the 12 given"),
    ] {
        let message = refusal(|lu, (a, pivots, b)| {
            lu.solve_inplace(a, pivots, &mut Strided::new(b, 4, between, within))
        });
        assert!(message.starts_with("invalid strides of the right-hand sides"), "{message}");
        assert!(message.ends_with(fault), "{message}");
    }
    let countless =
        refusal(|lu, (a, pivots, _)| lu.factorize(&mut Strided::new(a, MAX, 0, 0), pivots));
    assert!(countless.contains("too large"), "{countless}");
}

#[test]
fn a_stride_that_is_never_taken_may_be_anything() {
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 1, Layout::ColMajor);
        let mut x = Strided::new([0.0], 1, usize::MAX, usize::MAX);
        assert!(lu.solve_once(&Strided::new([2.0], 1, 0, 0), &[6.0], &mut x).unwrap().is_ok());
        assert_eq!(x.into_inner(), [3.0]);
    }
}

#[test]
fn knobs_out_of_range_are_refused() {
    for threshold in [0.0, -0.5, 1.0 + f64::EPSILON, f64::NAN] {
        let message = refusal(|lu, (a, pivots, _)| {
            lu.relative_pivot_threshold(threshold).factorize(a, pivots)
        });
        assert!(message.starts_with("invalid relative pivot threshold"), "{message}");
    }
    for floor in [0.0, -1.0, f64::INFINITY, f64::NAN] {
        let message =
            refusal(|lu, (a, ..)| lu.singular_floor(floor).factors(a).map(|f| f.status().clone()));
        assert!(message.starts_with("invalid singular floor"), "{message}");
    }
    let message =
        refusal(|lu, (a, pivots, b)| lu.rows_per_thread(0).substitute_inplace(a, pivots, b));
    assert_eq!(message, "invalid rows per thread: 0; at least 1 is needed");
}

#[test]
fn canonical_columns_must_exist() {
    for (start, end) in [(3, 4), (2, 1), (0, usize::MAX)] {
        let message =
            refusal(|lu, (a, pivots, b)| lu.substitute_canonical(a, pivots, start..end, b));
        assert!(message.starts_with("invalid canonical columns"), "{message}");
    }
}

#[test]
fn orders_above_the_limit_are_refused() {
    for (exec, order) in executors().iter().flat_map(|exec| [(exec, 46_341), (exec, usize::MAX)]) {
        let lu = CooperativeLUpp::<f32>::new(exec, order, Layout::RowMajor);
        let errors = [
            lu.factorize(&mut [0.0; 0], &mut [0; 0]).unwrap_err(),
            lu.factors(&[0.0; 0]).unwrap_err(),
            lu.pivots_from_lapack(&[1]).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Error::TooLarge { limit: 46_340, .. })));
    }
}
