//! Parses a function's body.

use super::lexer::Lexer;
use super::parser::{directive, variable};
use super::{Instruction, Operand, Statement};
use crate::ptx::types::Type;

/// The statements after a `{`, up to and including its `}`.
pub(super) fn scope<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Statement<'a>>, String> {
    let mut statements = Vec::new();
    while !lexer.eat("}") {
        if lexer.eat("{") {
            statements.push(Statement::Scope(scope(lexer)?));
        } else if lexer.eat(".reg") {
            let ty = directive(lexer, "a type", Type::named)?;
            statements.extend(lexer.list(";", |lexer| registers(lexer, ty))?);
        } else if lexer.eat(".pragma") {
            lexer.list(";", |lexer| Ok(lexer.next()))?;
        } else if lexer.peek() == ".loc" {
            lexer.skip_line();
        } else if lexer.peek().starts_with('.') {
            statements.push(Statement::Variable(variable(lexer)?));
            lexer.expect(";")?;
        } else {
            statements.push(label_or_instruction(lexer)?);
        }
    }
    Ok(statements)
}

fn registers<'a>(lexer: &mut Lexer<'a>, ty: Type) -> Result<Statement<'a>, String> {
    let name = lexer.name()?;
    let mut count = None;
    if lexer.eat("<") {
        count = Some(lexer.integer()?);
        lexer.expect(">")?;
    }
    Ok(Statement::Registers { name, ty, count })
}

fn label_or_instruction<'a>(lexer: &mut Lexer<'a>) -> Result<Statement<'a>, String> {
    let line = lexer.line;
    let mut guard = None;
    if lexer.eat("@") {
        let negated = lexer.eat("!");
        guard = Some((lexer.name()?, negated));
    }
    let opcode = lexer.name()?;
    if guard.is_none() && lexer.eat(":") {
        return Ok(Statement::Label(opcode));
    }
    let operands = lexer.list(";", operand)?;
    Ok(Statement::Instruction(Instruction { line, guard, opcode, operands }))
}

fn operand<'a>(lexer: &mut Lexer<'a>) -> Result<Operand<'a>, String> {
    Ok(if lexer.at_name() {
        let name = lexer.next();
        if lexer.eat("|") { Operand::Pair(name, lexer.name()?) } else { Operand::Name(name) }
    } else if lexer.eat("[") {
        let base = lexer.name()?;
        let offset = if lexer.eat("+") || lexer.peek() == "-" { lexer.integer()? } else { 0 };
        lexer.expect("]")?;
        Operand::Address(base, offset)
    } else if lexer.eat("{") {
        Operand::List(lexer.list("}", operand)?)
    } else if lexer.eat("(") {
        Operand::List(lexer.list(")", operand)?)
    } else if lexer.eat("!") {
        Operand::Not(lexer.name()?)
    } else {
        Operand::Number(lexer.number()?)
    })
}
