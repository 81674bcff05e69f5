//! `history.db`: a row for each revision. The newest row is the server's whole state.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, params};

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

pub struct History(Connection);

impl History {
    /// Returns the newest revision too.
    pub fn open(path: &Path) -> Result<(Self, Option<Revision>)> {
        let open = || -> Result<_> {
            let connection = Connection::open(path)?;
            // EXTRA also syncs the folder once the journal is gone, or a power cut could undo a commit.
            connection.pragma_update(None, "synchronous", "EXTRA")?;
            let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            ensure!(format <= FORMAT, "a newer teto-config wrote it (format {format})");
            if format == 0 {
                connection.execute_batch(SCHEMA)?;
            }
            let history = Self(connection);
            let newest = history.newest()?;
            Ok((history, newest))
        };
        open().with_context(|| {
            format!(
                "cannot use {} (moving it away loses the history and the throttles, and nothing else)",
                path.display()
            )
        })
    }

    fn newest(&self) -> Result<Option<Revision>> {
        let query = "SELECT revision, published_at, document, state, policy_text FROM revisions ORDER BY revision DESC LIMIT 1";
        let row: Option<(i64, i64, String, String, Option<String>)> =
            self.0.query_row(query, [], |row| row.try_into()).optional()?;
        let Some((number, published_at, document, state, policy_text)) = row else { return Ok(None) };
        let state = serde_json::from_str(&state)?;
        Ok(Some(Revision {
            number: number.try_into()?,
            published_at: published_at.try_into()?,
            document,
            state,
            policy_text,
        }))
    }

    /// The row is on disk when this returns.
    pub fn append(&mut self, revision: &Revision, summary: &str) -> Result<()> {
        let (number, published_at) = (i64::try_from(revision.number)?, i64::try_from(revision.published_at)?);
        let state = serde_json::to_string(&revision.state)?;
        let transaction = self.0.transaction()?;
        transaction.execute(
            "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?)",
            params![number, published_at, summary, revision.document, state, revision.policy_text],
        )?;
        transaction.execute(
            "DELETE FROM revisions WHERE revision <= (SELECT revision FROM revisions ORDER BY revision DESC LIMIT 1 OFFSET ?)",
            [KEPT_REVISIONS],
        )?;
        Ok(transaction.commit()?)
    }
}
