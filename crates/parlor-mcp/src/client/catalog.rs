//! What a server offers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parlor_hub::board::words::{clip, headline};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Client, Error};
use crate::headers::Mirror;
use crate::{protocol, rpc};

const MOST_ITEMS: usize = 2_000;
const MOST_PAGES: usize = 100;
/// How long a list is kept, unless the server says less or announces a change.
const FRESH: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Entry>,
    /// Named by their URI or URI template.
    pub resources: Vec<Entry>,
    /// What was left out, and why.
    pub faults: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub idempotent: bool,
    pub(super) mirrors: Vec<Mirror>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    pub description: String,
    /// A prompt's arguments, and whether each is required.
    pub arguments: Vec<(String, bool)>,
}

pub(super) struct Cached {
    catalog: Arc<Catalog>,
    until: Instant,
    changes: u64,
}

#[derive(Default)]
struct Listing {
    items: Vec<Value>,
    fresh: Duration,
    fault: Option<String>,
}

impl Client {
    pub async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
        let (asked, mut cached) = (Instant::now(), self.catalog.lock().await);
        let changes = self.link.board.changes.load(Ordering::Relaxed);
        if let Some(cached) = &*cached
            && cached.changes == changes
            && asked <= cached.until
        {
            return Ok(cached.catalog.clone());
        }
        let (tools, prompts, resources, templates) = tokio::try_join!(
            self.list("tools", "tools/list", "tools"),
            self.list("prompts", "prompts/list", "prompts"),
            self.list("resources", "resources/list", "resources"),
            self.list("resources", "resources/templates/list", "resourceTemplates"),
        )?;
        let all = [&tools, &prompts, &resources, &templates];
        let mut catalog = Catalog {
            tools: Vec::new(),
            prompts: entries(&prompts, "name").collect(),
            resources: entries(&resources, "uri")
                .chain(entries(&templates, "uriTemplate"))
                .collect(),
            faults: all.iter().filter_map(|listing| listing.fault.clone()).collect(),
        };
        for item in &tools.items {
            match self.tool(item) {
                Ok(tool) if catalog.tools.iter().any(|known| known.name == tool.name) => {}
                Ok(tool) => catalog.tools.push(tool),
                Err(why) => {
                    let name = headline(item["name"].as_str().unwrap_or_default(), 60);
                    catalog.faults.push(format!("the tool `{name}` is left out: {why}"));
                }
            }
        }
        let fresh = all.iter().map(|listing| listing.fresh).min().unwrap_or_default();
        let catalog = Arc::new(catalog);
        *cached = Some(Cached { catalog: catalog.clone(), until: Instant::now() + fresh, changes });
        Ok(catalog)
    }

    async fn list(&self, capability: &str, method: &str, field: &str) -> Result<Listing, Error> {
        let (mut listing, mut params) = (Listing { fresh: FRESH, ..Listing::default() }, json!({}));
        if !self.capabilities[capability].is_object() {
            return Ok(listing);
        }
        for _ in 0..MOST_PAGES {
            let page = match self.request(method, params).await {
                // Tools are still of use when the rest is broken.
                Err(Error::Refused(error)) if capability != "tools" => {
                    let is_absent = error.code == rpc::METHOD_NOT_FOUND;
                    listing.fault = (!is_absent).then(|| format!("{method} failed: {error}"));
                    return Ok(listing);
                }
                page => page?,
            };
            let fresh = page["ttlMs"].as_u64().map_or(FRESH, Duration::from_millis);
            listing.fresh = listing.fresh.min(fresh);
            listing.items.extend(page[field].as_array().into_iter().flatten().cloned());
            match page["nextCursor"].as_str() {
                _ if listing.items.len() > MOST_ITEMS => break,
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(listing),
            }
        }
        listing.items.truncate(MOST_ITEMS);
        listing.fault =
            Some(format!("{method} is cut at {MOST_ITEMS} items or {MOST_PAGES} pages"));
        Ok(listing)
    }

    fn tool(&self, item: &Value) -> Result<Tool, String> {
        let is_usable =
            |name: &&str| (1..=128).contains(&name.len()) && !name.contains(char::is_control);
        let name = item["name"].as_str().filter(is_usable).ok_or("its name cannot be used")?;
        let schema = item.get("inputSchema").filter(|schema| schema.is_object());
        let schema = schema.cloned().unwrap_or_else(|| json!({"type": "object"}));
        let is_mirrored = self.version == protocol::MODERN && self.link.http_side().is_some();
        let read_only = item["annotations"]["readOnlyHint"] == true;
        Ok(Tool {
            name: name.to_owned(),
            description: description(item, 16_000),
            mirrors: if is_mirrored { Mirror::all(&schema)? } else { Vec::new() },
            schema,
            idempotent: read_only || item["annotations"]["idempotentHint"] == true,
        })
    }
}

fn description(item: &Value, most: usize) -> String {
    clip(item["description"].as_str().or(item["title"].as_str()).unwrap_or_default(), most)
}

fn entries(listing: &Listing, key: &str) -> impl Iterator<Item = Entry> {
    listing.items.iter().filter_map(move |item| {
        let argument = |argument: &Value| {
            Some((argument["name"].as_str()?.to_owned(), argument["required"] == true))
        };
        Some(Entry {
            name: item[key].as_str()?.to_owned(),
            description: description(item, 300),
            arguments: item["arguments"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(argument)
                .collect(),
        })
    })
}
