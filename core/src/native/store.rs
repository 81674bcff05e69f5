//! The engine's records as files in a folder that several processes may share.
//!
//! Writers take turns under a lock and replace a file by renaming, so readers need no lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use super::clock;
use crate::Event;
use crate::engine::{Engine, MAX_RECORD_BYTES, Record};

const LOCK_TRIES: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

/// One client's state folder. Its methods block on the disk.
#[derive(Debug, Clone)]
pub struct Store {
    folder: PathBuf,
    engine: Engine,
}

impl Store {
    /// Touches nothing yet.
    pub fn new(folder: &Path, engine: Engine) -> Self {
        // The app may change its working directory later.
        Self { folder: path::absolute(folder).unwrap_or_else(|_| folder.to_owned()), engine }
    }

    /// The folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Gives the engine whatever is stored.
    pub fn restore(&self) -> Vec<Event> {
        let restore = |record: &Record| match self.read(record) {
            Ok(stored) => self.engine.restore(record, &stored?, clock::now()),
            Err(error) => Some(self.engine.storage_failed(record, &error, clock::now())),
        };
        self.engine.records().iter().filter_map(restore).collect()
    }

    /// Writes what has changed, and returns what went wrong.
    pub fn save_changes(&self) -> Vec<Event> {
        let save = |record: &Record| {
            let error = self.save(record).err()?;
            Some(self.engine.storage_failed(record, &error, clock::now()))
        };
        self.engine.take_unsaved(clock::now()).iter().filter_map(save).collect()
    }

    fn save(&self, record: &Record) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let _lock = Lock::take(&self.folder.join("lock"))?;
        let stored = self.read(record)?.unwrap_or_default();
        let Some(merged) = self.engine.merge(record, &stored, clock::now()) else { return Ok(()) };
        // One name will do under the lock, and a crash then leaves no pile of drafts.
        let draft = self.folder.join("draft.tmp");
        let mut file = File::create(&draft)?;
        file.write_all(merged.as_bytes())?;
        file.sync_all()?;
        drop(file);
        fs::rename(draft, self.folder.join(record.name()))
    }

    fn read(&self, record: &Record) -> io::Result<Option<Vec<u8>>> {
        let path = self.folder.join(record.name());
        match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // Opening a pipe would block for ever.
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a file")),
            found => found?,
        };
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_RECORD_BYTES).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }
}

struct Lock(File);

impl Lock {
    /// Gives up after a while, since the holder may be a suspended process.
    fn take(path: &Path) -> io::Result<Self> {
        let lock = Self(File::options().create(true).append(true).read(true).open(path)?);
        for _ in 0..LOCK_TRIES {
            match lock.set(true) {
                #[expect(clippy::disallowed_methods, reason = "this runs on a thread of its own")]
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(LOCK_PAUSE),
                // Where there are no locks, storing without one beats storing nothing.
                Err(error) if error.kind() != io::ErrorKind::Unsupported => return Err(error),
                _ => return Ok(lock),
            }
        }
        Err(io::Error::other("another process holds the folder's lock"))
    }

    /// Not through `File::try_lock`, which older compilers leave unsupported on Android.
    #[cfg(unix)]
    fn set(&self, locked: bool) -> io::Result<()> {
        use rustix::fs::FlockOperation::{NonBlockingLockExclusive, Unlock};
        Ok(rustix::fs::flock(&self.0, if locked { NonBlockingLockExclusive } else { Unlock })?)
    }

    #[cfg(not(unix))]
    fn set(&self, locked: bool) -> io::Result<()> {
        if locked { Ok(self.0.try_lock()?) } else { self.0.unlock() }
    }
}

impl Drop for Lock {
    /// Closing the file is not enough: a child forked meanwhile has it open too.
    fn drop(&mut self) {
        let _ = self.set(false);
    }
}
