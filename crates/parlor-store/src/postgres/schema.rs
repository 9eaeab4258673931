//! Makes the schema `parlor`, or brings it up to date.

use std::sync::Arc;
use std::time::Duration;

use super::pool::{Lease, Pool, Role, SCHEMA_LOCK, Server};
use super::rows::only;
use crate::layout::signed;
use crate::{Error, Result};

/// The format's number is how many of these have run. A released one never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_board.sql")];
const OLDEST_SERVER: i32 = 15;
/// For a migration, whether this node's or one that it waits for.
const PATIENCE: Duration = Duration::from_secs(600);

/// One transaction, under a lock that nodes which start together take in turn.
pub(super) async fn migrate(server: &Arc<Server>) -> Result<()> {
    let pool = Pool::new(server, Role::Mover, 1);
    let mut lease = pool.lease().await?;
    check_server(&mut lease, server).await?;
    lease.deadline += PATIENCE;
    lease.transact(&format!("SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")).await?;
    let (found, known) = (format_of(&mut lease, server).await?, signed(MIGRATIONS.len()));
    if found > known {
        return Err(Error::Newer { place: server.address.to_string(), found, known });
    }
    for (format, migration) in (1..).zip(MIGRATIONS).filter(|(format, _)| *format > found) {
        lease.transact(&format!("{migration}; UPDATE format SET number = {format}")).await?;
    }
    lease.conclude("SELECT", &[]).await.map(drop)
}

async fn check_server(lease: &mut Lease<'_>, server: &Server) -> Result<()> {
    let sql = "SELECT current_setting('server_version_num')::integer / 10000,
                   current_setting('server_encoding')";
    let found = lease.query(sql, &[]).await?;
    let (version, encoding): (i32, &str) = (only(&found)?.try_get(0)?, only(&found)?.try_get(1)?);
    let why = if version < OLDEST_SERVER {
        format!("runs PostgreSQL {version}; upgrade it to {OLDEST_SERVER} or later")
    } else if !matches!(encoding, "UTF8" | "SQL_ASCII") {
        format!("has the encoding {encoding}; make the database with ENCODING 'UTF8'")
    } else {
        return Ok(());
    };
    Err(Error::Setting(format!("{} cannot hold a board, since it {why}.", server.address)))
}

/// Where there is no board yet, it begins one of format 0.
async fn format_of(lease: &mut Lease<'_>, server: &Server) -> Result<i64> {
    let sql = "SELECT count(pg_namespace.oid) > 0, count(relname) > 0,
                   count(*) FILTER (WHERE relname = 'format') > 0
               FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
               WHERE nspname = 'parlor'";
    let found = lease.query(sql, &[]).await?;
    let row = only(&found)?;
    let (has_schema, has_tables, has_format): (bool, bool, bool) =
        (row.try_get(0)?, row.try_get(1)?, row.try_get(2)?);
    if has_format {
        return Ok(only(&lease.query("SELECT number FROM format", &[]).await?)?.try_get(0)?);
    }
    if has_tables {
        return Err(Error::NotABoard(format!("The schema `parlor` in {}", server.address)));
    }
    if !has_schema {
        lease.transact("CREATE SCHEMA parlor").await?;
    }
    lease
        .transact("CREATE TABLE format (number bigint PRIMARY KEY); INSERT INTO format VALUES (0)")
        .await?;
    Ok(0)
}
