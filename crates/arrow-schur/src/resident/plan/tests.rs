use super::*;
use crate::ArrowProblem;
use crate::packed::Packed;
use gramlin_device_runtime::internal::Threads;

const BASIS: [usize; 5] = [3, 40, 1, 9, 8];
const CHANNELS: usize = 70;

/// Every row uses atom 0 but each tenth, which uses none. No row uses the last atom.
fn pattern(is_sparse: bool, rows: usize) -> std::sync::Arc<Pattern> {
    let mut problem = match is_sparse {
        true => ArrowProblem::sparse(&BASIS, CHANNELS),
        false => ArrowProblem::framed(&BASIS, &[CHANNELS; 5]),
    }
    .unwrap();
    let start = |atom: usize| BASIS[..atom].iter().sum::<usize>() * CHANNELS;
    for row in 0..rows {
        let atoms = if row % 10 == 0 { vec![] } else { vec![0, 1 + row % 3] };
        let pairs: Vec<_> = atoms.iter().map(|&atom| (start(atom), 1.0)).collect();
        let width = atoms.iter().map(|&atom| BASIS[atom] * CHANNELS).sum();
        match is_sparse {
            true => problem.push_sparse_row(&[1.0], &[1.0], &pairs, &[1.0; CHANNELS]),
            false => problem.push_active_row(&[1.0], &[1.0], &atoms, &vec![1.0; width]),
        }
        .unwrap();
    }
    problem.add_smooth_block(start(1), 40, &[1.0; 1600]).unwrap();
    Packed::new(&problem, &Threads::new(Some(1)).unwrap()).unwrap().pattern
}

#[test]
fn each_strip_meets_each_item_once_and_each_run_has_its_own_partial_tile() {
    for (is_sparse, multiprocessors) in [(true, 1), (true, 132), (false, 1), (false, 132)] {
        let pattern = pattern(is_sparse, 400);
        let split = Split::of_product(&pattern, multiprocessors).unwrap();
        let cuts = match is_sparse {
            true => [Cut::SparseUses, Cut::SparseBlocks],
            false => [Cut::FramedUses, Cut::FramedBlocks],
        };
        let mut partial = 0;
        for (index, tile) in pattern.tiles.iter().enumerate() {
            assert_eq!(split.runs[index].start, partial);
            for cut in cuts {
                let (mut next, count, _) = cut.items(&pattern, index);
                let [down, across] = cut.strips(tile).map(|(extent, step)| extent.div_ceil(step));
                let end = next + count;
                while next < end {
                    let run: Vec<_> =
                        split.shares.iter().filter(|s| s.partial == partial).collect();
                    assert_eq!(run.len(), down * across);
                    let expected = (index as u32, cut.is_border().into(), next as u32, run[0].end);
                    assert!(run.iter().all(|s| (s.tile, s.is_border, s.first, s.end) == expected));
                    assert!(run[0].first < run[0].end);
                    (next, partial) = (run[0].end as usize, partial + tile.len() as u64);
                }
                assert_eq!(next, end);
            }
            let Runs { start, count } = split.runs[index];
            assert_eq!(start + count * tile.len() as u64, partial);
        }
        assert_eq!(split.partial_len as u64, partial);
    }
}

#[test]
fn an_atom_that_every_row_uses_is_shared_out_but_not_too_finely() {
    let pattern = pattern(true, 20_000);
    let runs = Split::of_product(&pattern, 132).unwrap().runs[0].count;
    assert!((100..=300).contains(&runs), "{runs}");
    let strips = 2 * pattern.tiles.len() * 4;
    assert!(Split::of_product(&pattern, 6).unwrap().shares.len() <= 6 * 16 + strips);
}

#[test]
fn the_visits_are_a_permutation_that_leaves_the_uncoupled_rows_first() {
    let pattern = pattern(true, 400);
    assert!(pattern.terms_of(39).is_empty() && !pattern.terms_of(40).is_empty());
    let mut order = visiting_order(&pattern, 40).unwrap();
    assert!(order[..40].iter().copied().eq(0..40));
    order.sort_unstable();
    assert!(order.into_iter().eq(0..400));
}
