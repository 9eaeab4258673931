//! The envelope.

use axum::http::StatusCode;
use parlor_hub::board::words::clip;
use parlor_hub::time;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Address;
use crate::attachments::Attachment;
use crate::error::Error;
use crate::stamp::Stamp;

pub(crate) const VERSION: &str = "1.0";
pub(crate) const VERSION_HEADER: &str = "x-amtp-version";
const MOST_RECIPIENTS: usize = 100;
const MOST_ATTACHMENTS: usize = 100;
const LONGEST_ID: usize = 200;
const LONGEST_SUBJECT: usize = 1_000;

/// Names in `headers`. AMTP has no words for these, so the first is borrowed from e-mail.
pub(crate) const AUTO_SUBMITTED: &str = "auto-submitted";
pub(crate) const TASK_STATE: &str = "task-state";
pub(crate) const NO_REPLY: &str = "no-reply";
/// How many gateways a request has come through, as agents handed it on.
pub(crate) const HOPS: &str = "hops";

/// The [`TASK_STATE`] of a question.
pub(crate) const INPUT_REQUIRED: &str = "input_required";
pub(crate) const WORKFLOW_RESPONSE: &str = "workflow_response";

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Mail {
    version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    pub sender: Address,
    pub recipients: Vec<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_reply_to: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordination: Option<Map<String, Value>>,
    pub headers: Map<String, Value>,
    pub payload: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

impl Mail {
    pub fn new(stamp: &Stamp, sender: Address, recipient: Address) -> Self {
        Self {
            version: VERSION,
            message_id: Some(stamp.id.clone()),
            idempotency_key: Some(stamp.key.clone()),
            timestamp: Some(time::format(stamp.at)),
            sender,
            recipients: vec![recipient],
            subject: None,
            schema: None,
            in_reply_to: None,
            response_type: None,
            coordination: None,
            headers: Map::new(),
            payload: Value::Null,
            attachments: Vec::new(),
        }
    }

    pub fn read(fields: Map<String, Value>) -> Result<Self, Error> {
        let mut fields = Fields(fields);
        match fields.0.remove("version") {
            Some(Value::String(version)) => check_version(&version)?,
            Some(Value::Null) | None => {}
            Some(other) => check_version(&other.to_string())?,
        }
        if let Some(one @ Value::String(_)) = fields.0.get_mut("recipients") {
            *one = Value::Array(vec![one.take()]);
        }
        let as_recipient = |error| Error { code: "INVALID_RECIPIENT", ..error };
        let headers: Map<String, Value> = fields.take("headers")?.unwrap_or_default();
        let mail = Self {
            version: VERSION,
            message_id: fields.text("message_id", LONGEST_ID)?,
            idempotency_key: fields.text("idempotency_key", LONGEST_ID)?,
            timestamp: None,
            sender: fields.take("sender")?.ok_or_else(|| missing("sender"))?,
            recipients: fields.take("recipients").map_err(as_recipient)?.unwrap_or_default(),
            subject: fields.text("subject", LONGEST_SUBJECT)?,
            schema: fields.text("schema", LONGEST_ID)?,
            in_reply_to: fields.text("in_reply_to", LONGEST_ID)?,
            response_type: fields.text("response_type", LONGEST_ID)?,
            coordination: fields.take("coordination")?,
            headers: headers.into_iter().map(|(name, it)| (name.to_lowercase(), it)).collect(),
            payload: fields.0.remove("payload").unwrap_or_default(),
            attachments: fields.take("attachments")?.unwrap_or_default(),
        };
        if mail.recipients.is_empty() {
            return Err(as_recipient(missing("recipients")));
        }
        if mail.payload.is_null() && mail.subject.is_none() && mail.attachments.is_empty() {
            return Err(missing("payload"));
        }
        for (field, count, most) in [
            ("recipients", mail.recipients.len(), MOST_RECIPIENTS),
            ("attachments", mail.attachments.len(), MOST_ATTACHMENTS),
        ] {
            if count > most {
                return Err(Error::invalid(format!("The limit is {most} `{field}`.")));
            }
        }
        Ok(mail)
    }

    /// Makes it tell how a task stands.
    pub fn report(&mut self, state: &str, mut payload: Map<String, Value>) {
        self.headers.insert(TASK_STATE.to_owned(), state.into());
        payload.insert("status".to_owned(), state.into());
        self.payload = payload.into();
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.as_str()
    }

    /// What tells a repeat from a new mail, if anything does.
    pub fn key(&self) -> Option<&String> {
        self.idempotency_key.as_ref().or(self.message_id.as_ref())
    }

    /// It must never be replied to, or two gateways could keep each other busy for ever.
    pub fn is_automatic_reply(&self) -> bool {
        self.header(AUTO_SUBMITTED).is_some_and(|how| how.eq_ignore_ascii_case("auto-replied"))
            || self.response_type.as_deref() == Some(WORKFLOW_RESPONSE)
    }

    pub fn wants_reply(&self) -> bool {
        let required = self.coordination.as_ref().and_then(|it| it.get("requires_response"));
        let declines = self.headers.get(NO_REPLY).is_some_and(|it| it == true || it == "true");
        !declines && required != Some(&Value::Bool(false))
    }

    pub fn hops(&self) -> Option<u64> {
        hops(self.headers.get(HOPS)?)
    }
}

pub(crate) fn hops(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

pub(crate) fn check_version(version: &str) -> Result<(), Error> {
    if matches!(version.trim().split('.').next(), Some("1" | "")) {
        return Ok(());
    }
    let message = format!("The `version` {:?} is not spoken here; send 1.0.", clip(version, 20));
    Err(Error::new(StatusCode::BAD_REQUEST, "UNSUPPORTED_VERSION", message))
}

fn missing(field: &str) -> Error {
    Error::invalid(format!("The message needs `{field}`."))
}

struct Fields(Map<String, Value>);

impl Fields {
    /// The reference gateway writes a field that it has not set as `""` or `null`.
    fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Error> {
        let value = self.0.remove(name).filter(|value| !value.is_null() && value != "");
        value.map(serde_json::from_value).transpose().map_err(|error| {
            Error::invalid(format!("`{name}` is wrong: {}.", clip(&error.to_string(), 200)))
        })
    }

    fn text(&mut self, name: &str, longest: usize) -> Result<Option<String>, Error> {
        match self.take::<String>(name)? {
            Some(text) if text.len() > longest => Err(Error::invalid(format!(
                "`{name}` is longer than the limit of {longest} bytes."
            ))),
            text => Ok(text),
        }
    }
}
