//! Parses a module's header, variables and function signatures.

use super::lexer::Lexer;
use super::{Function, Unit, Variable, statements};
use crate::ptx::ParseError;
use crate::ptx::types::{Space, Type};

pub(in crate::ptx) fn parse(text: &str) -> Result<Unit<'_>, ParseError> {
    let mut lexer = Lexer::new(text);
    unit(&mut lexer).map_err(|what| ParseError { line: lexer.line, what })
}

fn unit<'a>(lexer: &mut Lexer<'a>) -> Result<Unit<'a>, String> {
    let mut unit = header(lexer)?;
    loop {
        match lexer.peek() {
            "" => return Ok(unit),
            ".visible" | ".weak" | ".extern" => _ = lexer.next(),
            ".file" => lexer.skip_line(),
            ".section" => while !matches!(lexer.next(), "}" | "") {},
            ".entry" | ".func" => unit.functions.extend(function(lexer)?),
            ".global" | ".const" | ".shared" => {
                unit.variables.push(variable(lexer)?);
                lexer.expect(";")?;
            }
            _ => return lexer.unexpected("a function or a variable"),
        }
    }
}

fn header<'a>(lexer: &mut Lexer<'a>) -> Result<Unit<'a>, String> {
    lexer.expect(".version")?;
    let version = lexer.peek().split_once('.');
    let version = version.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    let Some(isa_version) = version else { return lexer.unexpected("a version") };
    lexer.next();
    lexer.expect(".target")?;
    let target = lexer.peek().strip_prefix("sm_").and_then(|number| number.parse().ok());
    let Some(target @ 70..) = target else { return lexer.unexpected("sm_70 or later") };
    lexer.next();
    lexer.expect(".address_size")?;
    lexer.expect("64")?;
    Ok(Unit { isa_version, target, ..Unit::default() })
}

/// `None` for a declaration without a body.
fn function<'a>(lexer: &mut Lexer<'a>) -> Result<Option<Function<'a>>, String> {
    let is_entry = lexer.next() == ".entry";
    let results = parameters(lexer)?;
    let name = lexer.name()?;
    let parameters = parameters(lexer)?;
    let mut function = Function { name, is_entry, results, parameters, ..Function::default() };
    while !lexer.eat("{") {
        if lexer.eat(";") {
            return Ok(None);
        } else if lexer.eat(".maxntid") {
            function.max_threads = Some(extent(lexer)?.into_iter().fold(1, u32::saturating_mul));
        } else if lexer.eat(".reqntid") {
            function.required_block = Some(extent(lexer)?);
        } else if lexer.eat(".minnctapersm") || lexer.eat(".maxnreg") {
            lexer.integer::<u32>()?;
        } else if !lexer.eat(".noreturn") {
            return lexer.unexpected("a function body");
        }
    }
    function.body = statements::scope(lexer)?;
    Ok(Some(function))
}

fn parameters<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Variable<'a>>, String> {
    if lexer.eat("(") { lexer.list(")", variable) } else { Ok(Vec::new()) }
}

fn extent(lexer: &mut Lexer) -> Result<[u32; 3], String> {
    let mut extent = [lexer.integer()?, 1, 1];
    for length in &mut extent[1..] {
        if lexer.eat(",") {
            *length = lexer.integer()?;
        }
    }
    Ok(extent)
}

/// Parses a directive such as `.u32` or `.shared` with `named`.
pub(super) fn directive<T>(
    lexer: &mut Lexer,
    wanted: &str,
    named: fn(&str) -> Option<T>,
) -> Result<T, String> {
    let Some(found) = lexer.peek().strip_prefix('.').and_then(named) else {
        return lexer.unexpected(wanted);
    };
    lexer.next();
    Ok(found)
}

pub(super) fn variable<'a>(lexer: &mut Lexer<'a>) -> Result<Variable<'a>, String> {
    let line = lexer.line;
    let space = directive(lexer, "a state space", Space::named)?;
    let align = if lexer.eat(".align") { Some(lexer.integer::<u16>()?.into()) } else { None };
    let ty = directive(lexer, "a type", Type::named)?;
    let align = align.unwrap_or(ty.bytes());
    if !align.is_power_of_two() {
        return Err(format!("an alignment of {align} bytes"));
    }
    let name = lexer.name()?;
    let mut size = ty.bytes();
    while lexer.eat("[") {
        size = if lexer.peek() == "]" { 0 } else { size.saturating_mul(lexer.integer()?) };
        lexer.expect("]")?;
    }
    let mut initial = Vec::new();
    if lexer.eat("=") {
        let values =
            if lexer.eat("{") { lexer.list("}", Lexer::number)? } else { vec![lexer.number()?] };
        for value in values {
            initial.extend(&value.bits(ty)?.to_le_bytes()[..ty.bytes()]);
        }
    }
    Ok(Variable { name, line, space, align, size: size.max(initial.len()), initial })
}
