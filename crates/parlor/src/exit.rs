//! How a command ends.

use std::process::ExitCode;

use crate::commands::is_in_turn;
use crate::config;
use crate::ui::{Tone, note};

pub type Outcome = Result<Status, Failure>;

#[derive(Clone, Copy, PartialEq)]
pub struct Status(pub u8);

impl Status {
    pub const DONE: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const WAITING: Self = Self(3);
    pub const UNREACHABLE: Self = Self(4);
    /// A script that exits with this gets another attempt.
    pub const TRY_AGAIN: Self = Self(75);
    /// What shells give for Ctrl-C.
    pub const INTERRUPTED: Self = Self(130);
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        status.0.into()
    }
}

pub struct Failure {
    pub status: Status,
    pub message: String,
    hint: Option<String>,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), hint: None }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Status::FAILED, message)
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Status::USAGE, message)
    }

    /// For a request whose values only the hub can check, so that `invalid` means bad usage.
    pub fn blame_input(error: parlor_sdk::Error) -> Self {
        let is_invalid = error.code() == Some("invalid");
        let failure = Self::from(error);
        if is_invalid { Self { status: Status::USAGE, ..failure } } else { failure }
    }

    pub fn hint(self, hint: impl Into<Option<String>>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Says it on stderr, unwrapped, since it may quote a file or name a command.
    pub fn report(self) -> Status {
        let mut text = Tone::Bad.of("error: ").then(&self.message).trim_end();
        if let Some(hint) = &self.hint {
            text = text.add(Tone::Active, "\nhint: ").then(hint);
        }
        // The last line of a script's stderr is what the board gives as the cause of its failure.
        let lines = if is_in_turn() { vec![text.flatten()] } else { text.wrap(None) };
        note(|page| lines.into_iter().fold(page, |page, line| page.row(line)));
        self.status
    }
}

impl From<parlor_sdk::Error> for Failure {
    fn from(error: parlor_sdk::Error) -> Self {
        use parlor_sdk::Error;

        let status = match error {
            // The hub's own trouble must not fail a script's task.
            Error::Refused(refusal) if refusal.code == "unavailable" && is_in_turn() => {
                return Self::new(Status::TRY_AGAIN, refusal.message);
            }
            Error::Refused(refusal) => return Self::refused(refusal.message).hint(refusal.hint),
            Error::Unreachable { .. } => {
                let hint = "Start it with `parlor up`, or check PARLOR_URL.".to_owned();
                return Self::new(Status::UNREACHABLE, error.to_string()).hint(hint);
            }
            Error::NoHub { .. } | Error::Protocol(_) => Status::UNREACHABLE,
            Error::Invalid(_) => Status::USAGE,
            _ => Status::FAILED,
        };
        Self::new(status, error.to_string())
    }
}

impl From<config::Error> for Failure {
    fn from(error: config::Error) -> Self {
        Self::usage(error.0)
    }
}
