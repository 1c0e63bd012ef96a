//! Turns a kernel's syntax tree into a [`Program`].
//!
//! Calls are inlined, with their parameters in local memory. An instruction with several results
//! or steps becomes several operations.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod modifiers;
mod names;
mod operands;
mod rounding;
mod sync;

use std::collections::HashMap;

use super::lanes::lanewise;
use super::program::{Guard, Kind, Op, Preset, Program, Register};
use super::syntax::{Function, Instruction, Statement, Unit};
use super::{ParseError, allocate};
use modifiers::Modifiers;
use names::{Binding, Symbol};

type Decoded<T = ()> = Result<T, String>;

pub(super) fn kernel<'a>(unit: &'a Unit, entry: &'a Function) -> Result<Program, ParseError> {
    let mut decoder = Decoder {
        unit,
        program: Program { dynamic_shared_align: 1, ..Program::default() },
        virtual_registers: CARRY + 1,
        presets: HashMap::new(),
        names: Vec::new(),
        statics: HashMap::new(),
        label_scopes: Vec::new(),
        labels: Vec::new(),
        calls: Vec::new(),
        line: 0,
        guard: None,
    };
    decoder.entry(entry).map_err(|what| ParseError { line: decoder.line, what })?;
    let Decoder { mut program, labels, virtual_registers, .. } = decoder;
    for op in &mut program.ops {
        if let Kind::Branch(target) = &mut op.kind {
            *target = labels[*target];
        }
    }
    allocate::registers(&mut program, virtual_registers as usize);
    Ok(program)
}

/// The virtual register that holds the carry flag.
const CARRY: Register = 0;

struct Decoder<'a> {
    unit: &'a Unit<'a>,
    program: Program,
    virtual_registers: Register,
    presets: HashMap<Preset, Register>,
    /// What is in scope, innermost last.
    names: Vec<(&'a str, Binding)>,
    /// Variables that exist once however often their function is inlined, by name and line.
    statics: HashMap<(&'a str, u32), Symbol>,
    label_scopes: Vec<HashMap<&'a str, usize>>,
    /// The operation that each label stands before. Branches hold indices into this until the end.
    labels: Vec<usize>,
    /// The functions being inlined, each with the label that its `ret` goes to.
    calls: Vec<(&'a str, usize)>,
    line: u32,
    guard: Option<Guard>,
}

impl<'a> Decoder<'a> {
    fn entry(&mut self, entry: &'a Function) -> Decoded {
        for parameter in &entry.parameters {
            self.declare_kernel_parameter(parameter)?;
        }
        self.scope(&entry.body)?;
        self.emit(Kind::Exit, &[], &[]);
        Ok(())
    }

    fn scope(&mut self, statements: &'a [Statement]) -> Decoded {
        let outer_names = self.names.len();
        let mut labels = HashMap::new();
        for statement in statements {
            if let Statement::Label(name) = statement
                && labels.insert(*name, self.new_label()).is_some()
            {
                return Err(format!("the label `{name}` is defined twice"));
            }
        }
        self.label_scopes.push(labels);
        for statement in statements {
            match statement {
                Statement::Registers { name, ty, count } => {
                    self.declare_registers(name, *ty, *count)?;
                }
                Statement::Variable(variable) => self.declare_variable(variable)?,
                Statement::Label(name) => self.place_label(self.label(name)?),
                Statement::Scope(inner) => self.scope(inner)?,
                Statement::Instruction(instruction) => self
                    .instruction(instruction)
                    .map_err(|what| format!("`{}`: {what}", instruction.opcode))?,
            }
        }
        self.label_scopes.pop();
        self.names.truncate(outer_names);
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Decoded {
        self.line = instruction.line;
        if let Some((name, negated)) = instruction.guard {
            self.guard = Some(Guard { predicate: self.register(name)?.0, negated });
        }
        let (name, mut modifiers) = Modifiers::split(instruction.opcode, self.unit.target)?;
        let (m, operands) = (&mut modifiers, &instruction.operands[..]);
        match name {
            "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" | "rsqrt" | "ex2"
            | "lg2" | "sin" | "cos" | "tanh" | "min" | "max" | "abs" | "neg" | "copysign"
                if m.ends_in_float() =>
            {
                self.float(name, m, operands)
            }
            "add" | "sub" | "mad" if m.has("cc") => self.carrying(name, false, m, operands),
            "addc" | "subc" | "madc" => self.carrying(&name[..3], true, m, operands),
            "mul" | "mad" | "mul24" | "mad24" => self.multiply(name, m, operands),
            "add" | "sub" | "div" | "rem" | "min" | "max" => self.integer(name, m, operands),
            "abs" | "neg" | "not" | "cnot" | "popc" | "clz" | "brev" | "bfind" => {
                self.unary(name, m, operands)
            }
            "and" | "or" | "xor" => self.logic(name, m, operands),
            "shl" | "shr" => self.shift(name, m, operands),
            "shf" => self.funnel_shift(m, operands),
            "bfe" => self.extract_field(m, operands),
            "bfi" => self.insert_field(m, operands),
            "prmt" => self.permute(m, operands),
            "lop3" => self.lookup_logic(m, operands),
            "setp" => self.set_predicate(m, operands),
            "set" => self.set(m, operands),
            "selp" => self.select(m, operands),
            "testp" => self.test_class(m, operands),
            "mov" => self.mov(m, operands),
            "cvt" => self.convert(m, operands),
            "cvta" => self.convert_address(m, operands),
            "isspacep" => self.test_space(m, operands),
            "ld" | "ldu" => self.load(m, operands),
            "st" => self.store(m, operands),
            "atom" | "red" => self.atomic(name == "atom", m, operands),
            "cp" => self.copy_async(m, operands),
            "prefetch" | "prefetchu" | "membar" | "fence" | "nanosleep" => self.hint(name, m),
            "bar" | "barrier" => self.barrier(name == "bar", m, operands),
            "shfl" | "vote" | "redux" | "match" => self.collective(name, m, operands),
            "activemask" => self.active_mask(m, operands),
            "mma" => self.mma(m, operands),
            "bra" | "call" | "ret" | "exit" | "trap" => self.control(name, m, operands),
            _ => Err("unknown instruction".into()),
        }?;
        self.guard = None;
        modifiers.finish()
    }

    fn emit(&mut self, kind: Kind, destinations: &[Register], sources: &[Register]) {
        self.program.ops.push(Op {
            kind,
            guard: self.guard,
            first_operand: self.program.operands.len() as u32,
            destinations: destinations.len() as u8,
            sources: sources.len() as u8,
            line: self.line,
        });
        self.program.operands.extend(destinations.iter().chain(sources));
    }

    fn compute<const N: usize>(
        &mut self,
        destination: Register,
        sources: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
    ) {
        self.emit(Kind::Compute(lanewise(function)), &[destination], &sources);
    }

    /// Computes an intermediate result. It needs no guard, since nothing else can see it.
    fn temporary<const N: usize>(
        &mut self,
        sources: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
    ) -> Register {
        let (register, guard) = (self.new_register(), self.guard.take());
        self.compute(register, sources, function);
        self.guard = guard;
        register
    }

    fn copy(&mut self, destination: Register, source: Register) {
        self.compute(destination, [source], |[a]| a);
    }

    fn new_register(&mut self) -> Register {
        self.virtual_registers += 1;
        self.virtual_registers - 1
    }
}
