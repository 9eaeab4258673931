-- Each `body` is the record as JSON. The other columns repeat parts of it for the indexes.

-- Cursors hold the rows of tasks and events, so those of deleted ones are not used again.
CREATE TABLE tasks (
    row        INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT NOT NULL UNIQUE,
    version    INTEGER NOT NULL,
    agent      TEXT NOT NULL,
    thread     TEXT NOT NULL,
    parent     TEXT,
    root       TEXT,
    priority   INTEGER NOT NULL,
    lane       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    title      TEXT NOT NULL,
    state      TEXT NOT NULL,
    reason     TEXT,
    since      INTEGER NOT NULL,
    ready_at   INTEGER,
    stage      TEXT,
    status_at  INTEGER,
    due_at     INTEGER,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_agent ON tasks (agent);
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX tasks_by_thread ON tasks (thread);
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root) WHERE root IS NOT NULL;
CREATE INDEX tasks_of_people ON tasks (lane, agent) WHERE parent IS NULL AND lane LIKE 'person:%';
CREATE INDEX tasks_ready ON tasks (agent, priority, lane, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX tasks_shown ON tasks (agent, lane, status_at, id) WHERE status_at IS NOT NULL;
CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;

-- Counts of the tasks that ended alike in a period. `band` is the logarithm of how long they took.
CREATE TABLE endings (
    period INTEGER NOT NULL,
    start  INTEGER NOT NULL,
    agent  TEXT NOT NULL,
    source TEXT NOT NULL,
    state  TEXT NOT NULL,
    band   INTEGER NOT NULL,
    tasks  INTEGER NOT NULL,
    millis INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    cost   INTEGER NOT NULL,
    PRIMARY KEY (period, start, agent, source, state, band)
) STRICT, WITHOUT ROWID;

-- Events and memos name their task by its row, so that those of recent tasks share pages.
CREATE TABLE events (
    row        INTEGER PRIMARY KEY AUTOINCREMENT,
    task       INTEGER NOT NULL,
    seq        INTEGER NOT NULL,
    for_caller INTEGER NOT NULL,
    body       TEXT NOT NULL,
    UNIQUE (task, seq)
) STRICT;

CREATE TABLE memos (
    task    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    version INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (task, kind, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE questions (
    row      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    version  INTEGER NOT NULL,
    task     TEXT NOT NULL,
    root     INTEGER NOT NULL,
    in_inbox INTEGER NOT NULL,
    due_at   INTEGER,
    body     TEXT NOT NULL
) STRICT;
CREATE INDEX questions_by_root ON questions (root);
CREATE INDEX questions_inbox ON questions (in_inbox) WHERE in_inbox = 1;
CREATE INDEX questions_due ON questions (due_at) WHERE due_at IS NOT NULL;

-- Everything that is only ever read by its key: threads, holds, agents, receipts and so on.
CREATE TABLE records (
    kind    TEXT NOT NULL,
    key     TEXT NOT NULL,
    version INTEGER NOT NULL,
    due_at  INTEGER,
    body    TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX records_due ON records (due_at) WHERE due_at IS NOT NULL;

-- How much of the journal is in these tables.
CREATE TABLE applied (round INTEGER NOT NULL, bytes INTEGER NOT NULL) STRICT;
INSERT INTO applied VALUES (random(), 0);
