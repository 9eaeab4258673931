-- One row. Every commit that writes locks it first, so commits have one order, and the numbers that
-- they take from it become visible in that order.
CREATE TABLE head (
    only_row  boolean PRIMARY KEY DEFAULT TRUE CHECK (only_row),
    tasks     bigint NOT NULL DEFAULT 0,
    questions bigint NOT NULL DEFAULT 0,
    events    bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = off);
INSERT INTO head DEFAULT VALUES;

CREATE TABLE settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

-- Every versioned record. A body is JSON kept as text, since jsonb reorders keys and refuses NUL.
-- Rows change often, so the table has few indexes and leaves room for updates within a page. Its
-- timer index is read from the end where dead entries gather, so it is vacuumed early.
CREATE TABLE records (
    key     text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL,
    due_at  bigint,
    body    text NOT NULL
) WITH (
    fillfactor = 85, vacuum_index_cleanup = on, vacuum_truncate = off,
    autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_scale_factor = 0.01
);
CREATE INDEX records_due ON records (due_at) WHERE due_at IS NOT NULL;

-- `tasks` and `questions` repeat parts of their records for lists and queues. Heartbeats leave
-- them alone, and so does the progress of a task that came through no door.
CREATE TABLE tasks (
    row        bigint NOT NULL UNIQUE,
    created_at bigint NOT NULL,
    since      bigint NOT NULL,
    ready_at   bigint,
    priority   integer NOT NULL,
    id         text COLLATE "C" PRIMARY KEY,
    agent      text COLLATE "C" NOT NULL,
    thread     text COLLATE "C" NOT NULL,
    parent     text COLLATE "C",
    root       text COLLATE "C",
    lane       text COLLATE "C" NOT NULL,
    state      text COLLATE "C" NOT NULL,
    reason     text COLLATE "C",
    title      text COLLATE "C" NOT NULL,
    stage      text COLLATE "C",
    status_at  bigint
) WITH (
    vacuum_index_cleanup = on, vacuum_truncate = off,
    autovacuum_vacuum_threshold = 2000, autovacuum_vacuum_scale_factor = 0.01
);
CREATE INDEX tasks_by_agent ON tasks (agent, row);
CREATE INDEX tasks_by_state ON tasks (state, row);
CREATE INDEX tasks_by_thread ON tasks (thread, row);
CREATE INDEX tasks_by_parent ON tasks (parent, row) WHERE parent IS NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root, row) WHERE root IS NOT NULL;
CREATE INDEX tasks_shown ON tasks (agent, lane, status_at, id) WHERE status_at IS NOT NULL;
CREATE INDEX tasks_of_people ON tasks (lane, agent, row) WHERE parent IS NULL AND lane LIKE 'person:%';
CREATE INDEX tasks_ready ON tasks (agent, priority, lane, ready_at, row) WHERE ready_at IS NOT NULL;

-- Counts of the tasks that ended alike in a period. `band` is the logarithm of how long they took.
CREATE TABLE endings (
    period bigint,
    start  bigint,
    agent  text COLLATE "C",
    source text COLLATE "C",
    state  text COLLATE "C",
    band   bigint,
    tasks  bigint NOT NULL,
    millis bigint NOT NULL,
    tokens bigint NOT NULL,
    cost   bigint NOT NULL,
    PRIMARY KEY (period, start, agent, source, state, band)
) WITH (fillfactor = 70, vacuum_truncate = off);

CREATE TABLE questions (
    row      bigint NOT NULL,
    id       text COLLATE "C" PRIMARY KEY,
    task     text COLLATE "C" NOT NULL,
    root     text COLLATE "C" NOT NULL,
    in_inbox boolean NOT NULL
);
CREATE INDEX questions_by_root ON questions (root, row);
CREATE INDEX questions_inbox ON questions (row) WHERE in_inbox;

CREATE TABLE events (
    row        bigint PRIMARY KEY,
    seq        bigint NOT NULL,
    turn       bigint NOT NULL,
    for_caller boolean NOT NULL,
    task       text COLLATE "C" NOT NULL,
    state      text NOT NULL,
    node       text NOT NULL,
    body       text NOT NULL,
    UNIQUE (task, seq)
);

