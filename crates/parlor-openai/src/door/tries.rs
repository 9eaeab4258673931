//! Knowing a request again when its client repeats it.
//!
//! [`parlor_hub::Rejoin`] is for clients that do not say when they repeat, and so joins only a wait
//! that broke. These do say, and must find their reply even after it has been sent.

use std::time::Duration;

use axum::http::HeaderMap;
use parlor_hub::Visit;
use parlor_hub::board::{Fingerprint, NoteChange, Refusal, RefusalKind};

use super::place::Place;
use super::{Request, header};

const TRIES: &str = "openai-try";
/// The official clients try three times, for ten minutes each.
const KEEP_TRY: Duration = Duration::from_secs(3_600);

/// A request that its client may send again.
pub struct Try {
    name: String,
    keep: Duration,
    may_be_repeat: bool,
}

impl Try {
    /// `window` is the agent's `dedupe`.
    pub fn of(
        request: &Request,
        headers: &HeaderMap,
        thread: Option<&str>,
        window: Duration,
        is_public: bool,
    ) -> Option<Self> {
        let key = header(headers, "idempotency-key");
        let (keep, may_be_repeat) = match key {
            Some(_) => (window, true),
            None if is_public => return None,
            None => (window.min(KEEP_TRY), header(headers, "x-stainless-retry-count")? != "0"),
        };
        let name = Fingerprint::of(&(request.fingerprint, key, thread)).to_string();
        (!keep.is_zero()).then_some(Self { name, keep, may_be_repeat })
    }

    /// The reply to the first try, if this is a repeat.
    pub async fn first(&self, visit: &Visit) -> Result<Option<Place>, Refusal> {
        if !self.may_be_repeat {
            return Ok(None);
        }
        let note = visit.notes(TRIES).note(&self.name).await?;
        let Some((task, message)) = note.and_then(|note| Some((note.task?, note.value))) else {
            return Ok(None);
        };
        match visit.view(&task.to_string()).await {
            Ok(view) => Ok(message.as_str().and_then(|id| Place::after(visit, &view, id))),
            // A note may outlive its task.
            Err(refusal) if refusal.kind == RefusalKind::NotFound => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }

    /// To go with the message of that id. It fails the commit if another try got there first.
    pub fn note(&self, visit: &Visit, message: &str) -> NoteChange {
        let change = visit.notes(TRIES).change(&self.name, &message, Some(self.keep));
        NoteChange { expected: self.may_be_repeat.then_some(None), ..change }
    }
}
