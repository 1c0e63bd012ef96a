//! Both kernels against the plain LU, bit for bit, at every level.

use super::*;
use crate::job::{Array, RightHandSides};
use crate::lu::RowInterchange;
use gramlin_core::Layout;
use gramlin_cpu_reference::{LuFailure, PlainLu, Real};
use gramlin_testkit::Rng;

#[derive(Clone, Copy, Debug)]
enum Spacing {
    Packed,
    Interleaved,
    Gapped,
}

/// An operand of every system, with `gap` between and after its elements.
#[derive(Clone)]
struct Operand<E> {
    memory: Vec<E>,
    strides: (usize, usize),
}

impl<E: Copy + Into<f64>> Operand<E> {
    fn new(systems: &[Vec<E>], spacing: Spacing, gap: E) -> Self {
        let len = systems[0].len();
        let strides = match spacing {
            Spacing::Packed => (len, 1),
            Spacing::Interleaved => (1, systems.len()),
            Spacing::Gapped => (2 * len + 1, 2),
        };
        let mut memory = vec![gap; systems.len() * (2 * len + 1) + 8];
        for (s, system) in systems.iter().enumerate() {
            (0..len).for_each(|e| memory[s * strides.0 + e * strides.1] = system[e]);
        }
        Self { memory, strides }
    }

    fn array(&mut self) -> Array<E> {
        let (system_stride, element_stride) = self.strides;
        Array { address: self.memory.as_mut_ptr(), system_stride, element_stride }
    }

    /// The bits of all the memory, with one pattern for every NaN.
    fn bits(&self) -> Vec<u64> {
        let values = self.memory.iter().map(|&value| value.into());
        values.map(|value: f64| if value.is_nan() { u64::MAX } else { value.to_bits() }).collect()
    }
}

fn code_of(failure: LuFailure) -> u32 {
    match failure {
        LuFailure::Singular(i) => code::SINGULAR | (i as u32) << code::KIND_BITS,
        LuFailure::NonFiniteMatrix(i) => code::NON_FINITE_MATRIX | (i as u32) << code::KIND_BITS,
        LuFailure::NonFiniteSolution => code::NON_FINITE_SOLUTION,
        LuFailure::InvalidPivots => code::INVALID_PIVOTS,
    }
}

fn pick<E: Copy, const N: usize>(rng: &mut Rng, choices: [E; N]) -> E {
    choices[rng.bits() as usize % N]
}

/// Reals, or small integers that tie and cancel, now and then with one entry spoiled.
fn entries<T: Real>(rng: &mut Rng, len: usize) -> Vec<T> {
    let mut values = rng.vector(len);
    if pick(rng, [true, false, false]) {
        values.iter_mut().for_each(|value| *value = (1.4 * *value).round());
    }
    if len > 0 && rng.unit() < 0.1 {
        values[rng.bits() as usize % len] = pick(rng, [f64::NAN, f64::INFINITY]);
    }
    values.into_iter().map(T::nearest).collect()
}

