//! RFC 8259, after an optional byte order mark.
//!
//! What is well formed but cannot be held becomes the nearest thing that can (`1e999`, half a surrogate pair,
//! text in Latin-1), so that one odd value does not cost us the fields beside it.

use std::fmt;

use super::Value;
use crate::scan::is_among;

const MAX_DEPTH: u32 = 128;

/// It quotes nothing.
#[derive(Debug, PartialEq)]
pub(crate) struct Syntax {
    expected: &'static str,
    line: usize,
    column: usize,
    /// All was well up to the end of the text.
    pub(crate) cut_short: bool,
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, line, column, cut_short } = self;
        let ended = if *cut_short { ", where the text ends" } else { "" };
        write!(f, "expected {expected} at line {line} column {column}{ended}")
    }
}

pub(crate) fn parse(json: &[u8]) -> Result<Value, Syntax> {
    let mut parser = Parser::new(json);
    let value = parser.value(MAX_DEPTH);
    parser.finish(json, value)
}

/// Reads a table into `fields`. After an error they hold those that came before it. What is nested too deeply
/// reads as null.
pub(crate) fn parse_fields(json: &[u8], fields: &mut Vec<(String, Value)>) -> Result<(), Syntax> {
    let mut parser = Parser::new(json);
    parser.skips_deep = true;
    let read = parser.require(b'{', "`{`").and_then(|()| parser.fields(fields, MAX_DEPTH));
    parser.finish(json, read)
}

/// The error is what was expected at the start of the bytes that are left.
type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a [u8],
    /// What is nested too deeply is passed over, and not an error.
    skips_deep: bool,
}

