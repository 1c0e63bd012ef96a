//! Floating-point arithmetic. A `mul` and an `add` are never fused, though `ptxas` may fuse them.

use super::modifiers::Modifiers;
use super::operands::first_and_rest;
use super::rounding::{Float, Rounding};
use super::{Decoded, Decoder};
use crate::ptx::program::Register;
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

/// What `.ftz` and `.sat` do to an instruction's values.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    pub flush: bool,
    pub saturate: bool,
}

impl Decoder<'_> {
    pub(super) fn float(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        let ty = modifiers.ty()?;
        let single = ty == Type::F32;
        let flush = (single || modifiers.has("approx")) && modifiers.take("ftz");
        let finish = Finish { flush, saturate: single && modifiers.take("sat") };
        let (destination, operands) = first_and_rest(operands)?;
        let mut sources = Vec::with_capacity(3);
        for operand in operands {
            let source = self.source(operand, ty)?;
            sources.push(self.flushed(source, ty, flush));
        }
        let destination = self.destination(destination)?;
        let d = self.unfinished(destination, finish);
        if modifiers.take("approx") || (single && name == "div" && modifiers.take("full")) {
            self.approximate(name, modifiers, ty, flush, d, &sources)
        } else if single {
            self.exact::<f32>(name, modifiers, d, &sources)
        } else {
            self.exact::<f64>(name, modifiers, d, &sources)
        }?;
        self.finish(destination, d, ty, finish);
        Ok(())
    }

    fn exact<F: Float>(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        d: Register,
        sources: &[Register],
    ) -> Decoded {
        match (name, sources) {
            ("abs", &[a]) => self.compute(d, [a], |[a]| a & !F::SIGN),
            ("neg", &[a]) => self.compute(d, [a], |[a]| a ^ F::SIGN),
            ("copysign", &[a, b]) => self.compute(d, [a, b], |[a, b]| a & F::SIGN | b & !F::SIGN),
            ("min" | "max", &[a, b]) => {
                let keep_nan = F::SIGN == f32::SIGN && modifiers.take("NaN");
                if keep_nan {
                    modifiers.needs_target(80)?;
                }
                let max = name == "max";
                self.compute(d, [a, b], move |[a, b]| extreme::<F>(a, b, max, keep_nan));
            }
            ("add" | "sub" | "mul", _) => {
                let rounding = modifiers.choose(&Rounding::TO_FLOAT).unwrap_or(Rounding::Nearest);
                return self.rounded::<F>(name, rounding, d, sources);
            }
            _ => {
                return self.rounded::<F>(name, modifiers.one_of(&Rounding::TO_FLOAT)?, d, sources);
            }
        }
        Ok(())
    }

    fn rounded<F: Float>(
        &mut self,
        name: &str,
        rounding: Rounding,
        d: Register,
        sources: &[Register],
    ) -> Decoded {
        if let ("rcp", &[a]) = (name, sources) {
            let one = self.constant(F::nearest(1.0).lane());
            return self.rounded::<F>("div", rounding, d, &[one, a]);
        }
        if rounding != Rounding::Nearest {
            return self.directed::<F>(name, rounding, d, sources);
        }
        match (name, sources) {
            ("add", &[a, b]) => self.compute(d, [a, b], |[a, b]| (F::read(a) + F::read(b)).lane()),
            ("sub", &[a, b]) => self.compute(d, [a, b], |[a, b]| (F::read(a) - F::read(b)).lane()),
            ("mul", &[a, b]) => self.compute(d, [a, b], |[a, b]| (F::read(a) * F::read(b)).lane()),
            ("div", &[a, b]) => self.compute(d, [a, b], |[a, b]| (F::read(a) / F::read(b)).lane()),
            ("sqrt", &[a]) => self.compute(d, [a], |[a]| F::read(a).root().lane()),
            ("fma" | "mad", &[a, b, c]) => self.compute(
                d,
                [a, b, c],
                #[inline(always)]
                |[a, b, c]| F::read(a).fma(F::read(b), F::read(c)).lane(),
            ),
            _ => return unsupported(),
        }
        Ok(())
    }

    fn directed<F: Float>(
        &mut self,
        name: &str,
        rounding: Rounding,
        d: Register,
        sources: &[Register],
    ) -> Decoded {
        let mut constant = |value: f64| self.constant(F::nearest(value).lane());
        // The addend that leaves a zero product's sign alone.
        let zero = if rounding == Rounding::Down { 0.0 } else { -0.0 };
        let fused: fn(Rounding, [F; 3]) -> F = |r, [a, b, c]| r.fma(a, b, c);
        let (function, sources): (fn(Rounding, [F; 3]) -> F, _) = match (name, sources) {
            ("add", &[a, b]) => (fused, [b, constant(1.0), a]),
            ("sub", &[a, b]) => (fused, [b, constant(-1.0), a]),
            ("mul", &[a, b]) => (fused, [a, b, constant(zero)]),
            ("fma" | "mad", &[a, b, c]) => (fused, [a, b, c]),
            ("div", &[a, b]) => (|r, [a, b, _]| r.divide(a, b), [a, b, b]),
            ("sqrt", &[a]) => (|r, [a, ..]| r.root(a), [a; 3]),
            _ => return unsupported(),
        };
        self.compute(d, sources, move |lanes| function(rounding, lanes.map(F::read)).lane());
        Ok(())
    }

    fn approximate(
        &mut self,
        name: &str,
        modifiers: &Modifiers,
        ty: Type,
        flush: bool,
        d: Register,
        sources: &[Register],
    ) -> Decoded {
        let single = ty == Type::F32;
        let function: fn(f64) -> f64 = match name {
            "div" if single => return self.rounded::<f32>(name, Rounding::Nearest, d, sources),
            "rcp" if single || flush => f64::recip,
            "rsqrt" => |x| x.sqrt().recip(),
            "sqrt" if single => f64::sqrt,
            "ex2" if single => f64::exp2,
            "lg2" if single => f64::log2,
            "sin" if single => f64::sin,
            "cos" if single => f64::cos,
            "tanh" if single => modifiers.needs_target(75).map(|()| f64::tanh)?,
            _ => return unsupported(),
        };
        let &[a] = sources else { return unsupported() };
        if single {
            self.compute(d, [a], move |[a]| f32::nearest(function(f32::widen(a))).lane());
        } else {
            // The `.ftz` forms only seed an iteration: they read and write the high word.
            let kept = if flush { u64::MAX << 32 } else { u64::MAX };
            self.compute(d, [a], move |[a]| function(f64::read(a & kept)).lane() & kept);
        }
        Ok(())
    }

    /// `source`, with subnormals made zero if `flush` is set.
    pub(super) fn flushed(&mut self, source: Register, ty: Type, flush: bool) -> Register {
        if !flush || !ty.is_float() {
            return source;
        }
        let (sign, exponent) = if ty == Type::F32 {
            (f32::SIGN, f32::INFINITY.lane())
        } else {
            (f64::SIGN, f64::INFINITY.lane())
        };
        self.temporary([source], move |[a]| if a & exponent == 0 { a & sign } else { a })
    }

    /// Where to put a result that [`Self::finish`] will deliver to `destination`.
    pub(super) fn unfinished(&mut self, destination: Register, finish: Finish) -> Register {
        if finish.flush || finish.saturate { self.new_register() } else { destination }
    }

    pub(super) fn finish(&mut self, d: Register, result: Register, ty: Type, finish: Finish) {
        let result = self.flushed(result, ty, finish.flush);
        match (finish.saturate, ty) {
            (true, Type::F32) => self.compute(d, [result], saturate::<f32>),
            (true, _) => self.compute(d, [result], saturate::<f64>),
            (false, _) if result != d => self.copy(d, result),
            (false, _) => {}
        }
    }
}

fn unsupported() -> Decoded {
    Err("this form is not supported".into())
}

fn saturate<F: Float>([a]: [u64; 1]) -> u64 {
    let value = F::widen(a);
    F::nearest(if value > 0.0 { value.min(1.0) } else { 0.0 }).lane()
}

/// A NaN loses to a number unless `keep_nan` is set, and -0 is below +0.
#[inline(always)]
fn extreme<F: Float>(a: u64, b: u64, max: bool, keep_nan: bool) -> u64 {
    let (x, y) = (F::widen(a), F::widen(b));
    let first = if x.is_nan() || y.is_nan() {
        x.is_nan() == keep_nan
    } else {
        (x < y || (x == y && a & F::SIGN != 0)) != max
    };
    F::read(if first { a } else { b }).lane()
}
