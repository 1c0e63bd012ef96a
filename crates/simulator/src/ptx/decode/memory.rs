//! Loads, stores, atomics and asynchronous copies.

use super::modifiers::Modifiers;
use super::operands::{exactly, first_and_rest};
use super::{Decoded, Decoder};
use crate::ptx::program::{Access, Combine, Kind, Register};
use crate::ptx::syntax::{Number, Operand};
use crate::ptx::types::{Space, Type};

pub(super) const COMBINES: [(&str, Combine); 10] = [
    ("add", Combine::Add),
    ("min", Combine::Min),
    ("max", Combine::Max),
    ("and", Combine::And),
    ("or", Combine::Or),
    ("xor", Combine::Xor),
    ("inc", Combine::Increment),
    ("dec", Combine::Decrement),
    ("exch", Combine::Exchange),
    ("cas", Combine::CompareAndSwap),
];

/// One thread runs at a time and nothing is cached, so ordering and cache hints change nothing.
fn take_ordering(modifiers: &mut Modifiers) {
    modifiers.take_any(&["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"]);
    modifiers.take_any(&["cta", "gpu", "sys"]);
}

fn take_prefetch_size(modifiers: &mut Modifiers) -> Decoded {
    let target = modifiers.choose(&[("L2::64B", 75), ("L2::128B", 75), ("L2::256B", 80)]);
    modifiers.needs_target(target.unwrap_or(0))
}

fn take_eviction_priority(modifiers: &mut Modifiers) {
    modifiers.take_any(&[
        "L1::evict_normal",
        "L1::evict_unchanged",
        "L1::evict_first",
        "L1::evict_last",
        "L1::no_allocate",
    ]);
}

fn literal(operand: &Operand) -> Decoded<u32> {
    match *operand {
        Operand::Number(Number::Integer(value)) => u32::try_from(value).map_err(|e| e.to_string()),
        _ => Err("expected an integer literal".into()),
    }
}

