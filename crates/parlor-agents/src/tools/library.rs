//! A server's prompts and resources, which a model reaches through one tool for each.

use parlor_hub::board::words::{clip, headline, suggest};
use parlor_mcp::client::{Catalog, Entry, Error};
use parlor_mcp::content;
use parlor_wire::frames::Report;
use serde_json::{Value, json};

use super::server::Server;
use super::{Action, Output, Tool};

/// Entries named in a tool's description.
const MOST_LISTED: usize = 50;

impl Server {
    pub fn prompts<'a>(&self, catalog: &'a Catalog) -> Vec<&'a Entry> {
        catalog.prompts.iter().filter(|entry| self.settings.prompts.allow(&entry.name)).collect()
    }

    pub fn resources<'a>(&self, catalog: &'a Catalog) -> Vec<&'a Entry> {
        catalog
            .resources
            .iter()
            .filter(|entry| self.settings.resources.allow(&entry.name))
            .collect()
    }

    /// The server's own tools keep their names, so ours may have to give way.
    pub fn library(&self, catalog: &Catalog) -> Vec<Tool> {
        let tool = |name: &str, purpose: &str, entries: Vec<&Entry>, schema, action| {
            let mut name = name.to_owned();
            while catalog.tools.iter().any(|tool| tool.name == name) {
                name.push('_');
            }
            (!entries.is_empty()).then(|| Tool {
                name: format!("{}.{name}", self.settings.name),
                description: format!("{purpose}\n{}", listing(&entries)),
                schema,
                server: self.settings.name.clone(),
                action,
            })
        };
        let text = json!({"type": "string"});
        let uri = json!({"type": "object", "properties": {"uri": text}, "required": ["uri"]});
        let arguments = json!({"type": "object", "additionalProperties": text});
        let prompt = json!({
            "type": "object",
            "properties": {"name": text, "arguments": arguments},
            "required": ["name"],
        });
        let read = "Reads one of these resources. Fill in any {variable} of its URI.";
        let get = "Gets the text of one of these prompts. Arguments marked ? are optional.";
        [
            tool("read_resource", read, self.resources(catalog), uri, Action::Read),
            tool("get_prompt", get, self.prompts(catalog), prompt, Action::Prompt),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub async fn read_resource(&self, uri: &str) -> Result<Output, Report> {
        if !self.settings.resources.allow_uri(uri) {
            return Ok(Output::failure(format!(
                "The resource `{}` is not allowed.",
                clip(uri, 200)
            )));
        }
        self.fetch("resources/read", json!({"uri": uri}), content::of_resource).await
    }

    pub async fn get_prompt(&self, name: &str, arguments: &Value) -> Result<Output, Report> {
        let catalog = self.catalog().await.map_err(|error| self.unavailable(&error))?;
        let prompts = self.prompts(&catalog);
        if prompts.iter().all(|entry| entry.name != name) {
            let hint = suggest(name, prompts.iter().map(|entry| entry.name.as_str()));
            let words =
                format!("There is no prompt `{}`. {}", clip(name, 60), hint.unwrap_or_default());
            return Ok(Output::failure(words.trim_end()));
        }
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        self.fetch("prompts/get", json!({"name": name, "arguments": arguments}), content::of_prompt)
            .await
    }

    async fn fetch(
        &self,
        method: &str,
        params: Value,
        read: fn(&Value) -> Vec<parlor_wire::Part>,
    ) -> Result<Output, Report> {
        match self.request(method, &params).await {
            Ok(result) => Ok(Output::fitted(read(&result), false, &self.settings)),
            Err(Error::Refused(error)) => Ok(Output::failure(self.redact(&error.to_string()))),
            Err(error) => Err(self.unavailable(&error)),
        }
    }
}

fn listing(entries: &[&Entry]) -> String {
    let line = |entry: &&Entry| {
        let argument = |(name, required): &(String, bool)| {
            format!("{name}{}", if *required { "" } else { "?" })
        };
        let arguments: Vec<String> = entry.arguments.iter().map(argument).collect();
        let signature = match arguments.is_empty() {
            true => entry.name.clone(),
            false => format!("{}({})", entry.name, arguments.join(", ")),
        };
        format!("- {} {}", headline(&signature, 300), headline(&entry.description, 120))
    };
    let mut lines: Vec<String> = entries.iter().take(MOST_LISTED).map(line).collect();
    if entries.len() > MOST_LISTED {
        lines.push(format!("({} more are not listed.)", entries.len() - MOST_LISTED));
    }
    lines.join("\n")
}
