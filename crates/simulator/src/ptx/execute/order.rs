//! The seeded choices of the scheduler.

use gramlin_core::internal::SplitMix;

pub(super) struct Order(SplitMix);

impl Order {
    pub fn new(seed: u64) -> Self {
        Order(SplitMix::new(seed))
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.0.bits() % bound
    }

    /// Each number below `count` once, from a random start in random strides. It takes no memory,
    /// so an absurd grid reaches its first fault.
    pub fn permutation(&mut self, count: u64) -> impl Iterator<Item = u64> + use<> {
        let start = self.below(count);
        let mut stride = 1 + self.below(count);
        while greatest_common_divisor(stride, count) != 1 {
            stride -= 1;
        }
        let nth =
            move |n| (u128::from(start) + u128::from(n) * u128::from(stride)) % u128::from(count);
        (0..count).map(move |n| nth(n) as u64)
    }
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
