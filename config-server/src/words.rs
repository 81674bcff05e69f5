//! Throttles in plain words, for someone who is half awake.

use serde_json::Value;

use crate::api::Table;
use crate::clock::in_words;
use crate::refused::{Refused, require};

/// Such as `GET calls to api.example.com from the app shop, on ios or android`.
pub fn who(when: &Table) -> String {
    if when.values().all(Value::is_null) {
        return "every call from every app, on every platform".to_owned();
    }
    let part = |before: &str, name: &str| match when.get(name)? {
        Value::Null => None,
        Value::Array(values) => {
            Some(format!("{before}{}", values.iter().map(plain).collect::<Vec<_>>().join(" or ")))
        }
        value => Some(format!("{before}{}", plain(value))),
    };
    let calls = [
        Some("every".to_owned()),
        part("", "priority").map(|priorities| format!("{priorities}-priority")),
        part("", "method"),
        Some("call".to_owned()),
        part("named ", "operation"),
        part("to ", "host"),
        part("under ", "path_prefix"),
    ];
    let installs = [
        part("from the app ", "app").or_else(|| Some("from every app".to_owned())),
        part("in versions ", "version"),
        part("on ", "platform"),
        part("run by the partner ", "partner"),
        part("with Teto ", "sdk_version"),
        part("on ", "percent").map(|share| format!("{share}% of those installs")),
    ];
    let joined = |parts: &[Option<String>], by| parts.iter().flatten().cloned().collect::<Vec<_>>().join(by);
    format!("{} {}", joined(&calls, " "), joined(&installs, ", "))
}

/// A sentence for each limit.
pub fn effects(limit: &Table, when: &Table) -> Vec<String> {
    let number = |name: &str| limit.get(name)?.as_f64();
    let time = |name: &str| number(name).filter(|&ms| ms > 0.0).map(|ms| in_words(ms as u64));
    let never_retries = number("max_attempts") == Some(1.0) || number("retry_percent") == Some(0.0);
    let spares_critical = when.get("priority").is_none_or(Value::is_null);
    let sentences = [
        number("shed_percent").map(|percent| {
            let spared = if spares_critical { " Critical calls are spared." } else { "" };
            format!("{percent}% of these calls fail without being sent.{spared}")
        }),
        never_retries.then(|| "A call that fails is not retried.".to_owned()),
        number("max_attempts")
            .filter(|_| !never_retries)
            .map(|attempts| format!("A call gets at most {attempts} attempts.")),
        number("retry_percent")
            .filter(|_| !never_retries)
            .map(|percent| format!("Only {percent}% of calls may retry.")),
        time("min_delay_ms").map(|delay| format!("A retry waits at least {delay}.")),
        time("repeat_window_ms").map(|window| {
            let fate = if never_retries { "is refused unsent" } else { "counts as its retry" };
            format!("For {window} after a call gives up, an identical call {fate}.")
        }),
        number("max_concurrent").map(|most| format!("A client has at most {most} attempts in flight per pool; a call that finds no slot fails unsent.")),
    ];
    sentences.into_iter().flatten().collect()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), on_one_line)
}

/// Text from elsewhere, made safe for a terminal and a log.
pub fn on_one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || is_unprintable(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Controls, line separators, and the overrides that make text read in another order.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn check_reason(reason: &str) -> Result<(), Refused> {
    let one_line = reason.chars().count() <= 500 && !reason.contains(char::is_control);
    require(one_line, "the reason must be one line of at most 500 characters")
}

/// A line of the history.
pub fn with_reason(summary: String, reason: Option<&str>) -> Result<String, Refused> {
    match reason.filter(|reason| !reason.trim().is_empty()) {
        Some(reason) => check_reason(reason).map(|()| format!("{summary}: {reason}")),
        None => Ok(summary),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn table(value: Value) -> Table {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn every_condition_is_spelled_out() {
        let when = json!({
            "app": ["shop", "bank"], "version": ">=2.3, <2.4", "sdk_version": "<1", "platform": "ios",
            "partner": "acme\n\u{1b}", "host": "*.example.com", "path_prefix": "/pay", "method": ["GET", "PUT"],
            "operation": "checkout", "priority": "sheddable", "percent": 12.5,
        });
        assert_eq!(
            who(&table(when)),
            "every sheddable-priority GET or PUT call named checkout to *.example.com under /pay from the app \
             shop or bank, in versions >=2.3, <2.4, on ios, run by the partner acme, with Teto <1, \
             on 12.5% of those installs"
        );
        assert_eq!(who(&table(json!({ "platform": "web" }))), "every call from every app, on web");
    }

    #[test]
    fn shedding_says_whether_critical_calls_are_spared() {
        let limit = table(json!({ "shed_percent": 50 }));
        assert!(effects(&limit, &Table::new())[0].ends_with("are spared."));
        assert!(effects(&limit, &table(json!({ "priority": "critical" })))[0].ends_with("being sent."));
    }
}
