//! The engine's JSON against serde_json. The `document` target compares whole tables.

use serde::de::IgnoredAny;
use serde_json::Value;
use teto::engine::{Request, Settings};
use teto::{CallOptions, Policy};

use crate::host::{API, NOW, engine, explain, serve, settings, text};

pub fn check(input: &[u8]) {
    let json = text(input);
    assert_eq!(serde_json::from_str::<String>(&teto::json::text(&json)).unwrap(), json);

    let mistake = Policy::from_json(&json).err().map(|error| error.to_string()).unwrap_or_default();
    if mistake.starts_with("`policy` is not JSON: expected less nesting") {
        return assert!(json.matches(['[', '{']).count() >= 128);
    }
    // Skipping checks the grammar alone, which is all that the engine does.
    let grammar = serde_json::from_str::<IgnoredAny>(json.strip_prefix('\u{feff}').unwrap_or(&json));
    assert_eq!(mistake.starts_with("`policy` is not JSON"), grammar.is_err(), "{mistake}");

    match serde_json::from_str(&json) {
        Ok(Value::String(theirs)) => assert_eq!(as_text(&json), theirs),
        Ok(Value::Number(theirs)) => {
            if let Some(whole) = theirs.as_u64() {
                assert_eq!(as_whole(&json), Some(whole));
            }
            if let Some(theirs) = theirs.as_f64().filter(|number| (0.0..1e8).contains(number)) {
                assert!((as_fraction(&json) - theirs).abs() <= theirs * 1e-12 + 1e-12);
            }
        }
        _ => {}
    }
}

fn as_text(json: &str) -> String {
    let options = CallOptions::from_json(&format!(r#"{{"operation":{json}}}"#)).unwrap();
    let call = engine(settings()).begin(&Request::new("GET", API, &|_| None), options, NOW).unwrap();
    call.info().operation().unwrap().to_owned()
}

fn as_whole(json: &str) -> Option<u64> {
    let client = engine(settings());
    serve(&client, format!(r#"{{"schema":1,"revision":{json}}}"#).as_bytes());
    client.status(NOW).revision
}

fn as_fraction(json: &str) -> f64 {
    let mut settings = Settings::new("shop", "1");
    settings.policy = Policy::from_json(&format!(r#"{{"budget":{{"reserve":{json}}}}}"#)).unwrap();
    explain(&engine(settings)).get("budget.reserve").unwrap().value.parse().unwrap()
}
