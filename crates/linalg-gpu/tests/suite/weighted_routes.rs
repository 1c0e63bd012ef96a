//! Every kernel of the device's Xᵀ diag(w) Y, on every generation of card.

use faer::Mat;
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::{Design, Error, Executor, xt_diag_y};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{
    Rng, assert_close, assert_same_bits, column, device_generations, expect, simulated,
};

/// Each kernel, with the least and the most columns that it takes.
const KERNELS: [(&str, [(usize, usize); 2]); 12] = [
    ("cross_thin_1_1", [(1, 1), (1, 1)]),
    ("cross_thin_2_1", [(2, 1), (1, 128)]),
    ("cross_thin_2_2", [(2, 2), (2, 127)]),
    ("cross_thin_2_4", [(3, 3), (4, 128)]),
    ("cross_tile_16_16", [(5, 5), (16, 16)]),
    ("cross_tile_32_32", [(5, 17), (32, 32)]),
    ("cross_tile_64_32", [(33, 5), (32, 64)]),
    ("cross_tile_128_32", [(65, 5), (32, 128)]),
    ("cross_tile_64_64", [(33, 33), (64, 64)]),
    ("cross_tile_128_64", [(33, 65), (128, 64)]),
    ("cross_tile_128_96", [(65, 65), (96, 128)]),
    ("cross_tile_128_128", [(97, 97), (128, 128)]),
];

/// A thin product, and tiles for several teams and for one.
const EACH_FAMILY: [(usize, usize); 3] = [(3, 7), (20, 9), (34, 66)];

/// Checks a random product with signed weights. Bits 0 and 1 of `shifts` shift X and Y.
fn check(executors: &[Executor], rows: usize, (p, q): (usize, usize), shifts: usize) {
    let mut rng = Rng::new((1000 * rows + 30 * p + q) as u64);
    let w = rng.vector(rows);
    let operands = [(p, shifts & 1 != 0), (q, shifts & 2 != 0)].map(|(columns, shifted)| {
        (rng.matrix(rows, columns), shifted.then(|| rng.vector(columns)))
    });
    let [x, y] = operands.each_ref().map(|(x, shift)| match shift {
        Some(shift) => reference::shifted(x.as_ref(), shift),
        None => x.clone(),
    });
    let expected = expect::xt_diag_y(&x, &w, &y);
    for exec in executors {
        let [x, y] = operands.each_ref().map(|(x, shift)| {
            let design = Design::new(exec, x).unwrap();
            shift.as_ref().map_or(design.clone(), |shift| design.shifted(shift).unwrap())
        });
        assert_close(x.xt_diag_y(&y, &w).unwrap(), &expected, 1e-14);
    }
}

#[test]
fn every_kernel_agrees_with_the_reference() {
    let devices = device_generations();
    for (index, (_, [least, most])) in KERNELS.into_iter().enumerate() {
        check(&devices, 37, least, 1 + index % 3);
        check(&devices, 37, most, 0);
    }
}

#[test]
fn each_shape_and_card_takes_its_route() {
    let launched = |card: Card, (p, q)| {
        let simulator = Simulator::new(card);
        check(&[simulated(&simulator)], 3, (p, q), 0);
        assert_eq!(simulator.violations(), [""; 0]);
        let opened_cublas = simulator.opened().iter().any(|file| file.contains("cublas"));
        (simulator.launched(), opened_cublas)
    };
    let fused = |kernel: &str| (vec![kernel.to_owned(), "cross_gather".to_owned()], false);
    for (kernel, shapes) in KERNELS {
        shapes
            .into_iter()
            .for_each(|shape| assert_eq!(launched(Card::h100(), shape), fused(kernel)));
    }
    assert_eq!(launched(Card::rtx3090(), (64, 64)), fused("cross_tile_64_64"));
    assert_eq!(launched(Card::t4(), (64, 64)), (vec!["strided_flag".to_owned()], true));
}

