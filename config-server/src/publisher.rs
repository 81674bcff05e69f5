//! Turns each change into one signed revision: checked, then stored, and only then served.

use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::{ArcSwap, ArcSwapOption};
use axum::body::Bytes;
use axum::http::HeaderValue;
use teto::document::MAX_BYTES;

use crate::api::{Created, FileStatus, Lifted, NewThrottle, Status, ThrottleView};
use crate::clock;
use crate::history::{History, Revision};
use crate::policy_file::{PolicyFile, not_enforced};
use crate::secrets::{Signer, fingerprint};
use crate::state::State;
use crate::throttle::{Invalid, Throttle};

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("no throttle with that id is in force; `teto-config status` lists those that are")]
    NoSuchThrottle,
    #[error("the change could not be stored, so it was not published: {0:#}")]
    Storage(#[from] anyhow::Error),
}

/// A revision, ready to be sent.
pub struct Published {
    revision: Revision,
    pub signed: Form,
    pub plain: Form,
}

pub struct Form {
    pub body: Bytes,
    pub etag: HeaderValue,
}

impl Published {
    fn new(revision: Revision, signer: &Signer) -> anyhow::Result<Self> {
        // From the bytes and not the revision, so that a new key gives a new ETag.
        let form = |body: String| -> anyhow::Result<Form> {
            Ok(Form { etag: format!("\"{}\"", fingerprint(body.as_bytes())).try_into()?, body: body.into() })
        };
        Ok(Self {
            signed: form(signer.sign(&revision.document))?,
            plain: form(revision.document.clone())?,
            revision,
        })
    }
}

/// The methods that change something block on the disk.
pub struct Publisher {
    /// Held for the whole of a change, so changes never cross. Readers do not take it.
    history: Mutex<History>,
    pub published: ArcSwapOption<Published>,
    pub file_status: ArcSwap<FileStatus>,
    pub signer: Signer,
}

impl Publisher {
    pub fn new(history: History, signer: Signer) -> anyhow::Result<Self> {
        let newest = history.newest()?;
        let published = ArcSwapOption::from_pointee(
            newest.map(|revision| Published::new(revision, &signer)).transpose()?,
        );
        Ok(Self { history: Mutex::new(history), published, file_status: ArcSwap::default(), signer })
    }

    pub fn take_file(&self, file: &PolicyFile) -> Result<(), ChangeError> {
        let change = self.change(Some(&file.text), |state, _| {
            state.take_file(file);
            Ok(((), "policy.toml changed".to_owned()))
        });
        change.map(drop)
    }

    pub fn add_throttle(&self, request: NewThrottle) -> Result<Created, ChangeError> {
        // Random, since the id also picks which installs a `percent` holds.
        let id = format!("t{:08x}", getrandom::u32().map_err(anyhow::Error::from)?);
        let ((throttle, warnings), revision) = self.change(None, |state, now| {
            let throttle = Throttle::from_request(id, request, now)?;
            let warnings = [
                throttle.limit.contains_key("max_concurrent").then(|| not_enforced("max_concurrent")),
                state.settings.is_none().then(|| {
                    "there is no good policy.toml, so clients get this with the default policy".to_owned()
                }),
            ];
            let summary = format!(
                "throttle {} {}: {}",
                throttle.id,
                serde_json::json!(throttle.limit),
                throttle.reason
            );
            let view = ThrottleView::of(&throttle, now);
            state.throttles.push(throttle);
            Ok(((view, warnings.into_iter().flatten().collect()), summary))
        })?;
        Ok(Created { revision, throttle, warnings })
    }

    /// Lifts one throttle, or all with `None`.
    pub fn lift(&self, id: Option<&str>, over_ms: u64) -> Result<Lifted, ChangeError> {
        let (lifted, revision) = self.change(None, |state, now| {
            let mut lifted = Vec::new();
            let is_chosen = |throttle: &Throttle| id.is_none_or(|id| id == throttle.id);
            for throttle in state.throttles.iter_mut().filter(|throttle| is_chosen(throttle)) {
                throttle.release(over_ms, now);
                lifted.push(throttle.id.clone());
            }
            if id.is_some() && lifted.is_empty() {
                return Err(ChangeError::NoSuchThrottle);
            }
            let summary = format!("lift {} over {}", lifted.join(", "), clock::in_words(over_ms));
            Ok((lifted, summary))
        })?;
        Ok(Lifted { revision, lifted })
    }

    pub fn drop_expired(&self) -> Result<(), ChangeError> {
        let now = clock::now();
        if self
            .published
            .load()
            .iter()
            .flat_map(|published| &published.revision.state.throttles)
            .any(|t| t.ends_at() <= now)
        {
            self.change(None, |_, _| Ok(((), "a throttle expired".to_owned())))?;
        }
        Ok(())
    }

    pub fn status(&self) -> Status {
        let (published, now) = (self.published.load(), clock::now());
        let revision = published.as_ref().map(|published| &published.revision);
        let throttles = revision.iter().flat_map(|revision| &revision.state.throttles);
        Status {
            revision: revision.map(|revision| revision.number),
            published_at: revision.map(|revision| clock::rfc3339(revision.published_at)),
            public_key: self.signer.public_key(),
            throttles: throttles
                .filter(|t| t.ends_at() > now)
                .map(|throttle| ThrottleView::of(throttle, now))
                .collect(),
            policy_file: FileStatus::clone(&self.file_status.load()),
        }
    }

    /// `edit` returns its result and a summary. Also returns the revision then in force, which is new only
    /// if something changed.
    fn change<T>(
        &self,
        policy_text: Option<&str>,
        edit: impl FnOnce(&mut State, u64) -> Result<(T, String), ChangeError>,
    ) -> Result<(T, Option<u64>), ChangeError> {
        let mut history = self.history.lock().unwrap_or_else(PoisonError::into_inner);
        let (published, now) = (self.published.load_full(), clock::now());
        let last = published.as_ref().map(|published| &published.revision);
        let before = last.map(|last| last.state.clone()).unwrap_or_default();

        let mut state = before.clone();
        let (result, summary) = edit(&mut state, now)?;
        state.drop_expired(now);
        if state == before {
            return Ok((result, last.map(|last| last.number)));
        }

        // Following the clock lets a server lose its database without locking the fleet out.
        let last_number = last.map_or(0, |last| last.number);
        let number = (last_number + 1).max(now);
        let mut document = state.document();
        document["revision"] = number.into();
        let document = document.to_string();
        if document.len() > MAX_BYTES {
            return Err(Invalid(
                "the document would pass the 256 KiB that clients accept; lift a throttle first".to_owned(),
            )
            .into());
        }
        let policy_text = policy_text.map(str::to_owned).or_else(|| last?.policy_text.clone());
        let next = Published::new(
            Revision { number, published_at: now, document, state, policy_text },
            &self.signer,
        )?;
        history.append(&next.revision, last_number, &summary)?;
        self.published.store(Some(Arc::new(next)));
        tracing::info!("published revision {number}: {summary}");
        Ok((result, Some(number)))
    }
}
