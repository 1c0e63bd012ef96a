//! A decoded kernel: a flat list of operations on rows of a warp's register file.

use std::ops::Range;

use super::lanes::Lanewise;
use super::layout::Layout;
use super::types::{Space, Type};

/// An index into the register file, which starts with the presets.
pub(super) type Register = u32;

/// Until registers are allocated, this bit tells a preset's index from a virtual register's.
pub(super) const PRESET: Register = 1 << 31;

#[derive(Default)]
pub(super) struct Program {
    pub ops: Vec<Op>,
    /// Each operation's destinations and then its sources, end to end.
    pub operands: Vec<Register>,
    pub presets: Vec<Preset>,
    /// The size of the register file, presets included.
    pub registers: usize,
    /// Registers that some path reads before writing them.
    pub maybe_unwritten: Vec<Register>,
    pub parameters: Layout,
    pub shared: Layout,
    pub dynamic_shared_align: usize,
    pub local: Layout,
    pub constants: Layout,
    pub constant_bytes: Vec<u8>,
}

pub(super) struct Op {
    pub kind: Kind,
    pub guard: Option<Guard>,
    pub first_operand: u32,
    pub destinations: u8,
    pub sources: u8,
    pub line: u32,
}

impl Op {
    #[inline(always)]
    pub fn operands(&self) -> Range<usize> {
        let first = self.first_operand as usize;
        first..first + usize::from(self.destinations) + usize::from(self.sources)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

/// Each variant's comment lists its operands.
pub(super) enum Kind {
    /// Result; arguments.
    Compute(Lanewise),
    Branch(usize),
    Exit,
    Trap,
    /// Elements; address.
    Load(Access),
    /// Address, elements.
    Store(Access),
    /// Old value; address, operand, second operand.
    Atomic(Access, Combine),
    /// Shared address, global address, bytes to read.
    CopyAsync {
        to: Access,
        from_offset: i32,
    },
    CommitCopies,
    /// Waits until at most this many groups are pending.
    WaitCopies(u32),
    /// Mask.
    ActiveMask,
    /// Value, predicate; member mask, arguments.
    Collective(Collective),
    /// Result of a reduction; barrier, thread count (0 for all), predicate.
    Barrier {
        aligned: bool,
        action: BarrierAction,
    },
    /// D; A, B, C. The shape is `8 * row_blocks` by 8 by `4 * depth_blocks`.
    Mma {
        row_blocks: usize,
        depth_blocks: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub space: Space,
    pub element: Type,
    pub count: u8,
    /// Whether the address register has 32 bits.
    pub narrow: bool,
    pub offset: i32,
}

impl Access {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.element.bytes() * usize::from(self.count)
    }

    #[inline(always)]
    pub fn address(&self, base: u64) -> u64 {
        let address = base.wrapping_add_signed(self.offset.into());
        if self.narrow { u64::from(address as u32) } else { address }
    }
}

/// The integer operation of an `atom`, `red` or `redux`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Combine {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,
}

impl Combine {
    pub fn apply(self, ty: Type, old: u64, b: u64, c: u64) -> u64 {
        let width = ty.width();
        let (old, b) = (old & width.mask, b & width.mask);
        match self {
            Combine::Add => old.wrapping_add(b),
            Combine::Min => width.min(old, b),
            Combine::Max => width.max(old, b),
            Combine::And => old & b,
            Combine::Or => old | b,
            Combine::Xor => old ^ b,
            Combine::Increment if old >= b => 0,
            Combine::Increment => old + 1,
            Combine::Decrement if old == 0 || old > b => b,
            Combine::Decrement => old - 1,
            Combine::Exchange => b,
            Combine::CompareAndSwap if old == b => c,
            Combine::CompareAndSwap => old,
        }
    }
}

/// An instruction at which the lanes of a member mask meet. Lanes at different instructions meet
/// if these compare equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collective {
    Sync,
    Shuffle(Shuffle),
    VoteAll,
    VoteAny,
    VoteUniform,
    Ballot,
    Reduce(Combine, Type),
    MatchAny(Type),
    MatchAll(Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BarrierAction {
    Wait,
    Arrive,
    Count,
    All,
    Any,
}

/// A read-only register, filled before a warp starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Preset {
    Constant(u64),
    ThreadIndex(usize),
    BlockSize(usize),
    BlockIndex(usize),
    GridSize(usize),
    Lane,
    Warp,
    LaneMask { below: bool, own: bool, above: bool },
    DynamicSharedAddress,
    DynamicSharedBytes,
}
