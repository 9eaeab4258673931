use std::any::type_name;
use std::backtrace::{Backtrace, BacktraceStatus};
use std::error::Error as StdError;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use parlor_wire::Fault;
use parlor_wire::frames::Report;

use super::millis;
use crate::Error;
use crate::error::causes;

/// More than the hub keeps of any message, and less than any frame may be.
const MOST_BYTES: usize = 32_000;

/// How a handler ends with no result. Any error becomes one with `?`.
///
/// | It comes from | The turn ends as |
/// |---|---|
/// | [`Error::Waiting`] | Waiting |
/// | [`Failure::fail`], [`Failure::reject`] or [`Failure::retry`] | That says |
/// | A refusal, [`Error::Invalid`], [`Error::CallFailed`] or [`Error::QuestionExpired`] | Failed, since it would only happen again |
/// | Any other error | A failed attempt, which is tried again |
///
/// An error's text, its type and the place of its `?` reach operators, and never a stranger.
#[derive(Debug)]
pub struct Failure(Box<Kind>);

#[derive(Debug)]
enum Kind {
    Fail(String),
    Reject(String),
    Retry(String, Option<Duration>),
    Error {
        error: Box<dyn StdError + Send + Sync>,
        type_name: &'static str,
        location: &'static Location<'static>,
        backtrace: Backtrace,
    },
}

impl Failure {
    /// Fails the task at once. The caller sees the message.
    pub fn fail(message: impl Into<String>) -> Self {
        Self(Box::new(Kind::Fail(message.into())))
    }

    /// Declines the task. The caller sees the message.
    pub fn reject(message: impl Into<String>) -> Self {
        Self(Box::new(Kind::Reject(message.into())))
    }

    /// Spends an attempt, and tries again after the usual back-off. Only operators see the message.
    pub fn retry(message: impl Into<String>) -> Self {
        Self(Box::new(Kind::Retry(message.into(), None)))
    }

    /// Like [`Failure::retry`], with a delay in place of the back-off.
    pub fn retry_after(message: impl Into<String>, delay: Duration) -> Self {
        Self(Box::new(Kind::Retry(message.into(), Some(delay))))
    }

    /// The first error of this type among the one that it was made from and that one's sources.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        match &*self.0 {
            Kind::Error { error, .. } => causes(&**error).find_map(|cause| cause.downcast_ref()),
            _ => None,
        }
    }

    /// One of our own errors comes out of a step as it went in, so that it can still be matched.
    pub(super) fn into_error(self) -> Error {
        match *self.0 {
            Kind::Error { error, type_name, location, backtrace } => match error.downcast() {
                Ok(ours) => *ours,
                Err(error) => {
                    let kind = Kind::Error { error, type_name, location, backtrace };
                    Error::Handler(Self(Box::new(kind)))
                }
            },
            kind => Error::Handler(Self(Box::new(kind))),
        }
    }

    pub(super) fn ending(&self) -> Report {
        let (error, type_name, location, backtrace) = match &*self.0 {
            Kind::Fail(message) => {
                return Report::Fail { message: Some(clip(message)), error: None };
            }
            Kind::Reject(message) => return Report::Reject { message: Some(clip(message)) },
            Kind::Retry(message, after) => {
                let error = fault("Retry", message, None);
                return Report::Retry { error, after_ms: after.map(millis) };
            }
            Kind::Error { error, type_name, location, backtrace } => {
                (&**error, *type_name, location, backtrace)
            }
        };
        let chain: Vec<String> = causes(error).map(ToString::to_string).collect();
        let chain = chain.join("\ncaused by: ");
        let mut detail = format!("{type_name}: {chain}\nat {location}");
        if backtrace.status() == BacktraceStatus::Captured {
            detail += &format!("\n{backtrace}");
        }
        let fault = |code| fault(code, &error.to_string(), Some(&detail));
        let fail = |code| Report::Fail { message: None, error: Some(fault(code)) };
        match self.downcast_ref::<Error>() {
            Some(Error::Handler(inner)) => inner.ending(),
            Some(Error::Refused(refusal))
                if !matches!(&*refusal.code, "unavailable" | "internal") =>
            {
                fail(&refusal.code)
            }
            Some(Error::Invalid(_)) => fail("invalid"),
            Some(Error::CallFailed(_)) => fail("CallFailed"),
            Some(Error::QuestionExpired { .. }) => fail("QuestionExpired"),
            // Matched by its words, which survive a wrapper that hides its type.
            _ if chain.contains(&Error::Waiting.to_string()) => Report::Suspend,
            _ => Report::Retry { error: fault(type_name), after_ms: None },
        }
    }
}

impl<E: Into<Box<dyn StdError + Send + Sync>>> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self(Box::new(Kind::Error {
            error: error.into(),
            type_name: type_name::<E>(),
            location: Location::caller(),
            backtrace: Backtrace::capture(),
        }))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Kind::Fail(message) | Kind::Reject(message) | Kind::Retry(message, _) => message.fmt(f),
            Kind::Error { error, .. } => error.fmt(f),
        }
    }
}

pub(super) fn fault(code: &str, message: &str, detail: Option<&str>) -> Fault {
    let mut fault = Fault::default();
    (fault.code, fault.message, fault.detail) = (code.to_owned(), clip(message), detail.map(clip));
    fault
}

fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(MOST_BYTES)].to_owned()
}
