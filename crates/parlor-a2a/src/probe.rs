//! What `parlor probe` says of an A2A agent.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use parlor_hub::Visit;
use parlor_hub::board::words::headline;
use parlor_hub::board::{Part, text_of};
use parlor_net::outbound::Remote;
use parlor_net::outbound::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG};
use parlor_net::probe::Findings;
use serde_json::Value;

use crate::client::card::Card;
use crate::client::{Chat, Client, Trouble};
use crate::signing;
use crate::wire::error::Code;
use crate::wire::{Version, protojson, schema};

const MOST_INTERFACES: usize = 12;
const MOST_SKILLS: usize = 30;

/// It starts no task unless there is text to `send`.
pub async fn probe(remote: &Remote, send: Option<&str>) -> Result<Findings, String> {
    let card = Card::find(remote).await.map_err(|trouble| format!("no card: {trouble}"))?;
    let mut findings = Findings::default();
    describe(&card, &mut findings);
    lint(&card, &mut findings);
    security(&card, &mut findings);
    signature(&card, remote, &mut findings).await;
    interfaces(&card, remote, &mut findings).await;
    match card.route(remote, None) {
        Ok(route) => {
            findings.fact(
                "Parlor uses",
                format!("{} {}", route.binding.as_str(), route.version.as_str()),
            );
            if let Some(text) = send {
                converse(Client { remote: remote.clone(), route }, text, &mut findings).await;
            }
        }
        Err(why) => drop(findings.fault(format!("Parlor cannot call it: {why}."))),
    }
    Ok(findings)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    headline(value.as_str().unwrap_or_default(), 300)
}

fn listed(items: impl Iterator<Item = String>) -> String {
    let all = items.collect::<Vec<_>>().join(", ");
    if all.is_empty() { "none".to_owned() } else { headline(&all, 500) }
}

fn describe(card: &Card, findings: &mut Findings) {
    let (fields, capabilities) = (&card.fields, &card.fields["capabilities"]);
    let offered = ["streaming", "pushNotifications", "extendedAgentCard"].into_iter();
    let offered = offered.filter(|name| capabilities[name] == true).map(str::to_owned);
    findings
        .fact("Name", text(&fields["name"]))
        .fact("Version", text(&fields["version"]))
        .fact("Description", text(&fields["description"]))
        .fact("Card", format!("{}{}", parlor_net::outbound::name(&card.url), card.url.path()))
        .fact("Capabilities", listed(offered))
        .fact("Takes", listed(items(&fields["defaultInputModes"]).map(text)))
        .fact("Gives", listed(items(&fields["defaultOutputModes"]).map(text)));
    for skill in items(&fields["skills"]).take(MOST_SKILLS) {
        findings
            .fact("Skill", format!("{}: {}", text(&skill["name"]), text(&skill["description"])));
    }
    for extension in items(&capabilities["extensions"]).take(MOST_SKILLS) {
        let need = if extension["required"] == true { "required" } else { "optional" };
        findings.fact("Extension", format!("{} ({need})", text(&extension["uri"])));
    }
}

fn lint(card: &Card, findings: &mut Findings) {
    for path in protojson::missing(schema::CARD, &card.fields) {
        findings.fault(format!("The card's `{path}` is required, but missing or empty."));
    }
    let mut ids = BTreeSet::new();
    let mut skills = items(&card.fields["skills"]).filter_map(|skill| skill["id"].as_str());
    if let Some(id) = skills.find(|id| !ids.insert(*id)) {
        findings.fault(format!("Two skills have the id `{}`.", headline(id, 60)));
    }
    let versions =
        card.interfaces().filter_map(|it| Version::parse(it["protocolVersion"].as_str()?));
    let versions = BTreeSet::from_iter(versions);
    if versions.contains(&Version::Legacy) && card.as_served.get("url").is_none() {
        findings.warning(
            "The card lists 0.3 but has no `url`, without which 0.3 clients cannot read it.",
        );
    }
    if card.url.path().ends_with("/agent.json") {
        findings.warning("The card is at `agent.json`; clients now look for `agent-card.json`.");
    }
    let media_type = card.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
    if !media_type.is_some_and(|it| it.contains("json")) {
        findings.warning("The card is not served as `application/json`.");
    }
    if !card.headers.contains_key(CACHE_CONTROL) && !card.headers.contains_key(ETAG) {
        findings.warning("The card has no `Cache-Control` or `ETag`, so clients cannot cache it.");
    }
}

