//! Designs of blocks, against the dense matrices that they stand for.

use faer::Mat;
use faer::sparse::{
    SparseColMatRef, SparseRowMatRef, SymbolicSparseColMatRef, SymbolicSparseRowMatRef,
};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{
    Block, Design, DeviceChoice, DeviceVector, Error, Executor, Penalty, Place,
};
use gramlin_testkit::blocks::{Columns, design, expanded, of_every_kind, quarters};
use gramlin_testkit::{
    Rng, assert_close, assert_close_vector, assert_same_bits, device, device_builder,
    device_generations, executors, expect,
};

fn any_blocks(rng: &mut Rng, rows: usize) -> Vec<Columns> {
    let count = 1 + rng.bits() % 5;
    let block = |_| {
        let size = [1, 2, 3, 7, 70][rng.bits() as usize % 5];
        let reference = Some(rng.bits() as usize % (2 * size)).filter(|&level| level < size);
        match rng.bits() % 5 {
            0 => Columns::dense(rng, rows, size % 67),
            1 => Columns::slopes(rng, rows, size, reference),
            2 => Columns::sparse(rng, rows, size, |j| [0.3, 0.0, 0.95, 0.05][j % 4]),
            _ => Columns::factor(rng, rows, size, reference),
        }
    };
    (0..count).map(block).collect()
}

/// On quarters every sum is exact, in any order.
#[track_caller]
fn assert_same_products(design: &Design, x: &Mat<f64>, rng: &mut Rng) {
    let (w, beta) = (quarters(rng, x.nrows()), quarters(rng, x.ncols()));
    assert_eq!(design.mul(&beta).unwrap(), reference::mul(x.as_ref(), &beta));
    assert_eq!(design.transpose_mul(&w).unwrap(), reference::transpose_mul(x.as_ref(), &w));
    assert!(design.gram(&w).unwrap() == reference::gram(x.as_ref(), &w));
}

#[test]
fn any_mix_of_blocks_has_the_products_of_its_dense_matrix() {
    let executors = executors();
    for seed in 0..40 {
        let mut rng = Rng::new(seed);
        let rows = [0, 1, 37, 150, 640][seed as usize % 5];
        let (blocks, others) = (any_blocks(&mut rng, rows), any_blocks(&mut rng, rows));
        let (x, y) = (expanded(&blocks), expanded(&others));
        let (shift, w) = (quarters(&mut rng, x.ncols()), quarters(&mut rng, rows));
        let centred = reference::shifted(x.as_ref(), &shift);
        let cross = reference::xt_diag_y(centred.as_ref(), &w, y.as_ref());
        for executor in &executors {
            let plain = design(executor, &blocks).unwrap();
            let shifted = plain.shifted(&shift).unwrap();
            assert_same_products(&plain, &x, &mut rng);
            assert_same_products(&shifted, &centred, &mut rng);
            for other in [design(executor, &others).unwrap(), Design::new(executor, &y).unwrap()] {
                assert!(shifted.xt_diag_y(&other, &w).unwrap() == cross, "seed {seed}");
                assert!(other.xt_diag_y(&shifted, &w).unwrap() == cross.transpose(), "seed {seed}");
            }
        }
    }
}

#[test]
fn resident_grams_solves_and_leverages_are_the_dense_designs() {
    let mut rng = Rng::new(1);
    let blocks = of_every_kind(&mut rng, 200, 12);
    let (x, w) = (expanded(&blocks), rng.weights(200));
    let (shift, rhs) = (rng.vector(x.ncols()), rng.vector(x.ncols()));
    let results = |design: Design| {
        let (design, on_device) = (
            design.shifted(&shift).unwrap(),
            DeviceVector::from_slice(design.executor(), &w).unwrap(),
        );
        let factor =
            design.resident_gram(&on_device).unwrap().factor(&Penalty::Ridge(50.0)).unwrap();
        assert_eq!(factor.is_on_gpu(), design.placement().is_on_gpu());
        let joint = design.resident_joint_hessian(&design, &w, &w, &w).unwrap().to_mat().unwrap();
        (
            design.leverages(&factor).unwrap(),
            design.solve_normal_equations(&w, &rhs, 50.0).unwrap(),
            joint,
        )
    };
    let (leverages, solution, joint) = results(Design::new(&Executor::cpu(), &x).unwrap());
    for executor in executors() {
        let found = results(design(&executor, &blocks).unwrap());
        // The ridge keeps the condition number below 100.
        assert_close_vector(&found.0, &leverages, 1e-11);
        assert_close_vector(&found.1, &expect::scaled_vector(&solution, |_| 1.0 / 50.0), 1e-11);
        assert_close(found.2, expect::covariance(&joint), 1e-12);
    }
}

