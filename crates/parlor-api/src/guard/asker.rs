//! The routes that operators share with strangers, who see only their own.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use parlor_hub::{Caller, Operator, Principal};

use crate::Api;
use crate::extract::Known;
use crate::problem::Problem;

pub(crate) enum Asker {
    Person(Operator),
    Stranger(Caller),
}

impl FromRequestParts<Api> for Asker {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        match Known::from_request_parts(parts, api).await?.0 {
            Principal::Operator(operator) => Ok(Self::Person(operator)),
            Principal::Caller(caller) => Ok(Self::Stranger(caller)),
            _ => {
                Err(Problem::forbidden("An agent's token is good only for that agent's own work.")
                    .hint("To hand work to another agent, call it from the turn."))
            }
        }
    }
}

/// Calls the method of that name on either.
macro_rules! either {
    ($asker:ident.$($call:tt)*) => {
        match $asker {
            Asker::Person(operator) => operator.$($call)*,
            Asker::Stranger(caller) => caller.$($call)*,
        }
    };
}
pub(crate) use either;
