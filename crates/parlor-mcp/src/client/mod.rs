//! Calling a server of either era, over stdio or streamable HTTP.

mod catalog;
mod http;
mod link;
mod stdio;
mod switchboard;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use catalog::{Catalog, Entry, Tool};
use link::Wire;
pub use link::{Exchange, Heard, Link, Question};
use parlor_hub::board::words::{clip, span};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::protocol;
use crate::rpc::{self, Message};

/// Some legacy servers ignore a method that they do not know.
const PROBE: Duration = Duration::from_secs(5);
/// For anything but a tool call. A first start may have to download the server.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub enum Error {
    /// The server did not act on the request.
    Unsent(String),
    /// It may have.
    Lost(String),
    Refused(rpc::Error),
}

/// A clause.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsent(why) | Self::Lost(why) => f.write_str(why),
            Self::Refused(error) => write!(f, "it answered: {error}"),
        }
    }
}

pub struct Client {
    link: Arc<Link>,
    pub version: &'static str,
    /// The server's name for itself.
    pub name: String,
    pub instructions: String,
    capabilities: Value,
    catalog: tokio::sync::Mutex<Option<catalog::Cached>>,
}

impl Client {
    /// Finds out which era the server speaks, and prefers the modern one.
    pub async fn connect(link: Link) -> Result<Self, Error> {
        let link = Arc::new(link);
        let ask = || link.start("server/discover", modern(json!({})), Vec::new());
        let wait = if link.http_side().is_some() { PATIENCE } else { PROBE };
        let mut probe = ask()?;
        let mut found = timeout(wait, probe.result()).await;
        // Behind a load balancer, one refusal may come from a server that is being replaced.
        if let Ok(Err(Error::Refused(error))) = &found
            && names(&error.data["supported"]).any(|version| version == protocol::MODERN)
        {
            probe = ask()?;
            found = timeout(wait, probe.result()).await;
        }
        match found {
            Ok(Ok(found)) if speaks_modern(&found) => Ok(Self::new(link, protocol::MODERN, &found)),
            Ok(Err(Error::Refused(error))) if error.is_modern() && !offers_legacy(&error) => {
                Err(Error::Refused(error))
            }
            Ok(_) => Self::initialize(link).await,
            // It may only have been slow to start, and then takes the probe for a choice of era.
            Err(_) => match Self::initialize(link.clone()).await {
                Err(refusal @ Error::Refused(_)) => match timeout(PROBE, probe.result()).await {
                    Ok(Ok(found)) if speaks_modern(&found) => {
                        Ok(Self::new(link, protocol::MODERN, &found))
                    }
                    _ => Err(refusal),
                },
                outcome => outcome,
            },
        }
    }

    /// For a server that dies of the probe, as some older ones do.
    pub async fn connect_legacy(link: Link) -> Result<Self, Error> {
        Self::initialize(Arc::new(link)).await
    }

    async fn initialize(link: Arc<Link>) -> Result<Self, Error> {
        let params = json!({
            "protocolVersion": protocol::LEGACY[0],
            "capabilities": {"elicitation": {"form": {}}},
            "clientInfo": protocol::implementation(),
        });
        let found = patiently(link.start("initialize", params, Vec::new())?).await?;
        let named = &found["protocolVersion"];
        let version = named.as_str().and_then(protocol::legacy).ok_or_else(|| {
            Error::Unsent(format!(
                "its version of MCP, {}, is unknown",
                clip(&named.to_string(), 40)
            ))
        })?;
        if let Some(http) = link.http_side() {
            let _ = http.version.set(version);
        }
        link.tell(Message::notification("notifications/initialized", json!({}))).await?;
        link.listen().await;
        Ok(Self::new(link, version, &found))
    }

    fn new(link: Arc<Link>, version: &'static str, found: &Value) -> Self {
        // A refused probe says nothing about the connection that followed it.
        link.board.is_stale.fetch_and(link.http_side().is_none(), Ordering::Relaxed);
        let about = found.get("serverInfo").unwrap_or(&found["_meta"][protocol::SERVER_INFO]);
        let text = |value: &Value, most| clip(value.as_str().unwrap_or_default(), most);
        Self {
            link,
            version,
            name: text(&about["name"], 100),
            instructions: text(&found["instructions"], 8_000),
            capabilities: found["capabilities"].clone(),
            catalog: tokio::sync::Mutex::default(),
        }
    }

    /// The server has died or forgotten us, so new requests need a new client.
    pub fn is_stale(&self) -> bool {
        self.link.board.is_stale.load(Ordering::Relaxed)
    }

    fn stamp(&self, params: Value) -> Value {
        if self.version == protocol::MODERN { modern(params) } else { params }
    }

    /// For any method but `tools/call`. `params` must be an object.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Error> {
        let result = patiently(self.link.start(method, self.stamp(params), Vec::new())?).await?;
        if result["resultType"] == "input_required" {
            let words = "The server needs more input, which only a tool call can give it.";
            return Err(Error::Refused(rpc::Error::invalid_params(words)));
        }
        Ok(result)
    }

    /// `more` holds what a modern server asked to have repeated: its state, and the answers.
    pub fn call(&self, tool: &Tool, arguments: &Value, more: &Value) -> Result<Exchange, Error> {
        let mut params = json!({"name": tool.name, "arguments": arguments});
        for (key, value) in more.as_object().into_iter().flatten() {
            params[key] = value.clone();
        }
        let mirrored = tool.mirrors.iter().filter_map(|mirror| mirror.header(arguments));
        self.link.start("tools/call", self.stamp(params), mirrored.collect())
    }
}

fn modern(mut params: Value) -> Value {
    params["_meta"] = json!({
        protocol::VERSION: protocol::MODERN,
        protocol::CLIENT_INFO: protocol::implementation(),
        protocol::CAPABILITIES: {"elicitation": {"form": {}}, "extensions": {protocol::TASKS: {}}},
    });
    params
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn speaks_modern(found: &Value) -> bool {
    names(&found["supportedVersions"]).any(|version| version == protocol::MODERN)
}

fn offers_legacy(error: &rpc::Error) -> bool {
    names(&error.data["supported"]).any(|version| protocol::legacy(version).is_some())
}

async fn patiently(mut exchange: Exchange) -> Result<Value, Error> {
    timeout(PATIENCE, exchange.result()).await.unwrap_or_else(|_| {
        exchange.give_up();
        Err(Error::Lost(format!("it did not answer in {}", span(PATIENCE))))
    })
}