#[test]
fn wide_products_have_ragged_edges_and_take_several_passes() {
    let devices = device_generations();
    for (shifts, shape) in [(129, 129), (1, 300), (260, 140), (150, 226)].into_iter().enumerate() {
        check(&devices, 19, shape, shifts);
    }
    check(&[simulated(&Simulator::new(Card::h100().with_multiprocessors(4)))], 5, (250, 380), 3);
}

#[test]
fn rows_may_end_anywhere() {
    let devices = device_generations();
    for rows in [1, 2, 7, 8, 9, 15, 16, 17, 32, 33, 64, 65] {
        EACH_FAMILY.into_iter().for_each(|shape| check(&devices, rows, shape, rows));
    }
}

/// Enough rows that each block goes round its loop, or its ring of stages, more than once.
#[test]
fn long_designs_are_split_among_blocks() {
    let cards = [Card::h100(), Card::a100()];
    let devices = cards.map(|card| simulated(&Simulator::new(card.with_multiprocessors(2))));
    let rows = [17_001, 17_002, 13_001, 4500, 1301, 701, 501, 301, 402, 203, 180, 170];
    for (index, (rows, (_, [shape, _]))) in rows.into_iter().zip(KERNELS).enumerate() {
        check(&devices, rows, shape, index + 3);
    }
    check(&[simulated(&Simulator::new(Card::h100()))], 5000, (5, 17), 0);
}

#[test]
fn cublas_takes_long_designs_in_runs() {
    let simulator = Simulator::new(Card::t4());
    check(&[simulated(&simulator)], (1 << 20) + 3, (2, 1), 2);
    assert_eq!(simulator.calls().iter().filter(|&&call| call == "cublasDgemm_v2").count(), 2);
}

#[test]
fn a_one_off_product_need_not_fit_the_card() {
    let (rows, mut rng) = (40_000, Rng::new(1));
    // Every column is the same, so that the host holds one.
    let (line, y, w) = (rng.vector(rows), rng.matrix(rows, 1), rng.vector(rows));
    let x = gramlin_linalg_gpu::MatrixView::strided(&line, [rows, 601], [1, 0]).unwrap();
    let exec = simulated(&Simulator::new(Card::t4().with_memory(180 << 20)));
    let (found, expected) =
        (xt_diag_y(&exec, x, &y, &w).unwrap(), expect::xt_diag_y(column(&line), &w, &y));
    assert_eq!(found.nrows(), 601);
    found.row_iter().for_each(|entry| assert_close(entry.as_mat(), &expected, 1e-14));
}

#[test]
fn a_weight_of_zero_hides_no_nan() {
    let mut rng = Rng::new(3);
    for exec in device_generations() {
        for (p, q) in EACH_FAMILY {
            let (mut x, y) = (rng.matrix(41, p), rng.matrix(41, q));
            x[(40, p - 1)] = f64::NAN;
            for result in
                [xt_diag_y(&exec, &x, &y, &[0.0; 41]), xt_diag_y(&exec, &y, &x, &[0.0; 41])]
            {
                assert!(matches!(result, Err(Error::NonFinite { .. })), "{p}, {q}: {result:?}");
            }
        }
    }
}

/// Threads past the last row and column compute on copies of those.
#[test]
fn a_huge_last_row_with_a_tiny_weight_does_not_overflow() {
    for exec in device_generations() {
        for (p, q) in EACH_FAMILY {
            let [x, y] = [p, q].map(|p| Mat::from_fn(3, p, |i, _| [1.0, 2.0, 1e200][i]));
            let found = xt_diag_y(&exec, x, y, &[1.0, 1.0, 1e-300]).unwrap();
            assert_close(&found, Mat::full(p, q, 1e100), 1e-14);
        }
    }
}

#[test]
fn bits_do_not_depend_on_the_order_in_which_warps_run() {
    for (p, q) in EACH_FAMILY {
        let mut rng = Rng::new(4);
        let (x, y, w) = (rng.matrix(300, p), rng.matrix(300, q), rng.vector(300));
        let [first, second] = [1, 2].map(|seed| {
            let simulator = Simulator::builder().cards([Card::h100()]).seed(seed).build();
            xt_diag_y(&simulated(&simulator), &x, &y, &w).unwrap()
        });
        assert_same_bits(first, second);
    }
}
