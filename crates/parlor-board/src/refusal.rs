//! Why the board said no.

use std::fmt;

use crate::QuestionId;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// A sentence that whoever asked may see, a stranger included.
    pub message: String,
    /// The next step. It may name commands and configuration, so it is not for strangers.
    pub hint: Option<String>,
    /// With [`RefusalKind::Ambiguous`]: the questions to choose from.
    pub questions: Vec<QuestionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalKind {
    Invalid,
    UnknownAgent,
    NotFound,
    Forbidden,
    /// A key was used again with other content, or the task is not in a state for this.
    Conflict,
    Ended,
    NoQuestion,
    /// Several things fit, and the request must name one.
    Ambiguous,
    /// The question was answered, has expired, or was withdrawn.
    Closed,
    /// The answer does not fit the choices or the schema.
    Unfit,
    /// The turn is over; its runner must stop.
    Stale,
    Cycle,
    Budget,
    Limit,
    /// Nothing was stored, and trying again later may work.
    Unavailable,
    Internal,
}

impl RefusalKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::UnknownAgent => "unknown_agent",
            Self::NotFound => "not_found",
            Self::Forbidden => "forbidden",
            Self::Conflict => "conflict",
            Self::Ended => "ended",
            Self::NoQuestion => "no_question",
            Self::Ambiguous => "ambiguous",
            Self::Closed => "closed",
            Self::Unfit => "unfit",
            Self::Stale => "stale",
            Self::Cycle => "cycle",
            Self::Budget => "budget",
            Self::Limit => "limit",
            Self::Unavailable => "unavailable",
            Self::Internal => "internal",
        }
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into(), hint: None, questions: Vec::new() }
    }
}

impl Refusal {
    #[must_use]
    pub fn hint(mut self, hint: impl Into<Option<String>>) -> Self {
        self.hint = hint.into();
        self
    }

    pub fn no_task(id: impl fmt::Display) -> Self {
        RefusalKind::NotFound.because(format!("There is no task {id}."))
    }

    pub fn no_question(id: impl fmt::Display) -> Self {
        RefusalKind::NotFound.because(format!("There is no question {id}."))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " {hint}"))
    }
}

impl std::error::Error for Refusal {}
