//! A least-squares problem as its caller describes it, on the host.

mod structure;

pub(crate) use structure::{Declared, Structure, Variable};

use crate::memory::{check_entries, collect, reserve};
use crate::packed::MAX_ROW_ORDER;
use crate::problem::MAX_BETA_DIM;
use crate::shaped::{take, tasks};
use crate::{Executor, Place, Result};
use gramlin_core::internal::{invalid_argument, invalid_entry, non_finite, too_large, zeroed_vec};
use gramlin_device_runtime::internal::ExecutorInternals;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use structure::NO_ROW;

const BLOCK: &str = "residual block";
/// No sum of products of entries this large overflows.
const MAX_MAGNITUDE: f64 = 1e140;
/// A guess at the multiply-adds that the caller takes to work out an entry.
const WORK_AN_ENTRY: usize = 32;

/// A linearised least-squares problem, ½ Σ ‖r + J_t t + J_β β‖², given as residual blocks.
///
/// Each block depends on at most one row's private unknown, and on any atoms of β. Many blocks may
/// share a row and an atom. [`ArrowSystem::from_residuals`](crate::ArrowSystem::from_residuals) forms
/// JᵀJ and Jᵀr. Matrices are row-major.
///
/// # Example
/// ```
/// use gramlin_arrow_schur::{ArrowSystem, Damping, Executor, Method, ResidualProblem};
///
/// // One point on a line, and two stations that each measure how far ahead it is.
/// let (exec, measured) = (Executor::auto()?, [5.0, 3.0]);
/// let mut problem = ResidualProblem::new(&[1], &[1, 1])?;
/// for station in 0..2 {
///     problem.push_block(1, Some(0), &[station])?;
/// }
/// problem.hold_atom(0)?; // the origin
/// problem.evaluate(&exec, |index, block| {
///     block.residual[0] = -measured[index];
///     (block.row_jacobian[0], block.atom_jacobians[0]) = (1.0, -1.0);
/// })?;
///
/// let system = ArrowSystem::from_residuals(&exec, &problem)?;
/// let step = system.solve(Damping::default(), &Method::Direct)?.into_solution()?;
/// assert!((step.t()[0] - 5.0).abs() < 1e-12 && (step.beta()[1] - 2.0).abs() < 1e-12);
/// assert_eq!(step.beta()[0], 0.0);
/// # Ok::<(), gramlin_arrow_schur::Error>(())
/// ```
#[derive(Clone)]
pub struct ResidualProblem {
    /// Systems share it, and so see at a glance that it has not changed.
    pub(crate) structure: Arc<Structure>,
    /// Those of the blocks that have been evaluated.
    values: Vec<f64>,
    /// How many all the blocks have.
    value_count: usize,
    /// The first block whose values the last evaluation refused.
    refused: Option<usize>,
}

/// One block's values, to be written in place. They hold what was last written, or zeros.
#[derive(Debug)]
#[non_exhaustive]
pub struct ResidualBlock<'a> {
    /// r, of length m.
    pub residual: &'a mut [f64],
    /// m × q, or empty if the block has no row.
    pub row_jacobian: &'a mut [f64],
    /// For each of the block's atoms in turn, an m × size matrix.
    pub atom_jacobians: &'a mut [f64],
}

