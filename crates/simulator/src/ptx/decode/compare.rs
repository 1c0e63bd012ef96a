//! Comparison and selection.

use super::modifiers::Modifiers;
use super::operands::first_and_rest;
use super::rounding::Float;
use super::{Decoded, Decoder};
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

// A comparison is the set of outcomes for which it holds.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

const FOR_ALL_TYPES: [(&str, u64); 6] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
];
const FOR_UNSIGNED: [(&str, u64); 4] =
    [("lo", LESS), ("ls", LESS | EQUAL), ("hi", GREATER), ("hs", GREATER | EQUAL)];
const FOR_FLOATS: [(&str, u64); 8] = [
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

#[inline(always)]
fn holds<T: PartialOrd>(outcomes: u64, a: T, b: T) -> u64 {
    let ordered =
        (u64::from(a < b) * LESS) | (u64::from(a == b) * EQUAL) | (u64::from(a > b) * GREATER);
    u64::from(outcomes & if ordered == 0 { UNORDERED } else { ordered } != 0)
}

impl Decoder<'_> {
    pub(super) fn set_predicate(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let (destination, sources) = first_and_rest(operands)?;
        let (p, q) = self.destination_pair(destination)?;
        let Some(q) = q else { return self.compare(modifiers, sources, p, None) };
        // `p` may be an input or the guard, so it is written last.
        let results = [self.new_register(), self.new_register()];
        self.compare(modifiers, sources, results[0], Some(results[1]))?;
        let mut writes = [(q, results[1]), (p, results[0])];
        if self.guard.is_some_and(|guard| guard.predicate == q) {
            writes.reverse();
        }
        writes.into_iter().for_each(|(destination, result)| self.copy(destination, result));
        Ok(())
    }

    pub(super) fn set(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let ty = modifiers.ty_where(|ty| ty.bits == 32)?;
        let (destination, sources) = first_and_rest(operands)?;
        let (d, p) = (self.destination(destination)?, self.new_register());
        self.compare(modifiers, sources, p, None)?;
        let truth = if ty.is_float() { 1_f32.lane() } else { u64::MAX };
        self.compute(d, [p], move |[p]| (p & 1) * truth);
        Ok(())
    }

    /// Writes the comparison to `p` and its negation to `q`, each combined with any third operand.
    fn compare(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
        p: Register,
        q: Option<Register>,
    ) -> Decoded {
        let ty = modifiers.ty_where(|ty| ty.bits >= 16)?;
        let outcomes = match modifiers.choose(&FOR_ALL_TYPES) {
            Some(outcomes) => outcomes,
            None if ty.is_float() => modifiers.one_of(&FOR_FLOATS)?,
            None if ty.is_signed() => modifiers.one_of(&FOR_ALL_TYPES)?,
            None => modifiers.one_of(&FOR_UNSIGNED)?,
        };
        let logic = modifiers.choose(&[("and", "and"), ("or", "or"), ("xor", "xor")]);
        let (sources, combined) = match logic {
            Some(logic) => {
                let [a, b, c] = self.sources(operands, [ty, ty, Type::PREDICATE])?;
                ([a, b], Some((logic, c)))
            }
            None => (self.sources(operands, [ty, ty])?, None),
        };
        let flush = ty == Type::F32 && modifiers.take("ftz");
        let s = sources.map(|source| self.flushed(source, ty, flush));
        for (destination, set) in [(p, outcomes)].into_iter().chain(q.map(|q| (q, !outcomes))) {
            let d = if combined.is_some() { self.new_register() } else { destination };
            let w = ty.width();
            match ty {
                Type::F32 => {
                    self.compute(d, s, move |[a, b]| holds(set, f32::read(a), f32::read(b)))
                }
                Type::F64 => {
                    self.compute(d, s, move |[a, b]| holds(set, f64::read(a), f64::read(b)))
                }
                _ => self.compute(d, s, move |[a, b]| holds(set, w.rank(a), w.rank(b))),
            }
            if let Some((logic, c)) = combined {
                self.combine_bits(logic, destination, [d, c]);
            }
        }
        Ok(())
    }

    pub(super) fn select(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        let ty = modifiers.ty_where(|ty| ty.bits >= 16)?;
        let (d, s) = self.operands(operands, [ty, ty, Type::PREDICATE])?;
        self.compute(d, s, |[a, b, p]| b ^ (a ^ b) & (p & 1).wrapping_neg());
        Ok(())
    }

    pub(super) fn test_class(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        type Test = fn(f64, bool) -> bool;
        let tests: [(&str, Test); 6] = [
            ("finite", |x, _| x.is_finite()),
            ("infinite", |x, _| x.is_infinite()),
            ("number", |x, _| !x.is_nan()),
            ("notanumber", |x, _| x.is_nan()),
            // The ISA counts zeros as normal.
            ("normal", |x, subnormal| x.is_finite() && !subnormal),
            ("subnormal", |_, subnormal| subnormal),
        ];
        let test = modifiers.one_of(&tests)?;
        let ty = modifiers.ty_where(Type::is_float)?;
        let smallest = if ty == Type::F32 { f32::MIN_NORMAL } else { f64::MIN_NORMAL };
        let (d, s) = self.operands(operands, [ty])?;
        self.compute(d, s, move |[a]| {
            let x = if ty == Type::F32 { f32::widen(a) } else { f64::read(a) };
            test(x, x != 0.0 && x.abs() < smallest).into()
        });
        Ok(())
    }
}
