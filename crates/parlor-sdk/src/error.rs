use std::path::{Path, PathBuf};
use std::{fmt, io, iter};

use crate::Failure;
use crate::worker::Outcome;

/// Why an operation did not succeed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing says where the hub is.
    #[error("No hub was found: {reason}")]
    #[non_exhaustive]
    NoHub {
        /// Where it was looked for, and what to do.
        reason: String,
    },
    /// The hub's address is known, but it does not answer.
    #[error("The hub at {url} cannot be reached: {cause}.")]
    #[non_exhaustive]
    Unreachable {
        /// The address that was tried.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The hub said no.
    #[error("{0}")]
    Refused(Refusal),
    /// The program asked for something that cannot be done, such as a malformed URL, a key that is
    /// used twice in one turn, or a step whose result is not JSON.
    #[error("{0}")]
    Invalid(String),
    /// What answered is not a hub, or not one that this release understands.
    #[error("{0}")]
    Protocol(String),
    /// A local file could not be read or written.
    #[error("Cannot use the file {}: {cause}.", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
    /// The turn must end, to wait for an answer, a child, a hold or a timer. Pass this on with
    /// `?`: the handler runs again once the wait is over.
    #[error("The turn is ending, in order to wait.")]
    Waiting,
    /// The turn is over, so it can report nothing more.
    #[error("The turn is over.")]
    Stopped,
    /// Nobody answered a question in time.
    #[error("The question `{key}` expired with no answer.")]
    #[non_exhaustive]
    QuestionExpired {
        /// The question's key.
        key: String,
    },
    /// A child task ended without completing.
    #[error("{}", .0.complaint())]
    CallFailed(Box<Outcome>),
    /// Your own code, inside a step, a hold or a callback, gave this failure.
    #[error("{0}")]
    Handler(Failure),
}

impl Error {
    /// The hub's code, if this is a refusal.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused(refusal) => Some(&refusal.code),
            _ => None,
        }
    }

    pub(crate) fn refused(error: parlor_wire::Error) -> Self {
        Self::Refused(Refusal { code: error.code, message: error.message, hint: error.hint })
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::File { path: path.to_owned(), cause }
    }

    /// The same request may succeed later.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || self.code() == Some("unavailable")
    }
}

/// The hub's reason for saying no.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusal {
    /// From an open set, such as `unknown_agent`, `unfit` or `budget`.
    pub code: String,
    /// What was wrong.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " {hint}"))
    }
}

/// An error, and then each of its sources.
pub(crate) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    iter::successors(Some(error), |cause| (*cause).source())
}
