//! The choice between a dense and a sparse factorization of S, from its pattern alone.

use super::Layout;
use super::graph::Graph;
use crate::memory::{group, reserve};
use crate::packed::Pattern;
use crate::{Memory, Result};
use faer::Side;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::linalg::{SupernodalThreshold, amd};
use gramlin_core::internal::{out_of_memory, zeroed_vec};
use gramlin_linalg_gpu::internal::{check_order, with_stack};

/// Up to this order a sparse factorization saves nothing worth its analysis.
const SMALL_ORDER: usize = 128;
/// A pattern that covers this share of the triangle fills nearly all of it.
const FULL_SHARE: f64 = 0.6;
/// The dense factorization uses every thread or the GPU, so it wins with up to this many times the
/// multiply-adds.
const DENSE_ADVANTAGE: f64 = 2.5;

#[derive(Debug)]
pub(crate) struct Analysis {
    pub layout: Layout,
    /// `None` if S is dense.
    pub sparse: Option<Sparse>,
}

/// The layout as compressed columns, and the pattern of its factor.
#[derive(Debug)]
pub(crate) struct Sparse {
    column_starts: Vec<usize>,
    rows: Vec<usize>,
    symbolic: SymbolicCholesky<usize>,
}

impl Analysis {
    pub(super) fn new(pattern: &Pattern, graph: &Graph) -> Result<Self> {
        let (order, k) = (pattern.beta_dim, pattern.beta_dim as f64);
        let dense = || Ok(Self { layout: Layout::dense(pattern, graph)?, sparse: None });
        let may_be_dense = check_order("S", order).is_ok();
        let is_full = graph.entries(pattern) as f64 >= FULL_SHARE * k * k / 2.0;
        if order <= SMALL_ORDER || may_be_dense && is_full {
            return dense();
        }
        let layout = Layout::compressed(pattern, graph, Some(&minimum_degree(graph)?))?;
        let above = Above::new(&layout)?;
        if may_be_dense && DENSE_ADVANTAGE * above.factor_work(pattern, &layout)? >= k * k * k / 6.0
        {
            return dense();
        }
        Ok(Self { sparse: Some(Sparse::new(pattern, &layout, &above)?), layout })
    }
}

/// An order of the tiles that keeps the factor sparse.
fn minimum_degree(graph: &Graph) -> Result<Vec<usize>> {
    let count = graph.starts.len() - 1;
    let (mut order, mut positions) = (zeroed_vec(count)?, zeroed_vec(count)?);
    let pairs =
        SymbolicSparseColMatRef::new_checked(count, count, &graph.starts, None, &graph.tiles);
    let needs = amd::order_scratch::<usize>(count, graph.tiles.len());
    with_stack(needs, |stack| {
        amd::order(&mut order, &mut positions, pairs, Default::default(), stack)
    })?
    .map_err(|_| out_of_memory(Memory::Host, needs.size_bytes()))?;
    Ok(order)
}

/// For each position, the positions up to it that it has a block with, in order.
struct Above {
    starts: Vec<u32>,
    positions: Vec<u32>,
}

impl Above {
    fn new(layout: &Layout) -> Result<Self> {
        let count = layout.panels.len();
        let pairs = (0..count).flat_map(|position| {
            let blocks = layout.blocks_at(position).iter();
            blocks
                .map(move |block| (layout.positions[block.tile as usize] as usize, position as u32))
        });
        group(count, pairs).map(|(starts, positions)| Self { starts, positions })
    }

    fn of(&self, position: usize) -> impl Iterator<Item = usize> {
        let range = self.starts[position] as usize..self.starts[position + 1] as usize;
        self.positions[range].iter().map(|&above| above as usize)
    }

    /// The multiply-adds of a sparse factorization. Each row of the factor is found by climbing the
    /// elimination tree from the blocks in that row of S.
    fn factor_work(&self, pattern: &Pattern, layout: &Layout) -> Result<f64> {
        let count = layout.panels.len();
        let len = |position: usize| pattern.tiles[layout.panels[position].tile].len() as f64;
        let (mut parents, mut visits) = (zeroed_vec::<usize>(count)?, zeroed_vec::<usize>(count)?);
        let mut heights = zeroed_vec::<f64>(count)?;
        for row in 0..count {
            visits[row] = row;
            for mut column in self.of(row) {
                while visits[column] != row {
                    (visits[column], heights[column]) = (row, heights[column] + len(row));
                    if parents[column] == 0 {
                        parents[column] = row;
                    }
                    column = parents[column];
                }
            }
        }
        let work = |(at, below): (usize, &f64)| ((below + len(at)).powi(3) - below.powi(3)) / 6.0;
        Ok(heights.iter().enumerate().map(work).sum())
    }
}

impl Sparse {
    fn new(pattern: &Pattern, layout: &Layout, above: &Above) -> Result<Self> {
        let k = pattern.beta_dim;
        let len = |tile: usize| pattern.tiles[tile].len();
        // A tile's first column fills the others in, so the analysis needs only its entries.
        let (mut starts, mut firsts) = (zeroed_vec(k + 1)?, Vec::new());
        for (position, panel) in layout.panels.iter().enumerate() {
            reserve(&mut firsts, above.of(position).count() * len(panel.tile))?;
            for column in panel.column..panel.column + len(panel.tile) {
                firsts.extend(above.of(position).map(|above| layout.panels[above].column));
                starts[column + 1] = firsts.len();
            }
        }
        let params = CholeskySymbolicParams {
            supernodal_flop_ratio_threshold: SupernodalThreshold::FORCE_SUPERNODAL,
            ..Default::default()
        };
        let upper = SymbolicSparseColMatRef::new_checked(k, k, &starts, None, &firsts);
        let symbolic =
            factorize_symbolic_cholesky(upper, Side::Upper, SymmetricOrdering::Identity, params)
                .map_err(|_| out_of_memory(Memory::Host, size_of_val(&*firsts)))?;

        let mut rows = zeroed_vec::<usize>(layout.len)?;
        for (position, panel) in layout.panels.iter().enumerate() {
            let (first, others) = rows[panel.start..].split_at_mut(panel.stride);
            for block in layout.blocks_at(position) {
                let (tile, rows) = (block.tile as usize, &mut first[block.row as usize..]);
                let numbers = layout.panel_of(tile).column..;
                rows[..len(tile)].iter_mut().zip(numbers).for_each(|(to, row)| *to = row);
            }
            let others = others.chunks_mut(panel.stride).take(len(panel.tile) - 1);
            others.for_each(|column| column.copy_from_slice(first));
            for index in 1..=len(panel.tile) {
                starts[panel.column + index] = panel.start + index * panel.stride;
            }
        }
        Ok(Self { column_starts: starts, rows, symbolic })
    }

    /// The entries that are stored, which above the diagonal mean nothing.
    pub fn stored(&self) -> SymbolicSparseColMatRef<'_, usize> {
        let (k, starts) = (self.column_starts.len() - 1, &self.column_starts);
        // SAFETY: the starts rise to the number of entries, and each column's rows rise below k.
        unsafe { SymbolicSparseColMatRef::new_unchecked(k, k, starts, None, &self.rows) }
    }

    pub fn factor(&self) -> &SymbolicSupernodalCholesky<usize> {
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Supernodal(factor) => factor,
            SymbolicCholeskyRaw::Simplicial(_) => unreachable!("supernodes were asked for"),
        }
    }
}