impl ResidualProblem {
    /// A problem with no blocks yet. Row i, such as a point, has `row_sizes[i]` private unknowns, and
    /// atom a, such as a camera, has `atom_sizes[a]` shared ones.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a row of more than 1,024 unknowns,
    /// [`Error::TooLarge`](crate::Error::TooLarge) if k is above 2³¹ − 1, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn new(row_sizes: &[usize], atom_sizes: &[usize]) -> Result<Self> {
        if let Some(row) = row_sizes.iter().position(|&size| size > MAX_ROW_ORDER) {
            let reason = format!("{}, but the limit is {MAX_ROW_ORDER}", row_sizes[row]);
            return Err(invalid_entry("size", Place::Row(row), reason));
        }
        if atom_sizes.iter().fold(0, |sum, size| size.saturating_add(sum)) > MAX_BETA_DIM {
            return Err(too_large("the length of β", MAX_BETA_DIM));
        }
        let [rows, atoms] = [row_sizes, atom_sizes].map(|sizes| {
            collect(sizes.iter().map(|&size| Variable { len: size as u32, is_held: false }))
        });
        let structure =
            Structure { rows: rows?, atoms: atoms?, blocks: Vec::new(), named: Vec::new() };
        Ok(Self {
            structure: Arc::new(structure),
            values: Vec::new(),
            value_count: 0,
            refused: None,
        })
    }

    /// The number of blocks so far.
    pub fn nblocks(&self) -> usize {
        self.structure.blocks.len()
    }

    /// Adds a block of `len` residuals that depends on `row` and on `atoms`, and gives its index.
    /// [`evaluate`](Self::evaluate) then writes its values. The Jacobians of an atom that comes twice add.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry), naming the block, for a row or an atom out
    /// of range. [`Error::TooLarge`](crate::Error::TooLarge) past 2³² − 2 values in all, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory). A call that fails changes nothing.
    pub fn push_block(&mut self, len: usize, row: Option<usize>, atoms: &[usize]) -> Result<usize> {
        let index = self.nblocks();
        let size_of = |kind: &str, list: &[Variable], at: usize| {
            let reason = || format!("{kind} {at}, but there are {} {kind}s", list.len());
            let size = list.get(at).map(|variable| variable.len as usize);
            size.ok_or_else(|| invalid_entry(BLOCK, Place::Block(index), reason()))
        };
        let mut columns = 1 + row.map_or(Ok(0), |row| size_of("row", &self.structure.rows, row))?;
        for &atom in atoms {
            columns = columns.saturating_add(size_of("atom", &self.structure.atoms, atom)?);
        }
        let (values, end) =
            (self.value_count, len.saturating_mul(columns).saturating_add(self.value_count));
        check_entries(end)?;
        let Structure { blocks, named, .. } = self.structure_mut()?;
        reserve(blocks, 1)?;
        reserve(named, atoms.len())?;
        named.extend(atoms.iter().map(|&atom| atom as u32));
        let [len, start, named_end] = [len, values, named.len()].map(|size| size as u32);
        let row = row.map_or(NO_ROW, |row| row as u32);
        blocks.push(Declared { row, len, values: start, named_end });
        self.value_count = end;
        Ok(index)
    }

    /// Holds an atom constant: its part of every step and covariance is 0, and its Jacobians are not
    /// used. Holding enough atoms and rows fixes a gauge.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no such atom.
    pub fn hold_atom(&mut self, atom: usize) -> Result<()> {
        check_index("atom", atom, self.structure.atoms.len())?;
        self.structure_mut().map(|structure| structure.atoms[atom].is_held = true)
    }

    /// Holds a row's private unknown constant, as [`hold_atom`](Self::hold_atom) does an atom.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no such row.
    pub fn hold_row(&mut self, row: usize) -> Result<()> {
        check_index("row", row, self.structure.rows.len())?;
        self.structure_mut().map(|structure| structure.rows[row].is_held = true)
    }

    /// Calls `write` with each block's index and values, on the executor's threads.
    ///
    /// # Errors
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an infinity, and
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for an entry above 10¹⁴⁰, whose square could
    /// overflow a sum. Both name the first such block. Every block is still written, and systems
    /// refuse the problem alike until an evaluation succeeds. Also
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn evaluate(
        &mut self,
        executor: &Executor,
        write: impl Fn(usize, ResidualBlock<'_>) + Sync,
    ) -> Result<()> {
        if self.values.len() < self.value_count {
            let mut values = zeroed_vec(self.value_count)?;
            values[..self.values.len()].copy_from_slice(&self.values);
            self.values = values;
        }
        let (structure, threads, total) = (&*self.structure, executor.threads(), self.values.len());
        let start_of =
            |at: usize| structure.blocks.get(at).map_or(total, |block| block.values as usize);
        let (mut rest, refused) = (&mut self.values[..], AtomicUsize::new(usize::MAX));
        let work = total.saturating_mul(WORK_AN_ENTRY);
        let tasks = tasks(threads.count(), 0..structure.blocks.len(), work)
            .map(|blocks| (take(&mut rest, start_of(blocks.end) - start_of(blocks.start)), blocks));
        threads.for_each(tasks, |(mut rest, blocks)| {
            for index in blocks {
                let values = take(&mut rest, start_of(index + 1) - start_of(index));
                let block = structure.blocks[index];
                let (residual, jacobians) = values.split_at_mut(block.len as usize);
                let (row_jacobian, atom_jacobians) =
                    jacobians.split_at_mut(residual.len() * structure.row_len(block));
                write(index, ResidualBlock { residual, row_jacobian, atom_jacobians });
                // With no early exit the loop vectorises.
                if !values
                    .iter()
                    .fold(true, |are_fit, entry| are_fit & (entry.abs() <= MAX_MAGNITUDE))
                {
                    refused.fetch_min(index, Ordering::Relaxed);
                }
            }
        });
        self.refused = Some(refused.into_inner()).filter(|&block| block != usize::MAX);
        self.values().map(drop)
    }

    /// All the values, unless some are missing or the last evaluation refused them.
    pub(crate) fn values(&self) -> Result<&[f64]> {
        if self.values.len() < self.value_count {
            return Err(invalid_argument("problem", "some blocks have no values yet; evaluate it"));
        }
        let Some(index) = self.refused else { return Ok(&self.values) };
        let (blocks, place) = (&self.structure.blocks, Place::Block(index));
        let end = blocks.get(index + 1).map_or(self.values.len(), |next| next.values as usize);
        let values = &self.values[blocks[index].values as usize..end];
        match values.iter().find(|entry| entry.is_finite() && entry.abs() > MAX_MAGNITUDE) {
            Some(entry) => {
                let reason = format!("it holds {entry:e}, but the limit is {MAX_MAGNITUDE:e}");
                Err(invalid_entry(BLOCK, place, reason))
            }
            None => Err(non_finite(BLOCK, Some(place))),
        }
    }

    fn structure_mut(&mut self) -> Result<&mut Structure> {
        if Arc::strong_count(&self.structure) > 1 {
            self.structure = Arc::new(self.structure.try_clone()?);
        }
        Ok(Arc::get_mut(&mut self.structure).expect("nothing else holds the structure"))
    }
}

fn check_index(kind: &'static str, index: usize, count: usize) -> Result<()> {
    match index < count {
        true => Ok(()),
        false => Err(invalid_argument(kind, format!("{index}, but there are {count} {kind}s"))),
    }
}

impl fmt::Debug for ResidualProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResidualProblem")
            .field("rows", &self.structure.rows.len())
            .field("atoms", &self.structure.atoms.len())
            .field("blocks", &self.nblocks())
            .finish_non_exhaustive()
    }
}