impl<'a> Parser<'a> {
    fn new(json: &'a [u8]) -> Self {
        Self { rest: json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json), skips_deep: false }
    }

    fn finish<T>(mut self, json: &[u8], parsed: Parsed<T>) -> Result<T, Syntax> {
        let parsed = parsed.and_then(|value| self.after_space().map_or(Ok(value), |_| Err("nothing more")));
        parsed.map_err(|expected| self.error(json, expected))
    }

    fn error(&self, json: &[u8], expected: &'static str) -> Syntax {
        let (line, column) =
            json.iter().take(json.len() - self.rest.len()).fold((1, 1), |(line, column), &byte| {
                if byte == b'\n' { (line + 1, 1) } else { (line, column + 1) }
            });
        Syntax { expected, line, column, cut_short: self.rest.is_empty() }
    }

    /// Takes the next byte if it is one of `wanted`.
    fn take(&mut self, wanted: &[u8]) -> Option<u8> {
        self.rest.first().filter(|&&next| is_among(wanted, next))?;
        self.rest.split_off_first().copied()
    }

    fn after_space(&mut self) -> Option<u8> {
        while self.take(b" \t\r\n").is_some() {}
        self.rest.first().copied()
    }

    fn has(&mut self, mark: u8) -> bool {
        self.after_space();
        self.take(&[mark]).is_some()
    }

    fn require(&mut self, mark: u8, expected: &'static str) -> Parsed<()> {
        self.has(mark).then_some(()).ok_or(expected)
    }

    fn value(&mut self, depth: u32) -> Parsed<Value> {
        let depth = depth.checked_sub(1).ok_or("less nesting")?;
        if depth == 0 && self.skips_deep && matches!(self.after_space(), Some(b'{' | b'[')) {
            return self.pass_over();
        }
        if self.has(b'{') {
            let mut fields = Vec::new();
            return self.fields(&mut fields, depth).map(|()| Value::Table(fields));
        }
        if self.has(b'[') {
            return self.items(depth).map(Value::List);
        }
        let (word, value) = match self.rest.first() {
            Some(b'"') => return self.text().map(Value::Text),
            Some(b'-' | b'0'..=b'9') => return self.number(),
            Some(b't') => ("true", Value::Bool(true)),
            Some(b'f') => ("false", Value::Bool(false)),
            _ => ("null", Value::Null),
        };
        word.bytes().all(|letter| self.take(&[letter]).is_some()).then_some(value).ok_or("a value")
    }

    /// Finds the end of a table or a list by counting brackets, which takes no stack.
    fn pass_over(&mut self) -> Parsed<Value> {
        let mut open = 0usize;
        loop {
            match self.rest.first().ok_or("a closing bracket")? {
                b'"' => {
                    self.text()?;
                    continue;
                }
                b'{' | b'[' => open += 1,
                b'}' | b']' => open -= 1,
                _ => {}
            }
            self.rest.split_off_first();
            if open == 0 {
                return Ok(Value::Null);
            }
        }
    }

    fn fields(&mut self, fields: &mut Vec<(String, Value)>, depth: u32) -> Parsed<()> {
        while !self.has(b'}') {
            if !fields.is_empty() {
                self.require(b',', "`,` or `}`")?;
            }
            let name = self.text()?;
            self.require(b':', "`:`")?;
            fields.push((name, self.value(depth)?));
        }
        Ok(())
    }

    fn items(&mut self, depth: u32) -> Parsed<Vec<Value>> {
        let mut items = Vec::new();
        while !self.has(b']') {
            if !items.is_empty() {
                self.require(b',', "`,` or `]`")?;
            }
            items.push(self.value(depth)?);
        }
        Ok(items)
    }

    fn text(&mut self) -> Parsed<String> {
        self.require(b'"', "text in double quotes")?;
        let mut text = String::new();
        loop {
            let length = self.rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
            text += &String::from_utf8_lossy(self.rest.split_off(..length).unwrap_or_default());
            match self.take(b"\"\\").ok_or("a closing quote")? {
                b'"' => return Ok(text),
                _ => text.push(self.escape()?),
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let code = match self.take(b"\"\\/bfnrtu").ok_or("a known escape")? {
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => 0x0a,
            b'r' => 0x0d,
            b't' => 0x09,
            b'u' => {
                let unit = self.unit()?;
                let mut ahead = Self { rest: self.rest.strip_prefix(b"\\u").unwrap_or_default(), ..*self };
                match (unit, ahead.unit()) {
                    (0xd800..0xdc00, Ok(low @ 0xdc00..0xe000)) => {
                        *self = ahead;
                        0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00)
                    }
                    _ => unit,
                }
            }
            itself => itself.into(),
        };
        Ok(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn unit(&mut self) -> Parsed<u32> {
        (0..4).try_fold(0, |unit, _| Ok(unit << 4 | self.digit(16).ok_or("a hexadecimal digit")?))
    }

    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = char::from(*self.rest.first()?).to_digit(radix)?;
        self.rest.split_off_first().map(|_| digit)
    }

    /// Appends digits to `number`, and counts those that fitted and those that did not.
    fn digits(&mut self, number: &mut u64) -> Parsed<(i64, i64)> {
        let (mut kept, mut lost) = (0, 0);
        while let Some(digit) = self.digit(10) {
            match number.checked_mul(10).and_then(|tens| tens.checked_add(digit.into())) {
                Some(longer) if lost == 0 => (*number, kept) = (longer, kept + 1),
                _ => lost += 1,
            }
        }
        (kept + lost > 0).then_some((kept, lost)).ok_or("a digit")
    }

    fn number(&mut self) -> Parsed<Value> {
        let negative = self.take(b"-").is_some();
        let (mut digits, mut power) = (0, 0);
        if self.take(b"0").is_none() {
            power = self.digits(&mut digits)?.1;
        }
        if self.take(b".").is_some() {
            power -= self.digits(&mut digits)?.0;
        }
        if self.take(b"eE").is_some() {
            let (sign, mut exponent) = (if self.take(b"+-") == Some(b'-') { -1 } else { 1 }, 0);
            self.digits(&mut exponent)?;
            power += sign * exponent.min(u32::MAX.into()) as i64;
        }
        // Exact for up to 15 digits and a power within 22, and off by a few last bits beyond.
        let (mut size, mut left) = (digits as f64, power.abs());
        // In two steps, since no float is a power of ten above 308.
        for _ in 0..2 {
            let scale = (0..left.min(308)).fold(1.0, |scale, _| scale * 10.0);
            size = if power < 0 { size / scale } else { f64::min(size * scale, f64::MAX) };
            left -= 308;
        }
        Ok(Value::Number(if negative { -size } else { size }, (power == 0 && !negative).then_some(digits)))
    }
}
