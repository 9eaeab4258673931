//! A2A's keys: those of any agent's card, and those of `kind = "a2a"`.

use parlor_a2a::{Binding, Caller, Extended, Extension, Offer, PublicKey, SigningKey, Version};
use parlor_agents::{Kind, Stranger};

use super::reader::Table;
use super::{Error, agents, remote, values};

pub(super) const KEYS: &[&str] = &["binding", "keys", "review", "idempotent"];

pub(super) fn caller(table: &Table<'_>, top: &Table<'_>) -> Result<Kind, Error> {
    let mut caller = Caller::new(remote::read(table, top, remote::WEB)?);
    caller.binding = table.parsed("binding", |name| {
        let known = Binding::ALL.map(Binding::as_str).join(", ");
        Binding::parse(name).ok_or_else(|| format!("`binding` must be one of {known}"))
    })?;
    caller.keys = table.parsed("keys", file(table, PublicKey::read_set))?.unwrap_or_default();
    caller.review = table.flag("review")?.unwrap_or(false);
    caller.idempotent = table.flag("idempotent")?.unwrap_or(false);
    Ok(Kind::Stranger(Stranger::new(caller)))
}

pub(super) fn offer(agent: &Table<'_>) -> Result<Offer, Error> {
    let versions = agent.list("versions", |given| {
        let known = Version::ALL.into_iter().find(|version| version.as_str() == given);
        known.ok_or_else(|| "A version of A2A must be \"1.0\" or \"0.3\"".to_owned())
    })?;
    if versions.as_ref().is_some_and(Vec::is_empty) {
        return Err(agent.error("versions", "`versions` must list \"1.0\", \"0.3\" or both"));
    }
    let card = agent.table("card")?;
    card.only(&[
        "version",
        "provider",
        "documentation",
        "icon",
        "accepts",
        "produces",
        "push",
        "extensions",
        "extended",
        "signing_keys",
    ])?;
    let signing_key = file(&card, SigningKey::from_pem);
    let plain = |uri: &str| Extension { uri: uri.to_owned(), ..Extension::default() };
    let extensions = card.tables_or_texts("extensions", extension, plain)?;
    // They travel in a header, as a list.
    let is_uri =
        |uri: &str| uri.contains(':') && uri.bytes().all(|it| it.is_ascii_graphic() && it != b',');
    if !extensions.iter().all(|extension| is_uri(&extension.uri)) {
        return Err(
            card.error("extensions", "An extension is named by a URI, with no spaces or commas")
        );
    }
    Ok(Offer {
        versions: versions.unwrap_or(Version::ALL.into()),
        version: card.text("version")?.filter(|version| !version.is_empty()),
        provider: card.has("provider").then(|| provider(&card.table("provider")?)).transpose()?,
        documentation: card.parsed("documentation", url)?,
        icon: card.parsed("icon", url)?,
        accepts: card.list("accepts", media_type)?.unwrap_or_default(),
        produces: card.list("produces", media_type)?.unwrap_or_default(),
        push: card.flag("push")?.unwrap_or(true),
        extensions,
        extended: card.has("extended").then(|| extended(&card.table("extended")?)).transpose()?,
        signing_keys: card.list("signing_keys", signing_key)?.unwrap_or_default(),
    })
}

fn file<T>(
    table: &Table<'_>,
    parse: fn(&[u8]) -> Result<T, String>,
) -> impl Fn(&str) -> Result<T, String> {
    move |path| {
        let bytes = std::fs::read(table.source.folder.join(path)).map_err(|why| why.to_string());
        bytes.and_then(|bytes| parse(&bytes)).map_err(|why| format!("Cannot use {path}: {why}"))
    }
}

fn url(text: &str) -> Result<String, String> {
    values::web_url(text).map(String::from)
}

fn media_type(text: &str) -> Result<String, String> {
    let given = text.contains('/').then(|| text.to_owned());
    given.ok_or_else(|| {
        "This must be a media type, such as \"text/plain\" or \"image/*\"".to_owned()
    })
}

fn provider(table: &Table<'_>) -> Result<(String, String), Error> {
    table.only(&["name", "url"])?;
    let name = table.text("name")?.filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| table.missing("name", "\"Example Ltd\""))?;
    let url = table.parsed("url", url)?;
    Ok((name, url.ok_or_else(|| table.missing("url", "\"https://example.com\""))?))
}

fn extension(table: &Table<'_>) -> Result<Extension, Error> {
    table.only(&["uri", "description", "required", "params"])?;
    Ok(Extension {
        uri: table
            .text("uri")?
            .ok_or_else(|| table.missing("uri", "\"https://example.com/v1\""))?,
        description: table.text("description")?.unwrap_or_default(),
        required: table.flag("required")?.unwrap_or(false),
        params: table.table("params")?.json()?.as_object().cloned().unwrap_or_default(),
    })
}

fn extended(table: &Table<'_>) -> Result<Extended, Error> {
    table.only(&["description", "skills"])?;
    Ok(Extended { description: table.text("description")?, skills: agents::skills(table)? })
}
