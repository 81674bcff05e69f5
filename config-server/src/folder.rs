//! The data folder, and who may use it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use teto::document::decode_text;

use crate::policy_file::TEMPLATE;
use crate::secrets::{self, AdminToken, Signer};

const POLICY: &str = "policy.toml";
const KEY: &str = "signing-key";
const TOKEN: &str = "admin-token";
const HISTORY: &str = "history.db";
const LOCK: &str = "server.lock";
const ADMIN_URL: &str = "admin-url";

const MAX_FILE_BYTES: u64 = 2 * 1024 * 1024;
const PRIVATE: u32 = 0o600;

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

/// The system releases it when the process ends, however it ends.
pub struct ServerLock {
    _file: File,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `--dir` with this folder, ready to paste into a shell.
    pub fn flag(&self) -> String {
        let path = self.0.display().to_string();
        let is_plain = path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
        if is_plain { format!("--dir {path}") } else { format!("--dir '{}'", path.replace('\'', r"'\''")) }
    }

    pub fn policy(&self) -> PathBuf {
        self.0.join(POLICY)
    }

    /// Creates the file if need be, private because it holds operators' reasons.
    pub fn history(&self) -> Result<PathBuf> {
        self.create(HISTORY, "", PRIVATE)?;
        Ok(self.0.join(HISTORY))
    }

    pub fn is_missing_or_empty(&self) -> Result<bool> {
        match fs::read_dir(&self.0) {
            Ok(mut entries) => Ok(entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == LOCK))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
            Err(error) => Err(error).with_context(|| format!("cannot read the folder {}", self.0.display())),
        }
    }

    pub fn has_lost_its_policy(&self) -> bool {
        self.has_lost(POLICY)
    }

    /// Whether the file is missing from a folder that a server has already used.
    fn has_lost(&self, name: &str) -> bool {
        self.0.join(HISTORY).exists() && !self.0.join(name).exists()
    }

    /// Creates what is missing and returns the names. It never replaces a file.
    /// `policy` is written in place of the template.
    pub fn fill(&self, policy: Option<String>) -> Result<Vec<&'static str>> {
        ensure!(
            !self.has_lost(KEY),
            "{} has a history but no {KEY}, and clients pinned to the old key would refuse a new one; \
             restore the key, or move {HISTORY} away to start again",
            self.0.display()
        );
        self.make()?;
        let files = [
            (KEY, secrets::generate()? + "\n", PRIVATE),
            (TOKEN, secrets::generate()? + "\n", PRIVATE),
            (POLICY, policy.unwrap_or_else(|| TEMPLATE.to_owned()), 0o644),
        ];
        let mut created = Vec::new();
        for (name, content, mode) in files {
            created.extend(self.create(name, &content, mode)?.then_some(name));
        }
        Ok(created)
    }

    fn make(&self) -> Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder
            .recursive(true)
            .create(&self.0)
            .with_context(|| format!("cannot create the folder {}", self.0.display()))
    }

    /// The file appears whole or not at all. Returns false if it was there already.
    fn create(&self, name: &str, content: &str, mode: u32) -> Result<bool> {
        let path = self.0.join(name);
        if path.symlink_metadata().is_ok() {
            return Ok(false);
        }
        let write = || -> io::Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
            draft.write_all(content.as_bytes())?;
            set_mode(draft.path(), mode)?;
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&path)?;
            #[cfg(unix)]
            File::open(&self.0)?.sync_all()?;
            Ok(())
        };
        write().map(|()| true).with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn signer(&self) -> Result<Signer> {
        Signer::parse(&self.secret(KEY)?)
            .with_context(|| format!("{} is damaged", self.0.join(KEY).display()))
    }

    pub fn admin_token(&self) -> Result<AdminToken> {
        AdminToken::parse(&self.secret(TOKEN)?)
            .with_context(|| format!("{} is damaged", self.0.join(TOKEN).display()))
    }

    fn secret(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        let bytes = match read_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && name == KEY && self.has_lost(KEY) => {
                bail!(
                    "{} is missing; restore it from a backup, since pinned clients accept no other key",
                    path.display()
                )
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                bail!("{} is missing; restore it, or run `teto-config init {}`", path.display(), self.flag())
            }
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(decode_text(&bytes).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
    }

    /// Takes away others' access to the secrets, which a copy or a restore often gives them.
    /// Failing to is only a warning: a read-only mount must not keep the switch from working.
    pub fn guard_secrets(&self) {
        #[cfg(unix)]
        for path in [KEY, TOKEN].map(|name| self.0.join(name)) {
            if path.metadata().is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o077 != 0) {
                match set_mode(&path, PRIVATE) {
                    Ok(()) => {
                        tracing::warn!("other users had access to {}; it is private now", path.display())
                    }
                    Err(error) => tracing::warn!("other users have access to {}: {error}", path.display()),
                }
            }
        }
    }

    pub fn lock(&self) -> Result<ServerLock> {
        self.make()?;
        let path = self.0.join(LOCK);
        let file = File::options().create(true).append(true).read(true).open(&path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        // A command holds the lock for an instant to see whether a server does.
        for _ in 0..25 {
            match file.try_lock() {
                Ok(()) => {
                    // Until the new one is written, no command may send the token to the last server's port.
                    let _ = fs::remove_file(self.0.join(ADMIN_URL));
                    return Ok(ServerLock { _file: file });
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
                Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
            }
        }
        bail!("another teto-config server is already running on {}", self.0.display())
    }

    pub fn write_admin_url(&self, _: &ServerLock, url: &str) -> Result<()> {
        self.create(ADMIN_URL, url, PRIVATE).map(drop)
    }

    /// The admin URL and the token of the server that is running on this folder.
    pub fn running_server(&self) -> Result<(String, String)> {
        let running = match File::open(self.0.join(LOCK)) {
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            Err(error) => bail!("cannot read the folder {}: {error}", self.0.display()),
        };
        ensure!(
            running && self.0.join(ADMIN_URL).exists(),
            "no server is running on {}; start one with `teto-config serve {}`, \
             or name another with --dir or --server",
            self.0.display(),
            self.flag()
        );
        Ok((self.secret(ADMIN_URL)?, self.secret(TOKEN)?))
    }
}

/// Reads a regular file of bounded size. Opening a pipe would block for ever.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_bounded(File::open(path)?)
}

pub fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 2 MiB"));
    }
    Ok(bytes)
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
fn set_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}
