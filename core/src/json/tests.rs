use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::*;

const SAMPLE: &str = r#" {"a": [1, -0, 2.50, -3e2, 4E-2, 0.2, 18446744073709551615, 123456789012345678901234],
    "b\n": {"": null, "t": true, "f": false, "t": []}, "text": "pão \u00e3 \ud83c\udf5e \"\\\/\b\f\n\r\t", "c": {}} "#;

fn same(ours: &Value, theirs: &serde_json::Value) -> bool {
    use serde_json::Value as Theirs;
    match (ours, theirs) {
        (Value::Null, Theirs::Null) => true,
        (Value::Bool(ours), Theirs::Bool(theirs)) => ours == theirs,
        (Value::Text(ours), Theirs::String(theirs)) => ours == theirs,
        (Value::Number(ours, exact), Theirs::Number(theirs)) => {
            (ours - theirs.as_f64().unwrap()).abs() <= ours.abs() * 1e-14 + 1e-322
                && theirs.as_u64().is_none_or(|whole| *exact == Some(whole))
        }
        (Value::List(ours), Theirs::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| same(ours, theirs))
        }
        (Value::Table(fields), Theirs::Object(theirs)) => {
            fields.iter().all(|(name, _)| theirs.contains_key(name))
                && theirs.iter().all(|(name, theirs)| same(ours.get(name), theirs))
        }
        _ => false,
    }
}

#[test]
fn damaged_json_is_read_or_refused_as_serde_json_would() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let pieces = b"{}[]\",:\\ \n-+.eE0123456789utfnd\0";
    let mut read = 0;
    for round in 0..30_000 {
        let mut json = SAMPLE.as_bytes().to_vec();
        for _ in 0..round % 4 {
            let (at, piece) =
                (random.random_range(0..json.len()), pieces[random.random_range(0..pieces.len())]);
            match random.random_range(0..3) {
                0 => json[at] = piece,
                1 => json.insert(at, piece),
                _ => drop(json.remove(at)),
            }
        }
        let (ours, text) = (parse(&json), String::from_utf8_lossy(&json));
        // Skipping checks the grammar alone, which is all that we do.
        let well_formed = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(ours.is_ok(), well_formed, "{text}");
        if let (Ok(ours), Ok(theirs)) = (ours, serde_json::from_str(&text)) {
            assert!(same(&ours, &theirs), "{text}");
            read += 1;
        }
    }
    assert!(read > 10_000);
}

#[test]
fn everyday_fractions_are_exact() {
    for thousandths in 0..100_000 {
        let text = format!("{}.{:03}", thousandths / 1000, thousandths % 1000);
        assert_eq!(parse(text.as_bytes()).unwrap().as_f64(), text.parse().ok());
    }
}

#[test]
fn what_cannot_be_held_becomes_the_nearest_that_can() {
    let number = |text: &str| parse(text.as_bytes()).unwrap().as_f64().unwrap();
    assert_eq!(
        [number("1e999"), number("-1e99999999999999999999"), number("0e999")],
        [f64::MAX, f64::MIN, 0.0]
    );
    assert_eq!([number("1e-999"), number("-9e-670703")], [0.0, 0.0]);
    assert!((number("12345678901234567890e-330") / 1.234_567_890_123e-311 - 1.0).abs() < 1e-9);
    assert_eq!(parse(b"\"\\ud800\\u0041 n\xe3o\"").unwrap().as_str(), Some("\u{fffd}A n\u{fffd}o"));
}

#[test]
fn a_text_that_was_cut_anywhere_says_so() {
    let json = SAMPLE.trim_end().as_bytes();
    for length in 0..json.len() {
        assert!(parse(&json[..length]).unwrap_err().cut_short, "{length}");
    }
}

#[test]
fn an_error_says_where() {
    let error = |json: &str| parse(json.as_bytes()).unwrap_err().to_string();
    assert_eq!(error("{\n  \"a\": 1,\n}"), "expected text in double quotes at line 3 column 1");
    assert_eq!(error("[1"), "expected `,` or `]` at line 1 column 3, where the text ends");
    assert_eq!(error(&"[".repeat(100_000)), "expected less nesting at line 1 column 129");
}

#[test]
fn serde_json_reads_back_what_was_written() {
    let text: String = ('\0'..='\u{ff}').chain(['\u{2028}', '🍞']).collect();
    let written = object(&[
        (&text, &text),
        ("lists", &vec![vec![1, u64::MAX], vec![]]),
        ("empty", &object(&[])),
        ("absent", &None::<bool>),
        ("offset", &Some(i64::MIN)),
        ("flag", &true),
    ]);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&super::text(&written)).unwrap(),
        json!({&text: text, "lists": [[1, u64::MAX], []], "empty": {}, "absent": null, "offset": i64::MIN, "flag": true})
    );
}

#[test]
fn a_decimal_is_as_short_as_it_can_be() {
    for (number, text) in [
        (0.0, "0"),
        (100.0, "100"),
        (0.2, "0.2"),
        (0.1 + 0.2, "0.3"),
        (-12.05, "-12.05"),
        (0.001, "0.001"),
        (0.123_456_789_012, "0.123456789012"),
        (2.0 - 1e-15, "2"),
        (1e9 + 0.5, "1000000000.5"),
        (f64::MAX, "18446744073709551615"),
    ] {
        assert_eq!(decimal(number), text);
    }
}
