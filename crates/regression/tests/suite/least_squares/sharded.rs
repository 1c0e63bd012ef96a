//! Rows shared among threads that stand in for processes.

use super::{accuracy::polynomial, assert_each_close, fit_on, parameters};
use gramlin_linalg_gpu::internal::Collective;
use gramlin_regression::{Design, DesignMatrix, Executor, LeastSquares, Penalty, Result};
use gramlin_testkit::{Rng, assert_close, device};
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

const SHARES: [Range<usize>; 4] = [0..0, 0..3, 3..14, 14..21];

struct Shard<'a> {
    rank: usize,
    design: Design<'a>,
    to: Vec<Sender<Vec<f64>>>,
    from: Vec<Receiver<Vec<f64>>>,
}

impl Shard<'_> {
    fn exchange(&self, values: Vec<f64>) -> Vec<Vec<f64>> {
        self.to.iter().for_each(|to| to.send(values.clone()).unwrap());
        self.from.iter().map(|from| from.recv().unwrap()).collect()
    }
}

impl Collective for Shard<'_> {
    fn is_whole(&self) -> bool {
        false
    }

    fn rows_before(&self) -> usize {
        SHARES[self.rank].start
    }

    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        let parts = self.exchange(values);
        Ok((0..parts[0].len()).map(|j| parts.iter().map(|part| part[j]).sum()).collect())
    }

    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.exchange(values).concat())
    }

    fn broadcast(&self, work: impl FnOnce() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        self.gather(if self.rank == 0 { work()? } else { Vec::new() })
    }
}

impl DesignMatrix for Shard<'_> {
    fn local(&self) -> &Design<'_> {
        &self.design
    }
}

#[test]
fn shards_agree_bit_for_bit_and_match_the_whole() {
    let weights = &Rng::new(12).weights(21);
    for (degree, ridge, weights) in
        [(4, 0.5, weights), (10, 0.0, weights), (10, 0.5, &vec![1.0; 21])]
    {
        let (x, y, _) = &polynomial(degree, 1e3);
        let options = LeastSquares::new().penalty(Penalty::Ridge(ridge));
        let whole = fit_on(&Executor::cpu(), &options.clone().weights(weights), x, y).unwrap();

        let mut senders = SHARES.map(|_| Vec::new());
        let mut connect = || {
            let link = |to: &mut Vec<_>| {
                let (sender, receiver) = channel();
                to.push(sender);
                receiver
            };
            senders.iter_mut().map(link).collect::<Vec<_>>()
        };
        let receivers = SHARES.map(|_| connect());
        let fits: Vec<_> = std::thread::scope(|scope| {
            let start = |(rank, (to, from)): (usize, _)| {
                let (rows, options) = (SHARES[rank].clone(), options.clone());
                scope.spawn(move || {
                    let executor = if rank % 2 == 0 { device() } else { Executor::cpu() };
                    let design = Design::new(&executor, x.get(rows.clone(), ..)).unwrap();
                    let options = options.weights(&weights[rows.clone()]);
                    options.fit(&Shard { rank, design, to, from }, &y[rows]).unwrap()
                })
            };
            let ranks: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
            ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
        });
        for fit in &fits {
            assert_eq!((parameters(fit), fit.edf()), (parameters(&fits[0]), fits[0].edf()));
            assert_eq!(fit.route(), whole.route());
            assert_each_close(&parameters(fit), &parameters(&whole), 1e-12);
            assert_close(fit.covariance().unwrap(), whole.covariance().unwrap(), 1e-7);
        }
    }
}
