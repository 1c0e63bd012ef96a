//! Pivots to and from LAPACK's, which are swaps counted from 1.

use super::{CooperativeLUpp, RowInterchange};
use crate::job::check_order;
use gramlin_core::internal::{check_len, invalid_argument, zeroed_vec};
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::AsVector;

impl<T: Scalar> CooperativeLUpp<T> {
    /// LAPACK's `ipiv` for each system of a packed batch of this solver's pivots: step `k` swapped
    /// rows `k + 1` and `ipiv[k]`, counted from 1.
    ///
    /// With [`RowInterchange::Physical`] the factors are already laid out as `getrf` leaves them.
    ///
    /// ```
    /// # use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
    /// let lu = CooperativeLUpp::<f64>::new(&Executor::cpu(), 3, Layout::ColMajor);
    /// assert_eq!(lu.pivots_to_lapack(&[2, 0, 1])?, [3, 3, 3]);
    /// assert_eq!(lu.pivots_from_lapack(&[3, 3, 3])?, [2, 0, 1]);
    /// # Ok::<(), gramlin_batched_lu::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless the length is a multiple of the
    /// order, and [`Error::InvalidArgument`](crate::Error::InvalidArgument) naming the first system
    /// whose pivots are not a permutation.
    pub fn pivots_to_lapack(&self, pivots: &(impl AsVector<i32> + ?Sized)) -> Result<Vec<i32>> {
        self.convert(pivots, "pivots", |pivots, swaps, [inverse, rows, positions]| {
            invert(pivots, inverse).ok_or("a permutation of the rows, counted from 0")?;
            let wanted: &[i32] = match self.settings.interchange {
                RowInterchange::Physical => pivots,
                RowInterchange::Logical => inverse,
            };
            fill_identity(rows);
            fill_identity(positions);
            for (step, &row) in wanted.iter().enumerate() {
                // The wanted row takes this step's place for good, and the row there takes its.
                let (position, displaced) = (positions[row as usize], rows[step]);
                rows[position as usize] = displaced;
                positions[displaced as usize] = position;
                swaps[step] = position + 1;
            }
            Ok(())
        })
    }

    /// The inverse of [`Self::pivots_to_lapack`].
    ///
    /// # Errors
    /// As that, for the first system with a swap that is not between its own step and the order.
    pub fn pivots_from_lapack(&self, swaps: &(impl AsVector<i32> + ?Sized)) -> Result<Vec<i32>> {
        self.convert(swaps, "LAPACK pivots", |swaps, pivots, [rows, ..]| {
            fill_identity(rows);
            for (step, &swap) in swaps.iter().enumerate() {
                let other =
                    usize::try_from(swap).ok().filter(|&row| step < row && row <= swaps.len());
                rows.swap(
                    step,
                    other.ok_or("swaps with the same or a later row, counted from 1")? - 1,
                );
            }
            match self.settings.interchange {
                RowInterchange::Physical => pivots.copy_from_slice(rows),
                RowInterchange::Logical => _ = invert(rows, pivots),
            }
            Ok(())
        })
    }

    /// Applies `one(from, to, work)` to each system. Its error says what `from` must be.
    fn convert(
        &self,
        from: &(impl AsVector<i32> + ?Sized),
        what: &'static str,
        one: impl Fn(&[i32], &mut [i32], &mut [Vec<i32>; 3]) -> Result<(), &'static str>,
    ) -> Result<Vec<i32>> {
        let (order, from) = (self.order, from.operand());
        check_order(order)?;
        let whole = from.len().checked_next_multiple_of(order).unwrap_or(0);
        check_len("the length of the pivots", whole, from.len())?;
        let (from, mut to) = (from.to_host()?, zeroed_vec(whole)?);
        let mut work = [zeroed_vec(order)?, zeroed_vec(order)?, zeroed_vec(order)?];
        let systems = from.chunks(order.max(1)).zip(to.chunks_mut(order.max(1)));
        for (system, (from, to)) in systems.enumerate() {
            one(from, to, &mut work).map_err(|wanted| {
                invalid_argument(what, format!("those of system {system} are not {wanted}"))
            })?;
        }
        Ok(to)
    }
}

fn fill_identity(rows: &mut [i32]) {
    rows.iter_mut().zip(0..).for_each(|(entry, row)| *entry = row);
}

/// `None` if it is not a permutation.
fn invert(permutation: &[i32], inverse: &mut [i32]) -> Option<()> {
    const FREE: i32 = -1;
    inverse.fill(FREE);
    for (&target, source) in permutation.iter().zip(0..) {
        *inverse.get_mut(usize::try_from(target).ok()?).filter(|entry| **entry == FREE)? = source;
    }
    Some(())
}
