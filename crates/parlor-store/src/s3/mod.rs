//! Blobs in an S3-compatible store.

mod transport;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt, RetryConfig};
use reqwest::Url;

use crate::blobs::{Intake, is_blob_id};
use crate::{Blobs, ByteStream, Error, Result};

/// How much of an upload is in memory at once. S3 takes no part below 5 MiB but the last.
const PART_BYTES: usize = 8 << 20;

/// `url` is `s3://BUCKET/PREFIX`. Everything else comes from `variables`, by the names that AWS's
/// tools use. No request is made yet.
pub fn open(url: &str, variables: impl Fn(&str) -> Option<String>) -> Result<Arc<dyn Blobs>> {
    let (bucket, prefix) = split(url).ok_or_else(|| {
        Error::Setting("`blobs` must be like s3://BUCKET/PREFIX, with no key in it.".to_owned())
    })?;
    let variable = |names: &[&str]| {
        let set =
            |name: &&str| Some((name.to_string(), variables(name).filter(|it| !it.is_empty())?));
        match names.iter().find_map(set) {
            Some((name, value)) if !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(Error::Setting(format!("{name} has a space or an odd character; remove it.")))
            }
            found => Ok(found.map(|(_, value)| value)),
        }
    };
    // Given no key, the library would ask the instance's metadata address for one.
    let required = |name: &str| {
        variable(&[name])?.ok_or_else(|| {
            Error::Setting(format!(
                "Blobs in {url} need {name}; set it in the environment or .env."
            ))
        })
    };
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_access_key_id(required("AWS_ACCESS_KEY_ID")?)
        .with_secret_access_key(required("AWS_SECRET_ACCESS_KEY")?)
        .with_disable_bulk_delete(true)
        .with_retry(RetryConfig {
            max_retries: 3,
            retry_timeout: Duration::from_secs(10),
            ..RetryConfig::default()
        });
    if let Some(token) = variable(&["AWS_SESSION_TOKEN"])? {
        builder = builder.with_token(token);
    }
    if let Some(region) = variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])? {
        if !is_plain(&region) {
            return Err(Error::Setting(format!("`{region}` is not a region, such as us-east-1.")));
        }
        builder = builder.with_region(region);
    }
    let endpoint = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])?;
    let endpoint = endpoint.as_deref().map(parse_endpoint).transpose()?;
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.as_str());
    }
    let is_plain_http = endpoint.is_some_and(|endpoint| endpoint.scheme() == "http");
    let store = builder.with_http_connector(transport::Transport::new(is_plain_http)?).build()?;
    Ok(Arc::new(Bucket { store, prefix }))
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

fn split(url: &str) -> Option<(&str, Path)> {
    let rest = url.strip_prefix("s3://").filter(|rest| !rest.contains(['?', '@']))?;
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    is_plain(bucket).then_some((bucket, Path::parse(prefix).ok()?))
}

fn parse_endpoint(text: &str) -> Result<Url> {
    let is_usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.as_str().parse::<http::Uri>().is_ok()
            && !url.as_str().contains(['@', '?', '#'])
    };
    Url::parse(text).ok().filter(is_usable).ok_or_else(|| {
        Error::Setting("AWS_ENDPOINT_URL must be like https://HOST:PORT.".to_owned())
    })
}

struct Bucket {
    store: AmazonS3,
    prefix: Path,
}

impl Bucket {
    fn path(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    /// The name is known only at the end, so the bytes go to a draft that the store then copies.
    async fn put_in_parts(&self, first: Bytes, mut intake: Intake<'_>) -> Result<(String, u64)> {
        let draft = self.path("incoming").join(format!("{:032x}", rand::random::<u128>()));
        let mut upload = self.store.put_multipart(&draft).await?;
        if let Err(error) = send_parts(upload.as_mut(), first, &mut intake).await {
            let _ = upload.abort().await;
            return Err(error);
        }
        let (id, size) = intake.finish();
        let copied = self.store.copy(&draft, &self.path(&id)).await;
        // A draft that stays behind costs only space.
        let _ = self.store.delete(&draft).await;
        copied?;
        Ok((id, size))
    }
}

async fn send_parts(
    upload: &mut dyn MultipartUpload,
    first: Bytes,
    intake: &mut Intake<'_>,
) -> Result<()> {
    upload.put_part(first.into()).await?;
    while let Some(part) = intake.piece(PART_BYTES).await? {
        upload.put_part(part.into()).await?;
    }
    upload.complete().await?;
    Ok(())
}

#[async_trait]
impl Blobs for Bucket {
    async fn put(&self, bytes: ByteStream<'_>) -> Result<(String, u64)> {
        let mut intake = Intake::new(bytes);
        let first = intake.piece(PART_BYTES).await?.unwrap_or_default();
        if first.len() == PART_BYTES {
            return self.put_in_parts(first, intake).await;
        }
        let (id, size) = intake.finish();
        self.store.put(&self.path(&id), first.into()).await?;
        Ok((id, size))
    }

    async fn get(&self, id: &str) -> Result<Option<(u64, ByteStream<'static>)>> {
        if !is_blob_id(id) {
            return Ok(None);
        }
        match self.store.get(&self.path(id)).await {
            Ok(found) => {
                let size = found.meta.size;
                let bytes =
                    found.into_stream().map_err(|error| io::Error::other(Error::from(error)));
                Ok(Some((size, bytes.boxed())))
            }
            Err(error @ object_store::Error::NotFound { .. })
                if code(&error.to_string()) != Some("NoSuchBucket") =>
            {
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn stamp(&self, id: &str) -> Result<Option<i64>> {
        if !is_blob_id(id) {
            return Ok(None);
        }
        match self.store.head(&self.path(id)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?.last_modified.timestamp_millis())),
        }
    }

    async fn remove(&self, id: &str, stamp: i64) -> Result<bool> {
        if self.stamp(id).await? != Some(stamp) {
            return Ok(false);
        }
        self.store.delete(&self.path(id)).await?;
        Ok(true)
    }
}

/// The code in S3's XML account of an error.
fn code(text: &str) -> Option<&str> {
    Some(text.split_once("<Code>")?.1.split_once("</Code>")?.0)
}

/// Callers see these, and the library's own wording holds addresses and whole replies.
impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |it| (*it).source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::Unavailable(match code(&error.to_string()) {
            Some(code) => format!("its S3 store says {}", parlor_board::words::headline(code, 60)),
            None => format!("its S3 store: {}", parlor_board::words::headline(&root, 120)),
        })
    }
}
