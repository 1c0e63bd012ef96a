//! Xᵀ diag(w) Y and the joint Hessian, on both sides.

use faer::{Mat, MatRef, mat};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DeviceVector, Error, Executor, MatrixView, Penalty, PinnedVector, Place,
    Result, xt_diag_y,
};
use gramlin_simulator::{Card, Failure, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, column, device, device_builder,
    device_generations, eager_auto, executors, expect, for_all, on_simulator,
};
use proptest::prelude::any;
use proptest::prop_oneof;

/// Room for a matrix of this shape in any [`layout`].
fn room(rng: &mut Rng, rows: usize, columns: usize) -> Mat<f64> {
    let side = rows.max(columns) + 1;
    rng.matrix(side, side)
}

/// By columns or by rows, forwards or backwards.
fn layout(room: &Mat<f64>, rows: usize, columns: usize, kind: u8) -> MatRef<'_, f64> {
    let view = if kind & 1 == 0 { room.as_ref() } else { room.transpose() };
    let view = if kind & 2 == 0 { view } else { view.reverse_rows_and_cols() };
    view.submatrix(1, 1, rows, columns)
}

#[test]
fn any_shape_and_layout_agrees_with_the_reference() {
    let executors = executors();
    let size = |most: usize| prop_oneof![0..3_usize, 0..most];
    let cases = (size(90), size(50), size(50), any::<[u8; 2]>(), any::<u64>());
    for_all(32, cases, |(n, p, q, kinds, seed)| {
        let mut rng = Rng::new(seed);
        let rooms = [room(&mut rng, n, p), room(&mut rng, n, q)];
        let (x, y) = (layout(&rooms[0], n, p, kinds[0]), layout(&rooms[1], n, q, kinds[1]));
        let [w_aa, w_ab, w_bb] = [(); 3].map(|()| rng.vector(n));
        let product = expect::xt_diag_y(x, &w_ab, y);
        let hessian = expect::joint_hessian(x, y, [&w_aa, &w_ab, &w_bb]);
        for exec in &executors {
            let [a, b] = [x, y].map(|x| Design::new(exec, x).unwrap());
            let found = a.xt_diag_y(&b, &w_ab).unwrap();
            assert_close(&found, &product, 1e-14);
            assert_same_bits(xt_diag_y(exec, x, y, &w_ab).unwrap(), &found);

            let found = a.joint_hessian(&b, &w_aa, &w_ab, &w_bb).unwrap();
            assert_close(&found, &hessian, 1e-14);
            assert_same_bits(&found, found.transpose());
            let resident = a.resident_joint_hessian(&b, &w_aa, &w_ab, &w_bb).unwrap();
            assert_same_bits(resident.to_mat().unwrap(), &found);
        }
    });
}

#[test]
fn a_joint_hessian_of_shifted_designs_factors_on_every_route() {
    let mut rng = Rng::new(1);
    let (x, y, w, rhs) = (rng.matrix(60, 9), rng.matrix(60, 5), rng.weights(60), rng.vector(14));
    let (shift, w_ab) = (rng.vector(9), vec![-0.25; 60]);
    let shifted = reference::shifted(x.as_ref(), &shift);
    let hessian = reference::joint_hessian(shifted.as_ref(), y.as_ref(), [&w, &w_ab, &w]);
    let expected = expect::spd_solve(hessian, column(&rhs));
    for exec in device_generations().into_iter().chain([Executor::cpu()]) {
        let (a, b) = (Design::new(&exec, &x).unwrap(), Design::new(&exec, &y).unwrap());
        let found = a.shifted(&shift).unwrap().resident_joint_hessian(&b, &w, &w_ab, &w).unwrap();
        let step = found.factor(&Penalty::None).unwrap().solve(&rhs).unwrap();
        assert_close_vector(&step, &expected, 1e-14);
    }
}

#[test]
fn shifts_come_before_the_product() {
    for exec in executors() {
        for p in [1, 6] {
            let x = Design::from_owned(&exec, Mat::from_fn(5, p, |i, _| 1e9 + i as f64)).unwrap();
            let [x, y] = [2.0, 1.0].map(|mean| x.shifted(&vec![1e9 + mean; p]).unwrap());
            assert_eq!(x.xt_diag_y(&y, &[1.0; 5]).unwrap(), Mat::full(p, p, 10.0));
        }
    }
}

