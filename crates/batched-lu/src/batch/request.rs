//! A call's operands, before they are checked.

use super::arrangement::Arrangement;
use super::checked::Checked;
use super::shape::{Names, names};
use super::{Mask, Operand, Twins};
use crate::BatchStatus;
use crate::job::{check_columns, check_order};
use gramlin_core::internal::checked_size;
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::Executor;
use std::ops::Range;

/// An operand's position in [`Operands`].
pub(super) mod role {
    pub(in crate::batch) const MATRICES: usize = 0;
    pub(in crate::batch) const PIVOTS: usize = 1;
    pub(in crate::batch) const RHS: usize = 2;
    pub(in crate::batch) const SOLUTIONS: usize = 3;
    pub(in crate::batch) const MASK: usize = 4;
    pub(in crate::batch) const COUNT: usize = 5;
}

pub(super) type Operands<'a> = [Option<Operand<'a>>; role::COUNT];

pub(super) const NAMES: [Names; role::COUNT] = [
    names!("matrices"),
    names!("pivots"),
    names!("right-hand sides"),
    names!("solutions"),
    names!("mask"),
];

const IN_PLACE: Names = names!("right-hand sides");

/// What goes where a job's solutions do.
#[derive(Clone)]
enum Outputs {
    Solutions { count: usize },
    Canonical { columns: Range<usize> },
    Other { elements: usize },
}

/// The matrices say how many systems there are, and every other operand must agree.
pub(crate) struct Request<'a> {
    order: usize,
    operands: Operands<'a>,
    outputs: Outputs,
    /// Of each system's matrix, and of its right-hand sides and solutions.
    layouts: [Layout; 2],
}

impl<'a> Request<'a> {
    pub(crate) fn new(order: usize, matrices: Operand<'a>) -> Self {
        let (outputs, layouts) = (Outputs::Solutions { count: 0 }, [Layout::ColMajor; 2]);
        Self { order, operands: [const { None }; _], outputs, layouts }
            .with(role::MATRICES, matrices)
    }

    /// How the twins will read the operands, for those whose types have a layout of their own.
    pub(crate) fn layouts(self, matrices: Layout, solutions: Layout) -> Self {
        Self { layouts: [matrices, solutions], ..self }
    }

    pub(crate) fn pivots(self, pivots: Operand<'a>) -> Self {
        self.with(role::PIVOTS, pivots)
    }

    /// `count` right-hand sides for each system in `b`, and their solutions in `x`.
    pub(crate) fn solve(self, count: usize, b: Operand<'a>, x: Operand<'a>) -> Self {
        self.solve_inplace(count, x).with(role::RHS, b)
    }

    pub(crate) fn solve_inplace(self, count: usize, b: Operand<'a>) -> Self {
        Self { outputs: Outputs::Solutions { count }, ..self.with(role::SOLUTIONS, b) }
    }

    /// The right-hand sides are these columns of the identity.
    pub(crate) fn solve_canonical(self, columns: Range<usize>, x: Operand<'a>) -> Self {
        Self { outputs: Outputs::Canonical { columns }, ..self.with(role::SOLUTIONS, x) }
    }

    /// No right-hand sides, but `elements` other results for each system in the solutions' place.
    pub(crate) fn results(self, elements: usize, results: Operand<'a>) -> Self {
        Self { outputs: Outputs::Other { elements }, ..self.with(role::SOLUTIONS, results) }
    }

    pub(crate) fn mask(self, mask: &'a impl Mask) -> Self {
        match mask.flags() {
            Some(flags) => self.with(role::MASK, Operand::of_vector(flags, Arrangement::Packed)),
            None => self,
        }
    }

    fn with(mut self, role: usize, operand: Operand<'a>) -> Self {
        self.operands[role] = Some(operand);
        self
    }

    /// Checks the operands, and runs a twin where the executor and the operands call for.
    ///
    /// # Safety
    /// The operands must be those that `twins` needs, of `T` and with `i32` pivots, and it must
    /// write none that was only lent to be read.
    pub(crate) unsafe fn run<T: Scalar>(
        self,
        exec: &Executor,
        twins: &impl Twins<T>,
    ) -> Result<BatchStatus> {
        // SAFETY: the caller vouches for the twins.
        unsafe { self.check()?.run(exec, twins) }
    }

    pub(super) fn check(self) -> Result<Checked<'a>> {
        let Self { order, mut operands, outputs, layouts } = self;
        check_order(order)?;
        let (rhs_count, first_canonical) = match &outputs {
            Outputs::Solutions { count } => (*count, None),
            Outputs::Canonical { columns } => {
                check_columns(columns, order)?;
                (columns.len(), Some(columns.start))
            }
            Outputs::Other { .. } => (0, None),
        };
        let solved = match outputs {
            Outputs::Other { elements } => [elements, 1],
            _ => [order, rhs_count],
        };
        checked_size("the size of a system's right-hand sides", solved[0], solved[1])?;
        let shapes = [[order, order], [order, 1], solved, solved, [1, 1]];
        let matrices = operands[role::MATRICES].as_ref();
        let systems = matrices.map_or(0, |matrices| matrices.systems(order * order));
        for (role, operand) in operands.iter_mut().enumerate() {
            match operand {
                // Systems of order 0 cannot be counted.
                Some(_) if role == role::MASK && order == 0 => {}
                Some(operand) => {
                    let in_place = role == role::SOLUTIONS && operand.is_read;
                    let names = if in_place { &IN_PLACE } else { &NAMES[role] };
                    let (shape, layout) =
                        (shapes[role], layouts[usize::from(role != role::MATRICES)]);
                    operand.check_items(names.operand, shape, layout)?;
                    operand.fit(names, systems, shape[0] * shape[1])?;
                }
                None => {}
            }
        }
        Ok(Checked { order, systems, rhs_count, first_canonical, operands })
    }
}
