//! The matrices of the LU tests, column-major.

use gramlin_batched_lu::Scalar;
use gramlin_cpu_reference::Real;
use gramlin_testkit::Rng;

pub trait Float: Scalar + Real {}

impl<T: Scalar + Real> Float for T {}

pub fn rounded<T: Float>(values: impl IntoIterator<Item = f64>) -> Vec<T> {
    values.into_iter().map(T::nearest).collect()
}

fn from_fn(n: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
    (0..n * n).map(|at| entry(at % n, at / n)).collect()
}

/// The kinds that LAPACK tests its LU on.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    Diagonal,
    Upper,
    Lower,
    Random,
    ZeroFirstColumn,
    ZeroLastColumn,
    ZeroLastHalf,
    IllConditioned,
    NearlySingular,
    NearUnderflow,
    NearOverflow,
}

impl Family {
    pub const ALL: [Self; 11] = [
        Self::Diagonal,
        Self::Upper,
        Self::Lower,
        Self::Random,
        Self::ZeroFirstColumn,
        Self::ZeroLastColumn,
        Self::ZeroLastHalf,
        Self::IllConditioned,
        Self::NearlySingular,
        Self::NearUnderflow,
        Self::NearOverflow,
    ];

    pub fn first_zero_column(self, n: usize) -> Option<usize> {
        match self {
            Self::ZeroFirstColumn => Some(0),
            Self::ZeroLastColumn => Some(n - 1),
            Self::ZeroLastHalf => Some(n / 2),
            _ => None,
        }
    }

    /// Roughly the matrix's norm.
    pub fn scale<T: Float>(self) -> f64 {
        let small = 0.25 * T::MIN_POSITIVE.into() / T::UNIT_ROUNDOFF;
        match self {
            Self::NearUnderflow => small,
            Self::NearOverflow => 1.0 / small,
            _ => 1.0,
        }
    }

    pub fn matrix<T: Float>(self, rng: &mut Rng, n: usize) -> Vec<T> {
        let condition = match self {
            Self::IllConditioned => (0.1 / T::UNIT_ROUNDOFF).sqrt(),
            Self::NearlySingular => 0.1 / T::UNIT_ROUNDOFF,
            _ => 2.0,
        };
        let singular_value = |i: usize| condition.powf(-(i as f64) / (n.max(2) - 1) as f64);
        let mut a = from_fn(n, |i, j| match self {
            _ if i == j => singular_value(i).copysign(rng.signed()),
            Self::Upper if i < j => rng.signed(),
            Self::Lower if i > j => rng.signed() / (n as f64).sqrt(),
            _ => 0.0,
        });
        if !matches!(self, Self::Diagonal | Self::Upper | Self::Lower) {
            a = rotated(rng, n, a);
        }
        if let Some(first) = self.first_zero_column(n) {
            let end = if matches!(self, Self::ZeroFirstColumn) { 1 } else { n };
            a[first * n..end * n].fill(0.0);
        }
        rounded(a.into_iter().map(|entry| entry * self.scale::<T>()))
    }
}

/// U A Vᵀ for random orthogonal U and V, each a product of n reflections.
fn rotated(rng: &mut Rng, n: usize, mut a: Vec<f64>) -> Vec<f64> {
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    for _ in 0..2 * n {
        let v = rng.vector(n);
        let along: Vec<_> = a.chunks(n).map(|column| 2.0 * dot(column, &v) / dot(&v, &v)).collect();
        a = from_fn(n, |j, i| a[i + j * n] - along[j] * v[i]);
    }
    a
}

/// What the entries of a random system are drawn from.
#[derive(Clone, Copy, Debug)]
pub enum Entries {
    Uniform,
    /// Small integers and zeros of both signs, so that pivots tie and sums cancel exactly.
    Ties,
    /// Mostly zeros of both signs, beside a shuffled diagonal.
    SignedZeros,
    /// Around the smallest normal number, so that many entries and products are subnormal.
    Tiny,
    /// Around the largest, so that reciprocals are subnormal and some sums overflow.
    Huge,
    /// Of any magnitude.
    Wide,
}

impl Entries {
    pub const ALL: [Self; 6] =
        [Self::Uniform, Self::Ties, Self::SignedZeros, Self::Tiny, Self::Huge, Self::Wide];

    pub fn vector<T: Float>(self, rng: &mut Rng, len: usize) -> Vec<T> {
        let smallest: f64 = T::MIN_POSITIVE.into();
        rounded((0..len).map(|_| match self {
            Self::Uniform => rng.signed(),
            Self::Ties => (3.0 * rng.signed()).trunc(),
            Self::SignedZeros => (1.05 * rng.signed()).trunc(),
            Self::Tiny => 8.0 * smallest * rng.signed(),
            Self::Huge => rng.signed() / smallest * 1.5,
            Self::Wide => rng.signed() * smallest.powf(0.6 * rng.signed()),
        }))
    }

    pub fn matrix<T: Float>(self, rng: &mut Rng, n: usize) -> Vec<T> {
        let mut a = self.vector(rng, n * n);
        if matches!(self, Self::SignedZeros) {
            let mut rows: Vec<usize> = (0..n).collect();
            rows.sort_by_cached_key(|_| rng.bits());
            for (column, row) in rows.into_iter().enumerate() {
                a[row + column * n] = T::nearest(4_f64.copysign(rng.signed()));
            }
        }
        a
    }
}

/// A product of two matrices of small integers, exact in either type, of at most this rank.
pub fn of_lower_rank<T: Float>(rng: &mut Rng, n: usize, rank: usize) -> Vec<T> {
    let [u, v] = [(); 2].map(|()| from_fn(n, |_, _| (5.0 * rng.signed()).round()));
    rounded(from_fn(n, |i, j| (0..rank).map(|k| u[i + k * n] * v[j + k * n]).sum()))
}

/// A matrix whose pivot `k` is the largest that counts as noise, plus `above` last places of its
/// entry. Nothing rounds if `multiplier` is a power of two and the rows stay in place.
pub fn at_the_noise_limit<T: Float>(n: usize, k: usize, multiplier: f64, above: u32) -> Vec<T> {
    // Its terms are 1 alone, or 1/2 in the first step and in the last.
    let is_term = |step| step == 0 || step == k - 1;
    let pivot = T::noise_tolerance(n).into() + f64::from(above) * 2.0 * T::UNIT_ROUNDOFF;
    rounded(from_fn(n, |i, j| match (i == k, j == k) {
        (true, true) => 1.0 + pivot,
        (true, false) if is_term(j) => -multiplier,
        (false, true) if is_term(i) => -1.0 / multiplier / k.min(2) as f64,
        _ => f64::from(i == j),
    }))
}
