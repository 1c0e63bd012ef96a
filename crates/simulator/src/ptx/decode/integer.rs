//! Integer arithmetic.

use super::modifiers::Modifiers;
use super::operands::first_and_rest;
use super::{CARRY, Decoded, Decoder};
use crate::ptx::lanes::POISON;
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

/// Which part of a product is kept.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Low,
    High,
    Wide,
}

const PARTS: [(&str, Part); 3] = [("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)];

impl Decoder<'_> {
    pub(super) fn integer(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.integer_ty()?;
        let w = ty.width();
        let (d, s) = self.operands(operands, [ty, ty])?;
        match name {
            "add" if modifiers.take("sat") => {
                self.compute(d, s, move |[a, b]| w.saturate(w.value(a) + w.value(b)));
            }
            "sub" if modifiers.take("sat") => {
                self.compute(d, s, move |[a, b]| w.saturate(w.value(a) - w.value(b)));
            }
            "add" => self.compute(d, s, |[a, b]| a.wrapping_add(b)),
            "sub" => self.compute(d, s, |[a, b]| a.wrapping_sub(b)),
            "min" => self.compute(d, s, move |[a, b]| w.min(a, b)),
            "max" => self.compute(d, s, move |[a, b]| w.max(a, b)),
            _ => {
                let remainder = name == "rem";
                self.compute(d, s, move |[a, b]| {
                    let (a, b) = (w.extend(a), w.extend(b));
                    let quotient = match b {
                        0 => return POISON,
                        _ if ty.is_signed() => (a as i64).wrapping_div(b as i64) as u64,
                        _ => a / b,
                    };
                    if remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient }
                });
            }
        }
        Ok(())
    }

    /// `mul`, `mad` and their 24-bit forms.
    pub(super) fn multiply(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let part = modifiers.one_of(&PARTS)?;
        let ty = modifiers.integer_ty()?;
        let (d, s) = if name.starts_with("mad") {
            self.operands(operands, [ty; 3])?
        } else {
            let (d, [a, b]) = self.operands(operands, [ty; 2])?;
            (d, [a, b, self.constant(0)])
        };
        let (factor, shift) =
            if name.ends_with("24") { (Type { bits: 24, ..ty }, 16) } else { (ty, ty.bits) };
        self.multiply_add(d, s, factor, if part == Part::High { shift } else { 0 });
        if part == Part::Wide && ty.bits == 64 { Err("is too wide".into()) } else { Ok(()) }
    }

    /// `d = (a * b >> shift) + c`
    fn multiply_add(&mut self, d: Register, sources: [Register; 3], factor: Type, shift: u32) {
        let w = factor.width();
        if shift == 64 {
            self.compute(d, sources, move |[a, b, c]| {
                ((w.value(a).wrapping_mul(w.value(b)) >> 64) as u64).wrapping_add(c)
            });
        } else {
            self.compute(d, sources, move |[a, b, c]| {
                (w.extend(a).wrapping_mul(w.extend(b)) >> shift).wrapping_add(c)
            });
        }
    }

    /// `add`, `sub` and `mad` that read or write the carry flag.
    pub(super) fn carrying(
        &mut self,
        name: &str,
        carry_in: bool,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.integer_ty()?;
        let zero = self.constant(0);
        let (destination, sources) = first_and_rest(operands)?;
        let [a, b] = if name == "mad" {
            let shift = modifiers.one_of(&[("lo", 0), ("hi", ty.bits)])?;
            let [a, b, c] = self.sources(sources, [ty; 3])?;
            let product = self.new_register();
            self.multiply_add(product, [a, b, zero], ty, shift);
            [product, c]
        } else {
            self.sources(sources, [ty; 2])?
        };
        let (mask, subtract) = (ty.width().mask, name == "sub");
        let bits_from = |shift: u32| {
            move |[a, b, carry]: [u64; 3]| {
                let (a, b) = (i128::from(a & mask), i128::from(b & mask) + i128::from(carry & 1));
                ((if subtract { a - b } else { a + b }) >> shift) as u64
            }
        };
        let sources = [a, b, if carry_in { CARRY } else { zero }];
        let result = self.temporary(sources, bits_from(0));
        if modifiers.take("cc") {
            self.compute(CARRY, sources, bits_from(ty.bits));
        }
        let destination = self.destination(destination)?;
        self.copy(destination, result);
        Ok(())
    }
}
