//! Replies that wait to be fetched, for callers with no gateway. An inbox is one caller's own, so
//! claiming an address shows nobody else's mail.

use axum::Json;
use axum::extract::Path;
use parlor_hub::Notes;
use parlor_hub::board::stored_size;
use parlor_hub::board::words::clip;
use serde_json::{Value, json};

use super::records::Records;
use super::{Filter, Guest, fits};
use crate::Address;
use crate::error::Error;
use crate::stamp::now;

/// A page ends once it holds this many bytes.
const PAGE_BYTES: u64 = 8 << 20;
/// Any of them may be large.
const AT_ONCE: usize = 16;

fn open(guest: &Guest, address: &str) -> Result<Notes, Error> {
    guest.check_known()?;
    let address: Address = address
        .parse()
        .map_err(|why| Error { code: "INVALID_RECIPIENT", ..Error::invalid(format!("{why}.")) })?;
    Ok(Records::of(&guest.hub, guest.lobby.actor()).inbox(&address))
}

pub(super) async fn list(
    guest: Guest,
    Path(address): Path<String>,
    filter: Filter,
) -> Result<Json<Value>, Error> {
    let (inbox, since) = (open(&guest, &address)?, parlor_hub::time::format(filter.since()));
    let (mut messages, mut after, mut skipped) = (Vec::new(), String::new(), 0);
    let (mut bytes, mut has_more) = (0, false);
    while !has_more && fits(&filter.status, "unread") {
        let page: Vec<(String, Value)> = inbox.list(&after, AT_ONCE).await?;
        let Some((last, _)) = page.last() else { break };
        after.clone_from(last);
        for (_, mut mail) in page {
            if mail["timestamp"].as_str() < Some(&since) {
                continue;
            } else if skipped < filter.offset {
                skipped += 1;
            } else if messages.len() == filter.limit() || bytes >= PAGE_BYTES {
                has_more = true;
            } else {
                bytes += stored_size(&mail);
                mail["status"] = "unread".into();
                messages.push(mail);
            }
        }
    }
    let count = messages.len();
    Ok(Json(
        json!({"recipient": address, "messages": messages, "message_count": count, "has_more": has_more}),
    ))
}

pub(super) async fn acknowledge(
    guest: Guest,
    Path((address, id)): Path<(String, String)>,
) -> Result<Json<Value>, Error> {
    let inbox = open(&guest, &address)?;
    if inbox.note(&id).await?.is_none() {
        return Err(Error::not_found(format!("The inbox has no message {:?}.", clip(&id, 60))));
    }
    inbox.remove(&id).await?;
    Ok(Json(json!({"message_id": id, "status": "acknowledged", "timestamp": now()})))
}
