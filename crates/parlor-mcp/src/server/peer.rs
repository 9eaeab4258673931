//! What a client speaks and can do.

use parlor_hub::board::words::clip;
use serde_json::{Value, json};

use crate::protocol;
use crate::rpc::{Error, UNSUPPORTED_VERSION};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peer {
    pub version: &'static str,
    /// It can put a form to its user.
    pub elicits: bool,
    /// It has the tasks extension.
    pub has_tasks: bool,
}

impl Default for Peer {
    fn default() -> Self {
        Self { version: protocol::UNSTATED, elicits: false, has_tasks: false }
    }
}

impl Peer {
    pub fn is_modern(self) -> bool {
        self.version == protocol::MODERN
    }

    /// Who makes this request. `self` is what an earlier handshake, or a header, has said.
    pub(crate) fn of_request(self, method: &str, params: &Value) -> Result<Self, Error> {
        let meta = &params["_meta"];
        let lacks = |key: &str| Error::invalid_params(format!("`params._meta` needs `{key}`."));
        match meta[protocol::VERSION].as_str() {
            Some(protocol::MODERN) => match &meta[protocol::CAPABILITIES] {
                declared @ Value::Object(_) => Ok(Self::declaring(protocol::MODERN, declared)),
                _ => Err(lacks(protocol::CAPABILITIES)),
            },
            Some(other) if protocol::legacy(other).is_none() => Err(unsupported(other)),
            _ if self.is_modern() || method == "server/discover" => Err(lacks(protocol::VERSION)),
            _ if method == "initialize" => {
                let wanted = params["protocolVersion"].as_str().and_then(protocol::legacy);
                Ok(Self::declaring(wanted.unwrap_or(protocol::LEGACY[0]), &params["capabilities"]))
            }
            _ => Ok(self),
        }
    }

    fn declaring(version: &'static str, capabilities: &Value) -> Self {
        let modes = capabilities["elicitation"].as_object();
        let has_forms = modes.is_some_and(|modes| modes.is_empty() || modes.contains_key("form"));
        let has_tasks = capabilities["extensions"][protocol::TASKS].is_object();
        Self {
            version,
            elicits: has_forms && version > protocol::UNSTATED,
            has_tasks: has_tasks && version == protocol::MODERN,
        }
    }
}

pub(crate) fn unsupported(version: &str) -> Error {
    let (version, supported) = (clip(version, 40), protocol::versions());
    let words = format!("MCP {version} is not spoken here. Use one of {}.", supported.join(", "));
    Error::new(UNSUPPORTED_VERSION, words)
        .with(json!({"supported": supported, "requested": version}))
}
