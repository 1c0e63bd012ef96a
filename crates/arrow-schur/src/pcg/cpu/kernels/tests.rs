//! The emulated vectors run NEON's and AVX-512's blocking on any machine.

use super::*;
use pulp::{Scalar128b, Scalar512b};

/// Small integers, whose sums and products are exact in any order.
fn integers(len: usize, step: usize) -> Vec<f64> {
    (0..len).map(|index| (index * step % 17) as f64 - 8.0).collect()
}

fn check(simd: impl Simd, rows: usize, columns: usize) {
    const COUNT: usize = 35;
    let (weights, vectors) = (integers(COUNT * rows, 3), integers(COUNT * columns, 5));
    let sum = |row: usize, column: usize| -> f64 {
        (0..COUNT).map(|item| weights[item * rows + row] * vectors[item * columns + column]).sum()
    };
    let mut output = vec![1.0; rows * columns];
    let mut sums = OuterProducts::new(simd, columns);
    sums.begin(&mut output);
    for (item, (own, vector)) in weights.chunks(rows).zip(vectors.chunks(columns)).enumerate() {
        sums.push(vector, std::ptr::null(), |to| to[..rows].copy_from_slice(own));
        if sums.is_full() || item + 1 == COUNT {
            sums.flush();
        }
    }
    let expected: Vec<f64> =
        (0..rows * columns).map(|at| 1.0 + sum(at / columns, at % columns)).collect();
    assert_eq!(output, expected);

    let (first, mut line): (Vec<f64>, _) =
        (weights.iter().copied().step_by(rows).collect(), vec![f64::NAN; columns]);
    combine(simd, &mut line, first.chunks(8).zip(vectors.chunks(8 * columns)), std::ptr::null());
    add_multiple(simd, &mut line, 0.5, &vec![2.0; columns]);
    assert_eq!(line, expected[..columns]);
    assert_eq!(
        dot(simd, &line, &vectors),
        line.iter().zip(&vectors).map(|(x, y)| x * y).sum::<f64>()
    );
}

#[test]
fn every_vector_width_covers_every_shape() {
    for (rows, columns) in [1, 2, 7, 16]
        .into_iter()
        .flat_map(|rows| [1, 7, 8, 45, 64, 107].map(|columns| (rows, columns)))
    {
        check(Scalar128b, rows, columns);
        check(Scalar512b, rows, columns);
    }
}
