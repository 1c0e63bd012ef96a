//! Matrices that live with an executor, and views of them.

use crate::placed::{Placed, arrangements};
use faer::{Mat, mat};
use gramlin_linalg_gpu::{
    DeviceMatrix, DeviceVector, Error, Executor, Layout, MatrixBatch, MatrixBatchMut, MatrixView,
    MatrixViewMut,
};
use gramlin_testkit::{Rng, assert_same_bits, device, executors, for_all};

#[test]
fn a_copy_goes_from_any_layout_and_place_to_any_other() {
    let (first, second) = (device(), device());
    let cases = (0..40_usize, 0..9_usize, arrangements(), arrangements());
    for_all(100, cases, |(rows, columns, from, to)| {
        let matrix = Rng::new(1).matrix(rows, columns);
        let from = Placed::one(&first, from, &matrix);
        for exec in [&first, &second] {
            let mut to = Placed::one(exec, to, &Mat::zeros(rows, columns));
            to.view_mut().copy_from(from.view()).unwrap();
            assert_same_bits(&to.items()[0], &matrix);
        }
    });
}

#[test]
fn long_columns_cross_the_bus_in_parts() {
    let matrix = Rng::new(2).matrix(20_001, 3);
    let copy = DeviceMatrix::from_matrix(&device(), matrix.as_ref().reverse_rows()).unwrap();
    assert!(copy.is_on_gpu());
    assert_same_bits(copy.to_mat().unwrap(), matrix.as_ref().reverse_rows());
}

#[test]
fn views_take_blocks_and_transposes() {
    for exec in executors() {
        let entries = DeviceVector::from_slice(&exec, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]).unwrap();
        let mut a = DeviceMatrix::from_vector(entries, 2, 3).unwrap();
        let block = a.view().transpose().submatrix(1, 0, 2, 2).unwrap();
        assert_eq!(block.to_mat().unwrap(), mat![[2.0, 5.0], [3.0, 6.0]]);
        assert_eq!(a.view().submatrix(2, 3, 0, 0).unwrap().to_mat().unwrap().shape(), (0, 0));

        let mut row = a.view_mut().submatrix(1, 1, 1, 2).unwrap().transpose();
        row.copy_from(mat![[7.0], [8.0]]).unwrap();
        assert_eq!(a.into_vector().to_vec().unwrap(), [1.0, 4.0, 2.0, 7.0, 3.0, 8.0]);
    }
}

#[test]
fn a_view_that_leaves_its_entries_or_overlaps_is_refused() {
    let is_invalid = |error: Error| matches!(error, Error::InvalidArgument { .. });
    let mut values = [0.0; 6];
    assert!(is_invalid(MatrixView::strided(&values, [2, 3], [2, 2]).unwrap_err()));
    assert!(is_invalid(MatrixView::strided(&values, [3, 1], [usize::MAX, 1]).unwrap_err()));
    assert!(is_invalid(MatrixBatch::strided(&values, [2, 2, 1], [5, 1, 0]).unwrap_err()));
    assert!(is_invalid(MatrixViewMut::strided(&mut values, [2, 3], [1, 1]).unwrap_err()));
    assert!(is_invalid(MatrixBatchMut::strided(&mut values, [2, 2, 1], [0, 1, 2]).unwrap_err()));

    let view = MatrixView::strided(&values, [2, 3], [3, 1]).unwrap();
    assert!(is_invalid(view.submatrix(1, 0, 2, 1).unwrap_err()));
    assert!(is_invalid(view.submatrix(0, usize::MAX, 1, 2).unwrap_err()));
    let short = MatrixBatch::packed(&values, [2, 2, 2], Layout::ColMajor).unwrap_err();
    assert!(matches!(short, Error::ShapeMismatch { expected: 8, found: 6, .. }));
    let mut wide = DeviceMatrix::zeros(&Executor::cpu(), 2, 4).unwrap();
    assert!(matches!(wide.view_mut().copy_from(view), Err(Error::ShapeMismatch { .. })));
}

#[test]
fn a_matrix_too_large_to_hold_is_an_error() {
    for exec in executors() {
        let make = |rows, columns| DeviceMatrix::zeros(&exec, rows, columns);
        assert!(matches!(make(1 << 40, 1 << 40), Err(Error::TooLarge { .. })));
        assert!(matches!(make(1 << 28, 1 << 28), Err(Error::OutOfMemory { .. })));
        assert_eq!(make(0, 1 << 60).unwrap().to_mat().unwrap().shape(), (0, 1 << 60));
    }
}
