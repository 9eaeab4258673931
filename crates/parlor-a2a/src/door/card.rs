//! The agent card, and the keys that sign it.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::board::{Fingerprint, NoteChange, RefusalKind, Scope};
use parlor_hub::{API_KEY_HEADER, Hub, Role, Scheme, Skill};
use parlor_net::outbound::is_loopback;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Extended, Extension, KEYS_PATH, Offer, path, rest};
use crate::wire::error::{Code, Error};
use crate::wire::{Binding, Version, legacy};
use crate::{NAME, SigningKey};

/// It needs no key, since it is how a caller learns that it needs one.
pub async fn serve(
    State(hub): State<Hub>,
    agent: Option<Path<String>>,
    headers: HeaderMap,
) -> Response {
    let found = async {
        let fleet = hub.fleet();
        let role = fleet.behind(NAME, agent.as_deref().map(String::as_str))?;
        let card = Card::new(&hub, role, &headers, None).await?;
        Ok(cached(&headers, card.fingerprint(), || card.finish(true)))
    };
    found.await.unwrap_or_else(|error| rest::refuse(&headers, &error))
}

pub async fn serve_keys(
    State(hub): State<Hub>,
    Path(agent): Path<String>,
    headers: HeaderMap,
) -> Response {
    let found = async {
        let keys = keys(&hub, hub.fleet().behind(NAME, Some(&agent))?).await?;
        let set = json!({"keys": Value::from_iter(keys.iter().map(SigningKey::jwk))});
        Ok(cached(&headers, Fingerprint::of(&set), || set))
    };
    found.await.unwrap_or_else(|error| rest::refuse(&headers, &error))
}

/// The tag is weak, since no two signatures are alike.
fn cached(headers: &HeaderMap, content: Fingerprint, body: impl FnOnce() -> Value) -> Response {
    let tag = format!("\"{content}\"");
    let lists = headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|list| list.to_str().ok());
    let mut known = lists.flat_map(|list| list.split(',')).map(str::trim);
    let is_known = known.any(|known| known == "*" || known.trim_start_matches("W/") == tag);
    let caching =
        [(header::ETAG, format!("W/{tag}")), (header::CACHE_CONTROL, "max-age=60".to_owned())];
    if is_known {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, Json(body())).into_response()
}

pub struct Card {
    /// Those of 1.0.
    fields: Value,
    url: String,
    keys: Vec<SigningKey>,
    serves_legacy: bool,
}

impl Card {
    pub async fn new(
        hub: &Hub,
        role: &Role,
        headers: &HeaderMap,
        extended: Option<&Extended>,
    ) -> Result<Self, Error> {
        let (offer, base) = (Offer::of(role), hub.base_url(headers));
        let url = format!("{base}{}", path(&role.name));
        let mut fields = describe(role, extended);
        fields["supportedInterfaces"] = interfaces(role, &base, &url);
        let needs_key = hub.needs_key(role, headers);
        if needs_key || offer.extended.is_some() {
            let (schemes, requirements) = security(hub.schemes(Some(&role.name)));
            fields["securitySchemes"] = schemes;
            if needs_key {
                fields["securityRequirements"] = requirements;
            }
        }
        let keys = if is_surely_ours(hub, &base) { keys(hub, role).await? } else { Vec::new() };
        Ok(Self { fields, url, keys, serves_legacy: offer.versions.contains(&Version::Legacy) })
    }

    fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(&(&self.fields, Vec::from_iter(self.keys.iter().map(SigningKey::jwk))))
    }

    pub fn finish(self, with_twins: bool) -> Value {
        let Self { mut fields, url, keys, serves_legacy } = self;
        if !keys.is_empty() {
            let keys_url = format!("{url}{KEYS_PATH}");
            fields["signatures"] =
                keys.iter().filter_map(|it| it.sign(&fields, &keys_url)).collect();
        }
        if with_twins && serves_legacy {
            legacy::add_twins(&mut fields, &url);
        }
        fields
    }
}

/// With no `public_url` the address comes from the request, and a signature would let whoever
/// asks have this agent vouch for any address at all.
fn is_surely_ours(hub: &Hub, base: &str) -> bool {
    let edge = &hub.fleet().edge;
    edge.public_url.is_some()
        || base == edge.local_url
        || Url::parse(base).is_ok_and(|url| is_loopback(&url))
}

/// The board's own key is made when it is first needed, and all nodes share it.
async fn keys(hub: &Hub, role: &Role) -> Result<Vec<SigningKey>, Error> {
    const NOTE: &str = "signing-key";
    if let configured @ [_, ..] = &Offer::of(role).signing_keys[..] {
        return Ok(configured.to_vec());
    }
    let notes = hub.notes(&Scope::Hub, NAME);
    let mut stored = notes.get::<String>(NOTE).await?;
    if stored.is_none()
        && let Some(new) = SigningKey::generate()
    {
        let first = NoteChange { expected: Some(None), ..notes.change(NOTE, &new, None) };
        match hub.change_notes(vec![first]).await {
            Err(refusal) if refusal.kind != RefusalKind::Conflict => return Err(refusal.into()),
            _ => stored = notes.get(NOTE).await?,
        }
    }
    let key = stored.as_deref().and_then(SigningKey::from_stored);
    Ok(vec![key.ok_or_else(|| Code::Internal.because("The key that signs cards is damaged."))?])
}