/// One job with random options and operands. Without threads, it is one system alone.
fn check_random_job<T: Float + Real>(
    rng: &mut Rng,
    level: Level,
    threads: Option<&Threads>,
    order: usize,
    systems: usize,
) {
    use Spacing::{Gapped, Interleaved, Packed};
    let plain = PlainLu {
        logical: pick(rng, [false, true]),
        relative_pivot_threshold: T::nearest(pick(rng, [1.0, 0.5, 0.1])),
        singular_floor: pick(rng, [T::MIN_POSITIVE, T::MIN_POSITIVE, T::nearest(0.25)]),
        refuse_noise_pivots: pick(rng, [true, true, false]),
        ..PlainLu::new(order, pick(rng, [Layout::ColMajor, Layout::RowMajor]))
    };
    let settings = Settings {
        interchange: if plain.logical { RowInterchange::Logical } else { RowInterchange::Physical },
        relative_pivot_threshold: plain.relative_pivot_threshold,
        singular_floor: plain.singular_floor,
        refuse_noise_pivots: plain.refuse_noise_pivots,
        ..Settings::new(plain.layout)
    };
    let once = if threads.is_some() { Task::SolveOnce } else { Task::Factorize };
    let task = pick(rng, [Task::Factorize, Task::Substitute, once]);
    let spacing = threads.map_or(Packed, |_| pick(rng, [Packed, Interleaved, Gapped]));
    let rhs_count = pick(rng, [0, 1, 1, 3]).min(order);
    let (canonical, in_place) = pick(rng, [(true, false), (false, true), (false, false)]);
    let masked = threads.is_some() && rng.unit() < 0.3;
    let active: Vec<u8> =
        (0..systems).map(|_| if masked { pick(rng, [0, 1, 9]) } else { 1 }).collect();
    let (first, len, gap) = (order - rhs_count, order * rhs_count, T::nearest(7.0));

    // Matrices, then solutions.
    let (mut given, mut expected) = ([vec![], vec![]], [vec![], vec![]]);
    let (mut all_b, mut given_pivots, mut expected_pivots, mut failures) =
        (vec![], vec![], vec![], vec![]);
    for (system, &active) in active.iter().enumerate() {
        let mut a = entries::<T>(rng, order * order);
        if rng.unit() < 0.2 {
            // A column that depends on the first, to about the noise test's tolerance.
            let (column, spread) = (rng.bits() as usize % order, T::noise_tolerance(order).into());
            for row in 0..order {
                a[row + column * order] = a[row] * T::nearest(0.3 + spread * rng.signed());
            }
        }
        let unit = |e: usize| T::nearest(f64::from(e % order == first + e / order));
        let b = if canonical { (0..len).map(unit).collect() } else { entries(rng, len) };
        let (factors, mut pivots) = plain.factor(&a);
        if task == Task::Substitute && rng.unit() < 0.1 {
            pivots[rng.bits() as usize % order] = pick(rng, [-1, 0, order as i32, 64, 1024]);
        }
        let x = plain.substitute(&factors, &pivots, &b);
        failures.extend(x.clone().err().filter(|_| active != 0).map(|it| (system, code_of(it))));
        let factored = (factors, pivots);
        let before = if task == Task::Substitute { factored.clone() } else { (a, vec![-7; order]) };
        let after = if task == Task::Factorize && active != 0 { factored } else { before.clone() };
        let old_x = if in_place { b.clone() } else { vec![gap; len] };
        expected[0].push(after.0);
        expected[1].push(if active != 0 { x.unwrap_or(vec![T::NAN; len]) } else { old_x.clone() });
        expected_pivots.push(after.1);
        given[0].push(before.0);
        given[1].push(old_x);
        given_pivots.push(before.1);
        all_b.push(b);
    }

    let operand = |systems: &Vec<Vec<T>>| Operand::new(systems, spacing, gap);
    let ([mut matrices, mut x], mut b) = (given.each_ref().map(operand), operand(&all_b));
    let mut pivots = Operand::new(&given_pivots, spacing, -7);
    let solutions = x.array();
    let job = Job {
        order,
        systems,
        matrices: matrices.array(),
        pivots: pivots.array(),
        rhs_count,
        rhs: match (canonical, in_place) {
            (true, _) => RightHandSides::Canonical { first },
            (_, true) => RightHandSides::Given(solutions),
            _ => RightHandSides::Given(b.array()),
        },
        solutions,
        active: if masked { active.as_ptr() } else { std::ptr::null() },
    };
    let work = Work { settings, task, job };
    // SAFETY: each operand holds every system at its strides.
    let found = unsafe {
        match threads {
            Some(threads) => batch(level, threads, &work).unwrap(),
            None => Vec::from_iter(
                Some((0, alone(level, &work).unwrap())).filter(|it| it.1 != code::SOLVED),
            ),
        }
    };
    let case = format!("{level:?}, {task:?}, {spacing:?}, {systems} systems, {plain:?}");
    assert_eq!(found, failures, "{case}");
    assert_eq!(pivots.bits(), Operand::new(&expected_pivots, spacing, -7).bits(), "{case}");
    assert!(matrices.bits() == operand(&expected[0]).bits(), "matrices: {case}");
    assert!(x.bits() == operand(&expected[1]).bits(), "solutions: {case}");
}

/// `repeats` jobs in each precision at each level.
fn check_random_jobs(threads: Option<&Threads>, order: usize, most_systems: usize, repeats: usize) {
    let rng = &mut Rng::new(order as u64);
    for level in Level::all() {
        for _ in 0..repeats {
            let systems = 1 + rng.bits() as usize % most_systems;
            check_random_job::<f32>(rng, level, threads, order, systems);
            check_random_job::<f64>(rng, level, threads, order, systems);
        }
    }
}

#[test]
fn batches_match_the_plain_lu() {
    let threads = Threads::new(Some(1)).unwrap();
    (1..=9).for_each(|order| check_random_jobs(Some(&threads), order, 21, 60));
    (10..=50).for_each(|order| check_random_jobs(Some(&threads), order, 11, 4));
    [64, 121, 181].into_iter().for_each(|order| check_random_jobs(Some(&threads), order, 2, 2));
}

#[test]
fn a_system_alone_matches_the_plain_lu() {
    (1..=21).for_each(|order| check_random_jobs(None, order, 1, 40));
    [33, 66, 139].into_iter().for_each(|order| check_random_jobs(None, order, 1, 3));
}

#[test]
fn threads_change_nothing() {
    let (threads, rng) = (Threads::new(Some(3)).unwrap(), &mut Rng::new(1));
    for (order, systems) in [(3, 30_001), (12, 2_001), (50, 77)] {
        check_random_job::<f64>(rng, Level::best(), Some(&threads), order, systems);
    }
}
