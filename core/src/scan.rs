//! Cutting text at ASCII marks, and adding to it. `str`'s own methods do the same, but each use of one is compiled
//! afresh, which adds up in a browser's download.

pub(crate) trait Scan {
    /// What comes before and after the first of `marks`.
    fn cut(&self, marks: &[u8]) -> Option<(&str, &str)>;

    /// The same, for the last.
    fn cut_last(&self, marks: &[u8]) -> Option<(&str, &str)>;

    /// All that comes before the first of `marks`, if there is one.
    fn up_to(&self, marks: &[u8]) -> &str;

    fn has_any(&self, marks: &[u8]) -> bool;

    /// What lies between the `marks`.
    fn pieces(&self, marks: &'static [u8]) -> Pieces<'_>;
}

impl Scan for str {
    #[inline(never)]
    fn cut(&self, marks: &[u8]) -> Option<(&str, &str)> {
        around(self, self.bytes().position(|byte| is_among(marks, byte))?)
    }

    #[inline(never)]
    fn cut_last(&self, marks: &[u8]) -> Option<(&str, &str)> {
        around(self, self.bytes().rposition(|byte| is_among(marks, byte))?)
    }

    fn up_to(&self, marks: &[u8]) -> &str {
        self.cut(marks).map_or(self, |(before, _)| before)
    }

    fn has_any(&self, marks: &[u8]) -> bool {
        self.cut(marks).is_some()
    }

    fn pieces(&self, marks: &'static [u8]) -> Pieces<'_> {
        Pieces { rest: Some(self), marks }
    }
}

#[expect(clippy::manual_contains, reason = "`contains` is slower for a few marks, and longer")]
pub(crate) fn is_among(marks: &[u8], byte: u8) -> bool {
    marks.iter().any(|&mark| mark == byte)
}

/// As `write!` does, in a tenth of the time.
pub(crate) fn push_number(text: &mut String, number: u64) {
    if number >= 10 {
        push_number(text, number / 10);
    }
    text.push(char::from(b'0' + (number % 10) as u8));
}

fn around(text: &str, at: usize) -> Option<(&str, &str)> {
    Some((text.get(..at)?, text.get(at + 1..)?))
}

pub(crate) struct Pieces<'a> {
    rest: Option<&'a str>,
    marks: &'static [u8],
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    #[inline(never)]
    fn next(&mut self) -> Option<&'a str> {
        let text = self.rest?;
        let cut = text.cut(self.marks);
        self.rest = cut.map(|(_, after)| after);
        Some(cut.map_or(text, |(before, _)| before))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_str() {
        for text in ["", ",", "pão", "a,b;c", ";ã,,🍞;"] {
            assert_eq!(text.cut(b",;"), text.split_once([',', ';']));
            assert_eq!(text.cut_last(b",;"), text.rsplit_once([',', ';']));
            assert_eq!(Some(text.up_to(b",")), text.split(',').next());
            assert!(text.pieces(b",;").eq(text.split([',', ';'])), "{text}");
        }
    }
}
