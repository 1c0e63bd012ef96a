//! Small kernels written by hand, run on memory that the test owns.

mod arithmetic;
mod control;
mod memory;
mod parsing;
mod races;
mod warps;

use super::{GlobalMemory, Launch, Module, Region, execute};

const BASE: u64 = 1 << 44;
const WORDS: usize = 256;
const BUDGET: u32 = 1_000_000;

impl GlobalMemory for Region {
    fn region(&self, address: u64) -> Option<Region> {
        (address.wrapping_sub(self.base) < self.len as u64).then_some(*self)
    }
}

/// A module whose kernel runs `body` and then stores `%x` at `%mine`.
///
/// `%t` is the thread's index, `%data` an array of [`WORDS`] words, and `%mine` word `%t` of it.
/// `tile` is a shared array of 64 words, and `%slot` word `%t` of it.
fn module(target: u32, declarations: &str, body: &str) -> String {
    format!(
        ".version 8.1\n.target sm_{target}\n.address_size 64\n{declarations}
        .visible .entry test(.param .u64 data) {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %slot, %r<8>;
            .reg .b64 %data, %mine, %x, %d<24>;
            .shared .align 16 .b8 tile[512];
            ld.param.u64 %data, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %mine, %t, 8, %data;
            mov.u32 %slot, tile; mad.lo.u32 %slot, %t, 8, %slot;
            {body}
            st.global.u64 [%mine], %x;
        }}"
    )
}

fn launch(threads: u32, seed: u64) -> Launch {
    let parameters = vec![BASE.to_le_bytes().to_vec()];
    Launch { grid: [1; 3], block: [threads, 1, 1], dynamic_shared_bytes: 64, parameters, seed }
}

/// Word `i` of the data starts as `1000 + i`.
fn run_module(text: &str, launch: &Launch) -> Result<Vec<u64>, String> {
    let kernel = Module::parse(text).unwrap().kernel("test").unwrap();
    let mut data: Vec<u64> = (1000..).take(WORDS).collect();
    let region = Region { base: BASE, len: 8 * WORDS, bytes: data.as_mut_ptr().cast() };
    execute::grid(&kernel, launch, &region, BUDGET).map_err(|fault| fault.to_string())?;
    Ok(data)
}

/// Asserts that thread `t` ends with `expected(t)` in `%x`, in whatever order the warps run.
#[track_caller]
fn assert_threads(threads: u32, body: &str, expected: impl Fn(u64) -> u64) {
    let expected: Vec<_> = (0..threads.into()).map(expected).collect();
    for seed in 0..4 {
        let data = run_module(&module(90, "", body), &launch(threads, seed)).unwrap();
        assert_eq!(data[..expected.len()], expected, "{body}");
    }
}

/// Asserts a fault that mentions `what`, in whatever order the warps run.
#[track_caller]
fn assert_fault(threads: u32, body: &str, what: &str) {
    for seed in 0..8 {
        let fault = run_module(&module(90, "", body), &launch(threads, seed)).expect_err(body);
        assert!(fault.contains(what), "{body}\n{fault}");
    }
}
