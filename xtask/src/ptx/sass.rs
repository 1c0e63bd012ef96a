//! A kernel's instructions and loops, read from nvdisasm's listing.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

/// The pattern that every instruction matches.
pub const ANY: &str = "instructions";

#[derive(Debug)]
pub struct Instruction {
    pub address: u32,
    /// With its modifiers, as in `LDG.E.128`.
    pub opcode: String,
}

impl Instruction {
    /// The opcode without its modifiers.
    pub fn mnemonic(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// `pattern` is [`ANY`], or a mnemonic and some of its modifiers: `LDG.128` matches `LDG.E.128`.
    pub fn is(&self, pattern: &str) -> bool {
        let mut wanted = pattern.split('.');
        pattern == ANY
            || wanted.next() == Some(self.mnemonic())
                && wanted.all(|modifier| self.opcode.split('.').any(|own| own == modifier))
    }
}

pub fn count(code: &[&Instruction], pattern: &str) -> usize {
    code.iter().filter(|instruction| instruction.is(pattern)).count()
}

/// The instructions that can run again within one loop, those of its inner loops among them.
pub struct Loop<'a> {
    /// How many loops enclose it.
    pub depth: usize,
    /// By address.
    pub body: Vec<&'a Instruction>,
}

/// One kernel, with the routines that it calls, and without the `@!PT` padding that never runs.
pub struct Sass {
    instructions: Vec<Instruction>,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Sass {
    pub fn parse(listing: &str, kernel: &str) -> Option<Self> {
        let (_, rest) = listing.split_once(&format!("\n.text.{kernel}:\n"))?;
        let (mut instructions, mut exits, mut labels) = (Vec::new(), Vec::new(), HashMap::new());
        for line in rest.lines().map(str::trim).take_while(|line| !line.starts_with("//-")) {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
            } else if let Some((instruction, exit)) = parse_line(line) {
                instructions.push(instruction);
                exits.push(exit);
            }
        }
        let len = instructions.len();
        let (mut successors, mut predecessors) = (vec![vec![]; len], vec![vec![]; len]);
        for (from, Exit { targets, falls_through }) in exits.into_iter().enumerate() {
            let targets = targets.into_iter().filter_map(|label| labels.get(label).copied());
            for to in targets.chain(falls_through.then_some(from + 1)).filter(|&to| to < len) {
                successors[from].push(to);
                predecessors[to].push(from);
            }
        }
        (len > 0).then_some(Self { instructions, successors, predecessors })
    }

    pub fn all(&self) -> Vec<&Instruction> {
        self.instructions.iter().collect()
    }

    /// Every loop, each followed by those within it. They are found by following the branches,
    /// since ptxas moves parts of a loop out of line.
    pub fn loops(&self) -> Vec<Loop<'_>> {
        self.loops_within((0..self.instructions.len()).collect(), 0)
    }

    /// The body of the shortest loop among those with the most DMMA, if any has one.
    pub fn tensor_loop(&self) -> Option<Vec<&Instruction>> {
        let bodies = self.loops().into_iter().map(|found| found.body);
        let best = bodies.max_by_key(|body| (count(body, "DMMA"), Reverse(body.len())))?;
        (count(&best, "DMMA") > 0).then_some(best)
    }

    fn loops_within(&self, mut region: BTreeSet<usize>, depth: usize) -> Vec<Loop<'_>> {
        let is_branched_back_to = |&at: &usize| self.predecessors[at].iter().any(|&from| from > at);
        let starts: Vec<usize> = region.iter().copied().filter(is_branched_back_to).collect();
        let mut loops = Vec::new();
        for start in starts {
            let mut cycle = &reachable(start, &self.successors, &region)
                & &reachable(start, &self.predecessors, &region);
            if cycle.is_empty() {
                continue;
            }
            region = &region - &cycle;
            let body = cycle.iter().map(|&at| &self.instructions[at]).collect();
            loops.push(Loop { depth, body });
            // What still forms a cycle without the loop's way in is an inner loop.
            let is_way_in = |&at: &usize| self.predecessors[at].iter().any(|p| !cycle.contains(p));
            let way_in = cycle.iter().copied().find(is_way_in).unwrap_or(start);
            cycle.remove(&way_in);
            loops.extend(self.loops_within(cycle, depth + 1));
        }
        loops
    }
}

