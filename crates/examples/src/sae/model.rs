//! The model, its loss, and seeded data.
//!
//! Each atom is a closed curve among the channels: a sum of sines and cosines of an angle, with a
//! vector of coefficients for each. A row is the sum of one point on each of its active atoms, plus
//! noise. The angles are the row's private unknowns t, and the coefficients are the shared β.

use gramlin_linalg_gpu::faer::{Col, Mat, MatRef};
use gramlin_testkit::Rng;
use std::f64::consts::PI;
use std::ops::Range;

/// The standard deviation of the noise in each channel.
pub(super) const NOISE: f64 = 0.01;
/// The weight that ties an angle to its first guess. Without it, a curve could turn freely.
pub(super) const PRIOR: f64 = 0.01;
/// The weight of a curve's squared slope.
const SMOOTHING: f64 = 0.01;
/// A first guess is off by up to this many radians.
const GUESS_ERROR: f64 = 0.3;
const SEED: u64 = 1;

/// Where an atom's coefficients may lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Lane {
    /// Anywhere among the channels
    Sparse,
    /// Within the atom's own frame, which is known
    Framed,
}

/// The data, and all that the fit holds fixed.
#[derive(Debug)]
pub struct Model {
    pub(super) lane: Lane,
    /// The basis functions of each atom: a sine and a cosine for each harmonic.
    pub(super) basis: usize,
    /// Each atom's orthonormal frame. In the sparse lane it is the identity.
    pub(super) frames: Vec<Mat<f64>>,
    /// How many atoms each row has.
    pub(super) active: usize,
    /// The atom of each angle, row by row.
    pub(super) atoms: Vec<usize>,
    pub(super) guesses: Vec<f64>,
    /// A column for each row of the data.
    pub(super) data: Mat<f64>,
}

/// The unknowns, in the arrow system's order.
#[derive(Clone, Debug)]
pub struct Parameters {
    /// The angles, row by row.
    pub t: Vec<f64>,
    /// The coefficients, by atom, then basis function, then column of the frame.
    pub beta: Vec<f64>,
}

/// The sizes of a generated model. None is 0, `active` ≤ `atoms` and `rank` ≤ `channels`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub rows: usize,
    pub channels: usize,
    pub atoms: usize,
    pub basis: usize,
    pub rank: usize,
    pub active: usize,
}

impl Model {
    /// The data are the same in both lanes: the true curves lie within the frames.
    pub(super) fn generate(lane: Lane, sizes: Sizes) -> Self {
        let Sizes { rows, channels, atoms, basis, rank, active } = sizes;
        let mut random = Rng::new(SEED);
        let (mut pool, mut chosen) = ((0..atoms).collect::<Vec<_>>(), Vec::new());
        for slot in (0..rows).flat_map(|_| 0..active) {
            pool.swap(slot, slot + (random.open_unit() * (atoms - slot) as f64) as usize);
            chosen.push(pool[slot]);
        }
        let mut signed = || 2.0 * random.open_unit() - 1.0;
        let frame = |_| Mat::from_fn(channels, rank, |_, _| signed()).qr().compute_thin_Q();
        let frames = (0..atoms).map(frame).collect();
        let t: Vec<f64> = chosen.iter().map(|_| PI * signed()).collect();
        let guesses = t.iter().map(|angle| angle + GUESS_ERROR * signed()).collect();
        let coefficient = |at: usize| signed() / harmonic(at / rank % basis).powi(2);
        let truth = Parameters { t, beta: (0..atoms * basis * rank).map(coefficient).collect() };

        let data = Mat::from_fn(channels, rows, |_, _| 3_f64.sqrt() * NOISE * signed());
        let mut model = Self { lane, basis, frames, active, atoms: chosen, guesses, data };
        for row in 0..rows {
            let signal = model.reconstruct(&truth, row);
            let mut column = model.data.col_mut(row);
            column += signal;
        }
        if lane == Lane::Sparse {
            model.frames.fill(Mat::identity(channels, channels));
        }
        model
    }

    /// The first guesses of the angles, and tiny curves. With no curves at all B would be zero, and
    /// since zeros are not stored, the first system would have a pattern of its own.
    pub fn start(&self) -> Parameters {
        let (len, mut random) = (self.frames.len() * self.basis * self.rank(), Rng::new(!SEED));
        let beta = (0..len).map(|_| NOISE * (random.open_unit() - 0.5)).collect();
        Parameters { t: self.guesses.clone(), beta }
    }

    /// Half the sum of the squared residuals and of the two penalties.
    pub fn loss(&self, at: &Parameters) -> f64 {
        let offsets = at.t.iter().zip(&self.guesses).map(|(t, guess)| (t - guess).powi(2));
        let slopes = at.beta.iter().enumerate().map(|(index, z)| self.smoothing_of(index) * z * z);
        0.5 * (self.squared_error(at) + PRIOR * offsets.sum::<f64>() + slopes.sum::<f64>())
    }

    /// The root of the mean squared residual.
    pub fn rms_error(&self, at: &Parameters) -> f64 {
        (self.squared_error(at) / (self.data.nrows() * self.data.ncols()) as f64).sqrt()
    }

    fn squared_error(&self, at: &Parameters) -> f64 {
        (0..self.data.ncols()).map(|row| self.residual(at, row).squared_norm_l2()).sum()
    }

    pub(super) fn residual(&self, at: &Parameters, row: usize) -> Col<f64> {
        self.reconstruct(at, row) - self.data.col(row)
    }

    fn reconstruct(&self, at: &Parameters, row: usize) -> Col<f64> {
        self.angles_of(row).fold(Col::zeros(self.data.nrows()), |sum, angle| {
            sum + self.combine(at, self.atoms[angle], &self.values(at.t[angle]))
        })
    }

    /// The sum of an atom's coefficients under these weights, among the channels.
    pub(super) fn combine(&self, at: &Parameters, atom: usize, weights: &Col<f64>) -> Col<f64> {
        let coefficients = &at.beta[self.coefficients_of(atom)];
        let coefficients = MatRef::from_column_major_slice(coefficients, self.rank(), self.basis);
        &self.frames[atom] * (coefficients * weights)
    }

    /// ψ: the basis functions at `angle`.
    pub(super) fn values(&self, angle: f64) -> Col<f64> {
        Col::from_fn(self.basis, |l| phase(l, angle).sin())
    }

    /// The derivative of ψ.
    pub(super) fn slopes(&self, angle: f64) -> Col<f64> {
        Col::from_fn(self.basis, |l| harmonic(l) * phase(l, angle).cos())
    }

    /// The penalty on the square of this entry of β.
    pub(super) fn smoothing_of(&self, index: usize) -> f64 {
        SMOOTHING * harmonic(index / self.rank() % self.basis).powi(2)
    }

    pub(super) fn rank(&self) -> usize {
        self.frames[0].ncols()
    }

    pub(super) fn angles_of(&self, row: usize) -> Range<usize> {
        row * self.active..(row + 1) * self.active
    }

    pub(super) fn coefficients_of(&self, atom: usize) -> Range<usize> {
        let len = self.basis * self.rank();
        atom * len..(atom + 1) * len
    }
}

fn harmonic(basis_function: usize) -> f64 {
    (basis_function / 2 + 1) as f64
}

/// Every other basis function is a quarter turn ahead, which makes it a cosine.
fn phase(basis_function: usize, angle: f64) -> f64 {
    harmonic(basis_function) * angle + (basis_function % 2) as f64 * PI / 2.0
}
