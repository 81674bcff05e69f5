//! Dates as text, and durations as plain milliseconds.

use std::time::Duration;

use crate::scan::Scan;

pub(crate) const SECOND: u64 = 1000;
pub(crate) const MINUTE: u64 = 60 * SECOND;
pub(crate) const HOUR: u64 = 60 * MINUTE;
pub(crate) const DAY: u64 = 24 * HOUR;

/// Rounded up, so that a tiny timeout does not become none at all.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration
        .as_secs()
        .saturating_mul(SECOND)
        .saturating_add(duration.subsec_nanos().div_ceil(1_000_000).into())
}

/// Unix milliseconds from any of HTTP's three date forms.
pub(crate) fn parse_http_date(text: &str) -> Option<u64> {
    let mut words = text.pieces(b" ,-").filter(|word| !word.is_empty());
    let [weekday, first, second, third, fourth, zone, more] =
        [(); 7].map(|()| words.next().unwrap_or_default());
    let (day, month, year, clock) = match (zone, more) {
        ("GMT", "") => (first, second, third, fourth),
        ("", _) => (second, first, fourth, third),
        _ => return None,
    };
    let month =
        b"JanFebMarAprMayJunJulAugSepOctNovDec".chunks(3).position(|name| name == month.as_bytes())?;
    let year = match field(year, 2, 99) {
        Some(short) => short + if short < 70 { 2000 } else { 1900 },
        None => field(year, 4, 9999)?,
    };
    let days = days_since_epoch(year, month as i64 + 1, field(day, day.len(), 31)?)?;
    let (hour_minute, seconds) = clock.cut_last(b":")?;
    let unix_seconds = (days * 1440 + minutes(hour_minute)?) * 60 + field(seconds, 2, 60)?;
    let has_weekday = weekday.bytes().all(|byte| byte.is_ascii_alphabetic());
    u64::try_from(unix_seconds * 1000).ok().filter(|_| has_weekday)
}

/// Milliseconds from decimal seconds such as `2` or `1.5`, rounded up and saturating.
pub(crate) fn parse_seconds(text: &str) -> Option<u64> {
    let (whole, fraction) = text.cut(b".").unwrap_or((text, ""));
    let (mut ms, mut beyond) = (0u64, 0);
    for place in 0..whole.len() + fraction.len().max(3) {
        let byte = text.as_bytes().get(place + usize::from(place >= whole.len()));
        let digit = byte.map_or(Some(0), |&byte| char::from(byte).to_digit(10))?;
        if place < whole.len() + 3 {
            ms = ms.saturating_mul(10).saturating_add(digit.into());
        } else {
            beyond |= digit;
        }
    }
    (whole.len() + fraction.len() > 0).then_some(ms.saturating_add(beyond.min(1).into()))
}

/// Unix milliseconds from an RFC 3339 time. The zone is required: a guess would move a throttle by hours.
pub(crate) fn parse_rfc3339(text: &str) -> Option<u64> {
    let (date, time) = text.trim().cut(b"Tt ")?;
    let (clock, zone) = time.split_at_checked(time.up_to(b"Zz+-").len())?;
    let (hour_minute, seconds) = clock.split_at_checked(5)?;
    let ms = match seconds {
        "" => 0,
        _ => parse_seconds(seconds.strip_prefix(':')?).filter(|&ms| ms <= 61 * SECOND)?,
    };
    let offset = match zone.split_at_checked(1)? {
        ("Z" | "z", "") => 0,
        ("+", offset) => minutes(offset)?,
        ("-", offset) => -minutes(offset)?,
        _ => return None,
    };
    let (year, month_day) = date.cut(b"-")?;
    let (month, day) = month_day.cut(b"-")?;
    let days = days_since_epoch(field(year, 4, 9999)?, field(month, 2, 12)?, field(day, 2, 31)?)?;
    let unix_minutes = days * 1440 + minutes(hour_minute)? - offset;
    Some(ms.saturating_add_signed(unix_minutes * MINUTE as i64))
}

fn field(text: &str, width: usize, most: i64) -> Option<i64> {
    let value = i64::try_from(text.parse::<u64>().ok()?).ok()?;
    (text.len() == width && !text.starts_with('+') && value <= most).then_some(value)
}

fn minutes(text: &str) -> Option<i64> {
    let (hour, minute) = text.cut(b":")?;
    Some(field(hour, 2, 23)? * 60 + field(minute, 2, 59)?)
}

fn days_since_epoch(year: i64, month: i64, day: i64) -> Option<i64> {
    let leap_years_through = |year: i64| year / 4 - year / 100 + year / 400;
    let leap_day = leap_years_through(year) - leap_years_through(year - 1);
    let length = |month| match month {
        2 => 28 + leap_day,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    };
    let before_year = (year - 1970) * 365 + leap_years_through(year - 1) - leap_years_through(1969);
    (month > 0 && (1..=length(month)).contains(&day))
        .then(|| before_year + (1..month).map(length).sum::<i64>() + day - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn http_dates_agree_with_the_httpdate_crate() {
        for seconds in (0..8_000_000_000).step_by(1_000_003) {
            let text = httpdate::fmt_http_date(std::time::UNIX_EPOCH + Duration::from_secs(seconds));
            assert_eq!(parse_http_date(&text), Some(seconds * 1000), "{text}");
        }
        for text in ["Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"] {
            assert_eq!(parse_http_date(text), Some(784_111_777_000), "{text}");
        }
        for text in [
            "",
            "Sun, 31 Nov 1994 08:49:37 GMT",
            "Sun, 06 Nov 1994 08:49:37 PST",
            "Sun, 06 Nov 1994 08:49:37 GMT+1",
            "Sun, 06 Nov 1994 08:49:37",
            "Sun, 06 Nov 1994 24:49:37 GMT",
            "Sun, 06 Nov 1969 08:49:37 GMT",
            "7, 06 Nov 1994 08:49:37 GMT",
        ] {
            assert_eq!(parse_http_date(text), None, "{text}");
        }
    }

    #[test]
    fn rfc3339_is_read_with_its_zone() {
        for (text, unix_ms) in [
            ("1970-01-01T00:00:00Z", 0),
            ("1969-12-31T00:00:00Z", 0),
            ("2000-03-01T00:00:00Z", 951_868_800_000),
            ("2024-02-29t23:59:59.25z", 1_709_251_199_250),
            ("2026-12-25T04:00:00Z", 1_798_171_200_000),
            ("2026-12-25 01:00-03:00", 1_798_171_200_000),
            ("2026-12-25T09:30:00+05:30", 1_798_171_200_000),
        ] {
            assert_eq!(parse_rfc3339(text), Some(unix_ms), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_zone_or_off_the_calendar_is_unreadable() {
        for text in [
            "2026-12-25",
            "2026-12-25T04:00:00",
            "2026-02-29T00:00:00Z",
            "2026-00-01T00:00:00Z",
            "2026-12-25T24:00Z",
        ] {
            assert_eq!(parse_rfc3339(text), None, "{text}");
        }
    }
}
