//! Determinants, kept as a fraction and a power of two so that they never overflow.

use crate::batch::{FACTORS, Operand, Stored, Twins, launch_over};
use crate::float::{BIAS, from_f64, power_of_two, split, to_f64};
use crate::job::Job;
use crate::memory::reserve;
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};
use gramlin_policy::DispatchOp;
use std::f64::consts::LN_2;

const SYSTEMS_PER_TASK: usize = 1024;

/// A determinant of any magnitude. Every method gives NaN for a system whose factorization failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Determinant {
    /// Its magnitude is from 1 to 2.
    fraction: f64,
    exponent: i32,
}

impl Determinant {
    /// The nearest `f64`, which is an infinity or a zero when the determinant is out of range.
    pub fn value(self) -> f64 {
        // Each half of the exponent is that of a normal number, and only the last product rounds.
        let exponent = self.exponent.clamp(-2 * (BIAS - 1), 2 * BIAS);
        self.fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
    }

    /// 1 or −1.
    pub fn sign(self) -> f64 {
        self.fraction.signum()
    }

    /// The natural logarithm of the magnitude, which is always in range.
    pub fn ln_abs(self) -> f64 {
        // Near 1 the sum below would cancel.
        match self.exponent {
            -1..=1 => self.value().abs().ln(),
            exponent => self.fraction.abs().ln() + f64::from(exponent) * LN_2,
        }
    }
}

pub(super) fn of_each<T: Scalar>(stored: &Stored<T>) -> Result<Vec<Determinant>> {
    let mut pairs = zeroed_vec::<T>(2 * stored.systems)?;
    let request = stored.request().results(2, Operand::written(&mut pairs));
    // SAFETY: the factors, the pivots and the pairs are packed, and only the pairs are written.
    let _no_failures = unsafe { stored.run(request, &DiagonalProduct) }?;
    let determinant =
        |pair: &[T]| Determinant { fraction: to_f64(pair[0]), exponent: to_f64(pair[1]) as i32 };
    let mut determinants = Vec::new();
    reserve(&mut determinants, stored.systems)?;
    determinants.extend(pairs.chunks_exact(2).map(determinant));
    for (system, _) in stored.status.failures() {
        determinants[system] = Determinant { fraction: f64::NAN, exponent: 0 };
    }
    Ok(determinants)
}

/// Writes a fraction and an exponent for each system. Its operands must be packed, with rows in
/// pivoted order.
struct DiagonalProduct;

impl<T: Scalar> Twins<T> for DiagonalProduct {
    fn op(&self, n: usize, batch: usize, _: usize) -> DispatchOp {
        DispatchOp::BatchedLuSubstitute { n, batch, rhs: 1 }
    }

    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>> {
        let Job { order, systems, .. } = *job;
        // SAFETY: the operands are packed and apart, and the pairs were lent to be written.
        let (factors, pivots, pairs) = unsafe {
            (
                std::slice::from_raw_parts(job.matrices.address, systems * order * order),
                std::slice::from_raw_parts(job.pivots.address, systems * order),
                std::slice::from_raw_parts_mut(job.solutions.address, systems * 2),
            )
        };
        threads.for_each(pairs.chunks_mut(2 * SYSTEMS_PER_TASK).enumerate(), |(task, pairs)| {
            for (system, pair) in (task * SYSTEMS_PER_TASK..).zip(pairs.chunks_exact_mut(2)) {
                let diagonal = factors[system * order * order..].iter().step_by(order + 1);
                let rows = &pivots[system * order..][..order];
                let (mut fraction, mut exponent) = (1.0, 0);
                for (i, &pivot) in diagonal.take(order).enumerate() {
                    fraction = split(fraction * split(to_f64(pivot), &mut exponent), &mut exponent);
                    // Each pair of rows that is out of order changes the sign.
                    if rows[..i].iter().filter(|&&earlier| earlier > rows[i]).count() % 2 == 1 {
                        fraction = -fraction;
                    }
                }
                pair.copy_from_slice(&[from_f64(fraction), from_f64(exponent.into())]);
            }
        });
        Ok(Vec::new())
    }

    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        _: &mut DeviceSlice<u32>,
        _: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        let (pairs, factors) = (job.solutions.address.addr(), job.matrices.address.addr());
        let arguments = (pairs, factors, job.pivots.address.addr(), job.order as i32, job.systems);
        // SAFETY: the arguments are the kernel's, and the operands are packed.
        unsafe {
            launch_over::<T>(
                call,
                &FACTORS,
                ["determinant_f32", "determinant_f64"],
                job.systems,
                arguments,
            )
        }
    }
}
