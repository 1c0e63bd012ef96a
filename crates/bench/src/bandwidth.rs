//! Code that only reads, as the measure of the card's bandwidth and of the host's.

use anyhow::{Result, ensure};
use gramlin_device_runtime::internal::{DeviceBuffer, Gpu, Launch, Ptx, Threads};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static MODULE: Ptx = Ptx::new("read_bandwidth", include_str!("../ptx/read_bandwidth.ptx"));

const THREADS: u32 = 256;
const PAIRS_PER_BLOCK: usize = 8 * THREADS as usize;

pub struct Reader {
    gpu: Gpu,
    ones: RefCell<DeviceBuffer<f64>>,
    others: RefCell<DeviceBuffer<u32>>,
}

impl Reader {
    pub fn new(gpu: &Gpu, entries: usize) -> Result<Self> {
        Ok(gpu.enter("reader set-up", |call| {
            let ones = call.alloc_from(&vec![1.0; entries.next_multiple_of(2)])?.into();
            Ok(Self { gpu: gpu.clone(), ones, others: call.alloc_from(&[0])?.into() })
        })?)
    }

    /// Reads every entry once, and waits.
    pub fn read(&self) -> Result<()> {
        let (ones, mut others) = (self.ones.borrow(), self.others.borrow_mut());
        let pairs = ones.slice().len() / 2;
        let grid = [u32::try_from(pairs.div_ceil(PAIRS_PER_BLOCK))?, 1, 1];
        let shape = Launch { grid, block: [THREADS, 1, 1], shared_bytes: 0 };
        let arguments = (ones.slice(), pairs as u64, others.slice_mut());
        Ok(self.gpu.enter("read", |call| {
            // SAFETY: the arguments match the kernel's, and an allocation is aligned for pairs.
            unsafe { call.launch(&MODULE, "read_ones", shape, arguments) }
        })?)
    }

    /// The last read met only ones, and one more notices a change in the last entry.
    pub fn check(&self) -> Result<()> {
        let last = self.ones.borrow().slice().len() - 1;
        let met_others_then_set_last = |value: f64| {
            self.gpu.enter("reader check", |call| {
                let mut others = [0];
                call.download(self.others.borrow().slice(), &mut others)?;
                call.fill_zero(self.others.borrow_mut().slice_mut())?;
                call.upload(
                    self.ones.borrow_mut().slice_mut().range_mut(last..last + 1),
                    &[value],
                )?;
                Ok(others != [0])
            })
        };
        ensure!(!met_others_then_set_last(2.0)?, "it read something that is not there");
        self.read()?;
        ensure!(met_others_then_set_last(1.0)?, "it did not reach the last entry");
        Ok(())
    }
}

/// Adds up `words` on all the threads, modulo 2⁶⁴.
pub fn read_on_host(threads: &Threads, words: &[u64]) -> u64 {
    const WORDS_PER_TASK: usize = 1 << 17;
    let total = AtomicU64::new(0);
    threads.for_each(words.chunks(WORDS_PER_TASK), |words| {
        total.fetch_add(words.iter().fold(0, |sum, &word| sum.wrapping_add(word)), Relaxed);
    });
    total.into_inner()
}
