//! From bytes on the wire to a checked document: plain JSON, or a compact JWS signed with Ed25519.

use ed25519_dalek::{Signature, VerifyingKey};

use super::{Document, DocumentError, Finding, MAX_BYTES, decode_text};
use crate::json::{Value, parse};
use crate::scan::Scan;

/// Base64 makes the signed form a third larger than its JSON. The rest is for the header and signature.
pub(crate) const MAX_WIRE_BYTES: usize = MAX_BYTES / 3 * 4 + 4096;

#[derive(Debug)]
pub(crate) struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let bytes = base64url(text.trim())?.try_into().ok()?;
        VerifyingKey::from_bytes(&bytes).ok().filter(|key| !key.is_weak()).map(Self)
    }
}

#[derive(Debug)]
pub(crate) struct Opened {
    pub(crate) document: Document,
    /// What was ignored or clamped.
    pub(crate) findings: Vec<Finding>,
    /// As it arrived, signature and all, to be stored and checked again.
    pub(crate) text: String,
    pub(crate) signed: bool,
}

/// With no `keys`, either form is read and nothing is verified.
pub(crate) fn open(bytes: &[u8], keys: &[PublicKey]) -> Result<Opened, DocumentError> {
    if bytes.len() > MAX_WIRE_BYTES {
        return Err(DocumentError::TooLarge);
    }
    let whole_text = decode_text(bytes)?;
    let text = whole_text.trim();
    let jws = Jws::split(text);
    let value = match &jws {
        Some(jws) if keys.is_empty() || jws.is_signed_by(keys) => json(&jws.payload)?,
        Some(_) => return Err(DocumentError::BadSignature),
        None => json(text.as_bytes())?,
    };
    let signed = jws.is_some();
    if !signed && !keys.is_empty() {
        return Err(DocumentError::Unsigned);
    }
    let (document, findings) = Document::read(&value);
    match findings.iter().find(|finding| finding.problem.refuses_document()) {
        Some(finding) => Err(DocumentError::Invalid(finding.to_string())),
        None => Ok(Opened { document, findings, text: text.to_owned(), signed }),
    }
}

fn json(bytes: &[u8]) -> Result<Value, DocumentError> {
    if bytes.len() > MAX_BYTES {
        return Err(DocumentError::TooLarge);
    }
    parse(bytes).map_err(|error| DocumentError::Syntax(error.to_string()))
}

fn base64url(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut bits, mut count) = (Vec::new(), 0u32, 0);
    for letter in text.trim_end_matches('=').bytes() {
        let sextet = match letter {
            b'A'..=b'Z' => letter - b'A',
            b'a'..=b'z' => letter - b'a' + 26,
            b'0'..=b'9' => letter - b'0' + 52,
            b'-' => 62,
            b'_' => 63,
            _ => return None,
        };
        (bits, count) = (bits << 6 | u32::from(sextet), count + 6);
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    // Spare bits must be zeros, so that a signature has one spelling.
    (count < 6 && bits.trailing_zeros() >= count).then_some(bytes)
}

struct Jws<'a> {
    signed_part: &'a str,
    header: Value,
    payload: Vec<u8>,
    signature: Vec<u8>,
}

impl<'a> Jws<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (signed_part, signature) = text.cut_last(b".")?;
        let (header, payload) = signed_part.cut(b".")?;
        let header = json(&base64url(header)?).ok()?;
        Some(Self { signed_part, header, payload: base64url(payload)?, signature: base64url(signature)? })
    }

    fn is_signed_by(&self, keys: &[PublicKey]) -> bool {
        let algorithm = self.header.get("alg").as_str();
        // `crit` lists extensions that a reader must understand, and we know none. Null is not absent here.
        let has_crit = self.header.as_table().unwrap_or_default().iter().any(|(name, _)| name == "crit");
        let understood = matches!(algorithm, Some("EdDSA" | "Ed25519")) && !has_crit;
        understood
            && Signature::from_slice(&self.signature).is_ok_and(|signature| {
                keys.iter().any(|key| key.0.verify_strict(self.signed_part.as_bytes(), &signature).is_ok())
            })
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::URL_SAFE_NO_PAD;

    use super::*;

    #[test]
    fn base64url_agrees_with_the_base64_crate() {
        let every_byte: Vec<u8> = (0..=255).collect();
        for length in 0..=256 {
            let text = URL_SAFE_NO_PAD.encode(&every_byte[..length]);
            for text in ["", "A", "B", "g", "+", " ", "é", "=A"].map(|more| format!("{text}{more}")) {
                assert_eq!(base64url(&text), URL_SAFE_NO_PAD.decode(&text).ok(), "{text}");
            }
        }
    }
}
