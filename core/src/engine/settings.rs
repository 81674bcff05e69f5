//! What the app says once, when it builds a client.

use std::fmt;
use std::time::Duration;

use super::digest;
use super::stamp::Stamp;
use crate::document::{INTERVAL_RANGE, PublicKey, STALE_AFTER_RANGE};
use crate::policy::field::Range;
use crate::policy::when::Install;
use crate::reader::Reader;
use crate::time::millis;
use crate::url::Location;
use crate::version::Version;
use crate::{Policy, Rule, SetupError};

/// Everything that an [`Engine`](super::Engine) is built from.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The app's name.
    pub app: String,
    /// The app's version.
    pub version: String,
    /// Default `rust`.
    pub platform: String,
    /// Who runs this copy, if it is a partner.
    pub partner: Option<String>,
    /// The app's own policy.
    pub policy: Policy,
    /// The app's own rules, in order.
    pub rules: Vec<Rule>,
    /// The only origins that are stamped and that the document governs. `None` means all.
    pub origins: Option<Vec<String>>,
    /// Where the config document is.
    pub config_url: Option<String>,
    /// Other places with the same document.
    pub mirror_urls: Vec<String>,
    /// If there are any, only a document that one of them signed is accepted.
    pub public_keys: Vec<String>,
    /// How often to poll, unless the document says. Default 60 s.
    pub refresh_interval: Duration,
    /// How old the last fetch must be before a failure causes another, unless the document says. Default 5 s.
    pub stale_after: Duration,
}

impl Settings {
    /// The defaults, with no remote config.
    pub fn new(app: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            app: app.into(),
            version: version.into(),
            platform: "rust".to_owned(),
            partner: None,
            policy: Policy::new(),
            rules: Vec::new(),
            origins: None,
            config_url: None,
            mirror_urls: Vec::new(),
            public_keys: Vec::new(),
            refresh_interval: Duration::from_secs(60),
            stale_after: Duration::from_secs(5),
        }
    }
}

// By hand, because a config URL may carry a token.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("app", &self.app)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

/// [`Settings`], checked and parsed.
pub(super) struct Setup {
    pub(super) install: Install,
    pub(super) stamp: Stamp,
    pub(super) policy: Policy,
    pub(super) rules: Vec<Rule>,
    origins: Option<Vec<String>>,
    /// The config URL, then its mirrors.
    pub(super) sources: Vec<ConfigSource>,
    pub(super) keys: Vec<PublicKey>,
    pub(super) interval_ms: u64,
    pub(super) stale_after_ms: u64,
}

pub(super) struct ConfigSource {
    pub(super) url: String,
    /// Stands for the URL in storage.
    pub(super) id: String,
}

pub(super) const NOT_A_URL: &str = "must be an absolute http or https URL with an ASCII host";

impl Setup {
    pub(super) fn check(settings: Settings) -> Result<Self, SetupError> {
        let Settings { app, version, platform, partner, policy, rules, .. } = settings;
        let names = [
            ("app", Some(&app)),
            ("version", Some(&version)),
            ("platform", Some(&platform)),
            ("partner", partner.as_ref()),
        ];
        for (field, name) in names {
            Reader::strictly(field, |reader| name.map(|name| reader.name(name)))?;
        }
        Reader::strictly("policy", |reader| policy.check(reader))?;
        for (index, rule) in rules.iter().enumerate() {
            Reader::strictly(&format!("rules[{index}].when"), |reader| rule.when.check(reader))?;
            Reader::strictly(&format!("rules[{index}].set"), |reader| rule.set.check(reader))?;
        }
        if settings.config_url.is_none() && !settings.mirror_urls.is_empty() {
            return Err(SetupError::new("mirror_url", "needs a `config_url` to be a mirror of"));
        }
        let keys = settings.public_keys.iter().map(|key| public_key(key)).collect::<Result<Vec<_>, _>>()?;
        let urls = settings.config_url.into_iter().map(|url| ("config_url", url));
        let urls = urls.chain(settings.mirror_urls.into_iter().map(|url| ("mirror_url", url)));
        let install = Install {
            app,
            platform,
            partner,
            version: Version::parse(&version),
            sdk_version: Version::parse(super::stamp::SDK_VERSION),
        };
        Ok(Self {
            stamp: Stamp::new(&install, &version),
            origins: settings
                .origins
                .map(|origins| origins.iter().map(|text| origin(text)).collect())
                .transpose()?,
            sources: urls.map(|(field, url)| source(field, url, &keys)).collect::<Result<_, _>>()?,
            interval_ms: timing("refresh.interval_ms", settings.refresh_interval, INTERVAL_RANGE)?,
            stale_after_ms: timing("refresh.stale_after_ms", settings.stale_after, STALE_AFTER_RANGE)?,
            install,
            policy,
            rules,
            keys,
        })
    }

    /// Whether calls to `location` are stamped and follow the document.
    pub(super) fn governs(&self, location: &Location) -> bool {
        self.origins.as_ref().is_none_or(|origins| origins.contains(&location.origin))
    }
}

/// Without a signature to check, only the channel vouches for a document.
pub(super) fn is_trusted_source(location: &Location, keys: &[PublicKey]) -> bool {
    !keys.is_empty() || location.is_https() || location.is_loopback()
}

fn source(field: &str, url: String, keys: &[PublicKey]) -> Result<ConfigSource, SetupError> {
    match Location::parse(&url) {
        None => Err(SetupError::new(field, NOT_A_URL)),
        Some(location) if is_trusted_source(&location, keys) => {
            Ok(ConfigSource { id: format!("{:016x}", digest::number(&[url.as_bytes()])), url })
        }
        Some(_) => {
            Err(SetupError::new(field, "must be https or loopback, unless the client has a public key"))
        }
    }
}

fn public_key(text: &str) -> Result<PublicKey, SetupError> {
    PublicKey::parse(text)
        .ok_or_else(|| SetupError::new("public_key", "must be the 32 bytes of an Ed25519 key, in base64url"))
}

fn origin(text: &str) -> Result<String, SetupError> {
    let origin =
        Location::parse(text).filter(|location| location.path == "/" && !location.host.contains('*'));
    origin.map(|location| location.origin).ok_or_else(|| {
        SetupError::new(
            "origins",
            "must hold origins such as \"https://api.example.com\", with no path or wildcard",
        )
    })
}

fn timing(field: &str, duration: Duration, range: Range) -> Result<u64, SetupError> {
    Reader::strictly(field, |reader| reader.clamp(millis(duration) as f64, range) as u64)
}
