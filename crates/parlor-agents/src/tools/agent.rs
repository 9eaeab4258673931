//! The `mcp` kind: one tool of somebody else's server, as an agent.

use std::sync::Arc;

use async_trait::async_trait;
use parlor_hub::board::words::{clip, suggest};
use parlor_hub::local::{Agent, LocalTurn};
use parlor_hub::{Hub, Parcel, Undelivered};
use parlor_mcp::client::{Catalog, Tool};
use parlor_wire::frames::Report;
use parlor_wire::{Content, Part, text_of};
use serde_json::{Value, json};

use super::call::{Call, checked};
use super::server::Server;
use super::{Output, Pool, ToolServer, misconfigured, recorded, remote_task};

const KEY: &str = "call";
const MOST_RESOURCES: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct McpAgent {
    pub server: ToolServer,
    /// It may be left out if the server has only one.
    pub tool: Option<String>,
    /// The argument that takes the task's text, where the tool's schema does not make that plain.
    pub argument: Option<String>,
}

struct Running {
    settings: McpAgent,
    server: Arc<Server>,
}

impl Pool {
    pub fn agent(&self, settings: McpAgent) -> Arc<dyn Agent> {
        Arc::new(Running { server: self.server(&settings.server), settings })
    }
}

#[async_trait]
impl Agent for Running {
    async fn run(&self, turn: &LocalTurn) -> Result<Report, Report> {
        let output =
            turn.stop.run_until_cancelled(self.call(turn)).await.ok_or(Report::Abandon)??;
        Ok(match output.failed {
            true => Report::Fail { message: Some(clip(&output.text(), 4_000)), error: None },
            false => Report::Complete { result: output.parts, message: None },
        })
    }

    async fn clean_up(&self, hub: &Hub, parcel: &Parcel<'_>) -> Result<(), Undelivered> {
        remote_task::cancel_all(hub, parcel.view.task, std::slice::from_ref(&self.server)).await
    }
}

impl Running {
    async fn call(&self, turn: &LocalTurn) -> Result<Output, Report> {
        let server = &self.server;
        let catalog = server.catalog().await.map_err(|error| server.unavailable(&error))?;
        let tool = self.settings.tool(&catalog).map_err(|why| misconfigured(server.words(&why)))?;
        let arguments = self.settings.arguments(tool, &turn.frame.parts);
        let arguments = arguments.map_err(|why| Report::Reject { message: Some(why) })?;
        let call = Call { server, turn, key: KEY, tool, arguments, is_agent: true };
        let output = recorded(turn, "remote", KEY, &tool.name, &call.arguments, call.run()).await?;
        self.with_resources(output).await
    }

    /// A link to one of the server's resources is of no use to our caller, so it is read.
    async fn with_resources(&self, mut output: Output) -> Result<Output, Report> {
        let mut reads = 0..MOST_RESOURCES;
        for link in std::mem::take(&mut output.parts) {
            let read = match &link.content {
                Content::Url(uri) if !uri.starts_with("http") && reads.next().is_some() => {
                    Some(self.server.read_resource(uri).await?).filter(|read| !read.failed)
                }
                _ => None,
            };
            let Some(read) = read else {
                output.parts.push(link);
                continue;
            };
            output.parts.extend(read.parts.into_iter().map(|mut file| {
                if let Content::Text(text) = file.content {
                    file.content = Content::Bytes(text.into_bytes());
                }
                file.name.clone_from(&link.name);
                file.media_type = file.media_type.or_else(|| link.media_type.clone());
                file
            }));
        }
        Ok(output)
    }
}

impl McpAgent {
    pub(super) fn tool<'a>(&self, catalog: &'a Catalog) -> Result<&'a Tool, String> {
        let names = || catalog.tools.iter().map(|tool| tool.name.as_str());
        let tool = match (&self.tool, &catalog.tools[..]) {
            (_, []) => return Err("the server has no tools".to_owned()),
            (None, [only]) => only,
            (None, _) => {
                let names = clip(&names().collect::<Vec<_>>().join(", "), 400);
                return Err(format!(
                    "the server has several tools, so set `tool` to one of {names}"
                ));
            }
            (Some(name), tools) => {
                tools.iter().find(|tool| tool.name == *name).ok_or_else(|| {
                    format!(
                        "there is no tool `{name}`. {}",
                        suggest(name, names()).unwrap_or_default()
                    )
                })?
            }
        };
        match (&self.argument, tool.schema["properties"].as_object()) {
            (Some(name), Some(known)) if !known.contains_key(name) => {
                let hint = suggest(name, known.keys().map(String::as_str)).unwrap_or_default();
                Err(format!("`{}` has no argument `{name}`. {hint}", tool.name))
            }
            _ => Ok(tool),
        }
    }

    /// A JSON part gives arguments by name, and the text fills one more. Where no single argument
    /// takes text, the text must itself be the arguments.
    fn arguments(&self, tool: &Tool, parts: &[Part]) -> Result<Value, String> {
        let mut arguments = json!({});
        for part in parts {
            match &part.content {
                Content::Text(_) => {}
                Content::Data(Value::Object(given)) => {
                    given.iter().for_each(|(name, value)| arguments[name] = value.clone());
                }
                _ => return Err("I take text and JSON objects, not files or links.".to_owned()),
            }
        }
        let (text, properties) = (text_of(parts), tool.schema["properties"].as_object());
        let names: Vec<&str> = properties.into_iter().flatten().map(|(name, _)| &**name).collect();
        match self.argument.as_deref().or_else(|| text_argument(&tool.schema, &names)) {
            Some(name) if arguments.get(name).is_none() || !text.is_empty() => {
                arguments[name] = text.into();
            }
            _ if text.trim().is_empty() || names.is_empty() => {}
            _ => match parlor_net::json::parse(text.as_bytes()) {
                Ok(Value::Object(given)) => {
                    given.into_iter().for_each(|(name, value)| arguments[name] = value)
                }
                _ => {
                    return Err(format!(
                        "Send a JSON object, with the fields {}.",
                        clip(&names.join(", "), 400)
                    ));
                }
            },
        }
        checked(&tool.schema, arguments)
    }
}

/// The only argument, or the only required one, if it is a string.
fn text_argument<'a>(schema: &'a Value, names: &[&'a str]) -> Option<&'a str> {
    let only = match (schema["required"].as_array().map(Vec::as_slice), names) {
        (Some([only]), _) => only.as_str()?,
        (_, [only]) => only,
        _ => return None,
    };
    (schema["properties"][only]["type"] == "string").then_some(only)
}
