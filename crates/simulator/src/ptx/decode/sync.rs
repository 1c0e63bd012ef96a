//! Instructions that several threads execute together.

use super::memory::COMBINES;
use super::modifiers::Modifiers;
use super::operands::{exactly, first_and_rest};
use super::{Decoded, Decoder};
use crate::ptx::program::{BarrierAction, Collective, Kind, Shuffle};
use crate::ptx::syntax::Operand;
use crate::ptx::types::Type;

impl Decoder<'_> {
    pub(super) fn barrier(
        &mut self,
        always_aligned: bool,
        modifiers: &mut Modifiers,
        mut operands: &[Operand],
    ) -> Decoded {
        if always_aligned && modifiers.take("warp") {
            modifiers.require("sync")?;
            let members = self.sources(operands, [Type::U32])?;
            self.emit(Kind::Collective(Collective::Sync), &[], &members);
            return Ok(());
        }
        modifiers.take("cta");
        let aligned = always_aligned || modifiers.take("aligned");
        let zero = self.constant(0);
        let (mut result, mut predicate) = (None, zero);
        let action = if modifiers.take("red") {
            let [destination, middle @ .., last] = operands else {
                return Err("too few operands".into());
            };
            result = Some(self.destination(destination)?);
            predicate = self.source(last, Type::PREDICATE)?;
            operands = middle;
            let (action, ty) = modifiers.one_of(&[
                ("popc", (BarrierAction::Count, "u32")),
                ("and", (BarrierAction::All, "pred")),
                ("or", (BarrierAction::Any, "pred")),
            ])?;
            modifiers.require(ty)?;
            action
        } else {
            modifiers.one_of(&[("sync", BarrierAction::Wait), ("arrive", BarrierAction::Arrive)])?
        };
        let [id, threads] = match operands {
            [id] if action != BarrierAction::Arrive => [self.source(id, Type::U32)?, zero],
            _ => self.sources(operands, [Type::U32; 2])?,
        };
        self.emit(Kind::Barrier { aligned, action }, result.as_slice(), &[id, threads, predicate]);
        Ok(())
    }

    pub(super) fn collective(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        modifiers.require("sync")?;
        let (collective, argument) = collective_named(name, modifiers)?;
        let (destination, operands) = first_and_rest(operands)?;
        let (value, predicate) = self.destination_pair(destination)?;
        let mut sources = match collective {
            Collective::Shuffle(_) => self.sources(operands, [Type::U32; 4])?.to_vec(),
            _ => self.sources(operands, [argument, Type::U32])?.to_vec(),
        };
        sources.rotate_right(1);
        let destinations: Vec<_> = [value].into_iter().chain(predicate).collect();
        self.emit(Kind::Collective(collective), &destinations, &sources);
        Ok(())
    }

    pub(super) fn active_mask(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        modifiers.require("b32")?;
        let (d, []) = self.operands(operands, [])?;
        self.emit(Kind::ActiveMask, &[d], &[]);
        Ok(())
    }

    pub(super) fn mma(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Decoded {
        for word in ["sync", "aligned", "row", "col", "f64", "f64", "f64", "f64"] {
            modifiers.require(word)?;
        }
        modifiers.take("rn");
        let (row_blocks, depth_blocks, target) = modifiers.one_of(&[
            ("m8n8k4", (1, 1, 80)),
            ("m16n8k4", (2, 1, 90)),
            ("m16n8k8", (2, 2, 90)),
            ("m16n8k16", (2, 4, 90)),
        ])?;
        modifiers.needs_target(target)?;
        let [d, a, b, c] = exactly(operands)?;
        let mut sources = self.source_vector(a, Type::F64, row_blocks * depth_blocks)?;
        sources.extend(self.source_vector(b, Type::F64, depth_blocks)?);
        sources.extend(self.source_vector(c, Type::F64, 2 * row_blocks)?);
        let destinations = self.destination_vector(d, 2 * row_blocks)?;
        self.emit(Kind::Mma { row_blocks, depth_blocks }, &destinations, &sources);
        Ok(())
    }
}

/// The operation, and the type of its argument.
fn collective_named(name: &str, modifiers: &mut Modifiers) -> Decoded<(Collective, Type)> {
    Ok(match name {
        "shfl" => {
            modifiers.require("b32")?;
            let mode = modifiers.one_of(&[
                ("up", Shuffle::Up),
                ("down", Shuffle::Down),
                ("bfly", Shuffle::Butterfly),
                ("idx", Shuffle::Index),
            ])?;
            (Collective::Shuffle(mode), Type::U32)
        }
        "vote" => {
            let vote = modifiers.one_of(&[
                ("all", Collective::VoteAll),
                ("any", Collective::VoteAny),
                ("uni", Collective::VoteUniform),
                ("ballot", Collective::Ballot),
            ])?;
            modifiers.require(if vote == Collective::Ballot { "b32" } else { "pred" })?;
            (vote, Type::PREDICATE)
        }
        "redux" => {
            modifiers.needs_target(80)?;
            let ty = modifiers.ty_where(|ty| ty.bits == 32 && !ty.is_float())?;
            (Collective::Reduce(modifiers.one_of(&COMBINES[..6])?, ty), ty)
        }
        _ => {
            let ty = modifiers.ty_where(|ty| ty.bits >= 32 && !ty.is_float())?;
            let modes = [("any", Collective::MatchAny(ty)), ("all", Collective::MatchAll(ty))];
            (modifiers.one_of(&modes)?, ty)
        }
    })
}
