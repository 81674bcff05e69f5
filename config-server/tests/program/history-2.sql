CREATE TABLE revisions (
    revision INTEGER PRIMARY KEY, published_at INTEGER NOT NULL, summary TEXT NOT NULL,
    document TEXT NOT NULL, state TEXT NOT NULL, policy_text TEXT, author TEXT, public_key TEXT
) STRICT;
CREATE TABLE tokens (name TEXT PRIMARY KEY, hash BLOB NOT NULL, created_at INTEGER NOT NULL) STRICT;
PRAGMA user_version = 2;
INSERT INTO revisions VALUES (
    9000000000000, 9000000000000, 'throttle t1 for 1h: kept',
    '{"policy":{"max_attempts":2},"revision":9000000000000,"schema":1,"throttles":[{"expires_at":"2255-03-14T17:00:00Z","id":"t1","limit":{"max_attempts":1}}]}',
    '{"settings":{"policy":{"max_attempts":2},"schema":1},"file_throttles":[],"throttles":[{"id":"t1","when":{},"limit":{"max_attempts":1},"expires_at":9000003600000,"release_ms":0,"reason":"kept","author":"on-call"}]}',
    'schema = 1' || char(10) || 'policy.max_attempts = 2',
    'on-call', 'bMaj5EA3aWrBBkeRnIo7kMU1-AfUuMBFXjkSJERDpZQ'
);
-- The token is "abc".
INSERT INTO tokens VALUES ('on-call', X'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad', 9000000000000);
