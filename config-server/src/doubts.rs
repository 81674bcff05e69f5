//! Conditions that clients accept, and that are probably slips which will match nothing.

use serde_json::Value;

use crate::api::Table;
use crate::words::is_unprintable;

/// Those that take any text. Clients refuse a slip in the others.
const FREE_TEXT: [&str; 6] = ["app", "platform", "partner", "operation", "method", "path_prefix"];
const PLATFORMS: [&str; 8] = ["android", "ios", "macos", "web", "node", "jvm", "python", "rust"];

/// Each doubted condition's name, with the doubt.
pub fn about(when: &Table) -> impl Iterator<Item = (&'static str, String)> {
    FREE_TEXT.into_iter().filter_map(|name| {
        let given = when.get(name)?;
        let values = given.as_array().map_or(std::slice::from_ref(given), Vec::as_slice);
        Some((name, values.iter().filter_map(Value::as_str).find_map(|value| doubt(name, value))?))
    })
}

fn doubt(name: &str, value: &str) -> Option<String> {
    let bare = value.trim_matches(|c: char| c.is_whitespace() || is_invisible(c));
    if value.trim().is_empty() {
        // That is an error already.
        None
    } else if bare != value {
        Some(format!("{value:?} is matched with its stray spaces; did you mean {bare:?}?"))
    } else if value.contains(|c: char| c != ' ' && c.is_whitespace() || is_invisible(c)) {
        Some(format!("{value:?} is matched with its invisible character; type it again"))
    } else if value.contains(',') && name != "path_prefix" {
        let parts: Vec<_> = value.split(',').map(str::trim).collect();
        Some(format!("{value:?} is matched as one name; did you mean the list {parts:?}?"))
    } else if name == "platform" && !PLATFORMS.iter().any(|known| known.eq_ignore_ascii_case(value)) {
        let usual = PLATFORMS.join(", ");
        Some(format!(
            "no client is on the platform {value:?} unless its app says so; the usual ones are {usual}"
        ))
    } else {
        None
    }
}

fn is_invisible(c: char) -> bool {
    is_unprintable(c) || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}')
}
