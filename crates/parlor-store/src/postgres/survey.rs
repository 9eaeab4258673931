use async_trait::async_trait;
use parlor_board::{Event, Hold, TaskId, Timestamp};
use tokio_postgres::Row;

use super::reader::PostgresReader;
use super::rows::{body, unescape, unsigned};
use crate::layout::{PAGE_BYTES, parse_state, signed, unpack};
use crate::survey::in_outline;
use crate::{Endings, Period, Result, Survey};

fn endings(row: &Row) -> Result<Endings> {
    Ok(Endings {
        start: Timestamp(row.try_get(0)?),
        agent: unescape(row.try_get(1)?),
        source: unescape(row.try_get(2)?),
        state: parse_state(row.try_get(3)?)?,
        tasks: unsigned(row, 4)?,
        millis: unsigned(row, 5)?,
        tokens: unsigned(row, 6)?,
        cost: unsigned(row, 7)?,
    })
}

#[async_trait]
impl Survey for PostgresReader {
    async fn endings(&self, period: Period, since: Timestamp) -> Result<Vec<Endings>> {
        let sql = "SELECT start, agent, source, state, tasks, millis, tokens, cost
                   FROM endings WHERE period = $1 AND start >= $2";
        self.select(sql, &[&period.millis(), &since.0], endings).await
    }

    async fn holds(&self, limit: usize) -> Result<Vec<(String, Hold)>> {
        let sql = "SELECT substr(key, 6), body FROM records
                   WHERE key > 'hold/' AND key < 'hold0' ORDER BY key LIMIT $1";
        self.select(sql, &[&signed(limit)], |row| {
            Ok((unescape(row.try_get(0)?), unpack(body(row, 1)?)?))
        })
        .await
    }

    async fn outline(&self, task: TaskId, limit: usize) -> Result<Vec<Event>> {
        let sql = concat!(
            "SELECT body FROM (
                 SELECT seq, body, sum(octet_length(body)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) AS bytes
                 FROM events WHERE task = $1 AND ",
            in_outline!("strpos"),
            " ORDER BY seq LIMIT $2
             ) AS page WHERE bytes - octet_length(body) < $3 ORDER BY seq"
        );
        let (task, most) = (task.to_string(), signed(PAGE_BYTES));
        self.select(sql, &[&task, &signed(limit), &most], |row| body(row, 0)).await
    }
}
