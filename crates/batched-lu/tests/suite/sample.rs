//! A random batch with its answers, for the tests of operands and placement.

use gramlin_batched_lu::{BatchStatus, CooperativeLUpp, Executor, Layout};
use gramlin_cpu_reference::PlainLu;
use gramlin_device_runtime::Stats;
use gramlin_testkit::Rng;

pub fn cost(exec: &Executor, work: impl FnOnce()) -> Stats {
    let before = exec.stats();
    work();
    exec.stats().since(&before)
}

/// The bits, with every NaN made the same.
pub fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| if value.is_nan() { u64::MAX } else { value.to_bits() }).collect()
}

pub fn failed(status: &BatchStatus) -> Vec<usize> {
    status.failures().map(|(system, _)| system).collect()
}

/// Packed, column-major operands, and what the plain LU makes of them.
pub struct Sample {
    pub order: usize,
    pub systems: usize,
    pub rhs_count: usize,
    pub singular: Vec<usize>,
    pub a: Vec<f64>,
    pub b: Vec<f64>,
    pub factors: Vec<f64>,
    pub pivots: Vec<i32>,
    pub x: Vec<f64>,
}

impl Sample {
    /// The `singular` systems have a last column of zeros.
    pub fn new(order: usize, systems: usize, rhs_count: usize, singular: &[usize]) -> Self {
        let (mut rng, plain) = (Rng::new(7), PlainLu::new(order, Layout::ColMajor));
        let mut a = rng.vector(systems * order * order);
        let b = rng.vector(systems * order * rhs_count);
        for system in singular {
            a[(system + 1) * order * order - order..][..order].fill(0.0);
        }
        let (mut factors, mut pivots, mut x) = (Vec::new(), Vec::new(), Vec::new());
        for (matrix, rhs) in a.chunks(order * order).zip(b.chunks(order * rhs_count)) {
            let (lu, rows) = plain.factor(matrix);
            for rhs in rhs.chunks(order) {
                x.extend(plain.substitute(&lu, &rows, rhs).unwrap_or(vec![f64::NAN; order]));
            }
            factors.extend(lu);
            pivots.extend(rows);
        }
        Self { order, systems, rhs_count, singular: singular.to_vec(), a, b, factors, pivots, x }
    }

    pub fn solver(&self, exec: &Executor) -> CooperativeLUpp<f64> {
        CooperativeLUpp::new(exec, self.order, Layout::ColMajor).right_hand_sides(self.rhs_count)
    }

    /// Operands for a solve in place.
    pub fn inputs(&self) -> (Vec<f64>, Vec<i32>, Vec<f64>) {
        (self.a.clone(), vec![-1; self.pivots.len()], self.b.clone())
    }

    #[track_caller]
    pub fn assert_solutions(&self, status: &BatchStatus, x: &[f64]) {
        assert_eq!(failed(status), self.singular);
        assert_eq!(bits(x), bits(&self.x));
    }

    #[track_caller]
    pub fn assert_factors(&self, factors: &[f64], pivots: &[i32]) {
        assert_eq!(bits(factors), bits(&self.factors));
        assert_eq!(pivots, self.pivots);
    }

    /// The systems of `done` that are `active`, and those of `untouched` elsewhere.
    pub fn blend<E: Copy>(&self, active: &[bool], done: &[E], untouched: &[E]) -> Vec<E> {
        let elements = done.len() / self.systems;
        (0..done.len()).map(|k| if active[k / elements] { done[k] } else { untouched[k] }).collect()
    }
}
