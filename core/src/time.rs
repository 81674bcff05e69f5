//! Dates as text, and durations as plain milliseconds.

use std::time::{Duration, UNIX_EPOCH};

pub(crate) const SECOND: u64 = 1000;
pub(crate) const MINUTE: u64 = 60 * SECOND;
pub(crate) const HOUR: u64 = 60 * MINUTE;
pub(crate) const DAY: u64 = 24 * HOUR;

/// Rounded up, so that a tiny timeout does not become none at all.
pub(crate) fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}

/// Unix milliseconds from any of HTTP's three date forms.
pub(crate) fn parse_http_date(text: &str) -> Option<u64> {
    httpdate::parse_http_date(text.trim()).ok()?.duration_since(UNIX_EPOCH).ok().map(millis)
}

/// Milliseconds from decimal seconds such as `2` or `1.5`, rounded up and saturating.
pub(crate) fn parse_seconds(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.len() + fraction.len() == 0 || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit())
    {
        return None;
    }
    let digits = whole.bytes().chain(fraction.bytes().chain(*b"000").take(3));
    let ms = digits.fold(0u64, |ms, digit| ms.saturating_mul(10).saturating_add(u64::from(digit - b'0')));
    Some(ms.saturating_add(u64::from(fraction.bytes().skip(3).any(|digit| digit != b'0'))))
}

/// Unix milliseconds from an RFC 3339 time. The zone is required: a guess would move a throttle by hours.
pub(crate) fn parse_rfc3339(text: &str) -> Option<u64> {
    let (date, time) = text.trim().split_once(['T', 't', ' '])?;
    let (clock, zone) = time.split_at(time.find(['Z', 'z', '+', '-'])?);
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
    let unix_minutes = days_since_epoch(date)? * 1440 + minutes(hour_minute)? - offset;
    Some(ms.saturating_add_signed(unix_minutes * MINUTE as i64))
}

fn field(text: &str, width: usize, most: i64) -> Option<i64> {
    let digits = text.len() == width && text.bytes().all(|b| b.is_ascii_digit());
    text.parse().ok().filter(|&value| digits && value <= most)
}

fn minutes(text: &str) -> Option<i64> {
    let (hour, minute) = text.split_once(':')?;
    Some(field(hour, 2, 23)? * 60 + field(minute, 2, 59)?)
}

fn days_since_epoch(date: &str) -> Option<i64> {
    let (year, month_day) = date.split_once('-')?;
    let (month, day) = month_day.split_once('-')?;
    let year = field(year, 4, 9999)?;
    let leap_years_through = |year: i64| year / 4 - year / 100 + year / 400;
    let leap_day = leap_years_through(year) - leap_years_through(year - 1);
    let lengths = [31, 28 + leap_day, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let months_before = usize::try_from(field(month, 2, 12)? - 1).ok()?;
    let day = field(day, 2, *lengths.get(months_before)?).filter(|&day| day > 0)?;
    let before_year = (year - 1970) * 365 + leap_years_through(year - 1) - leap_years_through(1969);
    Some(before_year + lengths.iter().take(months_before).sum::<i64>() + day - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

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
