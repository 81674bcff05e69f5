//! Objects and lists, written straight to text.

use std::fmt::Write as _;

use crate::scan::push_number;

/// A call's steps fit, so in WASM they are written without growing.
const USUAL_BYTES: usize = 256;

/// A value that can be written as JSON.
pub trait Json {
    /// Appends it to `out`.
    fn write(&self, out: &mut String);
}

/// The JSON for `value`.
pub fn text(value: &dyn Json) -> String {
    let mut out = String::with_capacity(USUAL_BYTES);
    value.write(&mut out);
    out
}

/// An object, with its fields written already.
#[derive(Debug, Default)]
pub struct Object(String);

impl Object {
    /// Adds a field.
    pub fn add(&mut self, name: &str, value: &dyn Json) {
        if self.0.is_empty() {
            self.0.reserve(USUAL_BYTES);
        } else {
            self.0.push(',');
        }
        name.write(&mut self.0);
        self.0.push(':');
        value.write(&mut self.0);
    }
}

/// An object with these fields.
pub fn object(fields: &[(&str, &dyn Json)]) -> Object {
    let mut object = Object::default();
    fields.iter().for_each(|(name, value)| object.add(name, *value));
    object
}

/// To 12 places, which is finer than any policy value or balance needs, and takes no float printer.
pub(crate) fn decimal(number: f64) -> String {
    const PLACES: u64 = 1_000_000_000_000;
    let fraction = (number.abs().fract() * PLACES as f64 + 0.5) as u64;
    let whole = (number.abs() as u64).saturating_add(fraction / PLACES);
    let text = format!("{}{whole}.{:012}", if number < 0.0 { "-" } else { "" }, fraction % PLACES);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl Json for Object {
    fn write(&self, out: &mut String) {
        out.push('{');
        out.push_str(&self.0);
        out.push('}');
    }
}

impl<T: Json> Json for Vec<T> {
    fn write(&self, out: &mut String) {
        out.push('[');
        for (index, item) in self.iter().enumerate() {
            out.push_str(if index > 0 { "," } else { "" });
            item.write(out);
        }
        out.push(']');
    }
}

impl Json for str {
    fn write(&self, out: &mut String) {
        out.push('"');
        let mut from = 0;
        for (at, byte) in self.bytes().enumerate() {
            if matches!(byte, b'"' | b'\\' | ..b' ') {
                out.push_str(self.get(from..at).unwrap_or_default());
                out.push('\\');
                from = at;
                if byte < b' ' {
                    let _ = write!(out, "u{:04x}", u64::from(byte));
                    from += 1;
                }
            }
        }
        out.push_str(self.get(from..).unwrap_or_default());
        out.push('"');
    }
}

impl Json for String {
    fn write(&self, out: &mut String) {
        self.as_str().write(out);
    }
}

impl<T: Json + ?Sized> Json for &T {
    fn write(&self, out: &mut String) {
        (**self).write(out);
    }
}

impl<T: Json> Json for Option<T> {
    fn write(&self, out: &mut String) {
        match self {
            Some(value) => value.write(out),
            None => out.push_str("null"),
        }
    }
}

impl Json for bool {
    fn write(&self, out: &mut String) {
        out.push_str(if *self { "true" } else { "false" });
    }
}

impl Json for u64 {
    fn write(&self, out: &mut String) {
        push_number(out, *self);
    }
}

impl Json for i64 {
    fn write(&self, out: &mut String) {
        let _ = write!(out, "{self}");
    }
}

impl Json for f64 {
    fn write(&self, out: &mut String) {
        out.push_str(&decimal(*self));
    }
}
