//! Splits PTX into tokens, one at a time.

use super::Number;

/// A token is a word, a quoted string or one other character. It is empty at the end of the text.
pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    token: &'a str,
    /// The line of the next token.
    pub line: u32,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Lexer { text, position: 0, token: "", line: 1 };
        lexer.next();
        lexer
    }

    pub fn peek(&self) -> &'a str {
        self.token
    }

    pub fn next(&mut self) -> &'a str {
        self.skip_blanks();
        let rest = &self.text[self.position..];
        let bytes = rest.as_bytes();
        let length = match bytes.first() {
            None => 0,
            Some(b'"') => rest[1..].find('"').map_or(rest.len(), |end| end + 2),
            Some(&first) if is_word(first) => {
                let mut length = 1;
                loop {
                    match bytes[length..] {
                        // `.reg.b32` is two directives, but `add.s32` is one opcode.
                        [b'.', ..] if first == b'.' => break length,
                        [byte, ..] if is_word(byte) => length += 1,
                        [b':', b':', ..] => length += 2,
                        _ => break length,
                    }
                }
            }
            Some(_) => rest.ceil_char_boundary(1),
        };
        self.position += length;
        std::mem::replace(&mut self.token, &rest[..length])
    }

    fn skip_blanks(&mut self) {
        loop {
            let rest = &self.text[self.position..];
            self.position += match rest.as_bytes() {
                [b' ' | b'\t' | b'\r' | 0, ..] => 1,
                [b'\n', ..] => {
                    self.line += 1;
                    1
                }
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => {
                    let length = rest.find("*/").map_or(rest.len(), |end| end + 2);
                    self.line += rest[..length].matches('\n').count() as u32;
                    length
                }
                _ => return,
            };
        }
    }

    pub fn skip_line(&mut self) {
        let line = self.line;
        while self.line == line && !self.next().is_empty() {}
    }

    /// Consumes the next token if it is `token`.
    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.token == token;
        if found {
            self.next();
        }
        found
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Result<T, String> {
        Err(format!("expected {wanted}, found `{}`", self.token))
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { self.unexpected(&format!("`{token}`")) }
    }

    pub fn at_name(&self) -> bool {
        self.token.bytes().next().is_some_and(|b| is_word(b) && b != b'.' && !b.is_ascii_digit())
    }

    pub fn name(&mut self) -> Result<&'a str, String> {
        if self.at_name() { Ok(self.next()) } else { self.unexpected("a name") }
    }

    pub fn number(&mut self) -> Result<Number, String> {
        let negative = self.eat("-");
        let Some(number) = literal(self.token) else { return self.unexpected("a number") };
        self.next();
        Ok(match number {
            _ if !negative => number,
            Number::Integer(value) => Number::Integer(value.wrapping_neg()),
            Number::Single(value) => Number::Single(-value),
            Number::Double(value) => Number::Double(-value),
        })
    }

    pub fn integer<T: TryFrom<i64>>(&mut self) -> Result<T, String> {
        match self.number()? {
            Number::Integer(value) => {
                T::try_from(value as i64).map_err(|_| format!("{} is out of range", value as i64))
            }
            _ => Err("expected an integer".into()),
        }
    }

    /// Comma-separated items up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn literal(token: &str) -> Option<Number> {
    let token = token.strip_suffix('U').unwrap_or(token);
    let digits = |skip: usize, radix| u64::from_str_radix(&token[skip..], radix).ok();
    Some(match token.as_bytes() {
        [b'0', b'f' | b'F', ..] => Number::Single(f32::from_bits(digits(2, 16)?.try_into().ok()?)),
        [b'0', b'd' | b'D', ..] => Number::Double(f64::from_bits(digits(2, 16)?)),
        [b'0', b'x' | b'X', ..] => Number::Integer(digits(2, 16)?),
        [b'0', b'b' | b'B', ..] => Number::Integer(digits(2, 2)?),
        _ if token.contains('.') => Number::Double(token.parse().ok()?),
        [b'0', ..] => Number::Integer(digits(0, 8)?),
        _ => Number::Integer(digits(0, 10)?),
    })
}
