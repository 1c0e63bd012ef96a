//! Declarations, and what a name refers to.

use super::{Decoded, Decoder};
use crate::ptx::program::{PRESET, Preset, Register};
use crate::ptx::syntax::Variable;
use crate::ptx::types::{Space, Type};

/// Far more than any kernel that a driver would compile in reasonable time.
const MAX_REGISTERS: u32 = 1 << 24;

#[derive(Clone, Copy)]
pub(super) enum Binding {
    Registers { first: Register, ty: Type, count: Option<u32> },
    Variable(Symbol),
}

/// A variable's address, and the space that it is an address in.
#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub space: Space,
    pub address: Preset,
}

impl<'a> Decoder<'a> {
    pub(super) fn declare_registers(
        &mut self,
        name: &'a str,
        ty: Type,
        count: Option<u32>,
    ) -> Decoded {
        let first = self.virtual_registers;
        self.virtual_registers = first.saturating_add(count.unwrap_or(1));
        if self.virtual_registers > MAX_REGISTERS {
            return Err("too many registers".into());
        }
        self.names.push((name, Binding::Registers { first, ty, count }));
        Ok(())
    }

    pub(super) fn declare_kernel_parameter(&mut self, variable: &'a Variable) -> Decoded {
        self.line = variable.line;
        let address = Preset::Constant(self.program.parameters.add(variable.size, variable.align)?);
        let symbol = Symbol { space: Space::Param, address };
        self.names.push((variable.name, Binding::Variable(symbol)));
        Ok(())
    }

    pub(super) fn declare_variable(&mut self, variable: &'a Variable) -> Decoded {
        self.line = variable.line;
        let symbol = self.place(variable)?;
        self.names.push((variable.name, Binding::Variable(symbol)));
        Ok(())
    }

    fn place(&mut self, variable: &'a Variable) -> Decoded<Symbol> {
        let &Variable { name, line, space, size, align, .. } = variable;
        if let Some(&symbol) = self.statics.get(&(name, line)) {
            return Ok(symbol);
        }
        let program = &mut self.program;
        let address = match space {
            Space::Local | Space::Param => {
                let address = Preset::Constant(program.local.add(size, align)?);
                return Ok(Symbol { space: Space::Local, address });
            }
            Space::Shared if size == 0 => {
                program.dynamic_shared_align = program.dynamic_shared_align.max(align);
                Preset::DynamicSharedAddress
            }
            Space::Shared => Preset::Constant(program.shared.add(size, align)?),
            _ => {
                let address = program.constants.add(size, align)?;
                let end = program.constants.len();
                program.constant_bytes.resize(end - size, 0);
                program.constant_bytes.extend(&variable.initial);
                program.constant_bytes.resize(end, 0);
                let window = if space == Space::Const { 0 } else { Space::Const.window() };
                Preset::Constant(window + address)
            }
        };
        self.statics.insert((name, line), Symbol { space, address });
        Ok(Symbol { space, address })
    }

    pub(super) fn find_register(&self, name: &str) -> Option<(Register, Type)> {
        let (stem, digits) =
            name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let index = digits.parse::<u32>().ok();
        self.names.iter().rev().find_map(|&(declared, binding)| match binding {
            Binding::Registers { first, ty, count: None } if declared == name => Some((first, ty)),
            Binding::Registers { first, ty, count: Some(count) } if declared == stem => {
                index.filter(|&index| index < count).map(|index| (first + index, ty))
            }
            _ => None,
        })
    }

    pub(super) fn register(&self, name: &str) -> Decoded<(Register, Type)> {
        self.find_register(name).ok_or_else(|| format!("`{name}` is not a declared register"))
    }

    /// A module's variables take up room only in the kernels that name them.
    pub(super) fn symbol(&mut self, name: &str) -> Decoded<Symbol> {
        if let Some(&(_, Binding::Variable(symbol))) = self.names.iter().rfind(|n| n.0 == name) {
            return Ok(symbol);
        }
        let variable = self.unit.variables.iter().find(|variable| variable.name == name);
        self.place(variable.ok_or_else(|| format!("`{name}` is not declared"))?)
    }

    pub(super) fn preset(&mut self, preset: Preset) -> Register {
        *self.presets.entry(preset).or_insert_with(|| {
            self.program.presets.push(preset);
            PRESET | (self.program.presets.len() as Register - 1)
        })
    }

    pub(super) fn constant(&mut self, bits: u64) -> Register {
        self.preset(Preset::Constant(bits))
    }
}

pub(super) fn special_register(name: &str) -> Option<Preset> {
    if let Some((vector, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        return Some(match vector {
            "%tid" => Preset::ThreadIndex(axis),
            "%ntid" => Preset::BlockSize(axis),
            "%ctaid" => Preset::BlockIndex(axis),
            "%nctaid" => Preset::GridSize(axis),
            _ => return None,
        });
    }
    let mask = |below, own, above| Preset::LaneMask { below, own, above };
    Some(match name {
        "%laneid" => Preset::Lane,
        "%warpid" => Preset::Warp,
        "%lanemask_eq" => mask(false, true, false),
        "%lanemask_lt" => mask(true, false, false),
        "%lanemask_le" => mask(true, true, false),
        "%lanemask_gt" => mask(false, false, true),
        "%lanemask_ge" => mask(false, true, true),
        "%dynamic_smem_size" => Preset::DynamicSharedBytes,
        "WARP_SZ" => Preset::Constant(32),
        _ => return None,
    })
}
