//! Moves and conversions.

use super::float::Finish;
use super::modifiers::Modifiers;
use super::operands::exactly;
use super::rounding::{Float, Rounding};
use super::{Decoded, Decoder};
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Class, Space, Type};

/// The type of each of the `count` pieces that a `mov` packs into a `whole`.
fn piece_of(whole: Type, count: usize) -> Decoded<Type> {
    if whole.class != Class::Bits || !matches!(count, 2 | 4) || whole.bytes() < count {
        return Err(format!("cannot be split into {count} pieces"));
    }
    Ok(Type { bits: whole.bits / count as u32, ..whole })
}

impl Decoder<'_> {
    pub(super) fn mov(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let ty = modifiers.ty()?;
        match exactly(operands)? {
            [vector @ Operand::List(pieces), whole] => {
                let bits = piece_of(ty, pieces.len())?.bits;
                let whole = self.source(whole, ty)?;
                for (index, d) in (0..).zip(self.destination_vector(vector, pieces.len())?) {
                    self.compute(d, [whole], move |[a]| a >> (index * bits));
                }
            }
            [whole, vector @ Operand::List(pieces)] => {
                let piece = piece_of(ty, pieces.len())?;
                let join =
                    |bits: u32| move |[low, high]: [u64; 2]| high << bits | low & !(!0 << bits);
                let pieces = self.source_vector(vector, piece, pieces.len())?;
                let halves = match pieces[..] {
                    [a, b, c, d] => [[a, b], [c, d]].map(|s| self.temporary(s, join(piece.bits))),
                    _ => [pieces[0], pieces[1]],
                };
                let d = self.destination(whole)?;
                self.compute(d, halves, join(ty.bits / 2));
            }
            _ => {
                let (d, [a]) = self.operands(operands, [ty])?;
                self.copy(d, a);
            }
        }
        Ok(())
    }

    pub(super) fn convert(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let numeric = |ty: Type| !matches!(ty.class, Class::Bits | Class::Predicate);
        let (to, from) = (modifiers.ty_where(numeric)?, modifiers.ty_where(numeric)?);
        let flush = (to == Type::F32 || from == Type::F32) && modifiers.take("ftz");
        let saturate = modifiers.take("sat");
        let (d, [a]) = self.operands(operands, [from])?;
        let mut a = self.flushed(a, from, flush && from == Type::F32);
        if from == Type::F32 {
            a = self.temporary([a], |[a]| f32::widen(a).lane());
        }
        if !to.is_float() {
            return self.convert_to_integer(modifiers, d, to, a, from, saturate);
        }
        let finish = Finish { flush: flush && to == Type::F32, saturate };
        let result = self.unfinished(d, finish);
        match to {
            Type::F32 => self.convert_to_float::<f32>(modifiers, result, to, a, from),
            _ => self.convert_to_float::<f64>(modifiers, result, to, a, from),
        }?;
        self.finish(d, result, to, finish);
        Ok(())
    }

    /// If `from` is a float, `a` holds it in double precision.
    fn convert_to_integer(
        &mut self,
        modifiers: &mut Modifiers,
        d: Register,
        to: Type,
        a: Register,
        from: Type,
        saturate: bool,
    ) -> Decoded {
        let (narrow, source) = (to.width(), from.width());
        if from.is_float() {
            let rounding = modifiers.one_of(&Rounding::TO_INTEGER)?;
            let nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
            self.compute(d, [a], move |[a]| match f64::read(a) {
                value if value.is_nan() => narrow.extend(nan),
                value => narrow.saturate(rounding.integral(value) as i128),
            });
        } else if saturate {
            self.compute(d, [a], move |[a]| narrow.saturate(source.value(a)));
        } else {
            self.compute(d, [a], move |[a]| narrow.extend(source.extend(a)));
        }
        Ok(())
    }

    /// If `from` is a float, `a` holds it in double precision.
    fn convert_to_float<F: Float>(
        &mut self,
        modifiers: &mut Modifiers,
        d: Register,
        to: Type,
        a: Register,
        from: Type,
    ) -> Decoded {
        if !from.is_float() {
            let (rounding, source) = (modifiers.one_of(&Rounding::TO_FLOAT)?, from.width());
            self.compute(d, [a], move |[a]| {
                let nearest = F::nearest_to_integer(source.value(a));
                if rounding == Rounding::Nearest {
                    return nearest.lane();
                }
                let excess = source.value(a) - nearest.into() as i128;
                rounding.redirect(nearest, excess as f64).lane()
            });
        } else if to.bits < from.bits {
            let rounding = modifiers.one_of(&Rounding::TO_FLOAT)?;
            self.compute(d, [a], move |[a]| {
                let nearest = F::nearest(f64::read(a));
                rounding.redirect(nearest, f64::read(a) - nearest.into()).lane()
            });
        } else if let Some(rounding) = modifiers.choose(&Rounding::TO_INTEGER) {
            self.compute(d, [a], move |[a]| F::nearest(rounding.integral(f64::read(a))).lane());
        } else {
            self.compute(d, [a], |[a]| F::nearest(f64::read(a)).lane());
        }
        Ok(())
    }

    pub(super) fn convert_address(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let window = modifiers.one_of(&Space::NAMES)?.window();
        let shift = if modifiers.take("to") { window.wrapping_neg() } else { window };
        modifiers.require("u64")?;
        let (d, s) = self.operands(operands, [Type::U64])?;
        self.compute(d, s, move |[a]| a.wrapping_add(shift));
        Ok(())
    }

    pub(super) fn test_space(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let space = modifiers.one_of(&Space::NAMES)?;
        let (d, s) = self.operands(operands, [Type::U64])?;
        self.compute(d, s, move |[a]| u64::from(Space::holding(a) == space));
        Ok(())
    }
}
