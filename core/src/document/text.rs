//! Files edited by hand arrive in whatever encoding the editor chose.

use super::DocumentError;
use crate::scan::Scan;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and drops the mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, DocumentError> {
    let mut text = String::with_capacity(bytes.len());
    let whole = match bytes {
        // Without a mark, UTF-16 shows in the zero half of its first character, which is ASCII.
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => push_utf16(bytes, u16::from_le_bytes, &mut text),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => push_utf16(bytes, u16::from_be_bytes, &mut text),
        _ => {
            text.extend(bytes.utf8_chunks().next().map(|chunk| chunk.valid()));
            text.len() == bytes.len()
        }
    };
    // Zeros are UTF-32, or what a crash left of a file.
    match text.cut(b"\0") {
        None if whole => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        split => {
            let readable = split.map_or(text.as_str(), |(before, _)| before);
            Err(DocumentError::Encoding { line: readable.pieces(b"\n").count() })
        }
    }
}

/// Returns whether all of `bytes` was valid.
fn push_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, text: &mut String) -> bool {
    let (pairs, odd_byte) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().copied().map(unit)).all(|c| c.map(|c| text.push(c)).is_ok())
        && odd_byte.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "# pão 🍞\r\nschema = 1";
        for saved in [text.to_owned(), format!("\u{feff}{text}")] {
            let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
            for bytes in [saved.as_bytes(), &little, &big] {
                assert_eq!(decode_text(bytes).unwrap(), text);
            }
        }
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        assert_eq!(decode_text(b"schema = 1\n# p\xe3o\n"), Err(DocumentError::Encoding { line: 2 }));
        assert_eq!(decode_text(b"\xff\xfe\0\0a\0\0\0"), Err(DocumentError::Encoding { line: 1 }));
    }
}
