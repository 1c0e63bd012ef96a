//! Putting blocks together, and placing them.

use super::block::{Held, MOST_SLOTS};
use super::indexed::{Factor, Indexed};
use super::schema::Schema;
use super::sparse::Csr;
use super::{Block, Blocks, Columns, gpu};
use crate::cholesky::check_order;
use crate::design::Host;
use crate::matrix::zeros;
use crate::{Design, DesignBuilder, Executor, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{too_large, zeroed_vec};
use std::sync::Arc;

/// Correcting a column that has less than this share of the rows costs under four bits.
const NEARLY_ALL: f64 = 15.0 / 16.0;

/// A design on the host, before it is placed.
pub(super) struct Parts<'a> {
    pub(super) dense: Host<'a>,
    pub(super) indexed: Indexed<'a>,
    pub(super) sources: Vec<u32>,
}

impl<'a> Design<'a> {
    /// A design whose columns are those of `blocks`, in order. Factors and sparse blocks are never
    /// expanded, and it is placed as [`Design::new`] places a matrix. [`Block`] has an example.
    ///
    /// Fits eliminate the plain or crossed factor that has the most columns, if those are 32 or more. A ridge path
    /// does so for each λ, where that is quicker than one decomposition. The factor stays in the Gram under a
    /// matrix penalty that ties its columns to any others, with `always_qr`, and in a shifted design with no
    /// intercept.
    ///
    /// Centring leaves factors and sparse columns sparse, and corrects their products afterwards. That would
    /// cancel digits in a column that has nearly all the rows or the weight, so such a column is made dense. A
    /// fit holds n numbers on the host for each column that others nearly reproduce. That includes one that is
    /// nearly constant within the levels, and each level's slope on a timestamp.
    ///
    /// On a GPU the products with a vector, the Gram and a GLM step sum over the rows on the device, which holds a
    /// sorted list of the rows for each block and each pair of blocks, at 4 bytes a row, or 12 with values. The host
    /// keeps the blocks. It puts the Gram together, eliminates the factor, and finds leverages, products of two
    /// designs, and the residuals of least squares and ridge.
    ///
    /// # Errors
    /// - [`Error::InvalidEntry`](crate::Error::InvalidEntry), with the block and the row, for a code past
    ///   the levels, a sparse index out of range, or a height unlike the first block's. It names the block
    ///   alone for an option that does not fit it.
    /// - [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns beside those of the largest
    ///   factor, or 2²⁸ in all.
    /// - Those of memory and of the device, as for [`Design::new`].
    pub fn from_blocks(
        executor: &Executor,
        blocks: impl IntoIterator<Item = Block<'a>>,
    ) -> Result<Self> {
        Self::builder(executor).build_from_blocks(blocks)
    }
}

impl DesignBuilder {
    /// [`Design::from_blocks`] with these options.
    ///
    /// # Errors
    /// As [`Design::from_blocks`].
    pub fn build_from_blocks<'a>(
        self,
        blocks: impl IntoIterator<Item = Block<'a>>,
    ) -> Result<Design<'a>> {
        assemble(self, blocks.into_iter().collect())
    }
}

fn assemble(builder: DesignBuilder, blocks: Vec<Block>) -> Result<Design> {
    let (rows, mut schema, mut held) =
        (blocks.first().map_or(0, Block::nrows), Schema::default(), Vec::new());
    let mut columns = 0_usize;
    for (index, block) in blocks.into_iter().enumerate() {
        let (mut term, contents) = block.check(index, rows)?;
        (term.first, columns) = (columns, columns.saturating_add(term.columns()));
        schema.terms.push(term);
        held.push(contents);
    }
    let largest = schema.largest_factor().map_or(0, |at| schema.terms[at].columns());
    check_order("the number of columns beside the largest factor", columns - largest)?;
    if columns > MOST_SLOTS {
        return Err(too_large("the number of columns", MOST_SLOTS));
    }
    let parts = Parts::of_blocks(rows, &schema, held)?;
    let design = match parts.indexed.slots() {
        0 => builder.place(parts.dense)?,
        _ => parts.with_full_columns_dense()?.place(builder)?.into_design(),
    };
    Ok(design.with_schema(Arc::new(schema)))
}

