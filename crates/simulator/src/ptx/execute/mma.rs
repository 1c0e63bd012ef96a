//! Double-precision tensor-core products.
//!
//! With `g = lane / 4` and `t = lane % 4`, and `h` counting blocks of eight rows, a lane's
//! registers hold `a[h + row_blocks * q] = A[8h + g][4q + t]`, `b[q] = B[4q + t][g]` and
//! `c[2h + e] = C[8h + g][2t + e]`.

use crate::ptx::lanes::Row;
use crate::ptx::program::Register;

/// Each entry of the result is a chain of fused multiply-adds over k, starting from C.
#[inline(always)]
pub(super) fn multiply(
    rows: &mut [Row],
    operands: &[Register],
    row_blocks: usize,
    depth_blocks: usize,
) {
    let (d, rest) = operands.split_at(2 * row_blocks);
    let (a, rest) = rest.split_at(row_blocks * depth_blocks);
    let (b, c) = rest.split_at(depth_blocks);

    // `right[q][k][e][t]` is `B[4q + k][2t + e]`: a row of B in the order that C is held in.
    let mut right = [[[[0.0; 4]; 2]; 4]; 4];
    for (block, &b) in right.iter_mut().zip(b) {
        for (lane, &bits) in rows[b as usize].0.iter().enumerate() {
            block[lane % 4][lane / 4 % 2][lane / 8] = f64::from_bits(bits);
        }
    }

    let mut results = [Row::POISONED; 4];
    for (index, (result, &c)) in results.iter_mut().zip(c).enumerate() {
        let (h, e) = (index / 2, index % 2);
        let mut sums = rows[c as usize];
        for (q, block) in right[..depth_blocks].iter().enumerate() {
            let left = &rows[a[h + row_blocks * q] as usize];
            for (sums, left) in
                sums.0.as_chunks_mut::<4>().0.iter_mut().zip(left.0.as_chunks::<4>().0)
            {
                let mut chain = sums.map(f64::from_bits);
                for k in 0..4 {
                    for (sum, &right) in chain.iter_mut().zip(&block[k][e]) {
                        *sum = f64::from_bits(left[k]).mul_add(right, *sum);
                    }
                }
                *sums = chain.map(f64::to_bits);
            }
        }
        *result = sums;
    }
    for (&d, result) in d.iter().zip(&results) {
        rows[d as usize] = *result;
    }
}
