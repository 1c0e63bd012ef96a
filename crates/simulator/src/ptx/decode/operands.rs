//! Resolves operands to registers.

use super::names::special_register;
use super::{Decoded, Decoder};
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

pub(super) fn exactly<'o, 'a, const N: usize>(
    operands: &'o [Operand<'a>],
) -> Decoded<&'o [Operand<'a>; N]> {
    operands.try_into().map_err(|_| format!("takes {N} operands, not {}", operands.len()))
}

pub(super) fn first_and_rest<'o, 'a>(
    operands: &'o [Operand<'a>],
) -> Decoded<(&'o Operand<'a>, &'o [Operand<'a>])> {
    operands.split_first().ok_or_else(|| "too few operands".into())
}

/// The `count` elements of a vector. A scalar is a vector of one.
fn elements<'o, 'a>(operand: &'o Operand<'a>, count: usize) -> Decoded<&'o [Operand<'a>]> {
    let elements = match operand {
        Operand::List(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    };
    if elements.len() == count { Ok(elements) } else { Err(format!("expected {count} elements")) }
}

impl Decoder<'_> {
    pub(super) fn source(&mut self, operand: &Operand, ty: Type) -> Decoded<Register> {
        match *operand {
            Operand::Name(name) => match self.find_register(name) {
                Some((_, declared)) if declared.bits < ty.bits => {
                    Err(format!("`{name}` has fewer than {} bits", ty.bits))
                }
                Some((register, _)) => Ok(register),
                None => {
                    let special = special_register(name);
                    let preset =
                        special.map_or_else(|| self.symbol(name).map(|s| s.address), Ok)?;
                    Ok(self.preset(preset))
                }
            },
            Operand::Not(name) => Ok(self.temporary([self.register(name)?.0], |[p]| !p)),
            Operand::Number(number) => Ok(self.constant(number.bits(ty)?)),
            _ => Err("expected a register or a literal".into()),
        }
    }

    pub(super) fn sources<const N: usize>(
        &mut self,
        operands: &[Operand],
        types: [Type; N],
    ) -> Decoded<[Register; N]> {
        let mut registers = [0; N];
        for (index, operand) in exactly::<N>(operands)?.iter().enumerate() {
            registers[index] = self.source(operand, types[index])?;
        }
        Ok(registers)
    }

    pub(super) fn source_vector(
        &mut self,
        operand: &Operand,
        ty: Type,
        count: usize,
    ) -> Decoded<Vec<Register>> {
        elements(operand, count)?.iter().map(|element| self.source(element, ty)).collect()
    }

    pub(super) fn destination(&mut self, operand: &Operand) -> Decoded<Register> {
        match *operand {
            Operand::Name("_") => Ok(self.new_register()),
            Operand::Name(name) => Ok(self.register(name)?.0),
            _ => Err("expected a register to write".into()),
        }
    }

    /// `d` or `d|p`.
    pub(super) fn destination_pair(
        &mut self,
        operand: &Operand,
    ) -> Decoded<(Register, Option<Register>)> {
        let Operand::Pair(first, second) = *operand else {
            return Ok((self.destination(operand)?, None));
        };
        let first = self.destination(&Operand::Name(first))?;
        Ok((first, Some(self.destination(&Operand::Name(second))?)))
    }

    pub(super) fn destination_vector(
        &mut self,
        operand: &Operand,
        count: usize,
    ) -> Decoded<Vec<Register>> {
        elements(operand, count)?.iter().map(|element| self.destination(element)).collect()
    }

    /// The usual form: one destination, then sources of the given types.
    pub(super) fn operands<const N: usize>(
        &mut self,
        operands: &[Operand],
        types: [Type; N],
    ) -> Decoded<(Register, [Register; N])> {
        let (destination, sources) = first_and_rest(operands)?;
        Ok((self.destination(destination)?, self.sources(sources, types)?))
    }
}
