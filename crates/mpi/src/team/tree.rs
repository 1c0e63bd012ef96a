//! The binomial tree over the ranks, with rank 0 at its root.
//!
//! A rank and its children's subtrees, taken in order, cover consecutive ranks. No path is longer
//! than ⌈log₂ size⌉, and no rank has more children than that.

pub(super) fn parent(rank: usize) -> Option<usize> {
    Some(rank & rank.checked_sub(1)?)
}

/// In rising order, which is also that of the sizes of their full subtrees.
pub(super) fn children(rank: usize, size: usize) -> Vec<usize> {
    let steps = (0..rank.trailing_zeros()).map(|bit| 1 << bit);
    steps.map(|step| rank + step).take_while(|&child| child < size).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists the subtree's ranks, and returns the messages that must follow one another in it.
    fn walk(rank: usize, size: usize, visited: &mut Vec<usize>) -> u32 {
        visited.push(rank);
        children(rank, size).into_iter().fold(0, |steps, child| {
            assert_eq!(parent(child), Some(rank));
            steps.max(walk(child, size, visited)) + 1
        })
    }

    #[test]
    fn covers_the_ranks_in_order_in_logarithmic_time() {
        assert_eq!(parent(0), None);
        for size in 1..=1025 {
            let mut visited = Vec::new();
            assert_eq!(walk(0, size, &mut visited), size.next_power_of_two().ilog2(), "{size}");
            assert!(visited.into_iter().eq(0..size), "{size}");
        }
    }
}
