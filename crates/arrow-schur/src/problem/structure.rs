//! What the caller declared of a problem, apart from its values.

use super::ArrowProblem;
use super::blocks::Given;
use super::named_atoms::NamedAtoms;
use crate::memory::{collect, copy_of};
use crate::packed::{IDENTITY, Lane, Row};
use crate::{Place, Result};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry};

const ADVICE: &str = "another structure needs a new system";

/// The ends of a block's two ranges of basis functions, and whether it has a W.
type BlockKey = ([usize; 4], bool);

/// Unlike the packed pattern, it does not depend on which values are zero.
pub(crate) struct Structure {
    lane: Lane,
    shapes: Vec<(usize, usize)>,
    rows: Vec<Row>,
    named: NamedAtoms,
    /// Sorted. There are none beside a dense border, which covers them all.
    blocks: Option<Vec<BlockKey>>,
}

impl Structure {
    pub fn of(problem: &ArrowProblem) -> Result<Self> {
        let shapes =
            collect(problem.atoms.list.iter().map(|atom| (atom.basis.len(), atom.channels)))?;
        let named = &problem.rows.named;
        Ok(Self {
            lane: problem.atoms.lane,
            shapes,
            rows: copy_of(&problem.rows.list)?,
            named: NamedAtoms { ends: copy_of(&named.ends)?, list: copy_of(&named.list)? },
            blocks: block_keys(problem)?,
        })
    }

    /// Names the first atom, row or block in which `problem` differs.
    pub fn check_same(&self, problem: &ArrowProblem) -> Result<()> {
        self.check_atoms(problem)?;
        self.check_rows(problem)?;
        self.check_blocks(problem)
    }

    fn check_atoms(&self, problem: &ArrowProblem) -> Result<()> {
        let atoms = &problem.atoms;
        if (self.lane == Lane::Framed) != (atoms.lane == Lane::Framed) {
            return Err(invalid_argument("problem", format!("it is in the other lane; {ADVICE}")));
        }
        check_len("the number of atoms", self.shapes.len(), atoms.list.len())?;
        for (index, (&was, atom)) in self.shapes.iter().zip(&atoms.list).enumerate() {
            let shape = (atom.basis.len(), atom.channels);
            if shape != was {
                let reason = format!("its shape is {shape:?}, but was {was:?}; {ADVICE}");
                return Err(invalid_entry("atom", Place::Index(index), reason));
            }
        }
        Ok(())
    }

    fn check_rows(&self, problem: &ArrowProblem) -> Result<()> {
        let rows = &problem.rows;
        check_len("the number of rows", self.rows.len(), rows.list.len())?;
        for (index, (was, row)) in self.rows.iter().zip(&rows.list).enumerate() {
            let (earlier, atoms) = (self.named.of(index), rows.named.of(index));
            let reason = if row.order != was.order {
                format!("its length is {}, but was {}; {ADVICE}", row.order, was.order)
            } else if let Some(atom) = first_not_in(atoms, earlier) {
                format!("it names atom {atom}, which was not active in it; {ADVICE}")
            } else if let Some(atom) = first_not_in(earlier, atoms) {
                format!("it does not name atom {atom}, which was active in it; {ADVICE}")
            } else {
                continue;
            };
            return Err(invalid_entry("problem", Place::Row(index), reason));
        }
        Ok(())
    }

    fn check_blocks(&self, problem: &ArrowProblem) -> Result<()> {
        let keys = block_keys(problem)?;
        if keys == self.blocks {
            return Ok(());
        }
        if let (Some(earlier), Some(_)) = (&self.blocks, keys) {
            let is_new = |block: &&Given| earlier.binary_search(&key(block)).is_err();
            if let Some(Given { origin, .. }) = problem.blocks.list.iter().find(is_new) {
                let reason = format!("the system has no such block; {ADVICE}");
                return Err(invalid_entry(origin.what, origin.place, reason));
            }
        }
        let reason = format!("it has more or fewer blocks than the system; {ADVICE}");
        Err(invalid_argument("problem", reason))
    }
}

/// Both lists are sorted.
fn first_not_in(atoms: &[u32], others: &[u32]) -> Option<u32> {
    atoms.iter().copied().find(|atom| others.binary_search(atom).is_err())
}

fn key(Given { output, input, frame, .. }: &Given) -> BlockKey {
    ([output.start, output.end, input.start, input.end], *frame != IDENTITY)
}

fn block_keys(problem: &ArrowProblem) -> Result<Option<Vec<BlockKey>>> {
    if problem.blocks.has_dense_border {
        return Ok(None);
    }
    let mut keys = collect(problem.blocks.list.iter().map(key))?;
    keys.sort_unstable();
    Ok(Some(keys))
}
