//! Moving large files, without holding them in memory.

use std::path::Path;

use bytes::{Bytes, BytesMut};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parlor_wire::Blob;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Body, Method};
use tokio::io::AsyncReadExt;

use super::transport::{Transport, pause};
use crate::endpoint::Endpoint;
use crate::{Client, Error};

pub(crate) type Chunks<'a> = BoxStream<'a, Result<Bytes, Error>>;

impl Client {
    pub(crate) async fn upload(&self, bytes: Bytes) -> Result<Blob, Error> {
        if let Some(bus) = self.transport.endpoint().bus() {
            let chunks = || stream::iter([Ok(bytes.clone())]).boxed();
            return self.transport.persist(|| bus.upload(chunks())).await;
        }
        self.post_blob(|| async { Ok((bytes.len() as u64, bytes.clone().into())) }).await
    }

    pub(crate) async fn upload_file(&self, path: &Path) -> Result<Blob, Error> {
        if let Some(bus) = self.transport.endpoint().bus() {
            return self.transport.persist(|| async { bus.upload(read(path).await?).await }).await;
        }
        self.post_blob(|| async {
            let file = tokio::fs::File::open(path).await.map_err(Error::file(path))?;
            Ok((file.metadata().await.map_err(Error::file(path))?.len(), file.into()))
        })
        .await
    }

    async fn post_blob<F>(&self, body: impl Fn() -> F) -> Result<Blob, Error>
    where
        F: Future<Output = Result<(u64, Body), Error>>,
    {
        let (transport, body) = (&self.transport, &body);
        let build = |hub: Endpoint| async move {
            let (size, body) = body().await?;
            Ok(hub.request(Method::POST, &["blobs"]).header(CONTENT_LENGTH, size).body(body))
        };
        transport.persist(|| async { transport.json(transport.open(build).await?).await }).await
    }

    pub(crate) fn download<'a>(&'a self, blob: &'a Blob) -> Download<'a> {
        Download { transport: &self.transport, blob, response: None, given: 0, skip: 0 }
    }
}

async fn read(path: &Path) -> Result<Chunks<'_>, Error> {
    let file = tokio::fs::File::open(path).await.map_err(Error::file(path))?;
    let chunks = stream::try_unfold(file, |mut file| async {
        let mut chunk = BytesMut::with_capacity(256 << 10);
        Ok((file.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), file)))
    });
    Ok(chunks.map_err(Error::file(path)).boxed())
}

/// A blob's bytes, each given once even if the connection is cut part-way.
pub(crate) struct Download<'a> {
    transport: &'a Transport,
    blob: &'a Blob,
    response: Option<Chunks<'a>>,
    given: usize,
    /// How much of the present response was given from an earlier one.
    skip: usize,
}

impl<'a> Download<'a> {
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let mut outage = None;
        loop {
            match self.try_chunk().await {
                Err(error) if self.transport.tolerates(&error, &mut outage) => pause(&outage).await,
                outcome => return outcome,
            }
        }
    }

    async fn open(transport: &'a Transport, id: &str) -> Result<Chunks<'a>, Error> {
        if let Some(bus) = transport.endpoint().bus() {
            return bus.download(id).await;
        }
        let response = transport.open_get(&["blobs", id], &()).await?;
        let chunks = stream::try_unfold(response, |mut response| async {
            Ok(transport.chunk(&mut response).await?.map(|chunk| (chunk, response)))
        });
        Ok(chunks.boxed())
    }

    async fn try_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let mut response = match self.response.take() {
            Some(response) => response,
            None => {
                self.skip = self.given;
                Self::open(self.transport, &self.blob.id).await?
            }
        };
        while let Some(mut chunk) = response.try_next().await? {
            self.skip -= chunk.split_to(self.skip.min(chunk.len())).len();
            if !chunk.is_empty() {
                self.given += chunk.len();
                self.response = Some(response);
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }
}
