//! 10,000 mixed operations on eight threads, with flat memory on both sides.

use faer::Mat;
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Ridges};
use gramlin_batched_lu::{BatchedCholesky, CooperativeLUpp};
use gramlin_linalg_gpu::{
    Design, DeviceMatrix, DeviceVector, Executor, GramAccumulator, Layout, Penalty, PinnedVector,
    Result, Triangle, gemm, spd_solve, symmetric_eigen, trsm,
};
use gramlin_regression::LeastSquares;
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{Answer, Rng, heap, in_own_process, simulated};
use std::sync::Barrier;

const THREADS: usize = 8;
const ROUNDS: usize = 5;
const OPERATIONS: usize = 10_000;
const ROWS: usize = 12;
/// Less than four bytes for each operation.
const HOST_SLACK: isize = 32 << 10;

/// 32 buffers of the design's size.
const POOL_SLACK: isize = (32 * ROWS * 3 * size_of::<f64>()) as isize;

/// What all the threads share.
struct Shared {
    exec: Executor,
    x: Mat<f64>,
    a: Mat<f64>,
    w: Vec<f64>,
    design: Design<'static>,
    arrow: ArrowSystem,
}

type Operation = fn(&Shared) -> Result<Vec<f64>>;

const MIX: &[Operation] = &[
    |s| Ok(s.design.gram(&s.w)?.numbers()),
    |s| s.design.solve_normal_equations(&PinnedVector::from_slice(&s.exec, &s.w)?, &[1.0; 3], 0.5),
    |s| s.design.transpose_mul(&DeviceVector::from_slice(&s.exec, &s.w)?),
    |s| Design::new(&s.exec, &s.x)?.shifted(&[1.0; 3])?.mul(&[1.0; 3]),
    |s| s.design.leverages(&s.design.resident_gram(&s.w)?.factor(&Penalty::Ridge(1.0))?),
    |s| Ok(s.design.xt_diag_y(&s.design, &s.w)?.numbers()),
    |s| Ok(gemm(&s.exec, DeviceMatrix::from_matrix(&s.exec, &s.x)?, &s.a)?.numbers()),
    |s| Ok(trsm(&s.exec, Triangle::Lower, &s.a, &s.a)?.numbers()),
    |s| Ok(spd_solve(&s.exec, &s.a, s.x.transpose())?.numbers()),
    |s| Ok(vec![f64::from(spd_solve(&s.exec, -&s.a, &s.a).is_err())]),
    |s| Ok(symmetric_eigen(&s.exec, &s.a)?.values().to_vec()),
    |s| {
        let mut sums = GramAccumulator::new(&s.exec, 3)?;
        sums.add(&s.x, &[1e90; ROWS])?;
        Ok(sums.finish()?.0.to_mat()?.numbers())
    },
    |s| Ok(LeastSquares::new().fit(&s.design, &s.w)?.coefficients().to_vec()),
    |s| s.arrow.schur_mul(Ridges::default(), &[1.0]),
    |s| {
        let mut b = s.w[..6].to_vec();
        let factors = CooperativeLUpp::new(&s.exec, 2, Layout::ColMajor).factors(&s.w)?;
        factors.solve_inplace(&mut b).map(|_| b)
    },
    |s| {
        let (cholesky, mut x) = (BatchedCholesky::new(&s.exec, 3, Layout::ColMajor), vec![0.0; 3]);
        cholesky.solve_once(&s.a.numbers(), &[1.0; 3], &mut x).map(|_| x)
    },
];

/// What the simulator's own lists of calls and launches take.
fn log_bytes(simulator: &Simulator) -> usize {
    let (calls, launched) = (simulator.calls().len(), simulator.launched());
    calls.next_power_of_two() * size_of::<&str>()
        + launched.len().next_power_of_two() * size_of::<String>()
        + launched.iter().map(String::len).sum::<usize>()
}

/// The bytes held on the host, on the device and pinned, after each round.
fn levels(exec: &Executor, simulator: &Simulator) -> Vec<[isize; 3]> {
    heap::held();
    let mut rng = Rng::new(1);
    let (x, w) = (rng.matrix(ROWS, 3), rng.weights(ROWS));
    let (a, design) = (x.transpose() * &x, Design::from_owned(exec, x.clone()).unwrap());
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    problem.push_dense_row(&[2.0], &[3.0], &[1.0]).unwrap();
    let arrow = ArrowSystem::new(exec, &problem).unwrap();
    let shared = Shared { exec: exec.clone(), x, a, w, design, arrow };
    let expected: Vec<_> = MIX.iter().map(|operation| operation(&shared)).collect();
    assert!(expected.iter().all(Result::is_ok), "{expected:?}");
    let (pause, mut levels) = (Barrier::new(THREADS + 1), Vec::with_capacity(ROUNDS));
    let work = |seed: usize| {
        let (mut rng, mut differences) = (Rng::new(seed as u64), 0);
        for _ in 0..ROUNDS {
            for _ in 0..OPERATIONS / ROUNDS / THREADS {
                let pick = rng.bits() as usize % MIX.len();
                differences += usize::from(MIX[pick](&shared) != expected[pick]);
            }
            pause.wait();
            pause.wait();
        }
        assert_eq!(differences, 0);
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..THREADS).map(|seed| scope.spawn(move || work(seed))).collect();
        for _ in 0..ROUNDS {
            pause.wait();
            let (log, stats) = (log_bytes(simulator), exec.stats());
            levels.push([
                heap::held() - log as isize,
                stats.device_bytes as isize,
                stats.pinned_bytes as isize,
            ]);
            pause.wait();
        }
        // Unlike the scope's end, a join waits until a thread has freed its scratch.
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
    levels
}

#[test]
fn ten_thousand_mixed_operations_on_eight_threads_keep_their_bits_and_their_memory() {
    in_own_process(&[], || {
        let simulator = Simulator::new(Card::h100().with_multiprocessors(1));
        for exec in [Executor::cpu(), simulated(&simulator)] {
            let levels = levels(&exec, &simulator);
            let [host, device, pinned] = levels[0];
            // The pool of dropped buffers has a bound, but what it holds depends on the threads' turns.
            let is_flat = |level: &[isize; 3]| {
                level[0] <= host + HOST_SLACK
                    && level[1] <= device + POOL_SLACK
                    && level[2] == pinned
            };
            assert!(levels.iter().all(is_flat), "{levels:?}");
        }
        assert_eq!((simulator.violations(), simulator.live()), Default::default());
    });
}
