//! Logic, shifts and bit fields.

use super::modifiers::Modifiers;
use super::{Decoded, Decoder};
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Class, Type};

fn is_logical(ty: Type) -> bool {
    matches!(ty.class, Class::Bits | Class::Predicate)
}

#[inline(always)]
fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

impl Decoder<'_> {
    pub(super) fn unary(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = match name {
            "abs" | "neg" => modifiers.ty_where(Type::is_signed),
            "bfind" => modifiers.integer_ty(),
            _ => modifiers.ty_where(is_logical),
        }?;
        let (w, unused) = (ty.width(), 64 - ty.bits);
        let (d, s) = self.operands(operands, [ty])?;
        match name {
            "abs" => self.compute(d, s, move |[a]| (w.extend(a) as i64).unsigned_abs()),
            "neg" => self.compute(d, s, |[a]| a.wrapping_neg()),
            "not" => self.compute(d, s, |[a]| !a),
            "cnot" => self.compute(d, s, move |[a]| u64::from(a & w.mask == 0)),
            "popc" => self.compute(d, s, move |[a]| (a & w.mask).count_ones().into()),
            "clz" => self.compute(d, s, move |[a]| ((a & w.mask).leading_zeros() - unused).into()),
            "brev" => self.compute(d, s, move |[a]| a.reverse_bits() >> unused),
            _ => {
                let as_shift = modifiers.take("shiftamt");
                self.compute(d, s, move |[a]| {
                    let magnitude = (if a & w.sign == 0 { a } else { !a }) & w.mask;
                    let position = magnitude.checked_ilog2();
                    let found = position.map(|bit| if as_shift { ty.bits - 1 - bit } else { bit });
                    found.unwrap_or(u32::MAX).into()
                });
            }
        }
        Ok(())
    }

    pub(super) fn logic(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.ty_where(is_logical)?;
        let (d, s) = self.operands(operands, [ty, ty])?;
        self.combine_bits(name, d, s);
        Ok(())
    }

    /// `name` is `and`, `or` or `xor`.
    pub(super) fn combine_bits(&mut self, name: &str, d: Register, sources: [Register; 2]) {
        match name {
            "and" => self.compute(d, sources, |[a, b]| a & b),
            "or" => self.compute(d, sources, |[a, b]| a | b),
            _ => self.compute(d, sources, |[a, b]| a ^ b),
        }
    }

    pub(super) fn shift(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.ty_where(|ty| !ty.is_float() && ty.bits >= 16)?;
        let w = ty.width();
        let (d, s) = self.operands(operands, [ty, Type::U32])?;
        if name == "shl" {
            self.compute(d, s, |[a, n]| a.unbounded_shl(n as u32));
        } else if ty.is_signed() {
            self.compute(d, s, move |[a, n]| (w.extend(a) as i64).unbounded_shr(n as u32) as u64);
        } else {
            self.compute(d, s, move |[a, n]| (a & w.mask).unbounded_shr(n as u32));
        }
        Ok(())
    }

    pub(super) fn funnel_shift(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let left = modifiers.one_of(&[("l", true), ("r", false)])?;
        let clamp = modifiers.one_of(&[("clamp", true), ("wrap", false)])?;
        modifiers.require("b32")?;
        let (d, s) = self.operands(operands, [Type::U32; 3])?;
        self.compute(d, s, move |[low, high, n]| {
            let both = high << 32 | low & low_bits(32);
            let n = if clamp { (n as u32).min(32) } else { n as u32 % 32 };
            if left { both << n >> 32 } else { both >> n }
        });
        Ok(())
    }

    pub(super) fn extract_field(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.integer_ty()?;
        let (d, s) = self.operands(operands, [ty, Type::U32, Type::U32])?;
        self.compute(d, s, move |[a, start, length]| {
            let (start, length) = (u32::from(start as u8), u32::from(length as u8));
            let kept = low_bits(length.min(ty.bits.saturating_sub(start)));
            let negative =
                ty.is_signed() && length > 0 && a >> ((start + length).min(ty.bits) - 1) & 1 == 1;
            a.unbounded_shr(start) & kept | if negative { !kept } else { 0 }
        });
        Ok(())
    }

    pub(super) fn insert_field(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.ty_where(is_logical)?;
        let (d, s) = self.operands(operands, [ty, ty, Type::U32, Type::U32])?;
        self.compute(d, s, |[field, base, start, length]| {
            let start = u32::from(start as u8);
            let replaced = low_bits(u32::from(length as u8)).unbounded_shl(start);
            base & !replaced | field.unbounded_shl(start) & replaced
        });
        Ok(())
    }

    pub(super) fn permute(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        modifiers.require("b32")?;
        let (d, s) = self.operands(operands, [Type::U32; 3])?;
        self.compute(d, s, |[low, high, selectors]| {
            let both = high << 32 | low & low_bits(32);
            (0..4).fold(0, |result, position| {
                let selector = selectors >> (4 * position);
                let byte = (both >> (8 * (selector & 7))) as i8;
                let byte = if selector & 8 == 0 { byte } else { byte >> 7 };
                result | u64::from(byte as u8) << (8 * position)
            })
        });
        Ok(())
    }

    pub(super) fn lookup_logic(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        modifiers.require("b32")?;
        let (d, s) = self.operands(operands, [Type::U32; 4])?;
        self.compute(d, s, |[a, b, c, table]| {
            (0..8).fold(0, |result, row| {
                let literal =
                    |value: u64, bit: u32| if row >> bit & 1 == 1 { value } else { !value };
                let wanted = (table >> row & 1).wrapping_neg();
                result | wanted & literal(a, 2) & literal(b, 1) & literal(c, 0)
            })
        });
        Ok(())
    }
}
