//! For each door, what a caller needs to reach the agent through it.

use parlor_wire::Door;
use serde_json::json;

const GREETING: &str = "Hello";

pub struct Snippet {
    pub title: &'static str,
    pub command: String,
}

pub fn of(door: &Door, agent: &str, domain: &str, needs_key: bool) -> Option<Snippet> {
    let mut headers = vec!["Content-Type: application/json"];
    let mut url = door.url.clone();
    let (title, body) = match door.name.as_str() {
        "a2a" => {
            headers.push("A2A-Version: 1.0");
            let message =
                json!({"messageId": "1", "role": "ROLE_USER", "parts": [{"text": GREETING}]});
            (
                "A2A",
                json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}),
            )
        }
        "nlip" => ("NLIP", json!({"format": "text", "subformat": "english", "content": GREETING})),
        "openai" => {
            url += "/chat/completions";
            (
                "OpenAI API",
                json!({"model": agent, "messages": [{"role": "user", "content": GREETING}]}),
            )
        }
        "ag-ui" => {
            headers.push("Accept: text/event-stream");
            let message = json!({"id": "1", "role": "user", "content": GREETING});
            ("AG-UI", json!({"threadId": "1", "runId": "1", "messages": [message]}))
        }
        "amtp" => {
            url += "/v1/messages";
            let (to, payload) = (format!("{agent}@{domain}"), json!({"text": GREETING}));
            (
                "AMTP",
                json!({"version": "1.0", "sender": "you@example.com", "recipients": [to], "payload": payload}),
            )
        }
        "mcp" => {
            let mut server = json!({"type": "http", "url": url});
            if needs_key {
                server["headers"] = json!({"Authorization": "Bearer ${PARLOR_KEY}"});
            }
            return Some(Snippet {
                title: "MCP, in a client’s configuration",
                command: format!("{:#}", json!({"mcpServers": {"parlor": server}})),
            });
        }
        _ => return None,
    };
    let mut lines = vec![format!("curl {}", quoted(&url))];
    lines.extend(needs_key.then(|| r#"-H "Authorization: Bearer $PARLOR_KEY""#.to_owned()));
    lines.extend(headers.into_iter().map(|header| format!("-H {}", quoted(header))));
    lines.push(format!("-d {}", quoted(&body.to_string())));
    Some(Snippet { title, command: lines.join(" \\\n  ") })
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