#[test]
fn long_runs_wide_blocks_and_streamed_rows_give_the_same_sums() {
    let mut rng = Rng::new(2);
    let tall = [
        Columns::factor(&mut rng, 2500, 2, None),
        Columns::slopes(&mut rng, 2500, 2, Some(0)),
        Columns::sparse(&mut rng, 2500, 3, |_| 0.4),
        Columns::factor(&mut rng, 2500, 90, Some(89)),
        Columns::factor(&mut rng, 2500, 60, None),
    ];
    let wide = [
        Columns::sparse(&mut rng, 20, 1030, |_| 0.1),
        Columns::dense(&mut rng, 20, 65),
        Columns::factor(&mut rng, 20, 6, None),
    ];
    assert_same_products(&design(&device(), &wide).unwrap(), &expanded(&wide), &mut rng);
    for executor in device_generations() {
        assert_same_products(&design(&executor, &tall).unwrap(), &expanded(&tall), &mut rng);
    }
    let cramped = device_builder().memory_limit(400 << 10).build().unwrap();
    let streamed = design(&cramped, &tall).unwrap();
    assert!(streamed.placement().is_on_gpu() && streamed.resident_rows() < 2500);
    assert_same_products(&streamed, &expanded(&tall), &mut rng);
}

#[test]
fn the_bits_repeat_and_do_not_depend_on_the_threads() {
    let mut rng = Rng::new(3);
    let (blocks, w) = (of_every_kind(&mut rng, 40_000, 300), rng.vector(40_000));
    let [one, three] = [1, 3].map(|count| {
        let executor =
            Executor::builder().device(DeviceChoice::Cpu).threads(count).build().unwrap();
        let design = design(&executor, &blocks).unwrap();
        (design.gram(&w).unwrap(), design.transpose_mul(&w).unwrap())
    });
    assert!(one == three);
    let few: Vec<_> = blocks.iter().map(|block| block.of_rows(0..1500)).collect();
    let [first, second] =
        [device(), device()].map(|card| design(&card, &few).unwrap().gram(&w[..1500]).unwrap());
    assert_same_bits(first, second);
}

#[test]
fn centring_keeps_the_digits_of_timestamps() {
    let (n, mut rng) = (400, Rng::new(4));
    let times: Vec<f64> = rng.vector(n).iter().map(|spread| 1.7e9 + spread).collect();
    let slopes = |code: fn(usize) -> u32| Columns::Factor {
        codes: (0..n).map(code).collect(),
        levels: 2,
        reference: None,
        times: Some(times.clone()),
    };
    let sparse =
        Mat::from_fn(n, 3, |i, j| if i % [1, 3, 50][j] == 0 { times[n - 1 - i] } else { 0.0 });
    let blocks =
        [slopes(|_| 0), slopes(|row| u32::from(row % 3 > 0)), Columns::sparse_from(&sparse)];
    let x = expanded(&blocks);
    // Under the second weights, a column that has a third of the rows has them all.
    for w in [rng.weights(n), (0..n).map(|row| f64::from(row % 3 == 0)).collect()] {
        let total: f64 = w.iter().sum();
        let means: Vec<f64> =
            reference::transpose_mul(x.as_ref(), &w).iter().map(|sum| sum / total).collect();
        let expected = reference::gram(reference::shifted(x.as_ref(), &means).as_ref(), &w);
        for executor in executors() {
            let found =
                design(&executor, &blocks).unwrap().shifted(&means).unwrap().gram(&w).unwrap();
            assert_close(found, expect::covariance(&expected), 1e-12);
        }
    }
}

#[test]
fn a_crossing_is_the_products_of_its_factors_columns() {
    let mut rng = Rng::new(5);
    for references in [[None, None], [Some(1), None], [Some(0), Some(3)]] {
        let (a, b) = (
            Columns::factor(&mut rng, 50, 3, references[0]),
            Columns::slopes(&mut rng, 50, 4, references[1]),
        );
        let (x, y) = (a.expanded(), b.expanded());
        let products = Mat::from_fn(50, x.ncols() * y.ncols(), |i, j| {
            x[(i, j / y.ncols())] * y[(i, j % y.ncols())]
        });
        let crossed =
            Design::from_blocks(&Executor::cpu(), [a.block().crossed(b.block())]).unwrap();
        assert_same_products(&crossed, &products, &mut rng);
    }
}

#[test]
fn columns_are_named_for_their_blocks_and_levels() {
    let (codes, x) = ([0, 1, 2], Mat::<f64>::ones(3, 2));
    let class = || {
        Block::factor(&codes, 3).named("class").labelled(["1st", "2nd", "3rd"]).with_reference(1)
    };
    let blocks = [
        Block::dense(&x).labelled(["age", "fare"]),
        Block::column(vec![0.0; 3]).named("height"),
        Block::dense(&x),
        class(),
        class().crossed(Block::factor(&codes, 3).named("deck").with_reference(0)),
    ];
    let design = Design::from_blocks(&Executor::cpu(), blocks).unwrap();
    let names: Vec<_> =
        (0..12).map(|column| design.column_name(column).unwrap_or_default()).collect();
    let crossed = "class[1st]:deck[1] class[1st]:deck[2] class[3rd]:deck[1] class[3rd]:deck[2]";
    assert_eq!(names.join(" "), format!("age fare height   class[1st] class[3rd] {crossed} "));
}