#[test]
fn operands_and_results_may_lie_anywhere() {
    let mut rng = Rng::new(2);
    let (x, y, w) = (rng.matrix(45, 7), rng.matrix(45, 6), rng.vector(45));
    let expected = expect::xt_diag_y(&x, &w, &y);
    let ([cpu, gpu], other) = (executors(), device());
    for exec in [&cpu, &gpu] {
        let a = Design::new(exec, &x).unwrap();
        let bits = a.xt_diag_y(&Design::new(exec, &y).unwrap(), &w).unwrap();
        assert_close(&bits, &expected, 1e-14);
        for home in [&cpu, &gpu, &other] {
            let b = Design::new(home, &y).unwrap();
            let pinned = PinnedVector::from_slice(home, &w).unwrap();
            assert_same_bits(a.xt_diag_y(&b, &pinned).unwrap(), &bits);

            let resident = DeviceVector::from_slice(home, &w).unwrap();
            let mut out = DeviceMatrix::zeros(home, 8, 8).unwrap();
            let block = out.view_mut().submatrix(2, 1, 6, 7).unwrap().transpose();
            a.xt_diag_y_into(&b, &resident, block).unwrap();
            let mut whole = Mat::zeros(8, 8);
            whole.submatrix_mut(2, 1, 6, 7).copy_from(bits.transpose());
            assert_same_bits(out.to_mat().unwrap(), whole);

            let by_rows = DeviceMatrix::from_matrix(home, x.transpose()).unwrap();
            let by_columns = DeviceMatrix::from_matrix(home, &y).unwrap();
            let found = xt_diag_y(exec, by_rows.view().transpose(), &by_columns, &resident);
            assert_same_bits(found.unwrap(), &bits);
        }
    }
}

#[test]
fn a_warm_loop_allocates_nothing_waits_once_and_moves_only_what_it_must() {
    let (exec, mut rng) = (device(), Rng::new(3));
    let [a, b] = [9, 6].map(|p| Design::from_owned(&exec, rng.matrix(70, p)).unwrap());
    let w = DeviceVector::from_slice(&exec, &rng.vector(70)).unwrap();
    let (host_w, mut out) = (rng.vector(70), DeviceMatrix::zeros(&exec, 9, 6).unwrap());
    let check = |up: u64, down: u64, step: &mut dyn FnMut()| {
        step();
        let before = exec.stats();
        step();
        let used = exec.stats().since(&before);
        assert_eq!((used.device_allocations, used.waits, used.bytes_to_device), (0, 1, 8 * up));
        // A flag comes back too.
        assert_eq!(used.bytes_to_host / 8, down);
    };
    check(0, 0, &mut || a.xt_diag_y_into(&b, &w, &mut out).unwrap());
    check(70, 54, &mut || drop(a.xt_diag_y(&b, &host_w).unwrap()));
    check(0, 0, &mut || drop(a.resident_joint_hessian(&b, &w, &w, &w).unwrap()));
    check(140, 225, &mut || drop(a.joint_hessian(&b, &host_w, &w, &host_w).unwrap()));
}

