//! Rows shared among threads that stand in for processes.

use faer::Mat;
use gramlin_linalg_gpu::internal::Collective;
use gramlin_regression::{Design, DesignMatrix, Executor, Result};
use gramlin_testkit::device;
use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};

const SHARES: [Range<usize>; 4] = [0..0, 0..3, 3..14, 14..21];

pub struct Shard<'a> {
    rank: usize,
    first_row: usize,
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
        self.first_row
    }

    fn sum(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        let parts = self.exchange(values);
        Ok((0..parts[0].len()).map(|j| parts.iter().map(|part| part[j]).sum()).collect())
    }

    fn gather(&self, values: Vec<f64>) -> Result<Vec<f64>> {
        Ok(self.exchange(values).concat())
    }

    fn broadcast(&self, work: &mut dyn FnMut() -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        self.gather(if self.rank == 0 { work()? } else { Vec::new() })
    }
}

impl<'a> DesignMatrix for Shard<'a> {
    type Local = Design<'a>;

    fn local(&self) -> &Design<'a> {
        &self.design
    }
}

/// What `work` gives for each share of the 21 rows of `x`. Every other share is on a device.
pub fn on_shards<R: Send>(x: &Mat<f64>, work: impl Fn(&Shard, Range<usize>) -> R + Sync) -> Vec<R> {
    on_shares(SHARES, |executor, rows| Design::new(executor, x.get(rows, ..)).unwrap(), work)
}

/// The same for any four `shares` of the rows of any design.
pub fn on_shares<'a, R: Send>(
    shares: [Range<usize>; 4],
    design: impl Fn(&Executor, Range<usize>) -> Design<'a> + Sync,
    work: impl Fn(&Shard, Range<usize>) -> R + Sync,
) -> Vec<R> {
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
    std::thread::scope(|scope| {
        let start = |(rank, (to, from)): (usize, _)| {
            let (rows, design, work) = (shares[rank].clone(), &design, &work);
            scope.spawn(move || {
                let executor = if rank % 2 == 0 { device() } else { Executor::cpu() };
                let design = design(&executor, rows.clone());
                work(&Shard { rank, first_row: rows.start, design, to, from }, rows)
            })
        };
        let ranks: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        ranks.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}