impl<'a> Parts<'a> {
    fn of_blocks(rows: usize, schema: &Schema, held: Vec<Held<'a>>) -> Result<Self> {
        let count = |is_kind: fn(&Held) -> bool| -> usize {
            schema
                .terms
                .iter()
                .zip(&held)
                .filter(|(_, held)| is_kind(held))
                .map(|(term, _)| term.levels)
                .sum()
        };
        let first_sparse = count(|held| matches!(held, Held::Factor(..)));
        let sparse_columns = count(|held| matches!(held, Held::Sparse(_)));
        let mut next = [0, first_sparse, first_sparse + sparse_columns];
        let mut sources = zeroed_vec(schema.terms.last().map_or(0, |term| term.range().end))?;
        let (mut dense, mut factors, mut sparse) = (Vec::new(), Vec::new(), Vec::new());
        for (block, (term, held)) in schema.terms.iter().zip(held).enumerate() {
            let kind = match held {
                Held::Factor(codes, values) => {
                    factors.push(Factor { codes, values, slots: next[0]..next[0] + term.levels });
                    0
                }
                Held::Sparse(input) => {
                    input.check(block)?;
                    sparse.push((next[1] - first_sparse, input));
                    1
                }
                Held::Dense(x) => {
                    dense.push(x);
                    2
                }
            };
            for (column, source) in sources[term.range()].iter_mut().enumerate() {
                *source = (next[kind] + term.level_of(column)) as u32;
            }
            next[kind] += term.levels;
        }
        let sparse = Csr::new((rows, sparse_columns), |visit| {
            for (first, input) in &sparse {
                input.for_each_entry(&mut |row, column, value| visit(row, first + column, value));
            }
        })?;
        let dense = match <[Host; 1]>::try_from(dense) {
            Ok([only]) => only,
            Err(all) => {
                Host::owned(side_by_side(rows, &all.iter().map(Host::view).collect::<Vec<_>>(), 0)?)
            }
        };
        Ok(Self { dense, indexed: Indexed::new(rows, factors, sparse), sources })
    }

    /// A sparse column is quicker dense from half full, and takes no more room.
    pub(super) fn with_full_columns_dense(mut self) -> Result<Self> {
        let (rows, first_sparse) = (self.indexed.rows as f64, self.indexed.first_sparse_slot());
        let counts = self.indexed.shares(|_| 1.0)?;
        let is_full =
            |slot: usize| counts[slot] > rows * if slot < first_sparse { NEARLY_ALL } else { 0.5 };
        if let Some(dense) =
            densified(self.dense.view(), &self.indexed, &mut self.sources, |_, slot| is_full(slot))?
        {
            self.dense = Host::owned(dense);
            self.indexed.sparse.clear_columns(|column| is_full(first_sparse + column));
        }
        Ok(self)
    }

    pub(super) fn place(self, builder: DesignBuilder) -> Result<Blocks<'a>> {
        let (dense, index) = gpu::place(builder, self.dense, &self.indexed)?;
        Blocks::new(dense, Arc::new(self.indexed), index.map(Arc::new), self.sources)
    }

    pub(super) fn on_host(self, executor: &Executor) -> Result<Blocks<'a>> {
        Blocks::new(
            Design::on_host_only(executor, self.dense),
            Arc::new(self.indexed),
            None,
            self.sources,
        )
    }
}

impl<'a> Blocks<'a> {
    fn new(
        dense: Design<'a>,
        indexed: Arc<Indexed<'a>>,
        index: Option<Arc<gpu::Index>>,
        sources: Vec<u32>,
    ) -> Result<Self> {
        let columns = Arc::new(Columns::new(sources, indexed.slots() + dense.ncols())?);
        Ok(Self { dense, indexed, index, columns, shift: None, set_aside: None })
    }

