//! Telling a client where to get a token (RFC 9728).

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use parlor_hub::{Hub, Scheme};
use serde_json::json;

use super::Door;

pub(super) const PATH: &str = "/.well-known/oauth-protected-resource";

/// The issuers whose tokens open this door to some agent, and the scopes that they need.
fn issuers(hub: &Hub) -> (Vec<String>, Vec<String>) {
    let (fleet, mut issuers, mut all_scopes) = (hub.fleet(), Vec::new(), Vec::new());
    let behind = fleet.roles.values().filter(|role| role.doors.contains_key(super::NAME));
    for scheme in behind.flat_map(|role| hub.schemes(Some(&role.name))) {
        if let Scheme::Oidc { issuer, scopes, .. } = scheme {
            issuers.extend((!issuers.contains(&issuer)).then_some(issuer));
            all_scopes.extend(scopes);
        }
    }
    all_scopes.sort();
    all_scopes.dedup();
    (issuers, all_scopes)
}

pub(super) async fn metadata(State(Door { hub, .. }): State<Door>, headers: HeaderMap) -> Response {
    let (issuers, scopes) = issuers(&hub);
    if issuers.is_empty() {
        let words = "This hub takes no OAuth tokens. Send a key, as `Authorization: Bearer KEY`.";
        let error = json!({"error": "not_found", "error_description": words});
        return (StatusCode::NOT_FOUND, Json(error)).into_response();
    }
    let mut document = json!({
        "resource": format!("{}{}", hub.base_url(&headers), super::PATH),
        "resource_name": "Parlor",
        "authorization_servers": issuers,
        "bearer_methods_supported": ["header"],
    });
    if !scopes.is_empty() {
        document["scopes_supported"] = json!(scopes);
    }
    Json(document).into_response()
}

/// `WWW-Authenticate`, if there is an issuer to point to.
pub(super) fn challenge(hub: &Hub, headers: &HeaderMap) -> Option<String> {
    let (issuers, scopes) = issuers(hub);
    let mut challenge =
        format!("Bearer resource_metadata=\"{}{PATH}{}\"", hub.base_url(headers), super::PATH);
    if !scopes.is_empty() {
        challenge += &format!(", scope=\"{}\"", scopes.join(" "));
    }
    (!issuers.is_empty()).then_some(challenge)
}
