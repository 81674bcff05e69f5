CREATE TABLE revisions (
    revision INTEGER PRIMARY KEY, published_at INTEGER NOT NULL, summary TEXT NOT NULL,
    document TEXT NOT NULL, state TEXT NOT NULL, policy_text TEXT
) STRICT;
PRAGMA user_version = 1;
INSERT INTO revisions VALUES (
    9000000000000, 9000000000000, 'throttle t1 {"max_attempts":1}: kept',
    '{"policy":{"max_attempts":2},"revision":9000000000000,"schema":1,"throttles":[{"expires_at":"2255-03-14T17:00:00Z","id":"t1","limit":{"max_attempts":1}}]}',
    '{"settings":{"policy":{"max_attempts":2},"schema":1},"file_throttles":[],"throttles":[{"id":"t1","when":{},"limit":{"max_attempts":1},"expires_at":9000003600000,"release_ms":0,"reason":"kept"}]}',
    'schema = 1' || char(10) || 'policy.max_attempts = 2'
);
