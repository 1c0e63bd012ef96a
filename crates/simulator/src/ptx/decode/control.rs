//! Labels, branches and calls.

use super::modifiers::Modifiers;
use super::names::Binding;
use super::{Decoded, Decoder};
use crate::ptx::program::{Guard, Kind};
use crate::ptx::syntax::Operand;

impl<'a> Decoder<'a> {
    pub(super) fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    pub(super) fn place_label(&mut self, label: usize) {
        self.labels[label] = self.program.ops.len();
    }

    pub(super) fn label(&self, name: &str) -> Decoded<usize> {
        let label = self.label_scopes.iter().rev().find_map(|labels| labels.get(name).copied());
        label.ok_or_else(|| format!("there is no label `{name}`"))
    }

    pub(super) fn control(
        &mut self,
        name: &str,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Decoded {
        modifiers.take("uni");
        let kind = match (name, operands) {
            ("call", _) => return self.inline_call(operands),
            ("bra", [Operand::Name(label)]) => Kind::Branch(self.label(label)?),
            ("ret", []) => self.calls.last().map_or(Kind::Exit, |call| Kind::Branch(call.1)),
            ("exit", []) => Kind::Exit,
            ("trap", []) => Kind::Trap,
            _ => return Err("unexpected operands".into()),
        };
        self.emit(kind, &[], &[]);
        Ok(())
    }

    fn inline_call(&mut self, operands: &[Operand]) -> Decoded {
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            _ => (&[][..], operands),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name)] => (*name, &[][..]),
            [Operand::Name(name), Operand::List(arguments)] => (*name, &arguments[..]),
            _ => return Err("only direct calls are supported".into()),
        };
        let callee = self.unit.functions.iter().find(|f| f.name == name && !f.is_entry);
        let callee = callee.ok_or_else(|| format!("`{name}` has no body in this module"))?;
        if self.calls.iter().any(|call| call.0 == name) {
            return Err(format!("`{name}` is recursive"));
        }
        if (results.len(), arguments.len()) != (callee.results.len(), callee.parameters.len()) {
            return Err(format!("the call does not match the signature of `{name}`"));
        }

        // The callee's parameters are other names for the caller's.
        let mut names = Vec::new();
        let formals = callee.results.iter().chain(&callee.parameters);
        for (formal, actual) in formals.zip(results.iter().chain(arguments)) {
            let Operand::Name(actual) = actual else { return Err("expected a .param".into()) };
            names.push((formal.name, Binding::Variable(self.symbol(actual)?)));
        }

        let end = self.new_label();
        if let Some(guard) = self.guard {
            self.guard = Some(Guard { negated: !guard.negated, ..guard });
            self.emit(Kind::Branch(end), &[], &[]);
            self.guard = None;
        }
        let caller_names = std::mem::replace(&mut self.names, names);
        let caller_labels = std::mem::take(&mut self.label_scopes);
        self.calls.push((callee.name, end));
        self.scope(&callee.body)?;
        self.calls.pop();
        (self.names, self.label_scopes) = (caller_names, caller_labels);
        self.place_label(end);
        Ok(())
    }
}
