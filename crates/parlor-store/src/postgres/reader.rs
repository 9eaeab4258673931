use std::sync::Arc;

use async_trait::async_trait;
use parlor_board::{Event, Key, Memo, Note, Question, Record, Task, TaskId, Timestamp};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::pool::{Params, Pool};
use super::rows::{self, body, escape, only, task_id, unescape, unsigned};
use crate::layout::{PAGE_BYTES, between, parse_reason, parse_state, signed, unpack};
use crate::task_sql::{self, Dialect, Value};
use crate::{Cursor, IdKind, QuestionQuery, Reader, Result, Tally, TaskQuery};

pub(super) struct PostgresReader(pub Arc<Pool>);

impl PostgresReader {
    async fn select_tasks(
        &self,
        query: &TaskQuery,
        sql: impl Fn(String) -> String,
    ) -> Result<Vec<Row>> {
        let (clauses, values) =
            task_sql::clauses(query, &Dialect { mark: '$', shun: "", find: "strpos" });
        let typed = |value| -> (Box<dyn ToSql + Send + Sync>, Type) {
            match value {
                Value::Text(text) => (Box::new(escape(&text)), Type::TEXT),
                Value::Number(number) => (Box::new(number), Type::INT8),
            }
        };
        let values: Vec<_> = values.into_iter().map(typed).collect();
        let params: Vec<_> =
            values.iter().map(|(value, kind)| (value.as_ref() as _, kind.clone())).collect();
        self.0.lease().await?.query_once(&sql(clauses), &params).await
    }

    pub(super) async fn select<T>(
        &self,
        sql: &'static str,
        params: &Params<'_>,
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.query(sql, params).await?.iter().map(read).collect()
    }
}

fn tally(row: &Row) -> Result<Tally> {
    Ok(Tally {
        agent: unescape(row.try_get(0)?),
        state: parse_state(row.try_get(1)?)?,
        reason: parse_reason(row.try_get(2)?),
        count: unsigned(row, 3)?,
        since: Timestamp(row.try_get(4)?),
        oldest: task_id(row, 5)?,
    })
}

#[async_trait]
impl Reader for PostgresReader {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Record>>> {
        let found = rows::load(&self.0, &keys).await?;
        Ok(found.into_iter().map(|found| found.map(|found| found.record)).collect())
    }

    async fn complete(&self, kind: IdKind, prefix: String, limit: usize) -> Result<Vec<String>> {
        // `~` sorts after every character of an id.
        let sql = "SELECT split_part(key, '/', 2) FROM records
                   WHERE key BETWEEN $1 AND $1 || '~' ORDER BY key LIMIT $2";
        let kind = match kind {
            IdKind::Task => "task",
            IdKind::Thread => "thread",
            IdKind::Question => "question",
        };
        let start = format!("{kind}/{}", escape(&prefix));
        self.select(sql, &[&start, &signed(limit)], |row| Ok(row.try_get(0)?)).await
    }

    async fn tasks(&self, query: TaskQuery) -> Result<Vec<(Cursor, Task)>> {
        let columns = "row, (SELECT body FROM records WHERE key = 'task/' || id)";
        let sql = |clauses| format!("SELECT {columns} FROM tasks {clauses}");
        let found = self.select_tasks(&query, sql).await?;
        found.iter().map(|row| Ok((unsigned(row, 0)?, unpack(body(row, 1)?)?))).collect()
    }

    async fn count(&self, query: TaskQuery) -> Result<u64> {
        let sql = |clauses| format!("SELECT count(*) FROM (SELECT FROM tasks {clauses}) AS found");
        unsigned(only(&self.select_tasks(&query, sql).await?)?, 0)
    }

    async fn census(&self) -> Result<Vec<Tally>> {
        let sql = "SELECT DISTINCT ON (agent, state, reason)
                       agent, state, reason, count(*) OVER (PARTITION BY agent, state, reason), since, id
                   FROM (
                       SELECT * FROM tasks WHERE state IN ('queued', 'running', 'waiting') OFFSET 0
                   ) AS live
                   ORDER BY agent, state, reason, since, row";
        self.select(sql, &[], tally).await
    }