    pub(crate) fn into_design(self) -> Design<'a> {
        Design::of_blocks(self)
    }

    /// The same on the host, with each shifted column that has nearly all of these `weights` dense.
    /// `None` if there is no such column.
    pub(super) fn suited_to(&self, weights: &[f64]) -> Result<Option<Self>> {
        let Some(correction) = self.correction() else { return Ok(None) };
        let total: f64 = weights.iter().map(|weight| weight.abs()).sum();
        let (shares, mut sources) =
            (self.indexed.shares(|row| weights[row].abs())?, self.columns.sources.clone());
        let is_heavy = |column: usize, slot: usize| {
            correction[column] != 0.0 && shares[slot] > NEARLY_ALL * total
        };
        let Some(dense) = self
            .dense
            .lend_on_host(|dense| densified(dense.x, &self.indexed, &mut sources, is_heavy))?
        else {
            return Ok(None);
        };
        let dense = Design::on_host_only(self.dense.executor(), Host::owned(dense));
        Blocks::new(dense, self.indexed.clone(), None, sources)?.with_shift(self.shift()).map(Some)
    }

    /// The columns of both, on the host.
    pub(super) fn joined<'b>(both: [&'b Blocks; 2]) -> Result<Blocks<'b>> {
        let ([first, second], rows) = (both.map(|each| &*each.indexed), both[0].indexed.rows);
        let (levels, sparse) = (first.first_sparse_slot(), first.sparse.columns);
        let factors = first.factors.iter().map(|factor| factor.borrowed(0));
        let factors =
            factors.chain(second.factors.iter().map(|factor| factor.borrowed(levels))).collect();
        let matrix = Csr::new((rows, sparse + second.sparse.columns), |visit| {
            for (row, (before, indexed)) in
                (0..rows).flat_map(|row| [(row, (0, first)), (row, (sparse, second))])
            {
                let (indices, values) = indexed.sparse.row(row);
                indices
                    .iter()
                    .zip(values)
                    .for_each(|(&index, &value)| visit(row, before + index as usize, value));
            }
        })?;
        // How far the first's and the second's levels, sparse columns and dense columns move.
        let moves = [
            [0, second.first_sparse_slot(), second.slots()],
            [levels, first.slots(), both[0].columns.places.len()],
        ];
        let sources = both.iter().zip(moves).flat_map(|(each, moves)| {
            let ends = [each.indexed.first_sparse_slot(), each.indexed.slots()];
            each.columns.sources.iter().map(move |&source| {
                source + moves[ends.partition_point(|&end| end <= source as usize)] as u32
            })
        });
        let dense = both[0]
            .dense
            .lend_on_host(|a| both[1].dense.lend_on_host(|b| side_by_side(rows, &[a.x, b.x], 0)))?;
        let parts = Parts {
            dense: Host::owned(dense),
            indexed: Indexed::new(rows, factors, matrix),
            sources: sources.collect(),
        };
        let shift =
            both.map(|each| each.shift().map_or_else(|| vec![0.0; each.ncols()], <[f64]>::to_vec));
        parts.on_host(both[0].dense.executor())?.with_shift(Some(&shift.concat()))
    }
}

/// Copies of `matrices`, and then so many columns of zeros.
fn side_by_side(rows: usize, matrices: &[MatRef<f64>], more: usize) -> Result<Mat<f64>> {
    let (mut all, mut first) =
        (zeros(rows, matrices.iter().map(MatRef::ncols).sum::<usize>() + more)?, 0);
    for matrix in matrices {
        all.as_mut().subcols_mut(first, matrix.ncols()).copy_from(matrix);
        first += matrix.ncols();
    }
    Ok(all)
}

/// `dense` and the indexed columns that are `chosen` by their column and slot, whose `sources` then
/// point there. `None` if none is chosen.
fn densified(
    dense: MatRef<f64>,
    indexed: &Indexed,
    sources: &mut [u32],
    chosen: impl Fn(usize, usize) -> bool,
) -> Result<Option<Mat<f64>>> {
    let (slots, mut moved) = (indexed.slots(), Vec::new());
    for (column, source) in sources.iter_mut().enumerate() {
        if (*source as usize) < slots && chosen(column, *source as usize) {
            moved.push((*source as usize, dense.ncols() + moved.len()));
            *source = (slots + dense.ncols() + moved.len() - 1) as u32;
        }
    }
    if moved.is_empty() {
        return Ok(None);
    }
    moved.sort_unstable();
    let mut all = side_by_side(indexed.rows, &[dense], moved.len())?;
    indexed.for_each_entry(0..indexed.rows, |row, slot, value| {
        if let Ok(at) = moved.binary_search_by_key(&slot, |each| each.0) {
            all[(row, moved[at].1)] = value;
        }
    });
    Ok(Some(all))
}