-- A blob has no id until its last chunk is in.
CREATE TABLE blobs (
    upload   bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    begun_at timestamptz NOT NULL DEFAULT now(),
    size     bigint,
    puts     bigint NOT NULL DEFAULT 1,
    id       text COLLATE "C" UNIQUE
);
CREATE TABLE chunks (
    upload bigint REFERENCES blobs ON DELETE CASCADE,
    start  bigint,
    bytes  bytea NOT NULL,
    PRIMARY KEY (upload, start)
);
ALTER TABLE chunks ALTER bytes SET STORAGE EXTERNAL;

CREATE FUNCTION finish_blob(its_upload bigint, its_id text, its_size bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE blobs SET id = its_id, size = its_size WHERE upload = its_upload;
    IF NOT FOUND THEN
        RAISE 'the upload took too long, and was removed';
    END IF;
EXCEPTION WHEN unique_violation THEN
    UPDATE blobs SET puts = puts + 1 WHERE id = its_id;
    IF FOUND THEN
        DELETE FROM blobs WHERE upload = its_upload;
    ELSE
        -- The other copy has just been deleted.
        PERFORM finish_blob(its_upload, its_id, its_size);
    END IF;
END $$;

-- The positions, from 1, of the keys that do not have these versions. NULL stands for no record.
CREATE FUNCTION stale(keys text[], versions bigint[]) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT position FROM unnest(keys, versions) WITH ORDINALITY AS expected (key, version, position)
    WHERE expected.version IS DISTINCT FROM
        (SELECT version FROM records WHERE records.key = expected.key)
$$;

-- Adds the `counts` of a list of tasks to `endings`, and drops those that have grown too old.
CREATE FUNCTION count_endings(task_list json) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    oldest record;
BEGIN
    FOR oldest IN
        WITH new AS (
            SELECT agent, state, one.*
            FROM json_to_recordset(task_list) AS task (agent text, state text, counts json),
                json_to_recordset(counts) AS one (period bigint, start bigint, source text,
                    band bigint, millis bigint, tokens bigint, cost bigint, horizon bigint)
        ), written AS (
            INSERT INTO endings
            SELECT period, start, agent, source, state, band, count(*), sum(millis), sum(tokens), sum(cost)
            FROM new GROUP BY period, start, agent, source, state, band
            ON CONFLICT (period, start, agent, source, state, band) DO UPDATE
            SET tasks = endings.tasks + excluded.tasks, millis = endings.millis + excluded.millis,
                tokens = endings.tokens + excluded.tokens, cost = endings.cost + excluded.cost
        )
        SELECT period, max(horizon) AS start FROM new GROUP BY period
    LOOP
        DELETE FROM endings WHERE period = oldest.period AND start < oldest.start;
    END LOOP;
END $$;

-- Deletes all that goes with the tasks among these deleted records.
CREATE FUNCTION delete_tasks(keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone text COLLATE "C";
BEGIN
    FOR gone IN SELECT substr(key, 6) FROM unnest(keys) AS key WHERE key LIKE 'task/%' LOOP
        DELETE FROM tasks WHERE id = gone;
        DELETE FROM events WHERE task = gone;
        DELETE FROM records WHERE key > 'memo/' || gone || '/' AND key < 'memo/' || gone || '0';
        DELETE FROM records
        WHERE key = ANY (ARRAY(SELECT 'question/' || id FROM questions WHERE root = gone));
        DELETE FROM questions WHERE root = gone;
    END LOOP;
END $$;

-- Gives what `stale` gives, and writes only if that is nothing. In the lists, which are JSON arrays
-- of rows, `row` counts on from the head. A NULL body deletes its record.
CREATE FUNCTION commit_batch(
    expected_keys text[], expected_versions bigint[],
    new_version bigint, keys text[], due_ats bigint[], bodies text[],
    task_list text, question_list text, event_list text, event_bodies text[],
    by_node text, rings boolean
) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE
    was head;
    more_tasks bigint := 0;
    more_questions bigint := 0;
    more_events bigint := 0;
    deleted text[];
BEGIN
    SELECT * INTO STRICT was FROM head WHERE only_row FOR UPDATE;
    RETURN QUERY SELECT * FROM stale(expected_keys, expected_versions);
    IF FOUND THEN
        -- Nothing was written, so peers need not wait for a sync.
        SET LOCAL synchronous_commit = off;
        RETURN;
    END IF;

    INSERT INTO records
    SELECT key, new_version, due_at, body FROM unnest(keys, due_ats, bodies) AS new (key, due_at, body)
    WHERE body IS NOT NULL
    ON CONFLICT (key) DO UPDATE
    SET version = excluded.version, due_at = excluded.due_at, body = excluded.body;

    IF task_list <> '[]' THEN
        WITH new AS (SELECT * FROM json_populate_recordset(NULL::tasks, task_list::json)),
        written AS (
            INSERT INTO tasks
            SELECT was.tasks + row, created_at, since, ready_at, priority, id, agent, thread,
                parent, root, lane, state, reason, title, stage, status_at
            FROM new
            ON CONFLICT (id) DO UPDATE SET since = excluded.since, ready_at = excluded.ready_at,
                state = excluded.state, reason = excluded.reason, stage = excluded.stage,
                status_at = excluded.status_at
        )
        SELECT max(row) INTO more_tasks FROM new;
    END IF;
    IF strpos(task_list, '"counts":[{') > 0 THEN
        PERFORM count_endings(task_list::json);
    END IF;
    IF question_list <> '[]' THEN
        WITH new AS (SELECT * FROM json_populate_recordset(NULL::questions, question_list::json)),
        written AS (
            INSERT INTO questions SELECT was.questions + row, id, task, root, in_inbox FROM new
            ON CONFLICT (id) DO UPDATE SET in_inbox = excluded.in_inbox
        )
        SELECT max(row) INTO more_questions FROM new;
    END IF;
    IF event_list <> '[]' THEN
        WITH written AS (
            INSERT INTO events
            SELECT was.events + row, seq, turn, for_caller, task, state, by_node, body
            FROM ROWS FROM (
                json_to_recordset(event_list::json)
                    AS (row bigint, seq bigint, turn bigint, for_caller boolean, task text, state text),
                unnest(event_bodies)
            ) AS new (row, seq, turn, for_caller, task, state, body)
            RETURNING row
        )
        SELECT max(row) - was.events INTO more_events FROM written;
        IF rings THEN
            PERFORM pg_notify('parlor', by_node);
        END IF;
    END IF;

    IF array_position(bodies, NULL) IS NOT NULL THEN
        deleted := ARRAY(
            SELECT gone.key FROM unnest(keys, bodies) AS gone (key, body) WHERE gone.body IS NULL
        );
        DELETE FROM records WHERE key = ANY (deleted);
        PERFORM delete_tasks(deleted);
    END IF;

    IF more_tasks + more_questions + more_events > 0 THEN
        UPDATE head SET tasks = was.tasks + more_tasks, questions = was.questions + more_questions,
            events = was.events + more_events
        WHERE only_row;
    END IF;
END $$;

-- Enough of an agent's ready tasks to pick `wanted` fairly: by priority, then by lane going round
-- from the one after `last_lane`, then by age. It steps through the index, however long the queue.
CREATE FUNCTION candidates(of_agent text, last_lane text, wanted bigint)
RETURNS TABLE (its_priority integer, its_lane text, its_id text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    above bigint := 2 ^ 31;
    lanes text[];
    next_lane text;
    taken bigint;
BEGIN
    WHILE wanted > 0 LOOP
        SELECT priority INTO its_priority FROM tasks
        WHERE agent = of_agent AND priority < above AND ready_at IS NOT NULL
        ORDER BY priority DESC LIMIT 1;
        EXIT WHEN NOT FOUND;

        lanes := '{}';
        next_lane := last_lane;
        WHILE cardinality(lanes) < wanted LOOP
            next_lane := coalesce(
                (SELECT lane FROM tasks
                 WHERE agent = of_agent AND priority = its_priority AND lane > next_lane
                    AND ready_at IS NOT NULL
                 ORDER BY lane LIMIT 1),
                (SELECT lane FROM tasks
                 WHERE agent = of_agent AND priority = its_priority AND ready_at IS NOT NULL
                 ORDER BY lane LIMIT 1)
            );
            EXIT WHEN next_lane = lanes[1];
            lanes := lanes || next_lane;
        END LOOP;

        -- Every other lane gives at least one.
        RETURN QUERY SELECT its_priority, turn.lane, oldest.id::text COLLATE "default"
        FROM unnest(lanes) AS turn (lane), LATERAL (
            SELECT id FROM tasks
            WHERE agent = of_agent AND priority = its_priority AND tasks.lane = turn.lane
                AND ready_at IS NOT NULL
            ORDER BY ready_at, row LIMIT wanted + 1 - cardinality(lanes)
        ) AS oldest;
        GET DIAGNOSTICS taken = ROW_COUNT;
        wanted := wanted - taken;
        above := its_priority;
    END LOOP;
END $$;
