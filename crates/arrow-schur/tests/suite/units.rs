//! The answer does not depend on the units of the unknowns, or on the order of the rows.
//!
//! The oracle is exact: operands have few bits, and the gradients are made from a known step.

use crate::checks::{borders, in_each_form, solve, system, with_each_preconditioner};
use gramlin_arrow_schur::{Executor, Method, Outcome, Pcg, Ridges};
use gramlin_cpu_reference::{ArrowRow, Atom, BorderBlock, Cross, PlainArrow, mul};
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, assert_close_vector, column, executors, expect};

const TOLERANCE: f64 = 1e-8;

/// A system, and its exact t and β.
#[derive(Clone)]
struct Known {
    plain: PlainArrow,
    ridges: [f64; 2],
    step: Vec<f64>,
}

/// What the columns of the whole matrix are multiplied by.
struct Units {
    /// By row.
    private: Vec<Vec<f64>>,
    /// By atom: for its basis functions, and for its channels.
    shared: Vec<[Vec<f64>; 2]>,
    /// The units of all of t and of all of β, where a ridge needs them alike.
    ridged: [f64; 2],
}

impl Known {
    /// With operands in multiples of 2⁻¹² and a step of small integers, no product or sum rounds.
    fn new(mut plain: PlainArrow, ridges: [f64; 2], rng: &mut Rng) -> Self {
        let mut arrays = Vec::new();
        for row in &mut plain.rows {
            arrays.extend(&mut row.block);
            match &mut row.cross {
                Cross::Active { values, .. } => arrays.extend(values),
                Cross::Sparse { a_phi, local_jac } => {
                    arrays.extend(a_phi.iter_mut().map(|(_, weight)| weight).chain(local_jac));
                }
            }
        }
        for block in &mut plain.blocks {
            arrays.extend(block.coupling.iter_mut().chain(block.frame.iter_mut().flatten()));
        }
        arrays.into_iter().for_each(|entry| *entry = (*entry * 4096.0).round() / 4096.0);

        let whole = plain.whole(ridges);
        let step: Vec<f64> = (0..whole.nrows()).map(|_| (8.0 * rng.signed()).round()).collect();
        let gradients = plain.rows.iter_mut().flat_map(|row| &mut row.gradient);
        let products = mul(whole.as_ref(), &step);
        gradients
            .chain(&mut plain.beta_gradient)
            .zip(products)
            .for_each(|(g, product)| *g = -product);
        Self { plain, ridges, step }
    }

    /// Solves it in `units` with its rows shuffled, and counts the runs that do not converge.
    fn check(&self, executor: &Executor, form: Form, units: &Units, rng: &mut Rng) -> usize {
        let mut plain = units.applied_to(self.plain.clone());
        let mut order: Vec<usize> = (0..plain.rows.len()).collect();
        order.sort_by_cached_key(|_| rng.bits());
        plain.rows = order.iter().map(|&row| plain.rows[row].clone()).collect();
        let system = system(executor, &plain, form);
        let [t, beta] = [0, 1].map(|part| self.ridges[part] * units.ridged[part].powi(2));
        let (whole, columns) = (self.plain.whole(self.ridges), units.of_each_unknown());

        let [scalar, block] = with_each_preconditioner(&Pcg::new().tolerance(TOLERANCE));
        // The test in M⁻¹ leaves rⱼ within √(k·hⱼⱼ) · tolerance · Σ √hᵢᵢ |βᵢ|.
        let bound = TOLERANCE * (plain.beta_dim() as f64).sqrt();
        let mut unconverged = 0;
        for (method, bound) in [(Method::Direct, 1e-14), (scalar, bound), (block, bound)] {
            let solution = match system.solve(Ridges::new(t, beta), &method).unwrap() {
                Outcome::Unconverged(_) => {
                    unconverged += 1;
                    continue;
                }
                outcome => outcome.into_solution().unwrap(),
            };
            let place_of = |row| order.iter().position(|&other| other == row).unwrap();
            let t = (0..order.len()).flat_map(|row| solution.t_of(place_of(row)).unwrap());
            let step: Vec<f64> =
                t.chain(solution.beta()).zip(&columns).map(|(x, unit)| x * unit).collect();
            assert_close_vector(&step, &expect::solution(&whole, column(&self.step)), bound);
        }
        unconverged
    }
}

impl Units {
    /// Powers of two up to 2^±40. The sparse lane's channels share their units.
    fn draw(known: &Known, form: Form, rng: &mut Rng) -> Self {
        let mut power = |most: f64| 2_f64.powi((most * rng.signed()).round() as i32);
        let is_ridged = known.ridges != [0.0; 2];
        let ridged = if is_ridged { [power(40.0), power(40.0)] } else { [1.0; 2] };
        let [private, basis, channel] = match form {
            _ if is_ridged => [0.0; 3],
            Form::Sparse => [40.0, 40.0, 0.0],
            _ => [40.0, 20.0, 20.0],
        };
        let mut list = |len, base: f64, most| (0..len).map(|_| base * power(most)).collect();
        let PlainArrow { rows, atoms, .. } = &known.plain;
        Self {
            private: rows.iter().map(|row| list(row.gradient.len(), ridged[0], private)).collect(),
            shared: atoms
                .iter()
                .map(|a| [list(a.basis, ridged[1], basis), list(a.channels, 1.0, channel)])
                .collect(),
            ridged,
        }
    }

    fn of_atoms(&self, atoms: impl IntoIterator<Item = usize>) -> Vec<f64> {
        let mut units = Vec::new();
        for [basis, channels] in atoms.into_iter().map(|atom| &self.shared[atom]) {
            units.extend(basis.iter().flat_map(|u| channels.iter().map(move |v| u * v)));
        }
        units
    }

