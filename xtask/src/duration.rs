//! Durations on the command line.

/// Reads a whole number with its unit, such as `90s`, `5m` or `2h`.
pub fn seconds(text: &str) -> Option<u32> {
    let in_unit = |(unit, seconds)| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(seconds);
    [('s', 1), ('m', 60), ('h', 3600)].into_iter().find_map(in_unit)
}
