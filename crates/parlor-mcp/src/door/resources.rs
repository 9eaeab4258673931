//! Artifacts as resources: one for each of their parts.

use base64::prelude::{BASE64_STANDARD, Engine};
use parlor_hub::board::words::clip;
use parlor_hub::board::{Content, Part, Refusal, RefusalKind, TaskId, Transcript};
use parlor_hub::{Listing, View};
use parlor_net::outbound::Url;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Caller, rpc_error};
use crate::server::{Error, Peer};

const PREFIX: &str = "parlor://tasks/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const LEGACY_NOT_FOUND: i64 = -32002;
const TASKS_PER_AGENT: usize = 20;
const MOST_LISTED: usize = 500;

pub(super) struct Piece<'a> {
    task: TaskId,
    artifact: &'a str,
    /// Left out of the URI of an artifact's first part.
    place: usize,
    pub part: &'a Part,
}

pub(super) fn pieces(view: &View) -> impl Iterator<Item = Piece<'_>> {
    view.transcript.artifacts.iter().flat_map(|artifact| {
        let piece =
            |(place, part)| Piece { task: view.task, artifact: &artifact.name, place, part };
        artifact.parts.iter().enumerate().map(piece)
    })
}

impl Piece<'_> {
    /// A link stands for itself, if it is one: clients refuse a whole result for a bad URI.
    fn uri(&self) -> String {
        let name = utf8_percent_encode(self.artifact, ESCAPED);
        match (&self.part.content, self.place) {
            (Content::Url(url), _) if Url::parse(url).is_ok() => url.clone(),
            (_, 0) => format!("{PREFIX}{}/{name}", self.task),
            (_, place) => format!("{PREFIX}{}/{name}/{place}", self.task),
        }
    }

    pub fn describe(&self) -> Value {
        let name = self.part.name.as_deref().unwrap_or(self.artifact);
        let mut resource =
            json!({"name": name, "uri": self.uri(), "mimeType": self.part.implied_media_type()});
        if let Some(size) = size(self.part) {
            resource["size"] = size.into();
        }
        resource
    }
}

pub(super) fn size(part: &Part) -> Option<u64> {
    match &part.content {
        Content::Bytes(bytes) => Some(bytes.len() as u64),
        Content::Blob { size, .. } => Some(*size),
        _ => None,
    }
}

pub(super) fn templates() -> Value {
    let template = json!({
        "name": "artifact",
        "uriTemplate": format!("{PREFIX}{{task}}/{{artifact}}"),
        "description": "What a task made. Its main artifact is named `result`.",
    });
    json!({"resourceTemplates": [template]})
}

impl Caller {
    /// The artifacts of the caller's latest tasks. Callers with no key are all one, and get none.
    pub async fn list_resources(&self) -> Result<Value, Refusal> {
        let mut resources = Vec::new();
        for visit in self.visits.iter().filter(|visit| !visit.is_anonymous()) {
            let Some(room @ 1..) = MOST_LISTED.checked_sub(resources.len()) else { break };
            let listing = Listing { limit: TASKS_PER_AGENT, ..Listing::default() };
            let listed = visit
                .list(listing, |transcript: &mut Transcript| transcript.history.clear())
                .await?;
            let describe = |piece: Piece<'_>| {
                let mut resource = piece.describe();
                resource["description"] =
                    format!("From {}, in task {}.", visit.agent(), piece.task.short()).into();
                resource
            };
            let ours = |piece: &Piece<'_>| !matches!(piece.part.content, Content::Url(_));
            resources
                .extend(listed.views.iter().flat_map(pieces).filter(ours).map(describe).take(room));
        }
        Ok(json!({"resources": resources, "ttlMs": 0}))
    }

    pub async fn read_resource(&self, params: &Value, peer: Peer) -> Result<Value, Error> {
        let uri =
            params["uri"].as_str().ok_or_else(|| Error::invalid_params("A read needs a `uri`."))?;
        let part = match self.find(uri).await {
            Ok(Some(part)) => part,
            Ok(None) | Err(Refusal { kind: RefusalKind::NotFound, .. }) => {
                let mut error =
                    Error::invalid_params(format!("There is no resource `{}`.", clip(uri, 200)));
                error.code = if peer.is_modern() { error.code } else { LEGACY_NOT_FOUND };
                return Err(error.with(json!({"uri": clip(uri, 2_000)})));
            }
            Err(refusal) => return Err(rpc_error(refusal)),
        };
        contents(uri, part)
    }

    async fn find(&self, uri: &str) -> Result<Option<Part>, Refusal> {
        let Some((task, name, place)) = locate(uri) else { return Ok(None) };
        let visit = self.visit_for(task).await?;
        let artifacts = visit.view(task).await?.transcript.artifacts;
        let artifact = artifacts.into_iter().find(|artifact| artifact.name == name);
        let mut part = artifact.and_then(|artifact| artifact.parts.into_iter().nth(place));
        visit.inline(part.iter_mut().collect()).await?;
        Ok(part)
    }
}

/// The task, the artifact's name and the part's place in it.
pub(super) fn locate(uri: &str) -> Option<(&str, String, usize)> {
    let mut path = uri.strip_prefix(PREFIX)?.splitn(3, '/');
    let (task, name) = (path.next()?, percent_decode_str(path.next()?).decode_utf8_lossy());
    Some((task, name.into_owned(), path.next().map_or(Ok(0), str::parse).ok()?))
}

pub(super) fn contents(uri: &str, part: Part) -> Result<Value, Error> {
    let mut contents = json!({"uri": uri, "mimeType": part.implied_media_type()});
    let is_text = part.implied_media_type().starts_with("text/");
    let (field, value) = match part.content {
        Content::Text(text) | Content::Url(text) => ("text", text),
        Content::Data(data) => ("text", data.to_string()),
        Content::Bytes(bytes) => match str::from_utf8(&bytes) {
            Ok(text) if is_text => ("text", text.to_owned()),
            _ => ("blob", BASE64_STANDARD.encode(&bytes)),
        },
        Content::Blob { .. } => return Err(Error::internal("The file could not be read.")),
    };
    contents[field] = value.into();
    Ok(json!({"contents": Value::Array(vec![contents]), "ttlMs": 0}))
}
