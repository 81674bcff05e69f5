//! `history.db`: a row for each revision. The newest row is the server's whole state.
//!
//! The file is opened for each change. Changes are rare, and this way one still lands after the file has been
//! moved, deleted or restored under a running server.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use crate::folder::Folder;
use crate::state::State;

const FORMAT: i64 = 1;
const KEPT_REVISIONS: i64 = 1000;

const SCHEMA: &str = "
    BEGIN;
    CREATE TABLE revisions (
        revision     INTEGER PRIMARY KEY,
        published_at INTEGER NOT NULL, -- Unix ms
        summary      TEXT NOT NULL,    -- what changed, and why
        document     TEXT NOT NULL,    -- the JSON that was signed
        state        TEXT NOT NULL,    -- JSON: what it was made from, reasons included
        policy_text  TEXT              -- the policy.toml in force
    ) STRICT;
    PRAGMA user_version = 1;
    COMMIT;";

#[derive(Debug, Clone)]
pub struct Revision {
    pub number: u64,
    pub published_at: u64,
    pub document: String,
    pub state: State,
    pub policy_text: Option<String>,
}

pub struct History(pub Folder);

impl History {
    fn with<T>(&self, work: impl FnOnce(Connection) -> Result<T>) -> Result<T> {
        let path = self.0.history()?;
        let open = || {
            let connection = Connection::open(&path)?;
            let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            ensure!(format <= FORMAT, "a newer teto-config wrote it (format {format})");
            // With a write-ahead log, someone reading the history cannot hold up a brake.
            connection.pragma_update(None, "journal_mode", "WAL")?;
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            if format == 0 {
                connection.execute_batch(SCHEMA)?;
            }
            Ok(connection)
        };
        open().and_then(work).with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn newest(&self) -> Result<Option<Revision>> {
        const NEWEST: &str = "
            SELECT revision, published_at, document, state, policy_text FROM revisions
            ORDER BY revision DESC LIMIT 1";
        self.with(|connection| {
            let row: Option<(i64, i64, String, String, Option<String>)> =
                connection.query_row(NEWEST, [], |row| row.try_into()).optional()?;
            let Some((number, published_at, document, state, policy_text)) = row else { return Ok(None) };
            let (number, published_at) = (number.try_into()?, published_at.try_into()?);
            Ok(Some(Revision {
                number,
                published_at,
                document,
                state: serde_json::from_str(&state)?,
                policy_text,
            }))
        })
    }

    /// `after` is the revision that this one was made from. The row is on disk when this returns.
    pub fn append(&mut self, revision: &Revision, after: u64, summary: &str) -> Result<()> {
        const PRUNE: &str = "
            DELETE FROM revisions
            WHERE revision <= (SELECT revision FROM revisions ORDER BY revision DESC LIMIT 1 OFFSET ?)";
        let (number, published_at) = (i64::try_from(revision.number)?, i64::try_from(revision.published_at)?);
        let state = serde_json::to_string(&revision.state)?;
        self.with(|mut connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let newest: Option<i64> =
                transaction.query_row("SELECT max(revision) FROM revisions", [], |row| row.get(0))?;
            ensure!(
                newest.unwrap_or(0) <= i64::try_from(after)?,
                "another server has written to it; stop all the servers on this folder, and start one"
            );
            let row = params![number, published_at, summary, revision.document, state, revision.policy_text];
            transaction.execute("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?)", row)?;
            transaction.execute(PRUNE, [KEPT_REVISIONS])?;
            Ok(transaction.commit()?)
        })
    }
}
