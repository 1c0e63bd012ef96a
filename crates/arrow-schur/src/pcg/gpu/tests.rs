use super::*;
use crate::attempt::{Attempt, Step};
use crate::damping::Shifts;
use crate::outcome::Summary;
use crate::{ArrowProblem, Pcg};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_testkit::{Rng, device};

/// The device's steps, for a host that looks in every `N` iterations.
struct Looking<'a, const N: usize>(DeviceSteps<'a>);

impl<const N: usize> Steps for Looking<'_, N> {
    const ITERATIONS_A_LOOK: usize = N;

    fn factor(&mut self, ridges: Ridges) -> Result<()> {
        self.0.factor(ridges)
    }
    fn prepare(&mut self) -> Result<()> {
        self.0.prepare()
    }
    fn start_cold(&mut self, rhs_scale: f64) -> Result<()> {
        self.0.start_cold(rhs_scale)
    }
    fn start_warm(&mut self) -> Result<()> {
        self.0.start_warm()
    }
    fn restart(&mut self) -> Result<()> {
        self.0.restart()
    }
    fn iterate(&mut self, count: usize) -> Result<()> {
        self.0.iterate(count)
    }
    fn look(&mut self) -> Result<Progress> {
        self.0.look()
    }
    fn set_beta(&mut self, beta: &[f64]) -> Result<()> {
        self.0.set_beta(beta)
    }
    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        self.0.finish()
    }
    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>> {
        self.0.multiply(x, repeats)
    }
    fn diagonal(&mut self) -> Result<Vec<f64>> {
        self.0.diagonal()
    }
}

/// The iterations and the bits of the answer, and the waits that it took.
fn solve_looking_every<const N: usize>(problem: &ArrowProblem) -> ((usize, Vec<u64>), u64) {
    let (executor, options) = (device(), Pcg::new().tolerance(1e-9));
    let packed = Packed::new(problem, executor.threads()).unwrap();
    let attempt = executor.start_gpu().unwrap().enter("test", |call| {
        let resident = Resident::upload(call, &packed, true)?;
        let shifts = Shifts::default();
        let steps =
            DeviceSteps::new(call, &packed, &resident, Settings::new(&options, &shifts, None))?;
        crate::pcg::solve(&mut Looking::<N>(steps), &options, Ridges::new(1.0, 30.0))
    });
    let Ok(Attempt::Finished(Step { t, beta, summary: Summary::Pcg(convergence), .. })) = attempt
    else {
        panic!("the solve failed");
    };
    let values = t.into_iter().chain(beta).chain([convergence.relative_residual]);
    ((convergence.iterations, values.map(f64::to_bits).collect()), executor.stats().waits)
}

#[test]
fn the_answer_does_not_depend_on_how_often_the_host_looks() {
    let (mut rng, mut problem) = (Rng::new(1), ArrowProblem::plain(&[3; 8]).unwrap());
    for row in 0..40 {
        let atoms = [row % 3, 3 + row % 5];
        problem.push_active_row(&[1.0], &rng.vector(1), &atoms, &rng.vector(6)).unwrap();
    }
    let (expected, most_waits) = solve_looking_every::<1>(&problem);
    assert!(expected.0 > 3, "only {} iterations", expected.0);
    for (found, waits) in [solve_looking_every::<3>(&problem), solve_looking_every::<64>(&problem)]
    {
        assert_eq!(found, expected);
        assert!(waits < most_waits);
    }
}