#[test]
fn unsorted_and_repeated_indices_give_the_sorted_and_summed_matrix() {
    let (starts, indices, values) =
        ([0_usize, 4, 4, 6, 7], [3, 0, 3, 1, 2, 2, 0], [1.0, 2.0, 0.5, -1.0, 0.25, 0.25, 2.0]);
    let x = faer::mat![
        [2.0, -1.0, 0.0, 1.5],
        [0.0, 0.0, 0.0, 0.0],
        [0.0, 0.0, 0.5, 0.0],
        [2.0, 0.0, 0.0, 0.0]
    ];
    let by_rows = SparseRowMatRef::new(
        SymbolicSparseRowMatRef::new_unsorted_checked(4, 4, &starts, None, &indices),
        &values,
    );
    for executor in executors() {
        for (block, x) in [
            (Block::sparse(by_rows), x.clone()),
            (Block::sparse(by_rows.transpose()), x.transpose().to_owned()),
        ] {
            assert_same_products(
                &Design::from_blocks(&executor, [block]).unwrap(),
                &x,
                &mut Rng::new(6),
            );
        }
    }
}

#[test]
fn bad_blocks_are_refused_with_their_block_and_row() {
    let (codes, ones) = ([0, 1, 3, 0], [1.0; 4]);
    // SAFETY: only gramlin reads the indices, and it checks them.
    let pattern =
        unsafe { SymbolicSparseColMatRef::<u32>::new_unchecked(4, 1, &[0, 2], None, &[1, 7]) };
    let factor = || Block::factor(&codes, 4);
    let cases = [
        (
            Block::factor(&codes, 3).named("carrier"),
            Place::BlockRow(1, 2),
            "3; carrier has 3 levels",
        ),
        (Block::sparse(SparseColMatRef::new(pattern, &ones[..2])), Place::BlockRow(1, 7), "4 × 1"),
        (Block::column(&ones[..3]), Place::BlockRow(1, 3), "has 3 rows, and the first block has 4"),
        (factor().times(&ones[..2]), Place::BlockRow(1, 2), "has 2 rows"),
        (factor().crossed(Block::factor(&codes[..1], 1)), Place::BlockRow(1, 1), "has 1 rows"),
        (factor().with_reference(4), Place::Block(1), "the reference is 4"),
        (factor().labelled(["a"]), Place::Block(1), "1 labels, and needs 4"),
        (Block::column(&ones).with_reference(0), Place::Block(1), "only a factor"),
        (factor().crossed(Block::column(&ones)), Place::Block(1), "only factors"),
        (
            factor().with_reference(0).crossed(factor()).with_reference(0),
            Place::Block(1),
            "give a reference",
        ),
    ];
    for (block, at, words) in cases {
        let error =
            Design::from_blocks(&Executor::cpu(), [Block::column(&ones), block]).unwrap_err();
        assert!(matches!(error, Error::InvalidEntry { place, .. } if place == at), "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn only_the_largest_factor_may_pass_the_limit() {
    let (codes, cpu) = ([0, 1, 2], Executor::cpu());
    let of = |levels: &[usize]| {
        Design::from_blocks(&cpu, levels.iter().map(|&levels| Block::factor(&codes, levels)))
    };
    for levels in [&[46_341, 46_341][..], &[usize::MAX], &[1 << 28, 3]] {
        assert!(matches!(of(levels), Err(Error::TooLarge { .. })), "{levels:?}");
    }
    let design = of(&[46_340, 100_000]).unwrap();
    assert_eq!(
        design.transpose_mul(&[1.0, 2.0, 3.0]).unwrap()[46_340..46_344],
        [1.0, 2.0, 3.0, 0.0]
    );
    assert!(matches!(design.gram(&[1.0; 3]), Err(Error::TooLarge { .. })));
}

#[test]
fn a_nan_is_named_where_the_dense_design_names_it() {
    let (codes, ones) = ([0, 1, 2, 1], [1.0; 4]);
    let with_nan =
        |row: usize| Vec::from_iter((0..4).map(|each| if each == row { f64::NAN } else { 1.0 }));
    let place = |outcome: Result<(), Error>| match outcome {
        Err(Error::NonFinite { place, .. }) => place,
        outcome => outcome.map(|()| None).unwrap(),
    };
    for executor in executors() {
        // The first row is at the reference, so its number is in no column.
        for (row, expected) in [(0, None), (2, Some(Place::Entry(2, 1)))] {
            let design = Design::from_blocks(
                &executor,
                [Block::factor(&codes, 3).with_reference(0).times(with_nan(row))],
            )
            .unwrap();
            assert_eq!(place(design.gram(&ones).map(drop)), expected);
            assert_eq!(place(design.mul(&ones[..2]).map(drop)), expected);
            assert_eq!(place(design.transpose_mul(&ones).map(drop)), expected);
            assert_eq!(place(design.gram(&with_nan(0)).map(drop)), Some(Place::Index(0)));
            assert_eq!(place(design.transpose_mul(&with_nan(0)).map(drop)), Some(Place::Index(0)));
        }
    }
}
