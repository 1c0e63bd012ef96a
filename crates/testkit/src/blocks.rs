//! Seeded blocks of columns, and the dense matrix that they stand for.

use crate::Rng;
use faer::Mat;
use faer::sparse::{SparseColMat, Triplet};
use gramlin_linalg_gpu::{Block, Design, Executor, Result};

/// What a [`Block`] borrows. Every number is a multiple of ¼ up to 2, so short sums are exact.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Columns {
    Dense(Mat<f64>),
    Factor { codes: Vec<u32>, levels: usize, reference: Option<usize>, times: Option<Vec<f64>> },
    Sparse(SparseColMat<u32, f64>),
}

/// Multiples of ¼ from −2 to 2.
pub fn quarters(rng: &mut Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| (rng.bits() % 17) as f64 / 4.0 - 2.0).collect()
}

#[allow(missing_docs)]
impl Columns {
    pub fn dense(rng: &mut Rng, rows: usize, columns: usize) -> Self {
        let entries = quarters(rng, rows * columns);
        Self::Dense(Mat::from_fn(rows, columns, |i, j| entries[j * rows + i]))
    }

    /// The first rows have every level in turn, twice. Of the others, low levels are the most common.
    pub fn factor(rng: &mut Rng, rows: usize, levels: usize, reference: Option<usize>) -> Self {
        let code = |row: usize| if row < 2 * levels { row % levels } else { (rng.unit().powi(2) * levels as f64) as usize } as u32;
        Self::Factor { codes: (0..rows).map(code).collect(), levels, reference, times: None }
    }

    pub fn slopes(rng: &mut Rng, rows: usize, levels: usize, reference: Option<usize>) -> Self {
        let codes = (0..rows).map(|_| (rng.bits() % levels as u64) as u32).collect();
        Self::Factor { codes, levels, reference, times: Some(quarters(rng, rows)) }
    }

    /// Column j has about the share `density(j)` of the rows.
    pub fn sparse(
        rng: &mut Rng,
        rows: usize,
        columns: usize,
        density: impl Fn(usize) -> f64,
    ) -> Self {
        let entries = quarters(rng, rows * columns);
        Self::sparse_from(&Mat::from_fn(rows, columns, |i, j| {
            if rng.unit() < density(j) { entries[j * rows + i] } else { 0.0 }
        }))
    }

    pub fn sparse_from(x: &Mat<f64>) -> Self {
        let places = (0..x.ncols())
            .flat_map(|j| (0..x.nrows()).map(move |i| (i, j)))
            .filter(|&at| x[at] != 0.0);
        let entries: Vec<_> =
            places.map(|(i, j)| Triplet::new(i as u32, j as u32, x[(i, j)])).collect();
        Self::Sparse(
            SparseColMat::try_new_from_triplets(x.nrows(), x.ncols(), &entries)
                .expect("the entries are in range"),
        )
    }

    pub fn block(&self) -> Block<'_> {
        match self {
            Self::Dense(x) => Block::dense(x),
            Self::Sparse(x) => Block::sparse(x),
            Self::Factor { codes, levels, reference, times } => {
                let block =
                    reference.iter().fold(Block::factor(codes, *levels), |block, &level| {
                        block.with_reference(level)
                    });
                times.iter().fold(block, |block, numbers| block.times(numbers))
            }
        }
    }

    pub fn expanded(&self) -> Mat<f64> {
        match self {
            Self::Dense(x) => x.clone(),
            Self::Sparse(x) => x.to_dense(),
            Self::Factor { codes, levels, reference, times } => {
                let kept: Vec<usize> =
                    (0..*levels).filter(|&level| Some(level) != *reference).collect();
                let number = |row: usize| times.as_ref().map_or(1.0, |numbers| numbers[row]);
                Mat::from_fn(codes.len(), kept.len(), |i, j| {
                    if codes[i] as usize == kept[j] { number(i) } else { 0.0 }
                })
            }
        }
    }

    /// The same columns, in these rows.
    pub fn of_rows(&self, rows: std::ops::Range<usize>) -> Self {
        match self {
            Self::Dense(x) => Self::Dense(x.get(rows, ..).to_owned()),
            Self::Sparse(x) => Self::sparse_from(&x.to_dense().get(rows, ..).to_owned()),
            Self::Factor { codes, levels, reference, times } => {
                let times = times.as_ref().map(|numbers| numbers[rows.clone()].to_vec());
                Self::Factor {
                    codes: codes[rows].to_vec(),
                    levels: *levels,
                    reference: *reference,
                    times,
                }
            }
        }
    }
}

/// One block of each kind, with `levels` in the largest factor.
pub fn of_every_kind(rng: &mut Rng, rows: usize, levels: usize) -> Vec<Columns> {
    vec![
        Columns::slopes(rng, rows, 3, Some(1)),
        Columns::factor(rng, rows, levels, Some(2)),
        Columns::dense(rng, rows, 3),
        Columns::sparse(rng, rows, 4, |j| [0.2, 0.9][j / 3]),
        Columns::factor(rng, rows, 5, Some(0)),
    ]
}

/// The design of these blocks.
pub fn design<'a>(executor: &Executor, blocks: &'a [Columns]) -> Result<Design<'a>> {
    Design::from_blocks(executor, blocks.iter().map(Columns::block))
}

/// The same as one matrix. There is at least one block.
pub fn expanded(blocks: &[Columns]) -> Mat<f64> {
    let parts: Vec<Mat<f64>> = blocks.iter().map(Columns::expanded).collect();
    let columns: Vec<_> = parts.iter().flat_map(Mat::col_iter).collect();
    Mat::from_fn(parts[0].nrows(), columns.len(), |i, j| columns[j][i])
}