fn security(card: &Card, findings: &mut Findings) {
    let (schemes, mut is_needed) = (&card.fields["securitySchemes"], false);
    for (name, scheme) in schemes.as_object().into_iter().flatten().take(MOST_INTERFACES) {
        let (name, kind) = (headline(name, 60), scheme.as_object().and_then(|it| it.iter().next()));
        let words = match kind.map(|(kind, fields)| (kind.as_str(), fields)) {
            Some(("httpAuthSecurityScheme", it)) => format!("HTTP {}", text(&it["scheme"])),
            Some(("apiKeySecurityScheme", it)) => {
                format!("a key in the {} {}", text(&it["location"]), text(&it["name"]))
            }
            Some(("oauth2SecurityScheme", it)) => {
                let flows = it["flows"].as_object().into_iter().flatten();
                let flow =
                    |(name, it): (&String, &Value)| format!("{name} {}", text(&it["tokenUrl"]));
                format!("OAuth 2: {}", listed(flows.map(flow)))
            }
            Some(("openIdConnectSecurityScheme", it)) => {
                format!("OpenID Connect, at {}", text(&it["openIdConnectUrl"]))
            }
            Some(_) => "a client certificate".to_owned(),
            None => {
                findings.fault(format!("The security scheme `{name}` is of no known type."));
                continue;
            }
        };
        findings.fact("Auth", format!("{words} ({name})"));
    }
    for requirement in items(&card.fields["securityRequirements"]).take(MOST_INTERFACES) {
        for name in requirement["schemes"].as_object().into_iter().flat_map(|it| it.keys().take(5))
        {
            is_needed = true;
            if schemes.get(name).is_none() {
                let name = headline(name, 60);
                findings.fault(format!(
                    "The card requires the scheme `{name}`, but does not define it."
                ));
            }
        }
    }
    if !is_needed {
        findings.fact("Auth", "none is required");
    }
}

async fn signature(card: &Card, remote: &Remote, findings: &mut Findings) {
    let signatures = signing::signatures(&card.as_served);
    if signatures.is_empty() {
        findings.fact("Signature", "none");
        return;
    }
    if signatures.iter().any(|it| !it.header["alg"].is_string() || !it.header["kid"].is_string()) {
        findings.fault("A signature's protected header lacks `alg` or `kid`.");
    }
    let keys = signatures.iter().find_map(|signature| signature.header.get("jku"));
    match (card.published_signer(remote).await, keys) {
        (Ok(key), Some(keys)) => {
            findings.fact("Signature", format!("valid, by the key {}", key.thumbprint()));
            findings.fact("Keys", text(keys))
        }
        (Err(why), Some(_)) => findings.fault(format!("The signature does not verify: {why}.")),
        (_, None) => {
            findings.fact("Signature", "not checked, since it does not say where its key is")
        }
    };
}

/// Asks each for a task that cannot exist.
async fn interfaces(card: &Card, remote: &Remote, findings: &mut Findings) {
    let tried = card.interfaces().take(MOST_INTERFACES).map(async |interface| {
        let route = card.route_by(interface)?;
        let client = Client { remote: remote.clone(), route };
        Ok::<_, String>(client.get(&Visit::new_thread_name()).await.err())
    });
    for (interface, outcome) in card.interfaces().zip(join_all(tried).await) {
        let [binding, version, url] =
            ["protocolBinding", "protocolVersion", "url"].map(|name| text(&interface[name]));
        let name = format!("{binding} {version} at {url}");
        let verdict = match outcome {
            Err(why) => format!("not tried, since {why}"),
            Ok(Some(trouble)) if trouble.code() == Some(Code::TaskNotFound) => "answers".to_owned(),
            Ok(Some(trouble)) if matches!(trouble.status(), Some(401 | 403)) => {
                if card.fields.get("securityRequirements").is_none() {
                    findings
                        .fault(format!("{name} wants credentials, but the card requires none."));
                }
                "needs credentials".to_owned()
            }
            Ok(Some(trouble @ Trouble::Refused(_))) => {
                findings.warning(format!(
                    "{name} should answer TASK_NOT_FOUND for an unknown task, but {trouble}."
                ));
                "answers".to_owned()
            }
            Ok(trouble) => {
                let why = trouble
                    .map_or("it gave a task that cannot exist".to_owned(), |it| it.to_string());
                findings.fault(format!("{name} does not work: {why}."));
                "does not work".to_owned()
            }
        };
        findings.fact("Interface", format!("{name}: {verdict}"));
    }
}

async fn converse(client: Client, text: &str, findings: &mut Findings) {
    let mut chat = Chat::with(client, "");
    match chat.say(vec![Part::text(text)], &mut |_| {}).await {
        Ok(heard) => {
            let said = headline(&format!("{} {}", heard.words, text_of(&heard.parts)), 500);
            let how = if heard.state.is_live() { "asks" } else { heard.state.as_str() };
            findings.fact("Reply", format!("{how}: {said}"));
        }
        Err(why) => drop(findings.fault(format!("The message failed: {why}."))),
    }
    chat.cancel().await;
}
