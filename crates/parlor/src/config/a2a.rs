//! A2A's keys: those of any agent's card, and those of `kind = "a2a"`.

use parlor_a2a::{Binding, Caller, Extended, Extension, Offer, PublicKey, SigningKey, Version};
use parlor_agents::{Kind, Stranger};

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, agents, remote, values};

pub(super) fn caller_keys() -> Vec<Key> {
    declare! {
        /// The agent's address or, if it ends in `.json`, its card's.
        url: Text => Required,
        /// How to call it. By default, the first that its card lists.
        binding: Choice("binding", Binding::ALL.map(Binding::as_str).into()),
        /// A file with a JWK Set. One of its keys must have signed the card.
        keys: Text,
        /// The first card waits for approval, as a changed one does.
        review: Flag => false,
        /// It does the work once if it gets a message twice, as another Parlor does.
        idempotent: Flag => false,
        ..remote::credential_keys(),
    }
}

pub(super) fn offer_keys() -> Vec<Key> {
    declare! {
        /// The versions of A2A that its door speaks. By default, both.
        versions: Choices("version of A2A", Version::ALL.map(Version::as_str).into()),
        /// More for its A2A card.
        card: Keys(card_keys()),
    }
}

fn card_keys() -> Vec<Key> {
    let provider = declare! {
        /// The organisation's name.
        name: Text => Required,
        /// Its site.
        url: Text => Required,
    };
    let extension = declare! {
        /// What names it.
        uri: Text => Required,
        /// How this agent uses it.
        description: Text,
        /// Callers must ask for it.
        required: Flag => false,
        /// Its settings.
        params: Json,
    };
    let extended = declare! {
        /// Takes the place of the agent's.
        description: Text,
        /// More skills.
        skills: TextsOrKeys(agents::skill_keys()),
    };
    declare! {
        /// The agent's own version. By default, Parlor's.
        version: Text,
        /// Who runs it.
        provider: Keys(provider),
        /// The URL of its manual.
        documentation: Text,
        /// The URL of its icon.
        icon: Text,
        /// Media types. A request with a part of another type is refused. By default, any.
        accepts: Texts,
        /// Media types. A request that accepts none of them is refused. By default, any.
        produces: Texts,
        /// Callers may have webhooks called.
        push: Flag => true,
        /// A2A extensions. A URI alone is short for a table.
        extensions: TextsOrKeys(extension),
        /// The extended card, which only a caller with a key gets.
        extended: Keys(extended),
        /// PEM files with P-256 private keys, each of which signs the card. By default, the board's
        /// own key does.
        signing_keys: Texts,
    }
}

pub(super) fn caller(table: &Table<'_>, top: &Table<'_>) -> Result<Kind, Error> {
    let mut caller = Caller::new(remote::read(table, top, remote::WEB)?);
    caller.binding = table.text("binding")?.and_then(|name| Binding::parse(&name));
    caller.keys =
        table.parsed("keys", values::file(table, PublicKey::read_set))?.unwrap_or_default();
    caller.review = table.flag("review")?.unwrap_or(false);
    caller.idempotent = table.flag("idempotent")?.unwrap_or(false);
    Ok(Kind::Stranger(Stranger::new(caller)))
}

pub(super) fn offer(agent: &Table<'_>) -> Result<Offer, Error> {
    let version = |given: &String| Version::ALL.into_iter().find(|it| it.as_str() == given);
    let versions: Option<Vec<Version>> =
        agent.texts("versions")?.map(|given| given.iter().filter_map(version).collect());
    if versions.as_ref().is_some_and(Vec::is_empty) {
        return Err(agent.error("versions", "`versions` must list \"1.0\", \"0.3\" or both"));
    }
    let card = agent.table("card")?;
    let signing_key = values::file(&card, SigningKey::from_pem);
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
    let name = table.text("name")?.filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| table.missing("name", "\"Example Ltd\""))?;
    let url = table.parsed("url", url)?;
    Ok((name, url.ok_or_else(|| table.missing("url", "\"https://example.com\""))?))
}

fn extension(table: &Table<'_>) -> Result<Extension, Error> {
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
    Ok(Extended { description: table.text("description")?, skills: agents::skills(table)? })
}