fn non_finite<T: std::fmt::Debug>(result: Result<T>) -> (&'static str, Option<Place>) {
    match result {
        Err(Error::NonFinite { what, place, .. }) => (what, place),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_nan_or_an_overflow_is_named_alike_on_every_route() {
    let (good, ones) = (Mat::<f64>::ones(9, 5), [1.0; 9]);
    let (mut bad, mut bad_w) = (good.clone(), ones);
    (bad[(7, 2)], bad[(8, 0)], bad_w[4]) = (f64::INFINITY, f64::NAN, f64::NAN);
    let (entry, index) = (Some(Place::Entry(7, 2)), Some(Place::Index(4)));
    for exec in device_generations().into_iter().chain([Executor::cpu()]) {
        for (x, y, w, expected) in [
            (&bad, &bad, &bad_w, ("the weights", index)),
            (&bad, &bad, &ones, ("the first matrix", entry)),
            (&good, &bad, &ones, ("the second matrix", entry)),
            (&good, &good, &[f64::MAX; 9], ("the weighted product", None)),
        ] {
            let [a, b] = [x, y].map(|x| Design::new(&exec, x).unwrap());
            assert_eq!(non_finite(a.xt_diag_y(&b, w)), expected);
            assert_eq!(non_finite(xt_diag_y(&exec, x, y, w)), expected);
        }
        let [good, bad] = [&good, &bad].map(|x| Design::new(&exec, x).unwrap());
        for (a, b, [aa, ab, bb], expected) in [
            (&good, &good, [&bad_w, &ones, &ones], ("the weights w_aa", index)),
            (&good, &good, [&ones, &bad_w, &ones], ("the weights w_ab", index)),
            (&good, &bad, [&ones, &ones, &bad_w], ("the weights w_bb", index)),
            (&bad, &good, [&ones; 3], ("the first matrix", entry)),
            (&good, &bad, [&ones; 3], ("the second matrix", entry)),
            (&good, &good, [&ones, &[f64::MAX; 9], &ones], ("the joint Hessian", None)),
        ] {
            assert_eq!(non_finite(a.joint_hessian(b, aa, ab, bb)), expected);
            assert_eq!(non_finite(a.resident_joint_hessian(b, aa, ab, bb)), expected);
        }
    }
}

#[test]
fn wrong_shapes_and_sizes_are_refused() {
    for exec in executors() {
        let [x, short] = [7, 6].map(|n| Mat::<f64>::ones(n, 2));
        let [a, b] = [&x, &short].map(|x| Design::new(&exec, x).unwrap());
        let (w, w_short) = (&[1.0; 7], &[1.0; 6]);
        for result in [
            a.xt_diag_y(&b, w).map(drop),
            a.xt_diag_y(&a, w_short).map(drop),
            a.xt_diag_y_into(&a, w, Mat::zeros(3, 2)),
            a.xt_diag_y_into(&a, w, Mat::zeros(2, 1)),
            xt_diag_y(&exec, &x, &short, w).map(drop),
            xt_diag_y(&exec, &x, &x, w_short).map(drop),
            a.joint_hessian(&b, w, w, w).map(drop),
            a.joint_hessian(&a, w_short, w, w).map(drop),
            a.joint_hessian(&a, w, w_short, w).map(drop),
            a.resident_joint_hessian(&a, w, w, w_short).map(drop),
        ] {
            assert!(matches!(result, Err(Error::ShapeMismatch { .. })), "{result:?}");
        }
        assert_eq!(a.xt_diag_y(&a, w).unwrap(), Mat::full(2, 2, 7.0));

        let wide = Design::from_owned(&exec, Mat::zeros(0, 30_000)).unwrap();
        let wider = MatrixView::strided(&[1.0], [1, 46_341], [0, 0]).unwrap();
        for result in [
            wide.joint_hessian(&wide, &[0.0; 0], &[0.0; 0], &[0.0; 0]),
            xt_diag_y(&exec, mat![[1.0]], wider, &[1.0]),
        ] {
            assert!(matches!(result, Err(Error::TooLarge { .. })), "{result:?}");
        }
    }
}

#[test]
fn auto_keeps_a_small_product_off_the_gpu_and_answers_after_a_failure() {
    let (x, y, w) = (mat![[1.0], [2.0]], mat![[3.0], [4.0]], [1.0, -1.0]);
    let simulator = Simulator::new(Card::h100());
    let exec = on_simulator(&simulator).build().unwrap();
    assert_eq!(xt_diag_y(&exec, &x, &y, &w).unwrap(), mat![[-5.0]]);
    assert!(simulator.opened().is_empty());

    let exec = eager_auto(&simulator);
    let [a, b] = [&x, &y].map(|x| Design::new(&exec, x).unwrap());
    let fail = || simulator.fail_next("cuLaunchKernel", Failure::OutOfMemory);
    fail();
    assert_eq!(xt_diag_y(&exec, &x, &y, &w).unwrap(), mat![[-5.0]]);
    fail();
    assert_eq!(a.xt_diag_y(&b, &w).unwrap(), mat![[-5.0]]);
    fail();
    assert_eq!(a.joint_hessian(&b, &w, &w, &w).unwrap(), mat![[-3.0, -5.0], [-5.0, -7.0]]);
    assert_eq!(exec.stats().fallbacks, 3);
}

#[test]
fn matrices_used_once_pass_through_a_small_memory_limit() {
    let exec = device_builder().memory_limit(1 << 20).build().unwrap();
    let mut rng = Rng::new(11);
    let (x, y, w) = (rng.matrix(30_000, 3), rng.matrix(30_000, 2), rng.weights(30_000));
    let expected = expect::xt_diag_y(&x, &w, &y);
    assert_close(xt_diag_y(&exec, &x, &y, &w).unwrap(), expected, 1e-14);
}
