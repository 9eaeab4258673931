//! What a call gave.

use parlor_net::body::size;
use parlor_wire::{Content, Part};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ToolServer;

/// A result is a saved step, of which a task has 64 MiB in all.
const FILE_BYTES: usize = 8 << 20;
const MOST_PARTS: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub parts: Vec<Part>,
    pub failed: bool,
}

impl Output {
    pub(super) fn failure(words: impl Into<String>) -> Self {
        Self { parts: vec![Part::text(words)], failed: true }
    }

    pub(super) fn of_result(result: &Value, server: &ToolServer) -> Self {
        Self::fitted(parlor_mcp::content::of_tool_result(result), result["isError"] == true, server)
    }

    /// Cuts what is too large, and says so. A server may quote our credentials.
    pub(super) fn fitted(mut parts: Vec<Part>, failed: bool, server: &ToolServer) -> Self {
        let most = server.max_output;
        let (mut room, mut file_room, mut cut) = (most, FILE_BYTES, 0);
        let surplus = parts.drain(parts.len().min(MOST_PARTS)..).count();
        for part in &mut parts {
            // JSON can be neither cut nor blanked, unless it goes as text.
            if let Content::Data(data) = &part.content
                && let json = data.to_string()
                && (json.len() > room || server.redact(&json) != json)
            {
                *part = Part::text(json);
            }
            match &mut part.content {
                Content::Text(text) => {
                    *text = server.redact(text);
                    let kept = text.floor_char_boundary(room);
                    cut += text.len() - kept;
                    room = room.saturating_sub(text.len());
                    text.truncate(kept);
                }
                Content::Url(url) => *url = server.redact(url),
                Content::Bytes(bytes) if bytes.len() > file_room => {
                    let (length, most) = (bytes.len(), size(FILE_BYTES));
                    *part = Part::text(format!(
                        "[A file of {length} bytes is left out: a result carries {most} of files.]"
                    ));
                }
                Content::Bytes(bytes) => file_room -= bytes.len(),
                _ => {}
            }
        }
        parts.retain(|part| part.as_text() != Some(""));
        if cut > 0 {
            let most = size(most);
            parts.push(Part::text(format!(
                "[The output is cut at {most}: {cut} more bytes are left out.]"
            )));
        }
        if surplus > 0 {
            parts.push(Part::text(format!("[{surplus} more pieces are left out.]")));
        }
        Self { parts, failed }
    }

    /// With a line in place of each file.
    pub fn text(&self) -> String {
        let line = |part: &Part| match &part.content {
            Content::Text(text) | Content::Url(text) => text.clone(),
            Content::Data(data) => data.to_string(),
            Content::Bytes(_) | Content::Blob(_) => {
                format!("[a file: {}]", part.media_type.as_deref().unwrap_or("of no stated type"))
            }
        };
        self.parts.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Patterns, Program, Transport};

    #[test]
    fn a_secret_is_blanked_in_json_and_in_links_too() {
        let env = [("API_KEY".to_owned(), "sk-1234".to_owned())].into();
        let server = ToolServer {
            name: "t".to_owned(),
            table: "tools.t".to_owned(),
            transport: Transport::Stdio(Program::new(Vec::new(), env, ".".into())),
            tools: Patterns::default(),
            prompts: Patterns::default(),
            resources: Patterns::default(),
            idempotent: None,
            timeout: Default::default(),
            max_output: 1_000,
        };
        let output = |key: &str| {
            let link = json!({"type": "resource_link", "uri": format!("files:a?key={key}")});
            Output::of_result(
                &json!({"structuredContent": {"key": key}, "content": [link]}),
                &server,
            )
        };
        assert_eq!(output("sk-1234").text(), "{\"key\":\"$API_KEY\"}\nfiles:a?key=$API_KEY");
        assert_eq!(output("plain").parts[0].content, Content::Data(json!({"key": "plain"})));
    }
}
