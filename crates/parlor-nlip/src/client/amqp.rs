//! Calling over AMQP 1.0, directly or through a broker. The URL's path is the address.

use fe2o3_amqp_types::messaging::{MessageId, Properties};
use parlor_hub::Visit;
use parlor_net::outbound::header::AUTHORIZATION;
use parlor_net::outbound::{Error, Remote, Url};
use percent_encoding::percent_decode_str;

use super::{PREFERENCE, REPLY_BYTES, cut, patiently, promptly, unreachable};
use crate::amqp::sasl::{self, Login};
use crate::amqp::{Connection, Event, Fault, Letter, Transport};
use crate::encoding::Encoding;
use crate::wire::{Message, Received};

pub async fn exchange(
    remote: &Remote,
    url: &Url,
    message: &Message,
) -> Result<Result<Received, String>, Error> {
    let path = url.path().strip_prefix('/').unwrap_or(url.path());
    let address = percent_decode_str(path).decode_utf8_lossy();
    let (mut connection, reply_to) = promptly(remote, connect(remote, url, &address)).await?;
    let id = MessageId::String(Visit::new_thread_name());
    let properties = Properties {
        to: Some(address.to_string()),
        reply_to: Some(reply_to),
        message_id: Some(id.clone()),
        correlation_id: Some(id.clone()),
        ..Properties::default()
    };
    let letter = Letter::write(properties, Some(("prefer", PREFERENCE)), Encoding::Json, message);
    let queued = letter.and_then(|letter| connection.send(&address, letter));
    queued.map_err(|fault| unreachable(remote, fault))?;
    let reply = patiently(remote, await_reply(remote, &mut connection, &id)).await;
    tokio::spawn(connection.close(None));
    reply
}

async fn await_reply(
    remote: &Remote,
    connection: &mut Connection,
    id: &MessageId,
) -> Result<Result<Received, String>, Error> {
    loop {
        match connection.next(true).await.map_err(|fault| cut(remote, fault))? {
            Event::Attached => {}
            Event::Detached(why) => return Err(cut(remote, detached(why))),
            Event::Declined(why) => {
                let why = why.map(|why| format!(" ({why})")).unwrap_or_default();
                return Err(unreachable(remote, format!("it did not take the message{why}")));
            }
            Event::Delivery(delivery) => {
                connection.settle(delivery.receipt, None);
                let Letter { properties, body, .. } = Letter::read(&delivery.bytes);
                if properties.correlation_id.as_ref().is_some_and(|other| other != id) {
                    continue;
                }
                let too_large = format!("The reply is larger than {} MiB.", REPLY_BYTES >> 20);
                let body = if delivery.is_cut { Err(too_large) } else { body };
                return Ok(body.and_then(|body| body.read(&properties)));
            }
        }
    }
}

/// Also gives the address for replies.
async fn connect(remote: &Remote, url: &Url, address: &str) -> Result<(Connection, String), Error> {
    let failed = |fault: Fault| unreachable(remote, fault);
    let headers = remote.headers(url).await?;
    let key = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
    let login = remote.login().or(key.map(|key| ("parlor".to_owned(), key.to_owned())));
    let mut transport = Transport::new(remote.connect(url, &[]).await?);
    if let Some((name, password)) = login {
        sasl::log_in(&mut transport, Login::Plain { name, password }).await.map_err(failed)?;
    } else if sasl::log_in(&mut transport, Login::Nameless).await.is_err() {
        // A peer that has no users may have no SASL either.
        transport = Transport::new(remote.connect(url, &[]).await?);
        if !sasl::skip(&mut transport).await {
            return Err(unreachable(remote, "it wants a login, or does not speak AMQP 1.0"));
        }
    }
    let host = url.host_str().map(str::to_owned);
    let mut connection = Connection::open(transport, host, REPLY_BYTES).await.map_err(failed)?;
    connection.attach(address).map_err(failed)?;
    loop {
        if let Event::Detached(why) = connection.next(true).await.map_err(failed)? {
            return Err(unreachable(remote, detached(why)));
        }
        if let Some(reply_to) = connection.reply_address().map(str::to_owned) {
            return Ok((connection, reply_to));
        }
    }
}

fn detached(why: Option<String>) -> String {
    why.unwrap_or_else(|| "it ended the link".to_owned())
}
