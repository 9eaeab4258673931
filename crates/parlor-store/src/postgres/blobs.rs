//! Blobs as rows of chunks. Each chunk is a call of its own, so a slow sender or receiver holds
//! neither a connection nor a transaction.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::pool::{Pool, Role, Server};
use super::rows::only;
use crate::blobs::{Intake, is_blob_id};
use crate::layout::signed;
use crate::{Blobs, ByteStream, Error, Result};

const CHUNK_BYTES: usize = 512 << 10;

pub(super) struct BlobRows(Arc<Pool>);

impl BlobRows {
    pub fn new(server: &Arc<Server>) -> Self {
        Self(Arc::new(Pool::new(server, Role::Reader, 2)))
    }

    async fn fill(&self, upload: i64, mut intake: Intake<'_>) -> Result<(String, u64)> {
        let mut start = 0;
        while let Some(chunk) = intake.piece(CHUNK_BYTES).await? {
            let sql = "INSERT INTO chunks VALUES ($1, $2, $3)";
            self.0.query(sql, &[&upload, &start, &&chunk[..]]).await?;
            start += signed(chunk.len());
        }
        let (id, size) = intake.finish();
        self.0.query("SELECT finish_blob($1, $2, $3)", &[&upload, &id, &signed(size)]).await?;
        Ok((id, size))
    }
}

/// The chunk at `start`, and where the next begins.
async fn chunk(
    pool: Arc<Pool>,
    upload: i64,
    start: i64,
    size: i64,
) -> Result<Option<(Bytes, i64)>> {
    if start >= size {
        return Ok(None);
    }
    let sql = "SELECT bytes FROM chunks WHERE upload = $1 AND start = $2";
    let bytes: Vec<u8> = only(&pool.query(sql, &[&upload, &start]).await?)?.try_get(0)?;
    let next = start + signed(bytes.len());
    Ok(Some((bytes.into(), next)))
}

#[async_trait]
impl Blobs for BlobRows {
    async fn put(&self, bytes: ByteStream<'_>) -> Result<(String, u64)> {
        // Each upload clears away one that a dead node left.
        let sql = "WITH swept AS (
                       DELETE FROM blobs WHERE upload = (
                           SELECT upload FROM blobs WHERE id IS NULL AND begun_at < now() - interval '1 day'
                           LIMIT 1 FOR UPDATE SKIP LOCKED
                       )
                   )
                   INSERT INTO blobs DEFAULT VALUES RETURNING upload";
        let upload: i64 = only(&self.0.query(sql, &[]).await?)?.try_get(0)?;
        let outcome = self.fill(upload, Intake::new(bytes)).await;
        if let Err(Error::Upload(_)) = outcome {
            self.0.query("DELETE FROM blobs WHERE upload = $1", &[&upload]).await?;
        }
        outcome
    }

    async fn get(&self, id: &str) -> Result<Option<(u64, ByteStream<'static>)>> {
        if !is_blob_id(id) {
            return Ok(None);
        }
        let found = self.0.query("SELECT upload, size FROM blobs WHERE id = $1", &[&id]).await?;
        let Some(row) = found.first() else { return Ok(None) };
        let (pool, upload, size) = (self.0.clone(), row.try_get(0)?, row.try_get(1)?);
        let chunks = stream::try_unfold(0, move |start| chunk(pool.clone(), upload, start, size));
        Ok(Some((size as u64, chunks.map_err(io::Error::other).boxed())))
    }

    async fn stamp(&self, id: &str) -> Result<Option<i64>> {
        let found = self.0.query("SELECT puts FROM blobs WHERE id = $1", &[&id]).await?;
        Ok(found.first().map(|row| row.try_get(0)).transpose()?)
    }

    async fn remove(&self, id: &str, stamp: i64) -> Result<bool> {
        let sql = "DELETE FROM blobs WHERE id = $1 AND puts = $2 RETURNING id";
        Ok(!self.0.query(sql, &[&id, &stamp]).await?.is_empty())
    }
}
