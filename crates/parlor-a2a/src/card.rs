//! The agent card.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::board::Fingerprint;
use parlor_hub::{Denied, Hub, Role, Skill};
use serde_json::{Value, json};

use crate::{NAME, VERSION, path};

/// It needs no key, since it is how a caller learns that it needs one.
pub async fn serve(
    State(hub): State<Hub>,
    agent: Option<Path<String>>,
    headers: HeaderMap,
) -> Response {
    let fleet = hub.fleet();
    let role = match fleet.behind(NAME, agent.as_deref().map(String::as_str)) {
        Ok(role) => role,
        Err(Denied { status, message }) => {
            let error = json!({"code": status.as_u16(), "status": "NOT_FOUND", "message": message});
            return (status, Json(json!({"error": error}))).into_response();
        }
    };
    let card = card(role, &hub.base_url(&headers), hub.needs_key(role, &headers));
    let tag = format!("\"{}\"", Fingerprint::of(&card));
    let is_known = is_known(&headers, &tag);
    let caching = [(header::ETAG, tag), (header::CACHE_CONTROL, "max-age=60".to_owned())];
    if is_known {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, Json(card)).into_response()
}

fn is_known(headers: &HeaderMap, tag: &str) -> bool {
    let lists = headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|list| list.to_str().ok());
    let mut known = lists.flat_map(|list| list.split(',')).map(str::trim);
    known.any(|known| known == "*" || known.trim_start_matches("W/") == tag)
}

/// No required field is left empty: clients strip those, and would then find them missing.
fn card(role: &Role, base_url: &str, needs_key: bool) -> Value {
    let general = format!("Takes tasks for the agent {}.", role.name);
    let description = filled(&role.description, &general);
    let whole_agent = [Skill { name: role.name.clone(), ..Skill::default() }];
    let skills = if role.skills.is_empty() { &whole_agent[..] } else { &role.skills };
    let skills = skills.iter().map(|skill| {
        json!({
            "id": skill.name,
            "name": skill.name,
            "description": filled(&skill.description, description),
            "tags": listed(&skill.tags, &role.name),
            "examples": skill.examples,
        })
    });
    let mut card = json!({
        "name": role.name,
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [{
            "url": format!("{base_url}{}", path(&role.name)),
            "protocolBinding": "JSONRPC",
            "protocolVersion": VERSION,
        }],
        "capabilities": {"streaming": true, "pushNotifications": false, "extendedAgentCard": false},
        "defaultInputModes": listed(&role.accepts, "text/plain"),
        "defaultOutputModes": listed(&role.produces, "text/plain"),
        "skills": skills.collect::<Value>(),
    });
    if needs_key {
        card["securitySchemes"] =
            json!({"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}});
        card["securityRequirements"] = json!([{"schemes": {"bearer": {"list": []}}}]);
    }
    card
}

fn filled<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.trim().is_empty() { otherwise } else { text }
}

fn listed(items: &[String], otherwise: &str) -> Value {
    if items.is_empty() { json!([otherwise]) } else { json!(items) }
}
