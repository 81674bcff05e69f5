//! Ignoring letter case in the Latin, Greek, Cyrillic and Armenian alphabets, without Unicode's 11 KB table.

/// The first and last of a run of capitals, and how far on their small letters are. Where that is 1, capitals
/// and small letters take turns.
const CAPITALS: [(u16, u16, u16); 24] = [
    (0x41, 0x5a, 32),
    (0xc0, 0xd6, 32),
    (0xd8, 0xde, 32),
    (0x100, 0x12e, 1),
    (0x132, 0x136, 1),
    (0x139, 0x147, 1),
    (0x14a, 0x176, 1),
    (0x179, 0x17d, 1),
    (0x1a0, 0x1a4, 1),
    (0x1af, 0x1af, 1),
    (0x1f8, 0x21e, 1),
    (0x386, 0x386, 38),
    (0x388, 0x38a, 37),
    (0x38c, 0x38c, 64),
    (0x38e, 0x38f, 63),
    (0x391, 0x3a1, 32),
    (0x3a3, 0x3ab, 32),
    (0x400, 0x40f, 80),
    (0x410, 0x42f, 32),
    (0x48a, 0x4be, 1),
    (0x4d0, 0x52e, 1),
    (0x531, 0x556, 48),
    (0x1e00, 0x1e94, 1),
    (0x1ea0, 0x1efe, 1),
];

pub(crate) fn same_letters(one: &str, other: &str) -> bool {
    if one == other {
        return true;
    }
    if one.is_ascii() {
        return one.eq_ignore_ascii_case(other);
    }
    let mut others = other.chars();
    one.chars().all(|c| others.next().map(small) == Some(small(c))) && others.next().is_none()
}

fn small(c: char) -> u32 {
    let code = u32::from(c);
    let distance = CAPITALS.iter().find_map(|&(first, last, distance)| {
        let place = code.checked_sub(first.into()).filter(|_| code <= last.into())?;
        (distance != 1 || place % 2 == 0).then_some(distance)
    });
    code + u32::from(distance.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_letter_that_is_changed_is_changed_as_unicode_says() {
        for c in ('\0'..='\u{2000}').filter(|&c| small(c) != u32::from(c)) {
            assert_eq!(c.to_lowercase().map(u32::from).collect::<Vec<_>>(), [small(c)], "{c}");
        }
    }

    #[test]
    fn names_match_in_either_case() {
        for name in ["pão-de-açúcar", "żółć-știri", "được", "αγορά", "покупка-ґ", "գնում", "支払い"]
        {
            assert!(same_letters(name, &name.to_uppercase()), "{name}");
            assert!(!same_letters(name, &format!("{name}s")) && !same_letters(&format!("{name}s"), name));
        }
    }
}
