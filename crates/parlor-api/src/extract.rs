//! Typed arguments for the handlers, which fail in the API's own shape.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use parlor_hub::{Operator, Principal, ScriptTurn};
use serde::de::DeserializeOwned;

use crate::Api;
use crate::guard::asker::Asker;
use crate::problem::Problem;

/// Anyone with a valid token.
pub(crate) struct Known(pub Principal);
pub(crate) struct Person(pub Operator);
pub(crate) struct Script(pub Arc<ScriptTurn>);
/// The one variable part of the path.
pub(crate) struct Name(pub String);
pub(crate) struct Params<T>(pub T);
/// JSON, whatever `Content-Type` says. An empty body counts as `{}`.
pub(crate) struct Body<T>(pub T);

impl FromRequestParts<Api> for Known {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        Ok(Self(match api.hub.authenticate(&parlor_net::Arrival::of(parts)).await? {
            Principal::Caller(caller) => Principal::Caller(caller.counted()?),
            Principal::Monitor(_) => {
                return Err(Problem::forbidden("That key is only for /metrics."));
            }
            other => other,
        }))
    }
}

impl FromRequestParts<Api> for Person {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        match Asker::from_request_parts(parts, api).await? {
            Asker::Person(operator) => Ok(Self(operator)),
            Asker::Stranger(_) => Err(Problem::forbidden("Only an operator may do this.")
                .hint("An operator's key comes from `parlor key create NAME --operator`.")),
        }
    }
}

impl FromRequestParts<Api> for Script {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        match api.hub.authenticate(&parlor_net::Arrival::of(parts)).await? {
            Principal::Script(turn) => Ok(Self(turn)),
            _ => Err(Problem::forbidden("This works only inside a turn of a `command` agent.")),
        }
    }
}

impl FromRequestParts<Api> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, api).await;
        path.map(|Path(name)| Self(name))
            .map_err(|error| Problem::invalid(format!("{}.", error.body_text())))
    }
}

impl<T: DeserializeOwned> FromRequestParts<Api> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, Problem> {
        let query = Query::try_from_uri(&parts.uri);
        query
            .map(|Query(params)| Self(params))
            .map_err(|error| Problem::invalid(format!("{}.", error.body_text())))
    }
}

impl<T: DeserializeOwned> FromRequest<Api> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Api) -> Result<Self, Problem> {
        let bytes =
            parlor_net::body::read(request.into_body(), api.hub.fleet().edge.max_body).await?;
        Ok(Self(parlor_net::json::parse(if bytes.is_empty() { b"{}" } else { &bytes })?))
    }
}
