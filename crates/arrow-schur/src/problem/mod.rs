//! A system as its caller describes it, on the host.

mod atoms;
mod blocks;
mod named_atoms;
mod rows;
mod structure;

pub(crate) use atoms::{Atoms, MAX_BETA_DIM};
pub(crate) use structure::Structure;

use crate::checks::check_vector;
use crate::packed::Lane;
use crate::{AsVector, Place, Result, SaePcgOperandReport};
use blocks::Blocks;
use gramlin_core::internal::{check_len, invalid_entry, zeroed_vec};
use rows::Rows;
use std::fmt;

pub(crate) const BETA_GRADIENT: [&str; 2] = ["the gradient of β", "the length of β's gradient"];

/// The operands of an arrow system, given row by row and block by block.
///
/// Row i has a private unknown tᵢ of length qᵢ, and all rows share β, of length k:
///
/// ```text
/// (Dᵢ + ρ_t I) tᵢ + Bᵢ β = −gᵢ        Σ Bᵢᵀ tᵢ + (C + ρ_β I) β = −g_β
/// ```
///
/// β is made of atoms. Each is a row-major matrix with a row for each of its basis functions and a
/// column for each channel. C starts as 0, and blocks add to it.
///
/// | Made by | Rows | Blocks of C |
/// |---|---|---|
/// | [`sparse`](Self::sparse) | [`push_sparse_row`](Self::push_sparse_row) | [`add_sparse_g_block`](Self::add_sparse_g_block), [`add_smooth_block`](Self::add_smooth_block) |
/// | [`framed`](Self::framed) | [`push_dense_row`](Self::push_dense_row), [`push_active_row`](Self::push_active_row) | [`add_frame_block`](Self::add_frame_block), [`add_smooth_block`](Self::add_smooth_block) |
/// | [`plain`](Self::plain) | as for `framed` | [`add_dense_block`](Self::add_dense_block), [`add_dense_border`](Self::add_dense_border) |
///
/// Matrices are row-major slices. A call that fails names its row or block, and changes nothing.
/// Smooth blocks are counted in one list, and all other blocks in another.
///
/// # Example
/// ```
/// use gramlin_arrow_schur::ArrowProblem;
///
/// // One atom of two basis functions, and two channels.
/// let mut problem = ArrowProblem::sparse(&[2], 2)?;
/// problem.push_sparse_row(&[6.0], &[1.0], &[(0, 1.0), (2, 2.0)], &[1.0, 2.0])?;
/// problem.add_sparse_g_block((0, 0), (2, 2), &[1.0, 2.0, 2.0, 4.0])?;
/// problem.add_smooth_block(0, 2, &[1.0, -1.0, -1.0, 1.0])?;
/// problem.set_beta_gradient(&[1.0, 0.0, 0.0, 1.0])?;
/// assert_eq!(problem.report().total_bytes, 32 + 16 + 32 + 32);
/// # Ok::<(), gramlin_arrow_schur::Error>(())
/// ```
#[derive(Clone)]
pub struct ArrowProblem {
    pub(crate) atoms: Atoms,
    pub(crate) rows: Rows,
    pub(crate) blocks: Blocks,
    pub(crate) beta_gradient: Vec<f64>,
    counts: SaePcgOperandReport,
}

impl ArrowProblem {
    /// A problem in the sparse lane, with no rows yet. Atom a has `basis_sizes[a]` basis functions,
    /// numbered μ = 0, 1, … across all atoms. Basis function μ and channel c is entry
    /// μ · `channels` + c of β.
    ///
    /// # Errors
    /// [`Error::TooLarge`](crate::Error::TooLarge) if k or `channels` is above 2³¹ − 1, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory). Every later call that adds operands gives
    /// these too, past 2³² − 2 entries of one kind.
    pub fn sparse(basis_sizes: &[usize], channels: usize) -> Result<Self> {
        Self::new(Lane::Sparse { channels }, basis_sizes.iter().map(|&basis| (basis, channels)))
    }

    /// A problem in the framed lane, with no rows yet. Atom a has `basis_sizes[a]` basis functions,
    /// and its frame has `ranks[a]` channels.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless the lengths agree,
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a rank of 0 in an atom that has
    /// basis functions, and those of [`sparse`](Self::sparse).
    pub fn framed(basis_sizes: &[usize], ranks: &[usize]) -> Result<Self> {
        check_len("the number of ranks", basis_sizes.len(), ranks.len())?;
        Self::new(Lane::Framed, basis_sizes.iter().copied().zip(ranks.iter().copied()))
    }

    /// A problem with dense B and C, as in bundle adjustment: the framed lane, with one basis
    /// function in each atom. Atom a, such as a camera, has `block_sizes[a]` unknowns.
    ///
    /// Zeros are left out and work is shared out by atom, so many small atoms beat one large one.
    ///
    /// # Errors
    /// Those of [`sparse`](Self::sparse).
    pub fn plain(block_sizes: &[usize]) -> Result<Self> {
        Self::new(Lane::Framed, block_sizes.iter().map(|&size| (size.min(1), size)))
    }

    fn new(lane: Lane, shapes: impl Iterator<Item = (usize, usize)>) -> Result<Self> {
        let atoms = Atoms::new(lane, shapes)?;
        let (framed, beta_dim) = (lane == Lane::Framed, atoms.beta_dim);
        Ok(Self {
            atoms,
            rows: Rows::default(),
            blocks: Blocks::default(),
            beta_gradient: zeroed_vec(beta_dim)?,
            counts: SaePcgOperandReport { framed, beta_dim, ..Default::default() },
        })
    }

    /// The number of rows so far.
    pub fn nrows(&self) -> usize {
        self.rows.list.len()
    }

    /// k, the length of β.
    pub fn beta_dim(&self) -> usize {
        self.atoms.beta_dim
    }

    /// Σ qᵢ, the length of all the rows' private unknowns.
    pub fn private_dim(&self) -> usize {
        self.rows.gradient.len()
    }

    /// Sets g_β, which is 0 at first.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has length k, and
    /// [`Error::NonFinite`](crate::Error::NonFinite).
    pub fn set_beta_gradient(&mut self, gradient: &(impl AsVector + ?Sized)) -> Result<()> {
        let gradient = gradient.operand();
        check_len(BETA_GRADIENT[1], self.beta_dim(), gradient.len())?;
        let gradient = gradient.to_host()?;
        check_vector(BETA_GRADIENT, self.beta_dim(), &gradient)?;
        self.beta_gradient.copy_from_slice(&gradient);
        Ok(())
    }

    /// The size of the operands so far.
    pub fn report(&self) -> SaePcgOperandReport {
        self.counts.clone().completed()
    }

    /// p, for an operand of the sparse lane.
    fn sparse_channels(&self, what: &'static str, place: Place) -> Result<usize> {
        match self.atoms.lane {
            Lane::Sparse { channels } => Ok(channels),
            Lane::Framed => Err(invalid_entry(what, place, "only the sparse lane takes one")),
        }
    }

    fn check_framed(&self, what: &'static str, place: Place) -> Result<()> {
        match self.atoms.lane {
            Lane::Sparse { .. } => {
                Err(invalid_entry(what, place, "only the framed lane takes one"))
            }
            Lane::Framed => Ok(()),
        }
    }
}

impl fmt::Debug for ArrowProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowProblem")
            .field("nrows", &self.nrows())
            .field("report", &format_args!("{}", self.report()))
            .finish_non_exhaustive()
    }
}
