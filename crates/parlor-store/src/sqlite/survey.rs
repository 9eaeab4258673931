use async_trait::async_trait;
use parlor_board::{Event, Hold, Task, TaskId, Timestamp};
use rusqlite::{Connection, Row, params};

use super::reader::{SqliteReader, page};
use super::rows::{body, select};
use crate::layout::{parse_state, signed, unpack};
use crate::survey::{Count, in_outline};
use crate::{Endings, Period, Result, Survey};

/// Counts the task, if it has ended.
pub(super) fn count(connection: &Connection, task: &Task) -> Result<()> {
    let add = "INSERT INTO endings VALUES (?, ?, ?, ?, ?, ?, 1, ?, ?, ?)
               ON CONFLICT DO UPDATE SET tasks = tasks + 1, millis = millis + excluded.millis,
                   tokens = tokens + excluded.tokens, cost = cost + excluded.cost";
    let (agent, state) = (&task.agent, task.state().as_str());
    for Count { period, start, source, band, millis, tokens, cost, horizon } in Count::of(task) {
        connection
            .prepare_cached(add)?
            .execute(params![period, start, agent, source, state, band, millis, tokens, cost])?;
        connection
            .prepare_cached("DELETE FROM endings WHERE period = ? AND start < ?")?
            .execute(params![period, horizon])?;
    }
    Ok(())
}

fn endings(row: &Row<'_>) -> Result<Endings> {
    let sum = |column| row.get::<_, i64>(column).map(i64::unsigned_abs);
    Ok(Endings {
        start: Timestamp(row.get(0)?),
        agent: row.get(1)?,
        source: row.get(2)?,
        state: parse_state(&row.get::<_, String>(3)?)?,
        tasks: sum(4)?,
        millis: sum(5)?,
        tokens: sum(6)?,
        cost: sum(7)?,
    })
}

#[async_trait]
impl Survey for SqliteReader {
    async fn endings(&self, period: Period, since: Timestamp) -> Result<Vec<Endings>> {
        let sql = "SELECT start, agent, source, state, tasks, millis, tokens, cost
                   FROM endings WHERE period = ? AND start >= ?";
        self.read(move |connection| {
            select(connection, sql, params![period.millis(), since.0], endings)
        })
        .await
    }

    async fn holds(&self, limit: usize) -> Result<Vec<(String, Hold)>> {
        let sql = "SELECT key, body FROM records WHERE kind = 'hold' ORDER BY key LIMIT ?";
        self.read(move |connection| {
            select(connection, sql, params![signed(limit)], |row| {
                Ok((row.get(0)?, unpack(body(row, 1)?)?))
            })
        })
        .await
    }

    async fn outline(&self, task: TaskId, limit: usize) -> Result<Vec<Event>> {
        let sql = concat!(
            "SELECT body FROM events WHERE task = (SELECT row FROM tasks WHERE id = ?) AND ",
            in_outline!("instr"),
            " ORDER BY seq LIMIT ?"
        );
        self.read(move |connection| {
            page(connection, sql, params![task.to_string(), signed(limit)], |row| body(row, 0))
        })
        .await
    }
}
