//! Calling over HTTP.

use parlor_hub::board::words::headline;
use parlor_net::outbound::{Error, Remote, Url, header};

use super::{Memory, PATIENCE, PREFERENCE, REPLY_BYTES, Response};
use crate::contents::Contents;
use crate::encoding::Encoding;
use crate::wire::Message;

pub async fn exchange(
    remote: &Remote,
    url: &Url,
    memory: &mut Memory,
    message: &Message,
) -> Result<Response, Error> {
    let mut request = remote.post(url.clone()).json(message).timeout(PATIENCE);
    request = request.header(header::ACCEPT, "application/json").header("prefer", PREFERENCE);
    if let Some(cookies) = memory.cookies() {
        request = request.header(header::COOKIE, cookies);
    }
    let response = request.send().await?;
    memory.keep_cookies(response.headers());
    let (status, retry_after) = (response.status(), response.retry_after());
    let encoding = Encoding::named(&response.media_type()).unwrap_or(Encoding::Json);
    let body = response.bytes(REPLY_BYTES).await?;
    let contents = match encoding.read(&body).map(Contents::from) {
        // The reference server's errors are JSON, but not NLIP.
        Ok(Contents { parts: Err(_), .. }) | Err(_) if !status.is_success() => {
            let beginning = String::from_utf8_lossy(&body[..body.len().min(4_000)]);
            Err(headline(&remote.redact(&beginning), 300))
        }
        contents => contents,
    };
    Ok(Response { status: Some(status.as_u16()), retry_after, contents })
}
