//! The syntax tree of a PTX file. It borrows its names from the text.

mod lexer;
mod parser;
mod statements;

pub(super) use parser::parse;

use super::types::{Space, Type};

#[derive(Default)]
pub(super) struct Unit<'a> {
    pub isa_version: (u32, u32),
    pub target: u32,
    pub variables: Vec<Variable<'a>>,
    /// Those with a body.
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub body: Vec<Statement<'a>>,
}

pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub line: u32,
    pub space: Space,
    pub align: usize,
    /// Zero for dynamic shared memory.
    pub size: usize,
    pub initial: Vec<u8>,
}

pub(super) enum Statement<'a> {
    /// `count` is the `N` of `%r<N>`.
    Registers {
        name: &'a str,
        ty: Type,
        count: Option<u32>,
    },
    Variable(Variable<'a>),
    Label(&'a str),
    Scope(Vec<Statement<'a>>),
    Instruction(Instruction<'a>),
}

pub(super) struct Instruction<'a> {
    pub line: u32,
    /// The predicate, and whether it is negated.
    pub guard: Option<(&'a str, bool)>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

pub(super) enum Operand<'a> {
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    Number(Number),
    /// `[base+offset]`
    Address(&'a str, i32),
    /// `{a, b}`, or a call's `(a, b)`
    List(Vec<Operand<'a>>),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(u64),
    Single(f32),
    Double(f64),
}

impl Number {
    /// The bits of this literal where a `ty` is expected.
    pub fn bits(self, ty: Type) -> Result<u64, String> {
        Ok(match self {
            Number::Integer(_) if ty.is_float() => return Err("expected a float literal".into()),
            Number::Integer(value) if ty == Type::PREDICATE => u64::from(value != 0),
            Number::Integer(value) => value,
            Number::Single(value) if ty == Type::F64 => f64::from(value).to_bits(),
            Number::Single(value) => value.to_bits().into(),
            Number::Double(value) if ty == Type::F32 => (value as f32).to_bits().into(),
            Number::Double(value) => value.to_bits(),
        })
    }
}
