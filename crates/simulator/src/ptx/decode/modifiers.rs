//! The dotted suffixes of an opcode. Each must be claimed, or the instruction is rejected.

use super::Decoded;
use crate::ptx::types::{Class, Space, Type};

const CAPACITY: usize = 12;

pub(super) struct Modifiers<'a> {
    /// A claimed modifier becomes empty.
    words: [&'a str; CAPACITY],
    len: usize,
    target: u32,
}

impl<'a> Modifiers<'a> {
    /// Splits an opcode into its name and the rest.
    pub fn split(opcode: &'a str, target: u32) -> Decoded<(&'a str, Self)> {
        let mut modifiers = Modifiers { words: [""; CAPACITY], len: 0, target };
        let mut words = opcode.split(['.']);
        let name = words.next().unwrap_or_default();
        for word in words {
            *modifiers.words.get_mut(modifiers.len).ok_or("too many modifiers")? = word;
            modifiers.len += 1;
        }
        Ok((name, modifiers))
    }

    pub fn has(&self, word: &str) -> bool {
        self.words[..self.len].contains(&word)
    }

    pub fn ends_in_float(&self) -> bool {
        matches!(self.words[..self.len], [.., "f32" | "f64"])
    }

    /// Claims the first modifier that `meaning` knows.
    fn claim<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        self.words[..self.len].iter_mut().find_map(|word| meaning(word).inspect(|_| *word = ""))
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word])
    }

    pub fn take_any(&mut self, words: &[&str]) -> bool {
        self.claim(|word| words.contains(&word).then_some(())).is_some()
    }

    pub fn require(&mut self, word: &str) -> Decoded {
        self.one_of(&[(word, ())])
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.claim(|word| choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1))
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Decoded<T> {
        self.choose(choices).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            format!("needs .{}", names.join(" or ."))
        })
    }

    pub fn space(&mut self) -> Space {
        self.claim(Space::named).unwrap_or(Space::Generic)
    }

    pub fn ty(&mut self) -> Decoded<Type> {
        self.ty_where(|_| true)
    }

    pub fn ty_where(&mut self, allowed: impl Fn(Type) -> bool) -> Decoded<Type> {
        let ty = self.claim(Type::named).filter(|&ty| allowed(ty));
        ty.ok_or_else(|| "its type is missing or not supported".into())
    }

    /// A signed or unsigned type that arithmetic is defined on.
    pub fn integer_ty(&mut self) -> Decoded<Type> {
        self.ty_where(|ty| matches!(ty.class, Class::Signed | Class::Unsigned) && ty.bits >= 16)
    }

    pub fn needs_target(&self, target: u32) -> Decoded {
        if self.target < target {
            return Err(format!("needs sm_{target}, but the target is sm_{}", self.target));
        }
        Ok(())
    }

    pub fn finish(self) -> Decoded {
        match self.words[..self.len].iter().find(|word| !word.is_empty()) {
            Some(word) => Err(format!("unknown modifier .{word}")),
            None => Ok(()),
        }
    }
}
