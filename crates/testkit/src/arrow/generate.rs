//! The Gauss-Newton system of a seeded sparse autoencoder, which is positive definite with no ridge.

use crate::Rng;
use faer::{Mat, MatRef};
use gramlin_cpu_reference::{ArrowRow, Atom, BorderBlock, Cross, PlainArrow, gemm};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

const PRIOR: f64 = 0.5;
const SMOOTHING: f64 = 0.25;

/// The sizes of a model. Its lanes draw the same numbers, and so differ only in their frames.
#[derive(Clone, Debug)]
pub struct SaeShape {
    /// The number of rows.
    pub rows: usize,
    /// Each row's q is drawn from these.
    pub orders: RangeInclusive<usize>,
    /// Each row's number of atoms is drawn from these, and is at most all of them.
    pub active: RangeInclusive<usize>,
    /// p.
    pub channels: usize,
    /// The number of basis functions of each atom.
    pub basis: Vec<usize>,
    /// Different seeds give different patterns and values.
    pub seed: u64,
}

impl SaeShape {
    /// The system in the sparse lane.
    pub fn sparse(&self) -> PlainArrow {
        self.generate(None)
    }

    /// The system in the framed lane, with seeded orthonormal frames of these ranks.
    pub fn framed(&self, ranks: &[usize]) -> PlainArrow {
        let mut rng = Rng::new(!self.seed);
        let frame = |&rank: &usize| rng.matrix(self.channels, rank).qr().compute_thin_Q();
        self.generate(Some(&ranks.iter().map(frame).collect::<Vec<_>>()))
    }

    /// The operator of [`Self::sparse`], in the framed lane.
    pub fn with_identity_frames(&self) -> PlainArrow {
        self.generate(Some(&vec![Mat::identity(self.channels, self.channels); self.basis.len()]))
    }

    fn generate(&self, frames: Option<&[Mat<f64>]>) -> PlainArrow {
        let mut rng = Rng::new(self.seed);
        let rank = |atom: usize| frames.map_or(self.channels, |frames| frames[atom].ncols());
        let atoms = Atom::list(self.basis.iter().enumerate().map(|(a, &basis)| (basis, rank(a))));
        let (mut rows, mut couplings) = (Vec::new(), BTreeMap::new());
        for _ in 0..self.rows {
            let (order, weights) = (draw(&mut rng, &self.orders), self.weights(&mut rng));
            for (a, left) in &weights {
                for (b, right) in &weights {
                    let sums = couplings.entry((*a, *b));
                    let sums = sums.or_insert_with(|| vec![0.0; left.len() * right.len()]);
                    let products = left.iter().flat_map(|x| right.iter().map(move |y| x * y));
                    sums.iter_mut().zip(products).for_each(|(sum, product)| *sum += product);
                }
            }
            let jacobian = rng.matrix(order, self.channels);
            let mut block = gemm(jacobian.as_ref(), jacobian.transpose());
            (0..order).for_each(|i| block[(i, i)] += PRIOR);
            let cross = match frames {
                None => sparse_cross(&atoms, &weights, jacobian.as_ref()),
                Some(frames) => framed_cross(frames, &weights, jacobian.as_ref()),
            };
            let (block, gradient) = (row_major(block.as_ref()), rng.vector(order));
            rows.push(ArrowRow { block, gradient, cross });
        }
        let block = |((a, b), coupling): ((usize, usize), _)| {
            let frame = frames.map(|u| row_major(gemm(u[a].transpose(), u[b].as_ref()).as_ref()));
            BorderBlock { atoms: (a, b), coupling, frame }
        };
        PlainArrow {
            beta_gradient: rng.vector(atoms.iter().map(|atom| atom.basis * atom.channels).sum()),
            smooth_blocks: self.basis.iter().map(|&basis| smoothing(basis)).enumerate().collect(),
            blocks: couplings.into_iter().map(block).collect(),
            atoms,
            rows,
        }
    }

    /// A row's atoms in no order, each with its ψ: overlapping bumps at a point of its curve.
    fn weights(&self, rng: &mut Rng) -> Vec<(usize, Vec<f64>)> {
        let (count, mut weights) = (draw(rng, &self.active).min(self.basis.len()), Vec::new());
        while weights.len() < count {
            let atom = draw(rng, &(0..=self.basis.len() - 1));
            if weights.iter().all(|&(taken, _)| taken != atom) {
                let (height, point) = (0.5 + rng.unit(), rng.unit() * self.basis[atom] as f64);
                let bump = |l: usize| height * (-0.5 * (l as f64 + 0.5 - point).powi(2)).exp();
                weights.push((atom, (0..self.basis[atom]).map(bump).collect()));
            }
        }
        weights
    }
}

fn draw(rng: &mut Rng, range: &RangeInclusive<usize>) -> usize {
    range.start() + (rng.bits() % (range.end() - range.start() + 1) as u64) as usize
}

fn row_major(matrix: MatRef<'_, f64>) -> Vec<f64> {
    matrix.row_iter().flat_map(|row| row.iter().copied()).collect()
}

/// Second differences, with both ends held.
fn smoothing(basis: usize) -> Vec<f64> {
    let entry = |at: usize| match (at / basis).abs_diff(at % basis) {
        0 => 2.0 * SMOOTHING,
        1 => -SMOOTHING,
        _ => 0.0,
    };
    (0..basis * basis).map(entry).collect()
}

fn sparse_cross(atoms: &[Atom], weights: &[(usize, Vec<f64>)], jacobian: MatRef<f64>) -> Cross {
    let pairs = weights.iter().flat_map(|(atom, psi)| {
        let Atom { offset, channels, .. } = atoms[*atom];
        psi.iter().enumerate().map(move |(l, &weight)| (offset + l * channels, weight))
    });
    Cross::Sparse { a_phi: pairs.collect(), local_jac: row_major(jacobian) }
}

fn framed_cross(
    frames: &[Mat<f64>],
    weights: &[(usize, Vec<f64>)],
    jacobian: MatRef<f64>,
) -> Cross {
    let projected: Vec<_> =
        weights.iter().map(|(a, _)| gemm(jacobian, frames[*a].as_ref())).collect();
    let mut values = Vec::new();
    for i in 0..jacobian.nrows() {
        for ((_, psi), projected) in weights.iter().zip(&projected) {
            values.extend(psi.iter().flat_map(|w| projected.row(i).iter().map(move |x| w * x)));
        }
    }
    Cross::Active { atoms: weights.iter().map(|&(atom, _)| atom).collect(), values }
}