    async fn questions(&self, query: QuestionQuery, limit: usize) -> Result<Vec<Question>> {
        let (limit, read) = (signed(limit), |row: &Row| unpack(body(row, 0)?));
        let (root, task) = match query {
            QuestionQuery::Tree(root) => (root, None),
            QuestionQuery::Task { root, task } => (root, Some(task.to_string())),
            QuestionQuery::Inbox => {
                let sql = "SELECT (SELECT body FROM records WHERE key = 'question/' || id)
                           FROM questions WHERE in_inbox ORDER BY row LIMIT $1";
                return self.select(sql, &[&limit], read).await;
            }
        };
        let sql = "SELECT (SELECT body FROM records WHERE key = 'question/' || id) FROM questions
                   WHERE root = $1 AND ($2::text IS NULL OR task = $2) ORDER BY row LIMIT $3";
        self.select(sql, &[&root.to_string(), &task, &limit], read).await
    }

    async fn memos(&self, task: TaskId) -> Result<Vec<(String, Memo)>> {
        let sql = "SELECT key, body FROM records WHERE key BETWEEN $1 AND $1 || '~' ORDER BY key";
        self.select(sql, &[&format!("memo/{task}/")], |row| {
            let name = row.try_get::<_, &str>(0)?.splitn(4, '/').last().unwrap_or_default();
            Ok((unescape(name), unpack(body(row, 1)?)?))
        })
        .await
    }

    async fn notes(
        &self,
        prefix: String,
        after: String,
        limit: usize,
    ) -> Result<Vec<(String, Note)>> {
        let sql = "SELECT substr(key, 6), body FROM records
                   WHERE key > 'note/' || $1 AND key < 'note/' || $2 ORDER BY key LIMIT $3";
        let (after, before) = between(prefix, after);
        self.select(sql, &[&escape(&after), &escape(&before), &signed(limit)], |row| {
            Ok((unescape(row.try_get(0)?), unpack(body(row, 1)?)?))
        })
        .await
    }

    async fn events(&self, task: TaskId, after: u64, limit: usize) -> Result<Vec<Event>> {
        let sql = "SELECT body FROM (
                       SELECT seq, body, sum(octet_length(body)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS bytes
                       FROM events WHERE task = $1 AND seq > $2 ORDER BY seq LIMIT $3
                   ) AS page WHERE bytes - octet_length(body) < $4 ORDER BY seq";
        let (task, most) = (task.to_string(), signed(PAGE_BYTES));
        self.select(sql, &[&task, &signed(after), &signed(limit), &most], |row| body(row, 0)).await
    }

    async fn conversations(&self, tasks: Vec<TaskId>) -> Result<Vec<Vec<Event>>> {
        let sql = "SELECT ARRAY(
                       SELECT body FROM events WHERE task = wanted.task AND for_caller ORDER BY seq
                   ) FROM unnest($1::text[]) WITH ORDINALITY AS wanted (task, position) ORDER BY position";
        let tasks: Vec<String> = tasks.iter().map(TaskId::to_string).collect();
        self.select(sql, &[&tasks], |row| {
            let bodies: Vec<&str> = row.try_get(0)?;
            bodies.into_iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
        })
        .await
    }

    async fn feed(&self, after: Cursor, limit: usize) -> Result<Vec<(Cursor, String, Event)>> {
        let sql = "SELECT row, (SELECT agent FROM tasks WHERE id = task), body FROM (
                       SELECT row, task, body, sum(octet_length(body)) OVER (ORDER BY row ROWS UNBOUNDED PRECEDING) AS bytes
                       FROM events WHERE row > $1 ORDER BY row LIMIT $2
                   ) AS page WHERE bytes - octet_length(body) < $3 ORDER BY row";
        self.select(sql, &[&signed(after), &signed(limit), &signed(PAGE_BYTES)], |row| {
            Ok((unsigned(row, 0)?, unescape(row.try_get(1)?), body(row, 2)?))
        })
        .await
    }

    async fn feed_end(&self) -> Result<Cursor> {
        unsigned(only(&self.0.query("SELECT events FROM head WHERE only_row", &[]).await?)?, 0)
    }
}
