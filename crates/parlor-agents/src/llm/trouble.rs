//! What a model's failure means for the task, and for the next call.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use parlor_hub::local::fault;
use parlor_openai::caller::{Failure, Model, Trouble};
use parlor_wire::frames::Report;

use crate::give_up;

/// While a model has said to wait, its fallback is asked in its place.
#[derive(Default)]
pub(super) struct Rest(Mutex<Option<(Instant, Failure)>>);

impl Rest {
    pub fn begin(&self, failure: &Failure) {
        let until = failure.wait.map(|wait| (Instant::now() + wait, failure.clone()));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = until;
    }

    /// The failure that began it, with the time that is left.
    pub fn cause(&self) -> Option<Failure> {
        let (until, failure) = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()?;
        Some(Failure { wait: Some(until.checked_duration_since(Instant::now())?), ..failure })
    }
}

pub(super) fn too_long(model: &Model, context: u64) -> Failure {
    let message = format!(
        "The request, with the prompt, documents and tools, does not fit the `context` of [models.{}], which is {context} tokens.",
        model.name
    );
    Failure { trouble: Trouble::Overflow, message, wait: None }
}

/// Trouble that is not the task's own ends the turn as a failed attempt, under a code that is the
/// same for every task, so that the board parks the agent if it goes on.
pub(super) fn ending(failures: &[Failure]) -> Report {
    let code = |failure: &Failure| match failure.trouble {
        Trouble::Busy | Trouble::Down => Some("model_outage"),
        Trouble::Quota => Some("model_quota"),
        Trouble::Setup => Some("model_setup"),
        Trouble::Overflow | Trouble::Request => None,
    };
    let message = failures.iter().map(|it| it.message.as_str()).collect::<Vec<_>>().join(" ");
    let Some(first) = failures.iter().find_map(code) else {
        return give_up("model_request", message);
    };
    let after = failures.iter().filter(|it| code(it).is_some()).map(|it| it.wait).min().flatten();
    Report::Retry { error: fault(first, message), after_ms: after.map(|it| it.as_millis() as u64) }
}
