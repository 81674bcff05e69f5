//! From what a caller wrote to a URL.

use std::borrow::Cow;
use std::sync::OnceLock;

use reqwest::Url;

use crate::SetupError;

pub(super) struct Urls {
    /// Without a final slash.
    base: Option<String>,
    /// The first origin called, which is the only one for most clients. Half of parsing a URL is its host.
    usual: OnceLock<Option<Url>>,
}

impl Urls {
    pub(super) fn new(base: Option<&str>) -> Result<Self, SetupError> {
        Ok(Self { base: base.map(checked_base).transpose()?, usual: OnceLock::new() })
    }

    pub(super) fn absolute<'a>(&self, url: &'a str) -> Cow<'a, str> {
        let is_absolute = || {
            url.split_once("://")
                .is_some_and(|(scheme, _)| ["http", "https"].iter().any(|s| s.eq_ignore_ascii_case(scheme)))
        };
        match &self.base {
            Some(base) if url.is_empty() || url.starts_with('?') => [base, url].concat().into(),
            Some(base) if !is_absolute() => [base, "/", url.trim_start_matches('/')].concat().into(),
            _ => url.into(),
        }
    }

    /// What `Url::parse` would give, where that can be had for less.
    pub(super) fn parse_quickly(&self, url: &str) -> Option<Url> {
        let root = || Url::parse(&Url::parse(url).ok()?.origin().ascii_serialization()).ok();
        let root = self.usual.get_or_init(root).as_ref()?;
        let path = url.strip_prefix(root.as_str().strip_suffix('/')?)?;
        // Anything else could read as the start of another host.
        let is_plain = matches!(path.as_bytes(), [b'/', next, ..] if next.is_ascii_alphanumeric());
        is_plain.then(|| root.join(path).ok())?
    }
}

fn checked_base(text: &str) -> Result<String, SetupError> {
    let url = Url::parse(text).ok();
    url.filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none()
    })
    .map(|url| url.as_str().trim_end_matches('/').to_owned())
    .ok_or_else(|| SetupError::new("base_url", "must be an absolute http or https URL with no query"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_parser() {
        let urls = Urls::new(None).unwrap();
        assert_eq!(urls.parse_quickly("https://me:secret@example.com:8443/a?b#c"), None);
        let pieces = ["", "/", "a", "\\", "..", "%2e", "?", "#", "@", ":", "\t", " ", "é", ".evil.test", "1"];
        let mut quick = 0;
        for number in 0..pieces.len().pow(4) {
            let piece = |nth| pieces[number / pieces.len().pow(nth) % pieces.len()];
            for start in ["", "/a"] {
                let url = format!("https://example.com:8443{start}{}", (0..4).map(piece).collect::<String>());
                if let Some(parsed) = urls.parse_quickly(&url) {
                    assert_eq!(Ok(parsed), Url::parse(&url), "{url:?}");
                    quick += 1;
                }
            }
        }
        assert!(quick > pieces.len().pow(4));
    }
}
