//! The engine's records as files in a folder that several processes may share.
//!
//! Writers take turns under a lock and replace a file by renaming, so readers need no lock.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{self, PathBuf};
use std::time::Duration;

use super::clock;
use super::observe::Observer;
use crate::engine::{Engine, MAX_RECORD_BYTES, Record};

const LOCK_TRIES: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(super) struct Store {
    folder: PathBuf,
    engine: Engine,
    observer: Observer,
}

impl Store {
    /// Gives the engine whatever is stored.
    pub(super) fn open(folder: PathBuf, engine: Engine, observer: Observer) -> Self {
        // The app may change its working directory later.
        let store = Self { folder: path::absolute(&folder).unwrap_or(folder), engine, observer };
        for record in store.engine.records() {
            store.observer.emit(match store.read(&record) {
                Ok(stored) => stored.and_then(|bytes| store.engine.restore(&record, &bytes, clock::now())),
                Err(error) => Some(store.engine.storage_failed(&record, &error, clock::now())),
            });
        }
        store
    }

    /// Blocks on the disk.
    pub(super) fn save_changes(&self) {
        for record in self.engine.take_unsaved(clock::now()) {
            if let Err(error) = self.save(&record) {
                self.observer.emit(Some(self.engine.storage_failed(&record, &error, clock::now())));
            }
        }
    }

    fn save(&self, record: &Record) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let _lock = self.lock()?;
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

    /// Gives up after a while, since the holder may be a suspended process.
    fn lock(&self) -> io::Result<File> {
        let file = File::options().create(true).append(true).read(true).open(self.folder.join("lock"))?;
        for _ in 0..LOCK_TRIES {
            match file.try_lock() {
                #[expect(clippy::disallowed_methods, reason = "this runs on a thread of its own")]
                Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
                // Where there are no locks, storing without one beats storing nothing.
                Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => {
                    return Err(error);
                }
                _ => return Ok(file),
            }
        }
        Err(io::Error::other("another process holds the folder's lock"))
    }
}
