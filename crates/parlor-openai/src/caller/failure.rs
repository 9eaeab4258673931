//! Why a model gave no reply, and whether asking again may help.

use std::time::Duration;

use parlor_hub::board::words::{clip, headline};
use parlor_net::outbound::{self, ErrorKind, Response};
use serde_json::Value;

use super::{Model, filled, items};

pub(super) const FILTERED: &str = "The provider's content filter stopped the reply.";
const LARGEST_ERROR: usize = 1 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(86_400);

/// Providers have no common code for these.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "maximum context length",
    "prompt is too long",
    "exceeds the available context size",
    "exceeds the context window",
    "maximum number of tokens",
];
const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance is too low"];
const WRONG_KEY: &[&str] = &["api key not valid", "valid api key", "invalid_api_key"];
const WRONG_MODEL: &[&str] = &["model_not_found", "invalid model", "not a valid model"];

#[derive(Clone, Debug)]
pub struct Failure {
    pub trouble: Trouble,
    /// It names the table, and holds no secret.
    pub message: String,
    /// How long the provider said to wait.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    /// It answered that it cannot serve just now.
    Busy,
    /// It cannot be reached, or its reply broke off.
    Down,
    Quota,
    /// The key, the model's name or the URL is wrong.
    Setup,
    /// The conversation is too long for it.
    Overflow,
    /// It will never take this request.
    Request,
}

impl Failure {
    fn new(model: &Model, trouble: Trouble, words: &str) -> Self {
        let message = format!("[models.{}] at {} {words}", model.name, model.remote.name());
        Self { trouble, message, wait: None }
    }

    pub fn broken(model: &Model, what: &str) -> Self {
        Self::new(model, Trouble::Down, &format!("{what}."))
    }

    pub(super) fn not_an_api(model: &Model) -> Self {
        let words =
            "does not answer as the OpenAI API does. Check `url`, which usually ends in /v1.";
        Self::new(model, Trouble::Setup, words)
    }

    pub(super) fn of_network(model: &Model, error: &outbound::Error) -> Self {
        let (trouble, advice) = match error.kind {
            ErrorKind::Unreachable => {
                (Trouble::Down, " Check `url`, and that the server is running.")
            }
            ErrorKind::Timeout => {
                (Trouble::Down, " If the model is that slow, raise its `timeout`.")
            }
            ErrorKind::Cut | ErrorKind::TooLarge | ErrorKind::Malformed => (Trouble::Down, ""),
            _ => (Trouble::Setup, ""),
        };
        Self { trouble, message: format!("[models.{}]: {error}.{advice}", model.name), wait: None }
    }

    pub(super) async fn of_response(model: &Model, response: Response) -> Self {
        let status = response.status().as_u16();
        let precise = response.headers().get("retry-after-ms").and_then(|it| it.to_str().ok());
        let wait = precise.and_then(|it| seconds(it, 1e-3)).or(response.retry_after());
        let bytes = response.bytes(LARGEST_ERROR).await.unwrap_or_default();
        let body = parlor_net::json::parse(&bytes)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
        let failure = Self::of_error(model, Some(status), error_in(&body).unwrap_or(&body));
        Self { wait: wait.or(failure.wait), ..failure }
    }

    /// An error may come after the status has said that all is well.
    pub(super) fn check_event(model: &Model, event: &Value) -> Result<(), Self> {
        let is_flat = event["type"] == "error" || event["object"] == "error";
        match error_in(event).or(error_in(&event["response"])).or(is_flat.then_some(event)) {
            Some(error) => Err(Self::of_error(model, None, error)),
            None => Ok(()),
        }
    }

    fn of_error(model: &Model, status: Option<u16>, error: &Value) -> Self {
        let whole = error.to_string();
        let lower = whole.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let no_model = format!("does not have the model `{}`", clip(&model.id, 100));
        let (trouble, what, advice) = match status {
            _ if status == Some(402) || says(NO_CREDIT) => {
                (Trouble::Quota, "is out of quota", " Add credit, or set a `fallback`.")
            }
            Some(408 | 409 | 429) => (Trouble::Busy, "is too busy", ""),
            _ if status == Some(413) || says(OVERFLOW) => {
                (Trouble::Overflow, "finds the conversation too long", "")
            }
            Some(500..) => (Trouble::Busy, "failed", ""),
            None => (Trouble::Down, "failed in the middle of its reply", ""),
            _ if says(WRONG_MODEL) => (Trouble::Setup, &*no_model, " Check `model`."),
            _ if matches!(status, Some(401 | 403)) || says(WRONG_KEY) => {
                (Trouble::Setup, "refused the key", " Check `api_key`.")
            }
            Some(404) if says(&["model", "deployment"]) => {
                (Trouble::Setup, &*no_model, " Check `model`.")
            }
            Some(..400 | 404 | 405) => (
                Trouble::Setup,
                "has no such route",
                " Check `url`, which usually ends in /v1, and `api`.",
            ),
            Some(_) => (Trouble::Request, "refused the request", ""),
        };
        let said = [&error["message"], &error["detail"], error].into_iter().find_map(Value::as_str);
        let said = headline(&model.remote.redact(said.unwrap_or(&whole)), 400);
        let status = status.map(|status| format!("{status}: ")).unwrap_or_default();
        let quote = format!("{status}{}", said.replace(char::is_control, " "));
        let words = format!("{what} ({}).{advice}", quote.trim_end_matches(['.', ':', ' ']));
        let delay = items(&error["details"]).find_map(|detail| filled(&detail["retryDelay"]));
        let wait = delay.and_then(|delay| seconds(delay.strip_suffix('s')?, 1.0));
        Self { wait, ..Self::new(model, trouble, &words) }
    }
}

/// Gemini wraps the usual object in a list.
fn error_in(body: &Value) -> Option<&Value> {
    let error = &body.get(0).unwrap_or(body)["error"];
    (error.is_object() || filled(error).is_some()).then_some(error)
}

fn seconds(number: &str, unit: f64) -> Option<Duration> {
    let wait = Duration::try_from_secs_f64(number.trim().parse::<f64>().ok()? * unit).ok()?;
    Some(wait.min(LONGEST_WAIT))
}
