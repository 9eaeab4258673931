//! Why a call to an A2A agent failed.

use std::fmt;
use std::time::Duration;

use parlor_hub::board::words::headline;
use parlor_net::outbound::{self, ErrorKind, StatusCode};

use crate::wire::error::{Code, Error};

#[derive(Debug)]
pub enum Trouble {
    Net(outbound::Error),
    /// An HTTP error that is not one of A2A's.
    Http {
        status: StatusCode,
        excerpt: String,
        retry_after: Option<Duration>,
    },
    Refused(Error),
    /// What is wrong with the reply.
    Nonsense(String),
}

impl Trouble {
    pub fn code(&self) -> Option<Code> {
        if let Self::Refused(error) = self { Some(error.code) } else { None }
    }

    /// The HTTP status that it has, or that it amounts to.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Http { status, .. } => Some(status.as_u16()),
            Self::Refused(error) => Some(error.code.terms().http),
            Self::Net(_) | Self::Nonsense(_) => None,
        }
    }

    /// The same request may work later, with no change on our side.
    pub fn is_passing(&self) -> bool {
        match self {
            Self::Net(error) => error.is_transient(),
            _ => matches!(self.status(), Some(408 | 429 | 500..)),
        }
    }
}

impl From<outbound::Error> for Trouble {
    fn from(error: outbound::Error) -> Self {
        match error.kind {
            ErrorKind::Malformed | ErrorKind::TooLarge => Self::Nonsense(error.to_string()),
            _ => Self::Net(error),
        }
    }
}

/// A clause.
impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Net(error) => error.fmt(f),
            Self::Http { status, excerpt, .. } if excerpt.is_empty() => {
                write!(f, "it answered {status}")
            }
            Self::Http { status, excerpt, .. } => write!(f, "it answered {status}: {excerpt}"),
            Self::Refused(Error { code, message, .. }) => {
                let message = headline(message, 500);
                write!(f, "it answered {}: {}", code.terms().reason, message.trim_end_matches('.'))
            }
            Self::Nonsense(why) => write!(f, "its reply is not A2A: {}", headline(why, 300)),
        }
    }
}
