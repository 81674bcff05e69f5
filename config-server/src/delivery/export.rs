//! Writes the public routes as files, for a static host.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use teto::document::decode_text;

use crate::files::{self, Draft};
use crate::folder::Folder;
use crate::keys::Keys;
use crate::published::Published;
use crate::{as_client, secrets};

#[derive(Debug, Clone)]
pub struct Export(PathBuf);

impl Export {
    pub fn new(path: &Path, data: &Folder) -> Result<Self> {
        let export = Self(std::path::absolute(path).context("--export needs a folder")?);
        // Any other fault is reported, and tried again, while the server runs.
        let _ = make_public_folder(&export.routes());
        if let (Ok(export), Ok(data)) = (export.0.canonicalize(), data.path().canonicalize()) {
            ensure!(
                !data.starts_with(&export),
                "--export names {}, which holds the signing key and would make it public; choose another folder",
                export.display()
            );
        }
        files::sweep_drafts(&export.routes());
        Ok(export)
    }

    pub fn exists_in(path: &Path) -> bool {
        Self(path.to_owned()).routes().join("config").exists()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    fn routes(&self) -> PathBuf {
        self.0.join("v1")
    }

    pub fn write(&self, published: &Published, keys: &Keys) -> Result<()> {
        let (routes, ours) = (self.routes(), published.revision.number);
        if let Some((theirs, _)) = self.found(keys).filter(|&(theirs, _)| theirs > ours) {
            bail!(
                "{} holds revision {theirs}, which was signed elsewhere and is newer, so it is left alone; \
                 the next change replaces it, as does `teto-config rollback {ours}`",
                routes.join("config").display()
            );
        }
        make_public_folder(&routes).with_context(|| format!("cannot create {}", routes.display()))?;
        let jwk_set = keys.jwk_set().to_string();
        let contents = [
            ("config", &*published.signed.body),
            ("config.json", &published.plain.body),
            ("keys", jwk_set.as_bytes()),
        ];
        // All are drafted first, so that a full disk cannot leave two forms of different revisions.
        let mut drafts = Vec::new();
        for (name, content) in contents {
            let path = routes.join(name);
            if files::read_file(&path).ok().as_deref() != Some(content) {
                drafts
                    .push(draft(&path, content).with_context(|| format!("cannot write {}", path.display()))?);
            }
        }
        drafts
            .into_iter()
            .try_for_each(Draft::replace)
            .with_context(|| format!("cannot write in {}", routes.display()))
    }

    /// The document that is there, with its revision, if clients would take it.
    pub fn found(&self, keys: &Keys) -> Option<(u64, Value)> {
        let body = files::read_file(&self.routes().join("config")).ok()?;
        let revision =
            as_client::revision(&keys.public, &body).ok()?.filter(|&it| as_client::is_plausible(it))?;
        Some((revision, secrets::payload_of(decode_text(&body).ok()?.trim())?))
    }
}

/// A file for a static host. nginx makes its ETag from the size and the second of the last change, so two
/// revisions that shared both would look the same, and clients with the first would never get the second.
pub fn draft(path: &Path, content: &[u8]) -> io::Result<Draft> {
    let draft = Draft::of_edit(path, content)?;
    let old = path.metadata().and_then(|old| old.modified()).ok();
    let earliest = old.and_then(|old| old.checked_add(Duration::from_secs(1)));
    // The file system's own clock lags a little, so this one is used for every revision.
    let now = SystemTime::now();
    draft.file().set_modified(earliest.map_or(now, |earliest| earliest.max(now)))?;
    Ok(draft)
}

/// The web server is another user, whatever our umask is.
fn make_public_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_public_folder)?;
    fs::create_dir(path).and_then(|()| files::set_mode(path, 0o755))
}
