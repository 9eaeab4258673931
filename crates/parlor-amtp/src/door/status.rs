//! What became of the mail that a caller sent. It tells of delivery, not of the work.

use axum::Json;
use axum::extract::Path;
use parlor_hub::board::words::clip;
use parlor_hub::time;
use serde_json::{Value, json};

use super::records::{Entry, Records};
use super::{Filter, Guest, fits};
use crate::error::Error;

/// Mail is stored as a task in the act of taking it, so it is never in between.
const DELIVERED: &str = "delivered";
const PAGE: usize = 1_000;

fn describe(first: &Entry, all: &[&Entry]) -> Value {
    let recipient = |entry: &&Entry| json!({"address": entry.recipient, "status": DELIVERED, "timestamp": time::format(entry.at)});
    json!({
        "message_id": first.id,
        "status": DELIVERED,
        "sender": first.sender,
        "recipients": all.iter().map(recipient).collect::<Vec<_>>(),
        "created_at": time::format(first.at),
        "delivered_at": time::format(first.at),
        "attempts": 1,
        "next_retry": null,
    })
}

pub(super) async fn one(guest: Guest, Path(id): Path<String>) -> Result<Json<Value>, Error> {
    guest.check_known()?;
    let records = Records::of(&guest.hub, guest.lobby.actor());
    let found: Vec<(String, Entry)> = records.mail(&id).list("", PAGE).await?;
    let came_in =
        found.iter().filter(|(agent, entry)| entry.recipient == guest.post.address(agent));
    match &came_in.map(|(_, entry)| entry).collect::<Vec<_>>()[..] {
        all @ [first, ..] => Ok(Json(describe(first, all))),
        [] => Err(Error::not_found(format!("You have sent no message {:?}.", clip(&id, 60)))),
    }
}

/// Newest first, with a line for each recipient.
pub(super) async fn list(guest: Guest, filter: Filter) -> Result<Json<Value>, Error> {
    guest.check_known()?;
    let received = Records::of(&guest.hub, guest.lobby.actor()).received();
    let (mut messages, mut after, mut skipped) = (Vec::new(), String::new(), 0);
    while messages.len() <= filter.limit() && fits(&filter.status, DELIVERED) {
        let page: Vec<(String, Entry)> = received.list(&after, PAGE).await?;
        let Some((last, oldest)) = page.last() else { break };
        for (_, entry) in &page {
            let is_wanted = entry.at >= filter.since()
                && fits(&filter.sender, &entry.sender.to_string())
                && fits(&filter.recipient, &entry.recipient.to_string());
            if is_wanted && skipped < filter.offset {
                skipped += 1;
            } else if is_wanted {
                messages.push(describe(entry, &[entry]));
            }
        }
        if oldest.at < filter.since() {
            break;
        }
        after.clone_from(last);
    }
    let has_more = messages.len() > filter.limit();
    messages.truncate(filter.limit());
    Ok(Json(json!({"message_count": messages.len(), "messages": messages, "has_more": has_more})))
}
