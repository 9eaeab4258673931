//! Sending large files ahead of their message, where the server offers an address for them.

use parlor_hub::Visit;
use parlor_hub::board::{Content, Part};
use parlor_net::media::UNKNOWN;
use parlor_net::outbound::{Error, Remote, Url, header};

use super::{Client, Memory, unreachable};
use crate::wire::Message;

/// Servers commonly refuse a body of much more than this, once it is base64.
const INLINE_BYTES: usize = 8 << 20;

/// Replaces the files with the address that has them. With no such address they stay.
pub async fn send_ahead(
    client: &mut Client,
    memory: &mut Memory,
    parts: &mut Vec<Part>,
) -> Result<(), Error> {
    if parts.iter().filter_map(bytes).map(<[u8]>::len).sum::<usize>() <= INLINE_BYTES {
        return Ok(());
    }
    // Whatever fails here, the message itself has not left.
    let heard = client.ask(memory, Message::control("Where can I upload a large file?")).await;
    let heard = heard.map_err(|error| unsent(&client.remote, error))?;
    let offered = heard.parts.iter().find_map(|part| match &part.content {
        Content::Url(url) => client.url.join(url).ok(),
        _ => None,
    });
    let Some(url) = offered else { return Ok(()) };
    if !client.remote.is_own(&url) && client.remote.guard().check(&url).await.is_err() {
        return Ok(());
    }
    for file in parts.extract_if(.., |part| bytes(part).is_some()).collect::<Vec<_>>() {
        post(&client.remote, &url, &file).await.map_err(|error| unsent(&client.remote, error))?;
    }
    parts.push(Part::new(Content::Url(url.into())));
    Ok(())
}

fn bytes(part: &Part) -> Option<&[u8]> {
    if let Content::Bytes(bytes) = &part.content { Some(bytes) } else { None }
}

fn unsent(remote: &Remote, error: Error) -> Error {
    if error.never_sent() { error } else { unreachable(remote, error) }
}

/// As a form with the field `file`, which is what the reference web client sends.
async fn post(remote: &Remote, url: &Url, file: &Part) -> Result<(), Error> {
    let boundary = Visit::new_thread_name();
    let plain = |text: &str| text.replace(|it: char| it.is_control() || "\"\\".contains(it), "_");
    let name = plain(file.name.as_deref().unwrap_or("file"));
    let media_type = plain(file.media_type.as_deref().unwrap_or(UNKNOWN));
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\
         Content-Type: {media_type}\r\n\r\n"
    );
    let tail = format!("\r\n--{boundary}--\r\n");
    let form = [head.as_bytes(), bytes(file).unwrap_or_default(), tail.as_bytes()].concat();
    let request = remote.post(url.clone()).body(form).timeout(super::PATIENCE);
    let form_type = format!("multipart/form-data; boundary={boundary}");
    let response = request.header(header::CONTENT_TYPE, form_type).send().await?;
    match response.status() {
        status if status.is_success() => Ok(()),
        status => Err(unreachable(remote, format!("it answered {status} to an upload"))),
    }
}
