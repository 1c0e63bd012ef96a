//! Sorting positions by their keys, in time that does not grow with the range of the keys.

use crate::Result;
use gramlin_core::internal::zeroed_vec;

/// So many counters stay in the cache.
const MOST_DIGIT_BITS: u32 = 13;

/// The positions in `keys`, which are below `bound`, by ascending key and then position.
pub(super) fn sorted_by_key(keys: &[u32], bound: usize) -> Result<Vec<u32>> {
    let bits = bound.max(2).next_power_of_two().ilog2();
    let digit_bits = bits.div_ceil(bits.div_ceil(MOST_DIGIT_BITS));
    let mut order = Vec::new();
    for lowest in (0..bits).step_by(digit_bits as usize) {
        let digit = |key: u32| (key >> lowest) as usize & ((1 << digit_bits) - 1);
        let (mut places, mut next) = (vec![0; (1 << digit_bits) + 1], zeroed_vec(keys.len())?);
        keys.iter().for_each(|&key| places[digit(key) + 1] += 1);
        (1..places.len()).for_each(|at| places[at] += places[at - 1]);
        for at in 0..keys.len() {
            let position: u32 = order.get(at).map_or(at as u32, |&earlier| earlier);
            let place = &mut places[digit(keys[position as usize])];
            next[*place] = position;
            *place += 1;
        }
        order = next;
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_core::internal::SplitMix;

    #[test]
    fn equal_keys_keep_their_order_for_any_number_of_digits() {
        let mut generator = SplitMix::new(1);
        for bound in [1, 2, 1000, 1 << 13, (1 << 13) + 1, 1 << 27, 1 << 31] {
            let keys: Vec<u32> =
                (0..500).map(|_| (generator.bits() % 40 * (bound - 1) / 39) as u32).collect();
            let mut expected: Vec<u32> = (0..500).collect();
            expected.sort_by_key(|&at| keys[at as usize]);
            assert_eq!(sorted_by_key(&keys, bound as usize).unwrap(), expected);
        }
    }
}
