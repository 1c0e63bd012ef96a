//! nalgebra's matrices, views and vectors. The entries are small integers, so every product is exact.

use gramlin_linalg_gpu::nalgebra::{DMatrix, DVector, Matrix2, Matrix2x3};
use gramlin_linalg_gpu::{
    Design, Error, IntoMatRef, Layout, MatrixBatch, ToNalgebra, batched_gemm, gemm_into,
};
use gramlin_testkit::executors;

fn numbered(rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |i, j| ((3 * i + j * j) % 11) as f64)
}

#[test]
fn a_matrix_or_a_view_with_steps_is_a_design_with_no_copy() {
    let (whole, weights) = (numbered(12, 7), numbered(5, 2));
    let view = whole.view_with_steps((1, 2), (5, 3), (1, 1));
    assert_eq!(view.into_mat_ref().as_ptr(), &raw const whole[(1, 2)]);
    let packed = view.clone_owned();
    let gram = packed.transpose() * DMatrix::from_diagonal(&weights.column(1)) * &packed;
    for exec in executors() {
        let designs = [
            Design::new(&exec, view),
            Design::new(&exec, &packed),
            Design::from_owned(&exec, packed.clone()),
        ];
        for design in designs.map(Result::unwrap) {
            assert_eq!(design.gram(&weights.column(1)).unwrap().to_nalgebra(), gram);
            let (beta, mut out) = (DVector::from(vec![1.0, -2.0, 3.0]), DVector::zeros(5));
            design.mul_into(&beta, &mut out).unwrap();
            assert_eq!(out, &packed * beta);
        }
        let empty = DMatrix::zeros(0, 2);
        assert_eq!(
            Design::new(&exec, &empty).unwrap().gram(&[0.0; 0]).unwrap().to_nalgebra(),
            Matrix2::zeros()
        );
    }
}

#[test]
fn a_product_writes_only_its_view() {
    let (a, b) = (Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0), numbered(3, 4));
    let mut expected = numbered(5, 6);
    expected.view_mut((2, 1), (2, 4)).copy_from(&(a * &b));
    for exec in executors() {
        let mut c = numbered(5, 6);
        gemm_into(&exec, 1.0, a, &b, 0.0, c.view_mut((2, 1), (2, 4))).unwrap();
        assert_eq!(c, expected);
    }
}

#[test]
fn a_list_of_matrices_is_a_batch_only_of_its_own_shape_and_layout() {
    let items = vec![Matrix2::new(1.0, 2.0, 3.0, 4.0); 2];
    let batch = MatrixBatch::packed(&items, [2, 2, 2], Layout::ColMajor).unwrap();
    for exec in executors() {
        assert_eq!(batched_gemm(&exec, batch, batch).unwrap(), [7.0, 15.0, 10.0, 22.0].repeat(2));
    }
    for (shape, layout) in [([2, 2, 2], Layout::RowMajor), ([2, 4, 1], Layout::ColMajor)] {
        assert!(matches!(
            MatrixBatch::packed(&items, shape, layout),
            Err(Error::InvalidArgument { .. })
        ));
    }
}