/// No required field is left empty: clients strip those, and would then find them missing.
fn describe(role: &Role, extended: Option<&Extended>) -> Value {
    let offer = Offer::of(role);
    let general = format!("Takes tasks for the agent {}.", role.name);
    let given = extended.and_then(|more| more.description.as_ref()).unwrap_or(&role.description);
    let description = filled(given, &general);
    let whole_agent = [Skill { name: role.name.clone(), ..Skill::default() }];
    let public = if role.skills.is_empty() { &whole_agent[..] } else { &role.skills };
    let skills = public.iter().chain(extended.into_iter().flat_map(|more| &more.skills));
    let skills = skills.map(|skill| {
        json!({
            "id": skill.name,
            "name": skill.name,
            "description": filled(&skill.description, description),
            "tags": listed(&skill.tags, std::slice::from_ref(&role.name)),
            "examples": skill.examples,
        })
    });
    let extensions = offer.extensions.iter().map(|extension| {
        let Extension { uri, description, required, params } = extension;
        json!({"uri": uri, "description": description, "required": required, "params": params})
    });
    let mut card = json!({
        "name": role.name,
        "description": description,
        "version": offer.version.as_deref().unwrap_or(env!("CARGO_PKG_VERSION")),
        "capabilities": {
            "streaming": true,
            "pushNotifications": offer.push,
            "extendedAgentCard": offer.extended.is_some(),
            "extensions": Value::from_iter(extensions),
        },
        "defaultInputModes": listed(&offer.accepts, &role.accepts),
        "defaultOutputModes": listed(&offer.produces, &role.produces),
        "skills": Value::from_iter(skills),
    });
    if let Some((organization, url)) = &offer.provider {
        card["provider"] = json!({"organization": organization, "url": url});
    }
    for (name, url) in [("documentationUrl", &offer.documentation), ("iconUrl", &offer.icon)] {
        url.iter().for_each(|url| card[name] = json!(url));
    }
    card
}

fn interfaces(role: &Role, base: &str, url: &str) -> Value {
    let interface = |url: &str, binding: Binding, version: Version| {
        let binding = binding.as_str();
        json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
    };
    let (versions, mut interfaces) = (&Offer::of(role).versions, Vec::new());
    if versions.contains(&Version::Current) {
        interfaces.push(interface(url, Binding::JsonRpc, Version::Current));
        // Clients add `/message:send` and the like to it as it is.
        interfaces.push(interface(url.trim_end_matches('/'), Binding::Rest, Version::Current));
        // gRPC has no room for a path, so the tenant names the agent, and a prefix rules it out.
        if let Some(base) = Url::parse(base).ok().filter(|base| base.path() == "/")
            && let (Some(host), Some(port)) = (base.host(), base.port_or_known_default())
        {
            let mut grpc = interface(&format!("{host}:{port}"), Binding::Grpc, Version::Current);
            grpc["tenant"] = json!(role.name);
            interfaces.push(grpc);
        }
    }
    if versions.contains(&Version::Legacy) {
        interfaces.push(interface(url, Binding::JsonRpc, Version::Legacy));
    }
    interfaces.into()
}

/// The schemes, and the requirement that any one of them be met.
fn security(ways: Vec<Scheme>) -> (Value, Value) {
    let (mut schemes, mut requirements) = (Map::new(), Vec::new());
    let mut add = |name: String, scheme: Value, scopes: Vec<String>| {
        requirements.push(json!({"schemes": {&name: {"list": scopes}}}));
        schemes.insert(name, scheme);
    };
    for way in ways {
        match way {
            Scheme::Key => {
                let bearer = json!({"httpAuthSecurityScheme": {"scheme": "Bearer"}});
                add("bearer".to_owned(), bearer, Vec::new());
                let header = json!({"location": "header", "name": API_KEY_HEADER.to_string()});
                add("apiKey".to_owned(), json!({"apiKeySecurityScheme": header}), Vec::new());
            }
            Scheme::Oidc { name, discovery_url, audience, scopes, .. } => {
                let description = format!("An access token for the audience {audience}.");
                let oidc = json!({"description": description, "openIdConnectUrl": discovery_url});
                add(format!("oidc-{name}"), json!({"openIdConnectSecurityScheme": oidc}), scopes);
            }
            Scheme::MutualTls { name } => {
                let mtls = json!({"mtlsSecurityScheme": {"description": "A client certificate."}});
                add(format!("mtls-{name}"), mtls, Vec::new());
            }
        }
    }
    (schemes.into(), requirements.into())
}

fn filled<'a>(text: &'a str, otherwise: &'a str) -> &'a str {
    if text.trim().is_empty() { otherwise } else { text }
}

fn listed<'a>(items: &'a [String], otherwise: &'a [String]) -> &'a [String] {
    if items.is_empty() { otherwise } else { items }
}
