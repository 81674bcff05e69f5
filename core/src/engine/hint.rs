//! `Retry-After`, as servers and proxies really send it.

use super::Answer;
use crate::time::{parse_http_date, parse_seconds};

/// The longest wait that the header asks for. `unix_ms` stands in for a missing `Date`.
pub(super) fn retry_after_ms(answer: &Answer<'_>, unix_ms: u64) -> Option<u64> {
    let header = (answer.headers)("retry-after")?;
    let sent_at = response_date(answer).unwrap_or(unix_ms);
    let seconds = header.split(',').filter_map(|value| parse_seconds(value.trim()));
    seconds.chain(dates(&header).map(|date| date.saturating_sub(sent_at))).max().filter(|&ms| ms > 0)
}

pub(super) fn response_date(answer: &Answer<'_>) -> Option<u64> {
    dates(&(answer.headers)("date")?).max()
}

/// Commas part the values and also follow the weekday in a date, so each piece is tried with the next too.
fn dates(header: &str) -> impl Iterator<Item = u64> {
    let following = header.split(',').skip(1).chain([""]);
    header.split(',').zip(following).filter_map(|(piece, next)| {
        parse_http_date(piece).or_else(|| parse_http_date(&[piece, next].join(",")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fri, 25 Dec 2026 04:00:00 GMT
    const NOW: u64 = 1_798_171_200_000;

    fn hint(retry_after: &str, date: Option<&str>) -> Option<u64> {
        let headers = |name: &str| if name == "date" { date } else { Some(retry_after) }.map(str::to_owned);
        retry_after_ms(&Answer::new(503, &headers, b""), NOW)
    }

    #[test]
    fn seconds_round_up_and_saturate() {
        for (text, ms) in
            [("2", 2000), (" 1.5 ", 1500), (".25", 250), ("0.0001", 1), (&"9".repeat(40), u64::MAX)]
        {
            assert_eq!(hint(text, None), Some(ms), "{text}");
        }
    }

    #[test]
    fn all_three_date_forms_are_read() {
        for text in
            ["Fri, 25 Dec 2026 04:00:07 GMT", "Friday, 25-Dec-26 04:00:07 GMT", "Fri Dec 25 04:00:07 2026"]
        {
            assert_eq!(hint(text, None), Some(7000), "{text}");
        }
    }

    #[test]
    fn a_date_is_measured_by_the_servers_own_clock() {
        assert_eq!(hint("Fri, 25 Dec 2026 01:00:07 GMT", Some("Fri, 25 Dec 2026 01:00:00 GMT")), Some(7000));
    }

    #[test]
    fn the_largest_of_several_counts() {
        assert_eq!(hint("3, Fri, 25 Dec 2026 04:00:07 GMT, soon, 5", None), Some(7000));
        assert_eq!(hint("Fri, 25 Dec 2026 04:00:07 GMT,9", None), Some(9000));
    }

    #[test]
    fn zero_negative_past_and_nonsense_are_no_hint() {
        for text in ["0", "0.0", "-5", "", ".", "1e3", "NaN", "inf", "1.2.3", "Fri, 25 Dec 2026 03:00:00 GMT"]
        {
            assert_eq!(hint(text, None), None, "{text}");
        }
    }
}
