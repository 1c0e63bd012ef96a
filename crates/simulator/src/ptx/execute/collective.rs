//! The results of shuffles, votes, reductions and matches.

use crate::ptx::lanes::{LANES, POISON, Row, each};
use crate::ptx::program::{Collective, Shuffle};

/// Writes the value and the predicate that `collective` gives to each lane of `group`.
#[inline(always)]
pub(super) fn evaluate(
    collective: Collective,
    group: u32,
    [a, b, c]: &[Row; 3],
    [value, predicate]: &mut [Row; 2],
) {
    let votes = || a.true_lanes() & group;
    let equal_to = |lane: usize, mask: u64| group & a.lanes_where(|x| (x ^ a.0[lane]) & mask == 0);
    let uniform: u64 = match collective {
        Collective::Sync => return,
        Collective::Shuffle(mode) => {
            for lane in each(group) {
                let source = source_lane(mode, lane as i32, b.0[lane] as i32, c.0[lane] as i32);
                let from = source.unwrap_or(lane);
                value.0[lane] = if group >> from & 1 == 1 { a.0[from] } else { POISON };
                predicate.0[lane] = source.is_some().into();
            }
            return;
        }
        Collective::MatchAny(ty) => {
            each(group).for_each(|lane| value.0[lane] = equal_to(lane, ty.width().mask).into());
            return;
        }
        Collective::MatchAll(ty) => {
            let same = equal_to(group.trailing_zeros() as usize, ty.width().mask) == group;
            predicate.assign(&Row([same.into(); LANES]), group);
            if same { group.into() } else { 0 }
        }
        Collective::VoteAll => (votes() == group).into(),
        Collective::VoteAny => (votes() != 0).into(),
        Collective::VoteUniform => (votes() == 0 || votes() == group).into(),
        Collective::Ballot => votes().into(),
        Collective::Reduce(combine, ty) => {
            let values = each(group).map(|lane| a.0[lane]);
            values.reduce(|total, next| combine.apply(ty, total, next, 0)).unwrap_or(POISON)
        }
    };
    value.assign(&Row([uniform; LANES]), group);
}

/// `None` if the source lies outside the lane's segment. `bounds` holds the clamp in its low byte
/// and the segment mask in the next.
#[inline(always)]
fn source_lane(mode: Shuffle, lane: i32, operand: i32, bounds: i32) -> Option<usize> {
    let (operand, segment) = (operand & 31, bounds >> 8 & 31);
    let limit = lane & segment | bounds & 31 & !segment;
    let source = match mode {
        Shuffle::Up => lane - operand,
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => lane & segment | operand & !segment,
    };
    let inside = if mode == Shuffle::Up { source >= limit } else { source <= limit };
    inside.then_some(source as usize % LANES)
}
