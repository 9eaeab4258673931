//! Front ends ask a chat's own model for titles, tags and follow-ups. No agent is troubled with those.

use axum::http::HeaderMap;
use parlor_hub::board::text_of;
use serde_json::json;

use super::Request;

/// Open WebUI fills it in if a connection's headers give it the value `{{TASK}}`.
const CHORE_HEADER: &str = "x-parlor-chore";
const OPEN_WEBUI_CHORES: &[&str] =
    &["title", "tags", "follow", "queries", "<chat_history>", "autocomplet"];
const LIBRECHAT_TITLE: &str = "a concise, 5-word-or-less title for the conversation";

pub fn answer(request: &Request, headers: &HeaderMap) -> Option<String> {
    let text = text_of(&request.new.last()?.parts);
    if text.lines().next().is_some_and(|line| line.contains(LIBRECHAT_TITLE)) {
        return Some(title(&text, &request.model));
    }
    let is_marked =
        headers.get(CHORE_HEADER).is_some_and(|value| !value.is_empty() && value != "{{TASK}}");
    // Its prompt for answering from documents begins alike, and is the user's real message.
    let looks_it = || {
        let lower = text.trim_start().to_lowercase();
        lower.starts_with("### task:")
            && OPEN_WEBUI_CHORES.iter().any(|word| lower.contains(word))
            && (lower.contains("<chat_history>") || !lower.contains("<context>"))
    };
    let is_alone = !request.streams && request.earlier.is_empty() && request.previous.is_none();
    // Each chore reads its own key.
    let all = || {
        let title = title(&text, &request.model);
        json!({"title": title, "tags": [], "follow_ups": [], "queries": [], "text": ""}).to_string()
    };
    (is_marked || is_alone && looks_it()).then(all)
}

/// The first words of the chat that the prompt quotes.
fn title(prompt: &str, fallback: &str) -> String {
    let said =
        prompt.lines().find_map(|line| line.strip_prefix("USER:").or(line.strip_prefix("User:")));
    let words: Vec<&str> = said.unwrap_or_default().split_whitespace().take(6).collect();
    parlor_hub::board::words::clip(
        &if words.is_empty() { fallback.to_owned() } else { words.join(" ") },
        60,
    )
}
