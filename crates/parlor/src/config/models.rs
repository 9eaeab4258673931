//! `[models.NAME]`.

use std::time::Duration;

use parlor_openai::caller::{Api, Medium, Model, Price};
use serde_json::Value;

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Error, remote, values};

/// The fields of a request that Parlor fills in.
const OURS: &[&str] = &["model", "messages", "input", "instructions", "tools"];
/// A model on a small machine may read a long prompt for minutes before its first token.
const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn keys() -> Vec<Key> {
    let price = declare! {
        /// For what it reads.
        input: Amount => 0,
        /// For what it reads from its cache. By default, as `input`.
        cached: Amount,
        /// For what it writes.
        output: Amount => 0,
    };
    declare! {
        /// The API's base, which usually ends in `/v1`.
        url: Text => Required,
        /// What the endpoint calls the model.
        model: Text => Required,
        /// Chat Completions, or Responses.
        api: Choice("API", vec!["chat", "responses"]) => "chat",
        /// Tokens that a request and its reply may have together.
        context: Whole(256..=1_000_000_000),
        /// What it takes besides text.
        accepts: Choices("medium", vec!["image", "audio", "pdf"]),
        /// What a million tokens cost.
        price: Keys(price),
        /// More fields for each request, such as `temperature`.
        parameters: Json,
        /// Sends a reply's reasoning back in later rounds, to the model that wrote it.
        echo_reasoning: Flag => true,
        /// The longest that it may be silent.
        timeout: Span => "10m",
        ..remote::credential_keys(),
    }
}

pub(super) fn all(top: &Table<'_>) -> Result<Vec<Model>, Error> {
    top.named_tables("models")?.iter().map(|(name, table)| model(name, table, top)).collect()
}

/// The model that an agent's `key` names.
pub(super) fn named(agent: &Table<'_>, key: &str, top: &Table<'_>) -> Read<Model> {
    let tables = top.named_tables("models")?;
    let known: Vec<&str> = tables.iter().map(|(name, _)| name.as_str()).collect();
    let wanted = agent.parsed(key, |name| match known.is_empty() {
        true => Err(format!(
            "`{key}` names a table, and there is none. Add [models.NAME], with `url` and `model`"
        )),
        false => values::one_of("[models] table", name, &known),
    })?;
    let found = tables.iter().find(|(name, _)| Some(name) == wanted.as_ref());
    found.map(|(name, table)| model(name, table, top)).transpose()
}

fn model(name: &str, table: &Table<'_>, top: &Table<'_>) -> Result<Model, Error> {
    let remote = remote::read(table, top, remote::WEB)?;
    let path = remote.url().path().trim_end_matches('/');
    if let Some(end) = ["/chat/completions", "/responses"].iter().find(|end| path.ends_with(**end))
    {
        return Err(table.error("url", &format!("Leave `{end}` off the URL; Parlor adds it")));
    }
    let id = table.text("model")?.filter(|id| !id.trim().is_empty());
    let api = table.text("api")?;
    let accepts = table.list("accepts", |medium| {
        Ok(match medium {
            "image" => Medium::Image,
            "audio" => Medium::Audio,
            _ => Medium::Pdf,
        })
    })?;
    let Value::Object(parameters) = table.table("parameters")?.json()? else {
        return Err(table.missing("parameters", "{ temperature = 0 }"));
    };
    if let Some(key) = OURS.iter().find(|key| parameters.contains_key(**key)) {
        return Err(table.error("parameters", &format!("`{key}` is Parlor's to fill in")));
    }
    Ok(Model {
        name: name.to_owned(),
        id: id.ok_or_else(|| table.missing("model", "\"qwen3\""))?,
        remote,
        api: if api.as_deref() == Some("responses") { Api::Responses } else { Api::Chat },
        context: table.number("context")?,
        accepts: accepts.unwrap_or_default(),
        price: price(&table.table("price")?)?,
        parameters,
        echo_reasoning: table.flag("echo_reasoning")?.unwrap_or(true),
        timeout: table.duration("timeout", Duration::from_millis(1))?.unwrap_or(USUAL_TIMEOUT),
    })
}

fn price(table: &Table<'_>) -> Result<Price, Error> {
    let input = table.cost("input")?.unwrap_or(0);
    let cached = table.cost("cached")?.unwrap_or(input);
    Ok(Price { input, cached, output: table.cost("output")?.unwrap_or(0) })
}
