//! Answering requests of either era, whatever carries them.

mod peer;
mod stdio;

use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
pub use peer::Peer;
pub(crate) use peer::unsupported;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
pub(crate) use stdio::serve;
pub use stdio::serve_stdio;
use tokio::sync::mpsc;

use crate::protocol;
pub use crate::rpc::Error;
use crate::rpc::Message;

/// How long a modern client may keep a list. A reload may change it.
const LIST_TTL_MS: u64 = 30_000;

#[async_trait]
pub trait Service: Send + Sync + 'static {
    fn instructions(&self) -> String;

    async fn tools(&self) -> Result<Vec<Value>, Error>;

    /// It is dropped if the client cancels the request.
    async fn call(&self, call: Call) -> Result<Value, Error>;

    fn capabilities(&self, _peer: Peer) -> Value {
        json!({"tools": {}})
    }

    /// Any method but those of the handshake and of tools.
    async fn other(&self, method: &str, _params: Value, _peer: Peer) -> Result<Value, Error> {
        Err(Error::no_method(method))
    }
}

pub struct Call {
    pub name: String,
    pub arguments: Map<String, Value>,
    pub(crate) progress: Progress,
    pub(crate) peer: Peer,
    /// What else the request holds, such as the answers that a repeated call brings.
    pub(crate) params: Value,
}

impl Call {
    /// The arguments, or words for the model on what is wrong with them.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.arguments).map_err(|error| {
            let why = parlor_hub::board::words::clip(&error.to_string(), 300);
            format!("The arguments of `{}` are wrong: {why}.", self.name)
        })
    }
}

/// Speaks to the client while its request is open.
pub(crate) struct Progress {
    token: Value,
    sent: AtomicU64,
    pub outbox: mpsc::Sender<Message>,
}

impl Progress {
    /// Nothing is sent if the client did not ask for progress, or is far behind in reading it.
    pub fn say(&self, text: impl Into<String>) {
        if self.token.is_string() || self.token.is_number() {
            let count = self.sent.fetch_add(1, Ordering::Relaxed) + 1;
            let params =
                json!({"progressToken": self.token, "progress": count, "message": text.into()});
            let _ = self.outbox.try_send(Message::notification("notifications/progress", params));
        }
    }
}

pub fn text(text: impl Into<String>) -> Value {
    json!({"content": [{"type": "text", "text": text.into()}], "isError": false})
}

pub fn failure(words: impl Into<String>) -> Value {
    let mut result = text(words);
    result["isError"] = true.into();
    result
}

pub(crate) async fn respond(
    service: &impl Service,
    method: &str,
    params: Value,
    peer: Peer,
    outbox: mpsc::Sender<Message>,
) -> Result<Value, Error> {
    let mut result = match (method, peer.is_modern()) {
        ("initialize", false) => json!({
            "protocolVersion": peer.version,
            "capabilities": service.capabilities(peer),
            "serverInfo": protocol::implementation(),
            "instructions": service.instructions(),
        }),
        ("ping", false) => json!({}),
        ("server/discover", true) => json!({
            "supportedVersions": protocol::versions(),
            "capabilities": service.capabilities(peer),
            "instructions": service.instructions(),
        }),
        ("tools/list", _) => json!({"tools": service.tools().await?}),
        ("tools/call", _) => service.call(read_call(params, peer, outbox)?).await?,
        _ => service.other(method, params, peer).await?,
    };
    if let (true, Some(fields)) = (peer.is_modern(), result.as_object_mut()) {
        fields.entry("resultType").or_insert("complete".into());
        if method.ends_with("/list") || ["server/discover", "resources/read"].contains(&method) {
            fields.entry("ttlMs").or_insert(LIST_TTL_MS.into());
            fields.entry("cacheScope").or_insert("private".into());
        }
        fields.entry("_meta").or_insert(json!({protocol::SERVER_INFO: protocol::implementation()}));
    }
    Ok(result)
}

fn read_call(mut params: Value, peer: Peer, outbox: mpsc::Sender<Message>) -> Result<Call, Error> {
    let Value::String(name) = params["name"].take() else {
        return Err(Error::invalid_params("A call needs the tool's `name`."));
    };
    let arguments = match params["arguments"].take() {
        Value::Object(arguments) => arguments,
        Value::Null => Map::new(),
        _ => return Err(Error::invalid_params("A call's `arguments` must be an object.")),
    };
    let token = params.pointer("/_meta/progressToken").cloned().unwrap_or_default();
    let progress = Progress { token, sent: AtomicU64::new(0), outbox };
    Ok(Call { name, arguments, progress, peer, params })
}
