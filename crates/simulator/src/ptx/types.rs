//! PTX's scalar types and state spaces.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

/// A value lives in the low `bits` of a 64-bit lane, and readers ignore the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PREDICATE: Type = Type { class: Class::Predicate, bits: 1 };
    pub const U32: Type = Type { class: Class::Unsigned, bits: 32 };
    pub const U64: Type = Type { class: Class::Unsigned, bits: 64 };
    pub const F32: Type = Type { class: Class::Float, bits: 32 };
    pub const F64: Type = Type { class: Class::Float, bits: 64 };

    /// `name` comes without its dot.
    pub fn named(name: &str) -> Option<Type> {
        let (class, width) = name.split_at_checked(1)?;
        let bits = match width {
            "8" => 8,
            "16" => 16,
            "32" => 32,
            "64" => 64,
            _ => return (name == "pred").then_some(Type::PREDICATE),
        };
        let class = match class {
            "b" => Class::Bits,
            "u" => Class::Unsigned,
            "s" => Class::Signed,
            "f" if bits >= 32 => Class::Float,
            _ => return None,
        };
        Some(Type { class, bits })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn width(self) -> Width {
        let sign = u64::from(self.is_signed()) << (self.bits - 1);
        Width { mask: u64::MAX >> (64 - self.bits), sign }
    }
}

/// An integer type as two masks, so that one branch-free loop serves every width and signedness.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub mask: u64,
    pub sign: u64,
}

impl Width {
    /// A key whose unsigned order is the type's own order.
    #[inline(always)]
    pub fn rank(self, lane: u64) -> u64 {
        (lane & self.mask) ^ self.sign
    }

    /// Sign- or zero-extends to 64 bits.
    #[inline(always)]
    pub fn extend(self, lane: u64) -> u64 {
        self.rank(lane).wrapping_sub(self.sign)
    }

    #[inline(always)]
    pub fn value(self, lane: u64) -> i128 {
        i128::from(self.rank(lane)) - i128::from(self.sign)
    }

    /// The nearest value that the type can hold.
    #[inline(always)]
    pub fn saturate(self, value: i128) -> u64 {
        value.max(-i128::from(self.sign)).min(i128::from(self.mask - self.sign)) as u64
    }

    #[inline(always)]
    pub fn min(self, a: u64, b: u64) -> u64 {
        if self.rank(a) < self.rank(b) { a } else { b }
    }

    #[inline(always)]
    pub fn max(self, a: u64, b: u64) -> u64 {
        if self.rank(a) < self.rank(b) { b } else { a }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Generic,
    Global,
    Shared,
    Local,
    /// Also holds a module's `.global` variables, which are read-only here.
    Const,
    Param,
}

impl Space {
    pub const WINDOW_SHIFT: u32 = 56;
    pub const NAMES: [(&str, Space); 6] = [
        ("global", Space::Global),
        ("shared", Space::Shared),
        ("shared::cta", Space::Shared),
        ("local", Space::Local),
        ("const", Space::Const),
        ("param", Space::Param),
    ];

    pub fn named(name: &str) -> Option<Space> {
        Space::NAMES.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn name(self) -> &'static str {
        Space::NAMES.iter().find(|entry| entry.1 == self).map_or("generic", |entry| entry.0)
    }

    /// Where the space starts among generic addresses: beyond any host or device address.
    pub const fn window(self) -> u64 {
        match self {
            Space::Generic | Space::Global => 0,
            _ => (0x70 + self as u64) << Space::WINDOW_SHIFT,
        }
    }

    /// The space that a generic address points into.
    #[inline(always)]
    pub fn holding(generic: u64) -> Space {
        [Space::Shared, Space::Local, Space::Const, Space::Param]
            .into_iter()
            .find(|space| (generic ^ space.window()) >> Space::WINDOW_SHIFT == 0)
            .unwrap_or(Space::Global)
    }
}
