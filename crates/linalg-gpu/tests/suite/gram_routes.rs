//! Every kernel of the device's Gram, on every generation of card.

use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{Design, Error, Executor};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_same_bits, device, device_generations, expect, for_all, simulated,
};

/// Both sides of each change of kernel within one tile.
const ONE_TILE: [usize; 29] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 24, 25, 32, 33, 40, 41, 48, 49, 56, 57, 64, 65, 72, 73, 96,
    97, 100, 128,
];

/// Last rows of tiles that take each rectangle, and each kind of corner.
const SEVERAL_TILES: [usize; 12] = [129, 130, 135, 160, 161, 192, 193, 224, 225, 256, 257, 300];

/// A slim, a narrow, a staged and a ragged tiled design.
const EACH_FAMILY: [usize; 4] = [5, 20, 100, 130];

fn gram(exec: &Executor, x: MatRef<f64>, w: &[f64]) -> Mat<f64> {
    Design::new(exec, x).unwrap().gram(w).unwrap()
}

/// Checks the plain and the shifted Gram of a random design with signed weights.
fn check(executors: &[Executor], rows: usize, columns: usize) {
    let mut rng = Rng::new((1000 * rows + columns) as u64);
    let (x, w, shift) = (rng.matrix(rows, columns), rng.vector(rows), rng.vector(columns));
    let plain = expect::gram(&x, &w);
    let shifted = expect::gram(reference::shifted(x.as_ref(), &shift), &w);
    for exec in executors {
        let design = Design::new(exec, x.as_ref()).unwrap();
        for (design, expected) in [(&design, &plain), (&design.shifted(&shift).unwrap(), &shifted)]
        {
            let found = design.gram(&w).unwrap();
            assert_close(&found, expected, 1e-14);
            assert_same_bits(&found, found.transpose());
        }
    }
}

#[test]
fn every_kernel_agrees_with_the_reference() {
    let devices = device_generations();
    for columns in ONE_TILE.into_iter().chain(SEVERAL_TILES) {
        check(&devices, 37, columns);
    }
}

#[test]
fn rows_may_end_anywhere() {
    let devices = device_generations();
    for rows in [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65] {
        for columns in [1, 5, 16, 64, 65, 130] {
            check(&devices, rows, columns);
        }
    }
}

/// Enough rows that simulated blocks go round their loop, or their ring of stages, more than once.
#[test]
fn long_designs_are_split_among_blocks() {
    let devices = device_generations();
    let slim = [(26_001, 1), (26_003, 2), (13_001, 4), (13_002, 6)];
    let narrow = [(6501, 16), (2501, 32), (801, 48), (802, 64)];
    let staged = [(1001, 66), (803, 130), (401, 226)];
    for (rows, columns) in slim.into_iter().chain(narrow).chain(staged) {
        check(&devices, rows, columns);
    }
}

#[test]
fn any_shape_agrees_with_the_reference() {
    let devices = [device()];
    for_all(16, (1_usize..200, 1_usize..270), |(rows, columns)| check(&devices, rows, columns));
}

#[test]
fn more_tiles_than_multiprocessors_take_several_passes() {
    let simulator = Simulator::new(Card::h100().with_multiprocessors(2));
    check(&[simulated(&simulator), device()], 19, 520);
    let passes = |name| simulator.launched().iter().filter(|kernel| *kernel == name).count();
    // Twice, plain and shifted: four tiles on the diagonal, six below it and four on the edge.
    let kernels = ["gram_triangle_128", "gram_rectangle_128", "gram_rectangle_32"];
    assert_eq!(kernels.map(passes), [4, 6, 4]);
}

#[test]
fn a_full_card_gathers_many_splits() {
    let devices = [simulated(&Simulator::new(Card::h100()))];
    for (rows, columns) in [(530_001, 1), (10_000, 17), (2000, 65)] {
        check(&devices, rows, columns);
    }
}

#[test]
fn cublas_takes_a_long_design_in_runs() {
    let simulator = Simulator::new(Card::t4());
    check(&[simulated(&simulator)], (1 << 20) + 3, 2);
    assert_eq!(simulator.calls().iter().filter(|&&call| call == "cublasDgemm_v2").count(), 4);
}

#[test]
fn the_shift_comes_before_the_product() {
    let mut rng = Rng::new(2);
    for exec in device_generations() {
        for columns in EACH_FAMILY {
            let small = Mat::from_fn(21, columns, |_, _| (rng.bits() % 9) as f64 - 4.0);
            let x = Mat::from_fn(21, columns, |i, j| 1e9 + small[(i, j)]);
            let w: Vec<f64> = (0..21).map(|i| f64::from(i % 5 - 2)).collect();
            let design = Design::new(&exec, x.as_ref()).unwrap();
            let found = design.shifted(&vec![1e9; columns]).unwrap().gram(&w).unwrap();
            assert_close(&found, reference::gram(small.as_ref(), &w), 0.0);
        }
    }
}

#[test]
fn a_weight_of_zero_hides_no_nan() {
    let mut rng = Rng::new(3);
    for exec in device_generations() {
        for columns in EACH_FAMILY {
            for (row, column) in [(0, 0), (40, columns - 1)] {
                let (mut x, mut w) = (rng.matrix(41, columns), rng.vector(41));
                (x[(row, column)], w[row]) = (f64::NAN, 0.0);
                let result = Design::new(&exec, x.as_ref()).and_then(|design| design.gram(&w));
                assert!(matches!(result, Err(Error::NonFinite { .. })), "{columns}: {result:?}");
            }
        }
    }
}

/// Threads past the last row and column compute on copies of those, or on the bare shift.
#[test]
fn a_huge_last_row_with_a_tiny_weight_does_not_overflow() {
    for exec in device_generations() {
        for columns in EACH_FAMILY {
            let x = Mat::from_fn(3, columns, |i, _| [1.0, 2.0, 1e200][i]);
            let found = gram(&exec, x.as_ref(), &[1.0, 1.0, 1e-300]);
            assert_close(&found, Mat::full(columns, columns, 1e100), 1e-14);
        }
    }
}

#[test]
fn bits_do_not_depend_on_the_order_in_which_warps_run() {
    for columns in EACH_FAMILY {
        let mut rng = Rng::new(4);
        let (x, w) = (rng.matrix(500, columns), rng.vector(500));
        let [first, second] = [1, 2].map(|seed| {
            let simulator = Simulator::builder().cards([Card::h100()]).seed(seed).build();
            gram(&simulated(&simulator), x.as_ref(), &w)
        });
        assert_same_bits(first, second);
        let exec = device();
        assert_same_bits(gram(&exec, x.as_ref(), &w), gram(&exec, x.as_ref(), &w));
    }
}

#[test]
fn only_cards_before_sm_80_open_cublas() {
    let passes = ["gram_triangle_128", "gram_rectangle_32", "gram_slim_2"];
    let fused = passes.map(|kernel| [kernel, "gram_gather"]).concat();
    for (card, kernels) in [
        (Card::h100(), &fused[..]),
        (Card::a100(), &fused),
        (Card::rtx3090(), &fused),
        (Card::t4(), &["gram_mirror"]),
        (Card::v100(), &["gram_mirror"]),
    ] {
        let simulator = Simulator::new(card);
        gram(&simulated(&simulator), Mat::full(3, 130, 1.0).as_ref(), &[1.0; 3]);
        assert_eq!(simulator.launched(), kernels);
        let opened_cublas = simulator.opened().iter().any(|file| file.contains("cublas"));
        assert_eq!(opened_cublas, kernels == ["gram_mirror"]);
        assert_eq!(simulator.violations(), [""; 0]);
    }
}