/// What one or more of `edges` lead to from `start`, without leaving `region`.
fn reachable(start: usize, edges: &[Vec<usize>], region: &BTreeSet<usize>) -> BTreeSet<usize> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(at) = pending.pop() {
        pending.extend(edges[at].iter().filter(|&&to| region.contains(&to) && found.insert(to)));
    }
    found
}

/// Where control goes after an instruction.
struct Exit<'a> {
    targets: Vec<&'a str>,
    falls_through: bool,
}

/// Reads a line such as ``/*00c0*/ @P0 BRA `(.L_x_41) ;``.
fn parse_line(line: &str) -> Option<(Instruction, Exit<'_>)> {
    let (address, text) = line.strip_prefix("/*")?.split_once("*/")?;
    let mut words = text.trim_end_matches(';').split_whitespace().peekable();
    let guard = words.next_if(|word| word.starts_with('@'));
    if guard == Some("@!PT") {
        return None;
    }
    let address = u32::from_str_radix(address, 16).ok()?;
    let instruction = Instruction { address, opcode: words.next()?.into() };
    let is_branch = matches!(instruction.mnemonic(), "BRA" | "BRX");
    let leaves = match instruction.mnemonic() {
        // Anything before the target is a condition.
        "BRA" => words.next()?.starts_with('`'),
        other => matches!(other, "BRX" | "EXIT" | "RET"),
    };
    let operands = text.split(['(', ')', ' ', ',', '"']);
    let targets = operands.filter(|word| is_branch && word.starts_with(".L")).collect();
    Some((instruction, Exit { targets, falls_through: guard.is_some() || !leaves }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outer loop is entered in its middle, and the branch at 00b0 goes back but closes no loop.
    const LISTING: &str = "
.text.first:
        /*0000*/                   LDG.E.128.CONSTANT R4, desc[UR4][R2.64] ;
        /*0010*/                   BRA `(.L_x_1) ;
.L_x_0:
        /*0020*/                   LDS.128 R8, [R0] ;
        /*0030*/              @!PT LDS RZ, [RZ] ;
.L_x_1:
        /*0040*/                   DMMA.16x8x8 R8, R4, R4, R8 ;
.L_x_2:
        /*0050*/                   LDSM.16.M88 R1, [R0] ;
        /*0060*/                   BRA P3, `(.L_x_2) ;
        /*0070*/               @P0 BRA `(.L_x_0) ;
        /*0080*/               @P1 BRA `(.L_x_4) ;
.L_x_3:
        /*0090*/                   EXIT ;
.L_x_4:
        /*00a0*/                   LDG.E.64 R4, desc[UR4][R2.64] ;
        /*00b0*/                   BRA `(.L_x_3) ;
.L_x_5:
        /*00c0*/                   BRA `(.L_x_5);
        /*00d0*/                   NOP;

//--------------------- .text.second   --------------------------
.text.second:
        /*0000*/                   DMMA.16x8x8 R8, R4, R4, R8 ;
";

    #[test]
    fn counts_one_kernels_instructions_by_opcode() {
        let sass = Sass::parse(LISTING, "first").unwrap();
        let counts = [ANY, "LDS", "LDG", "LDG.128", "DMMA", "NOP"].map(|p| count(&sass.all(), p));
        assert_eq!(counts, [13, 1, 2, 1, 1, 1]);
        assert!(Sass::parse(LISTING, "firs").is_none());
    }

    #[test]
    fn finds_loops_by_following_branches() {
        let addresses = |body: &[&Instruction]| body.iter().map(|i| i.address).collect::<Vec<_>>();
        let sass = Sass::parse(LISTING, "first").unwrap();
        let loops: Vec<_> = sass.loops().iter().map(|l| (l.depth, addresses(&l.body))).collect();
        let outer = vec![0x20, 0x40, 0x50, 0x60, 0x70];
        assert_eq!(addresses(&sass.tensor_loop().unwrap()), outer);
        assert_eq!(loops, [(0, outer), (1, vec![0x50, 0x60])]);
        assert!(Sass::parse(LISTING, "second").unwrap().tensor_loop().is_none());
    }
}
