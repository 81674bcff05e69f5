//! The engine's own JSON. `serde_json` would be a quarter of a browser's download, and cannot read the start of
//! a body that was cut. The tests hold this one to it.

mod parse;
mod write;

pub(crate) use self::parse::{parse, parse_fields};
pub(crate) use self::write::decimal;
pub use self::write::{Json, Object, object, text};

#[derive(Debug, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Always finite. The second is for a whole number that a float cannot hold exactly.
    Number(f64, Option<u64>),
    Text(String),
    List(Vec<Value>),
    /// As written, so a name may come twice. The last one counts.
    Table(Vec<(String, Value)>),
}

impl Value {
    /// A field of a table. Null stands for one that is absent.
    pub(crate) fn get(&self, name: &str) -> &Self {
        let found = self.as_table().unwrap_or_default().iter().rfind(|(found, _)| found == name);
        found.map_or(&Self::Null, |(_, value)| value)
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number, _) = self { Some(*number) } else { None }
    }

    pub(crate) fn as_u64(&self) -> Option<u64> {
        if let Self::Number(_, exact) = self { *exact } else { None }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub(crate) fn as_table(&self) -> Option<&[(String, Self)]> {
        if let Self::Table(fields) = self { Some(fields) } else { None }
    }
}

#[cfg(test)]
mod tests;
