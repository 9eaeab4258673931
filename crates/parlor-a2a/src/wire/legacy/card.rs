//! Cards, in the two versions.

use serde_json::{Map, Value, json};

use super::{edit, put, rename};

/// Of a card's further interfaces. Each gets a copy of the version, which a stranger wrote.
const MOST_OTHERS: usize = 16;
/// Each security scheme's `type`, and its key in 1.0.
const SCHEMES: [(&str, &str); 5] = [
    ("apiKey", "apiKeySecurityScheme"),
    ("http", "httpAuthSecurityScheme"),
    ("oauth2", "oauth2SecurityScheme"),
    ("openIdConnect", "openIdConnectSecurityScheme"),
    ("mutualTLS", "mtlsSecurityScheme"),
];

/// Fills in each of 1.0's fields that a card has only in 0.3's spelling.
pub fn card_up(mut card: Value) -> Value {
    if card.get("supportedInterfaces").is_none() && card.get("url").is_some() {
        let version = card.get("protocolVersion").cloned().unwrap_or(json!("0.3.0"));
        let preferred = card.get("preferredTransport").cloned().unwrap_or(json!("JSONRPC"));
        let first = json!({"url": card["url"], "transport": preferred});
        let others =
            card["additionalInterfaces"].as_array().into_iter().flatten().take(MOST_OTHERS);
        let interface = |it: &Value| {
            let (url, binding) = (&it["url"], &it["transport"]);
            json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
        };
        let interfaces: Value = [&first].into_iter().chain(others).map(interface).collect();
        put(&mut card, "supportedInterfaces", interfaces);
    }
    if card["supportsAuthenticatedExtendedCard"] == true
        && let Some(Value::Object(capabilities)) = card.get_mut("capabilities")
    {
        capabilities.entry("extendedAgentCard").or_insert(true.into());
    }
    requirements_up(&mut card);
    edit(&mut card, "skills", requirements_up);
    let schemes = card.get_mut("securitySchemes").and_then(Value::as_object_mut);
    for scheme in schemes.into_iter().flat_map(Map::values_mut) {
        if let Some((_, key)) = SCHEMES.into_iter().find(|(kind, _)| scheme["type"] == *kind)
            && scheme.get(key).is_none()
        {
            rename(scheme, "in", "location");
            *scheme = Value::from_iter([(key, scheme.take())]);
        }
    }
    card
}

fn requirements_up(holder: &mut Value) {
    if holder.get("securityRequirements").is_none() {
        rename(holder, "security", "securityRequirements");
        edit(holder, "securityRequirements", |requirement| {
            let Value::Object(schemes) = requirement.take() else { return };
            let listed = schemes.into_iter().map(|(name, scopes)| (name, json!({"list": scopes})));
            *requirement = json!({"schemes": Value::from_iter(listed)});
        });
    }
}

/// Adds 0.3's fields to a 1.0 card of ours, so that clients of both versions can read it.
pub fn add_twins(card: &mut Value, url: &str) {
    card["url"] = url.into();
    card["preferredTransport"] = "JSONRPC".into();
    card["protocolVersion"] = "0.3.0".into();
    card["supportsAuthenticatedExtendedCard"] = card["capabilities"]["extendedAgentCard"].clone();
    let plain = |requirement: &Value| -> Value {
        let schemes = requirement["schemes"].as_object().into_iter().flatten();
        schemes.map(|(name, scopes)| (name.clone(), scopes["list"].clone())).collect()
    };
    let security =
        card["securityRequirements"].as_array().map(|all| all.iter().map(plain).collect());
    put(card, "security", security);
    let schemes = card.get_mut("securitySchemes").and_then(Value::as_object_mut);
    for scheme in schemes.into_iter().flat_map(Map::values_mut) {
        for (kind, key) in SCHEMES {
            let Some(Value::Object(fields)) = scheme.get(key).cloned() else { continue };
            fields.into_iter().for_each(|(name, value)| put(scheme, &name, value));
            rename(scheme, "location", "in");
            put(scheme, "type", json!(kind));
        }
    }
}