impl Decoder<'_> {
    /// The access that an `[address]` operand describes, and the register that holds its base.
    fn access(
        &mut self,
        operand: &Operand,
        mut space: Space,
        element: Type,
        count: u8,
    ) -> Decoded<(Access, Register)> {
        let Operand::Address(name, offset) = *operand else {
            return Err("expected an address".into());
        };
        let (base, narrow) = match self.find_register(name) {
            Some((register, ty)) => (register, ty.bits < 64),
            None => {
                let symbol = self.symbol(name)?;
                let is_call_parameter = (space, symbol.space) == (Space::Param, Space::Local);
                if space != symbol.space && space != Space::Generic && !is_call_parameter {
                    return Err(format!("`{name}` is not in the {} space", space.name()));
                }
                space = symbol.space;
                (self.preset(symbol.address), false)
            }
        };
        Ok((Access { space, element, count, narrow, offset }, base))
    }

    fn vector_access(
        &mut self,
        modifiers: &mut Modifiers,
        address: &Operand,
    ) -> Decoded<(Access, Register)> {
        let space = modifiers.space();
        let count = modifiers.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        let element = modifiers.ty_where(|ty| (1..=16).contains(&(ty.bytes() * count)))?;
        take_ordering(modifiers);
        take_eviction_priority(modifiers);
        self.access(address, space, element, count as u8)
    }

    pub(super) fn load(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let [values, address] = exactly(operands)?;
        let (access, base) = self.vector_access(modifiers, address)?;
        if access.space == Space::Global {
            modifiers.take("nc");
        }
        modifiers.take_any(&["ca", "cg", "cs", "lu", "cv"]);
        take_prefetch_size(modifiers)?;
        let values = self.destination_vector(values, access.count.into())?;
        self.emit(Kind::Load(access), &values, &[base]);
        Ok(())
    }

    pub(super) fn store(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let [address, values] = exactly(operands)?;
        let (access, base) = self.vector_access(modifiers, address)?;
        modifiers.take_any(&["wb", "cg", "cs", "wt"]);
        let mut sources = self.source_vector(values, access.element, access.count.into())?;
        sources.insert(0, base);
        self.emit(Kind::Store(access), &[], &sources);
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        returns: bool,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.ty_where(|ty| ty.bits >= 16)?;
        if ty.is_float() {
            return Err("floating-point atomics add in no fixed order, so they are refused".into());
        }
        let combine = modifiers.one_of(&COMBINES)?;
        take_ordering(modifiers);
        let (old, operands) = if returns {
            let (old, rest) = first_and_rest(operands)?;
            (self.destination(old)?, rest)
        } else {
            (self.new_register(), operands)
        };
        let (address, operands) = first_and_rest(operands)?;
        let (access, base) = self.access(address, modifiers.space(), ty, 1)?;
        let [b, c] = match combine {
            Combine::CompareAndSwap => self.sources(operands, [ty, ty])?,
            _ => [self.sources(operands, [ty])?[0]; 2],
        };
        self.emit(Kind::Atomic(access, combine), &[old], &[base, b, c]);
        Ok(())
    }

    pub(super) fn copy_async(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        modifiers.require("async")?;
        modifiers.needs_target(80)?;
        match operands {
            [] if modifiers.take("commit_group") => self.emit(Kind::CommitCopies, &[], &[]),
            [] if modifiers.take("wait_all") => {
                self.emit(Kind::CommitCopies, &[], &[]);
                self.emit(Kind::WaitCopies(0), &[], &[]);
            }
            [pending] if modifiers.take("wait_group") => {
                self.emit(Kind::WaitCopies(literal(pending)?), &[], &[]);
            }
            [to, from, size, read @ ..] => {
                let size = literal(size)?;
                let smallest = modifiers.one_of(&[("ca", 4), ("cg", 16)])?;
                if !matches!(size, 4 | 8 | 16) || size < smallest {
                    return Err(format!("cannot copy {size} bytes"));
                }
                if (modifiers.space(), modifiers.space()) != (Space::Shared, Space::Global) {
                    return Err("copies only from global to shared memory".into());
                }
                take_prefetch_size(modifiers)?;
                let (to, to_base) = self.access(to, Space::Shared, Type::U32, size as u8 / 4)?;
                let (from, from_base) = self.access(from, Space::Global, Type::U32, to.count)?;
                let read = self.bytes_to_read(read, size.into())?;
                let kind = Kind::CopyAsync { to, from_offset: from.offset };
                self.emit(kind, &[], &[to_base, from_base, read]);
            }
            _ => return Err("unexpected operands".into()),
        }
        Ok(())
    }

    /// The last operand of `cp.async` is absent, a size, or a predicate that says to read nothing.
    fn bytes_to_read(&mut self, operands: &[Operand], size: u64) -> Decoded<Register> {
        match operands {
            [] => Ok(self.constant(size)),
            [Operand::Name(name)] if let Some((p, Type::PREDICATE)) = self.find_register(name) => {
                Ok(self.temporary([p], move |[ignore]| (!ignore & 1) * size))
            }
            _ => Ok(self.sources(operands, [Type::U32])?[0]),
        }
    }

    /// Instructions that affect only speed, or an order that already holds here.
    pub(super) fn hint(&mut self, name: &str, modifiers: &mut Modifiers) -> Decoded {
        match name {
            "membar" => modifiers.one_of(&[("cta", ()), ("gl", ()), ("sys", ())]),
            "fence" => {
                modifiers.take_any(&["sc", "acq_rel"]);
                modifiers.one_of(&[("cta", ()), ("gpu", ()), ("sys", ())])
            }
            "nanosleep" => modifiers.require("u32"),
            _ => {
                modifiers.take_any(&["global", "local"]);
                let levels =
                    [("L1", 0), ("L2", 0), ("L2::evict_last", 80), ("L2::evict_normal", 80)];
                let target = modifiers.one_of(&levels)?;
                modifiers.needs_target(target)
            }
        }
    }
}
