//! Lists of nalgebra's fixed-size matrices as batches. Every solution here is exact.

use gramlin_batched_lu::{
    BatchedCholesky, CooperativeLUpp, Error, Executor, Interleaved, Layout, Result,
};
use gramlin_testkit::executors;
use nalgebra::{Matrix2, Matrix2x3, Matrix4, Vector2};

const SKEWED: Matrix2<f64> = Matrix2::new(1.0, 3.0, 0.0, 2.0);

#[test]
fn lists_are_solved_where_they_lie() {
    let (a, x) = (vec![SKEWED, Matrix2::identity()], Matrix2x3::new(1.0, 2.0, 3.0, 4.0, 5.0, 6.0));
    for exec in executors() {
        let lu = CooperativeLUpp::<f64>::new(&exec, 2, Layout::ColMajor);
        let mut solutions = [Matrix2x3::zeros(); 2];
        assert!(
            lu.right_hand_sides(3)
                .solve_once(&a[..], &[a[0] * x, x], &mut solutions)
                .unwrap()
                .is_ok()
        );
        assert_eq!(solutions, [x; 2]);

        let mut inverses = vec![Matrix2::zeros(); 2];
        assert!(lu.factors(&a).unwrap().inverse(&mut inverses).unwrap().is_ok());
        assert_eq!(inverses[0] * SKEWED, Matrix2::identity());

        let (mut spd, mut b) = ([Matrix2::new(4.0_f32, 2.0, 2.0, 5.0)], [Vector2::new(6.0, 7.0)]);
        let cholesky = BatchedCholesky::<f32>::new(&exec, 2, Layout::ColMajor);
        assert!(cholesky.solve_inplace(&mut spd, &mut b).unwrap().is_ok());
        assert_eq!((spd, b), ([Matrix2::new(2.0, 0.0, 1.0, 2.0)], [Vector2::repeat(1.0)]));
    }
}

#[test]
fn a_list_is_never_read_in_another_shape_or_layout() {
    let exec = Executor::cpu();
    let [by_columns, by_rows] = [Layout::ColMajor, Layout::RowMajor]
        .map(|layout| CooperativeLUpp::<f64>::new(&exec, 2, layout));
    let cholesky = BatchedCholesky::<f64>::new(&exec, 2, Layout::ColMajor).right_hand_sides(2);
    let (plain, mut x) = ([1.0, 0.0, 0.0, 1.0], [0.0; 2]);
    let outcomes: [Result<()>; 7] = [
        by_rows.solve_once(&[SKEWED], &[1.0; 2], &mut x).map(drop),
        by_rows.factors(&[SKEWED]).map(drop),
        by_rows.factors(&plain).unwrap().inverse(&mut [SKEWED]).map(drop),
        by_columns.factors(&[Matrix4::identity()]).map(drop),
        by_columns.factors(&Interleaved([SKEWED; 2])).map(drop),
        by_columns.solve_once(&[SKEWED; 2], &[SKEWED], &mut [0.0; 4]).map(drop),
        cholesky
            .right_hand_side_layout(Layout::RowMajor)
            .substitute_inplace(&plain, &mut [SKEWED])
            .map(drop),
    ];
    for outcome in outcomes {
        assert!(matches!(outcome, Err(Error::InvalidArgument { .. })), "{outcome:?}");
    }
    // A vector has no layout.
    assert!(by_rows.solve_once(&plain, &[Vector2::new(1.0, 2.0)], &mut x).unwrap().is_ok());
    assert_eq!(x, [1.0, 2.0]);
}
