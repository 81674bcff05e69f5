//! The little that the engine needs from a URL. A full parser would cost a browser more than the engine does.

use std::fmt::Write;
use std::net::Ipv4Addr;

use crate::scan::{Scan, is_among};

/// Where a request goes. It holds no credentials, query or fragment, so it is safe to log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    /// Lower case, without a default port.
    pub(crate) origin: String,
    /// As [`normal_host`] gives it.
    pub(crate) host: String,
    pub(crate) path: String,
}

impl Location {
    /// Reads an absolute `http` or `https` URL.
    pub(crate) fn parse(url: &str) -> Option<Self> {
        let (scheme, rest) = split_scheme(url.trim())?;
        let (scheme, default_port) =
            [("http", 80), ("https", 443)].into_iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme))?;
        let rest = rest.up_to(b"?#");
        // Transports end the authority at a backslash too, and we must see the host that they see.
        let (authority, path) = rest.split_at_checked(rest.up_to(b"/\\").len())?;
        let address = authority.pieces(b"@").last()?;
        let (host, port) = match address.cut_last(b":") {
            Some((host, "")) => (host, default_port),
            Some((host, port)) if !port.ends_with(']') => {
                (host, u16::try_from(port.parse::<u64>().ok()?).ok()?)
            }
            _ => (address, default_port),
        };
        let host = normal_host(host)?;
        let (open, close) = if host.has_any(b":") { ("[", "]") } else { ("", "") };
        let mut origin = format!("{scheme}://{open}{host}{close}");
        if port != default_port {
            let _ = write!(origin, ":{port}");
        }
        Some(Self { origin, host, path: if path.is_empty() { "/" } else { path }.to_owned() })
    }

    pub(crate) fn is_loopback(&self) -> bool {
        matches!(self.host.as_str(), "localhost" | "::1")
            || self.host.parse().is_ok_and(|address: Ipv4Addr| address.is_loopback())
    }

    pub(crate) fn is_https(&self) -> bool {
        self.origin.starts_with("https:")
    }
}

/// What comes before and after `://`. Searching for a string would bring in a kilobyte of code.
pub(crate) fn split_scheme(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_at_checked(url.as_bytes().windows(3).position(|mark| mark == b"://")?)?;
    Some((scheme, rest.get(3..)?))
}

/// A host in lower case, without IPv6 brackets or a final dot. `None` if it has a port, a path or a
/// character that no transport would send.
pub(crate) fn normal_host(host: &str) -> Option<String> {
    let host = host.trim_start_matches('[').trim_end_matches([']', '.']);
    let ipv6 = host.pieces(b":").count() > 2;
    let allowed =
        |byte: u8| byte.is_ascii_graphic() && !is_among(b"/\\?#@[]", byte) && (ipv6 || byte != b':');
    (!host.is_empty() && host.bytes().all(allowed)).then(|| host.to_ascii_lowercase())
}

/// A transport's message, with the query and the credentials taken out of any URL that it quotes.
pub(crate) fn without_secrets(message: &str) -> String {
    let mut clean = String::new();
    for word in message.pieces(b" ") {
        if !clean.is_empty() {
            clean.push(' ');
        }
        let mut kept = word.up_to(b"?");
        if let Some((scheme, rest)) = split_scheme(kept) {
            let _ = write!(clean, "{scheme}://");
            kept = rest.pieces(b"@").last().unwrap_or(rest);
        }
        clean.push_str(kept);
    }
    clean
}

/// Whether `path` begins with the whole segments of `prefix`, however either is percent-encoded.
pub(crate) fn has_path_prefix(path: &str, prefix: &str) -> bool {
    let mut segments = path.pieces(b"/");
    segments.next();
    let prefix = prefix.trim_matches('/');
    prefix.is_empty()
        || prefix
            .pieces(b"/")
            .all(|wanted| segments.next().is_some_and(|found| decoded(found).eq(decoded(wanted))))
}

fn decoded(text: &str) -> impl Iterator<Item = u8> {
    let hex = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let mut rest = text.as_bytes();
    std::iter::from_fn(move || {
        if let [b'%', high, low, after @ ..] = rest
            && let (Some(high), Some(low)) = (hex(*high), hex(*low))
        {
            rest = after;
            return Some(high << 4 | low);
        }
        rest.split_off_first().copied()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling_and_no_secrets() {
        for (url, origin, path) in [
            ("HTTPS://user:p@ss@API.Example.com.:443/A/b?token=1#x", "https://api.example.com", "/A/b"),
            ("http://example.com:8080?next=/x", "http://example.com:8080", "/"),
            ("http://[::1]:7070/", "http://[::1]:7070", "/"),
            ("http://[::1]", "http://[::1]", "/"),
        ] {
            let location = Location::parse(url).unwrap();
            assert_eq!((location.origin.as_str(), location.path.as_str()), (origin, path));
        }
        for url in ["", "example.com", "ftp://x", "http://", "http://x:99999", "http://a b", "http://pão.br"]
        {
            assert_eq!(Location::parse(url), None, "{url}");
        }
    }

    #[test]
    fn a_message_loses_the_secrets_of_the_urls_in_it() {
        assert_eq!(
            without_secrets("GET https://me:p@ss@example.com/a?key=1 failed at /b?key=2 again"),
            "GET https://example.com/a failed at /b again"
        );
    }

    #[test]
    fn lookalikes_are_not_loopback() {
        let loopback = |url| Location::parse(url).unwrap().is_loopback();
        assert!(["http://localhost:1", "http://127.0.0.9", "http://[::1]"].into_iter().all(loopback));
        let others = [
            "http://127.0.0.1.example.com",
            "http://localhost@example.com",
            "http://example.com\\@localhost",
            "http://example.com#@localhost",
        ];
        assert!(!others.into_iter().any(loopback));
    }

    #[test]
    fn a_prefix_matches_whole_segments() {
        for (path, prefix, matches) in [
            ("/pay", "/pay", true),
            ("/pay/1", "/pay/", true),
            ("/pay/1", "pay", true),
            ("/anything", "/", true),
            ("/p%c3%a3o/1", "/pão", true),
            ("/payroll", "/pay", false),
            ("/Pay", "/pay", false),
            ("/pay", "/pay/1", false),
            ("/pay%2F1", "/pay", false),
        ] {
            assert_eq!(has_path_prefix(path, prefix), matches, "{path} {prefix}");
        }
    }
}