    fn of_each_unknown(&self) -> Vec<f64> {
        [self.private.concat(), self.of_atoms(0..self.shared.len())].concat()
    }

    fn applied_to(&self, mut plain: PlainArrow) -> PlainArrow {
        let beta = self.of_atoms(0..self.shared.len());
        let is_framed = plain.blocks.iter().any(|block| block.frame.is_some());
        for (row, own) in plain.rows.iter_mut().zip(&self.private) {
            scale(&mut row.block, own, own);
            scale(&mut row.gradient, own, &[1.0]);
            match &mut row.cross {
                Cross::Active { atoms, values } => {
                    scale(values, own, &self.of_atoms(atoms.clone()))
                }
                Cross::Sparse { a_phi, local_jac } => {
                    a_phi.iter_mut().for_each(|(base, weight)| *weight *= beta[*base]);
                    scale(local_jac, own, &self.shared[0][1]);
                }
            }
        }
        // P ⊗ I cannot give channels their own units.
        for (atom, coupling) in plain.smooth_blocks.extract_if(.., |_| is_framed) {
            let rank = plain.atoms[atom].channels;
            let frame =
                Some((0..rank * rank).map(|at| f64::from(at / rank == at % rank)).collect());
            plain.blocks.push(BorderBlock { atoms: (atom, atom), coupling, frame });
        }
        for (atom, penalty) in &mut plain.smooth_blocks {
            scale(penalty, &self.shared[*atom][0], &self.shared[*atom][0]);
        }
        for BorderBlock { atoms: (a, b), coupling, frame } in &mut plain.blocks {
            let (a, b) = (&self.shared[*a], &self.shared[*b]);
            scale(coupling, &a[0], &b[0]);
            frame.iter_mut().for_each(|frame| scale(frame, &a[1], &b[1]));
        }
        scale(&mut plain.beta_gradient, &beta, &[1.0]);
        plain
    }
}

fn scale(matrix: &mut [f64], rows: &[f64], columns: &[f64]) {
    let factors = rows.iter().flat_map(|row| columns.iter().map(move |column| row * column));
    matrix.iter_mut().zip(factors).for_each(|(entry, factor)| *entry *= factor);
}

#[test]
fn an_unknown_in_large_units_does_not_hide_the_others() {
    let schur = [1e12, 0.0, 0.0, 0.0, 1.0, 0.9, 0.0, 0.9, 1.0];
    for system in borders(&schur, &[-1e6, -1.0, 0.0]) {
        for method in with_each_preconditioner(&Pcg::new()) {
            let solution = solve(&system, [0.0; 2], &method);
            assert_close_vector(solution.beta(), &[1e-6, 100.0 / 19.0, -90.0 / 19.0], 1e-12);
        }
        // A start that is right in the large unknown alone.
        for method in with_each_preconditioner(&Pcg::new().warm_start([1e-6, 0.0, 0.0])) {
            let solution = solve(&system, [0.0; 2], &method);
            assert_close_vector(solution.beta(), &[1e-6, 100.0 / 19.0, -90.0 / 19.0], 1e-12);
        }
    }
}

#[test]
fn seeded_systems_have_the_same_step_in_any_units_and_order() {
    let (executors, mut rng) = (executors(), Rng::new(1));
    let (mut runs, mut unconverged) = (0, 0);
    for seed in 0..8 {
        let shape = SaeShape {
            rows: 7,
            orders: 0..=3,
            active: 1..=2,
            channels: 3,
            basis: vec![2, 1, 3],
            seed,
        };
        let ridges = if seed % 4 == 0 { [0.25, 0.5] } else { [0.0; 2] };
        for (plain, form) in in_each_form(&shape).into_iter().take(2) {
            let known = Known::new(plain, ridges, &mut rng);
            let units = Units::draw(&known, form, &mut rng);
            for executor in &executors {
                unconverged += known.check(executor, form, &units, &mut rng);
                runs += 2;
            }
        }
    }
    assert!(4 * unconverged <= runs, "{unconverged} of {runs} runs did not converge");
}

/// S is a multiple of Hilbert's matrix of order 7, whose condition is 5·10⁸, and C is far larger.
#[test]
fn an_ill_conditioned_system_meets_the_bound_in_any_units() {
    const K: usize = 7;
    let (executors, mut rng) = (executors(), Rng::new(2));
    let cross: Vec<f64> = (0..K).map(|_| (4096.0 * rng.signed()).round()).collect();
    let block = |at: usize| {
        let (a, b) = (at / K, at % K);
        let coupling = vec![360_360.0 / (a + b + 1) as f64 + cross[a] * cross[b]];
        BorderBlock { atoms: (a, b), coupling, frame: Some(vec![1.0]) }
    };
    let plain = PlainArrow {
        atoms: Atom::list([(1, 1); K]),
        blocks: (0..K * K).map(block).collect(),
        rows: vec![ArrowRow {
            block: vec![1.0],
            gradient: vec![0.0],
            cross: Cross::Active { atoms: (0..K).collect(), values: cross.clone() },
        }],
        smooth_blocks: Vec::new(),
        beta_gradient: vec![0.0; K],
    };
    for _ in 0..4 {
        let known = Known::new(plain.clone(), [0.0; 2], &mut rng);
        let units = Units::draw(&known, Form::ActiveAtoms, &mut rng);
        for executor in &executors {
            known.check(executor, Form::ActiveAtoms, &units, &mut rng);
        }
    }
}
