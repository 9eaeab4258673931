//! The keys of an `llm` agent.

use std::io::Read as _;

use parlor_agents::llm::{BUILTINS, Document, Llm, check_schema};
use parlor_agents::{Kind, Patterns};
use parlor_board::words::suggest;
use parlor_wire::{Content, Part};
use serde_json::Value;

use super::keys::{Key, declare};
use super::reader::{Read, Table};
use super::{Error, models, tools, values};

const LARGEST_FILE: usize = 4 << 20;

pub(super) fn keys() -> Vec<Key> {
    let served = declare! {
        /// One of the agent's `tools`.
        server: Text => Required,
        /// One of its resources. Give this or `prompt`.
        uri: Text,
        /// One of its prompts.
        prompt: Text,
        /// The arguments of that prompt.
        arguments: Map,
    };
    declare! {
        /// The name of a `[models.NAME]` table.
        model: Text => Required,
        /// Another, which is asked when the first gives no reply.
        fallback: Text,
        /// The system prompt.
        prompt: Text,
        /// A file with the system prompt. It comes before `prompt`.
        prompt_file: Text,
        /// What the model reads before each task: paths of files, or tables for an MCP server's.
        documents: TextsOrKeys(served),
        /// Names of `[tools.NAME]` tables.
        tools: Texts,
        /// Parlor's own tools that it gets. By default, all.
        builtins: Choices("built-in tool", BUILTINS.into()),
        /// Patterns for the calls that a person must approve, such as `files.write_*`.
        approve: Texts,
        /// Those of `calls` whose questions come to the model first.
        answers: Texts,
        /// A JSON Schema for the result, or the path of a file that holds one.
        output_schema: JsonOrPath,
    }
}

pub(super) fn read(table: &Table<'_>, top: &Table<'_>) -> Result<Kind, Error> {
    let model = models::named(table, "model", top)?;
    let model = model.ok_or_else(|| table.missing("model", "\"local\""))?;
    let tools = tools::named(table, top)?;
    let servers: Vec<&str> = tools.iter().map(|server| server.name.as_str()).collect();
    let calls = table.texts("calls")?.unwrap_or_default();
    let calls: Vec<&str> = calls.iter().map(String::as_str).collect();
    let builtins = table.texts("builtins")?;
    let answers = table.list("answers", |name| values::one_of("agent in `calls`", name, &calls))?;
    let approve = table.list("approve", |pattern| guard(pattern, &servers, &calls))?;
    Ok(Kind::Llm(Box::new(Llm {
        models: [model].into_iter().chain(models::named(table, "fallback", top)?).collect(),
        prompt: prompt(table)?,
        documents: documents(table, &servers)?,
        builtins: builtins.unwrap_or(BUILTINS.iter().map(ToString::to_string).collect()),
        approve: Patterns(approve.unwrap_or_default()),
        answers: answers.unwrap_or_default(),
        output_schema: schema(table)?,
        tools,
    })))
}

/// A pattern that can match nothing is a mistake, whatever the servers turn out to offer.
fn guard(pattern: &str, servers: &[&str], calls: &[&str]) -> Result<String, String> {
    let start = pattern.split_once('*').map(|(start, _)| start);
    let fits = |server: &&str| {
        pattern.starts_with(&format!("{server}.")) || start.is_some_and(|it| server.starts_with(it))
    };
    let patterns = Patterns(vec![pattern.to_owned()]);
    if servers.iter().any(fits) || calls.iter().any(|agent| patterns.allow(agent)) {
        return Ok(pattern.to_owned());
    }
    let whole: Vec<String> = servers.iter().map(|server| format!("{server}.*")).collect();
    let hint = suggest(pattern, whole.iter().map(String::as_str).chain(calls.iter().copied()));
    Err(format!(
        "`{pattern}` names no SERVER.TOOL of this agent's `tools`, and no agent in its `calls`. {}",
        hint.unwrap_or_default()
    ))
}

fn bytes(table: &Table<'_>, path: &str) -> Result<Vec<u8>, String> {
    let (file, mut bytes) = (std::fs::File::open(table.source.folder.join(path)), Vec::new());
    match file.and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=LARGEST_FILE) => Ok(bytes),
        Ok(_) => Err(format!("{path} is larger than the limit of {} MiB", LARGEST_FILE >> 20)),
        Err(error) => Err(format!("Cannot read {path}: {error}")),
    }
}

fn text(table: &Table<'_>, path: &str) -> Result<String, String> {
    parlor_net::text::decode(&bytes(table, path)?)
        .map_err(|why| format!("Cannot read {path}: {why}"))
}

fn prompt(table: &Table<'_>) -> Result<String, Error> {
    let from_file = table.parsed("prompt_file", |path| text(table, path))?;
    let both: Vec<String> = from_file.into_iter().chain(table.text("prompt")?).collect();
    Ok(both.iter().map(|text| text.trim()).collect::<Vec<_>>().join("\n\n"))
}

fn documents(agent: &Table<'_>, servers: &[&str]) -> Result<Vec<Document>, Error> {
    let served = |table: &Table<'_>| {
        let server =
            table.parsed("server", |name| values::one_of("server in `tools`", name, servers))?;
        let server = server.ok_or_else(|| table.missing("server", "\"wiki\""))?;
        Ok(Ok(match (table.text("uri")?, table.text("prompt")?) {
            (Some(uri), None) if !table.has("arguments") => Document::Resource { server, uri },
            (None, Some(name)) => {
                Document::Prompt { server, name, arguments: table.map("arguments")? }
            }
            _ => Err(table.error("uri", "Give either `uri`, or `prompt` with its `arguments`"))?,
        }))
    };
    let file = |path: &str| {
        let mut part = Part::new(Content::Bytes(bytes(agent, path)?));
        part.name = Some(path.to_owned());
        Ok(Document::File(part))
    };
    let read = agent.tables_or_texts("documents", served, file)?.into_iter();
    read.map(|it| it.map_err(|why: String| agent.error("documents", &why))).collect()
}

/// A table, or the path of a JSON file.
fn schema(table: &Table<'_>) -> Read<Value> {
    const KEY: &str = "output_schema";
    let schema = match table.table(KEY) {
        Ok(inline) => table.has(KEY).then(|| inline.json()).transpose()?,
        Err(_) => table.parsed(KEY, |path| {
            parlor_net::json::parse(text(table, path)?.as_bytes())
                .map_err(|why| format!("Cannot read {path}. {why}"))
        })?,
    };
    schema.iter().try_for_each(check_schema).map_err(|why| table.error(KEY, &why))?;
    Ok(schema)
}
