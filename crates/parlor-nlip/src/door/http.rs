//! The HTTP binding.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::Hub;
use parlor_net::Arrival;
use parlor_net::body::{self, BodyError};

use super::reply::Reply;
use super::{Binding, Caller};
use crate::encoding::Encoding;
use crate::wire::Message;

pub async fn serve(
    State(hub): State<Hub>,
    agent: Option<Path<String>>,
    arrival: Arrival,
    content: Body,
) -> Response {
    let named = arrival.headers.get(header::CONTENT_TYPE).and_then(|name| name.to_str().ok());
    let encoding = named.and_then(Encoding::named).unwrap_or(Encoding::Json);
    let received = match body::read(content, hub.fleet().edge.max_body).await {
        Ok(bytes) => encoding.read(&bytes).map_err(Reply::invalid),
        Err(BodyError::TooLarge(limit)) => Err(Reply::too_large(limit)),
        Err(cut) => Err(Reply::invalid(cut.to_string())),
    };
    let caller = Caller::new(hub, agent.map(|Path(agent)| agent), arrival, Binding::Http);
    let answer = caller.answer(received).await;
    respond(answer.status, &answer.message, encoding)
}

pub async fn wrong_method() -> Response {
    plainly(Reply::error(StatusCode::METHOD_NOT_ALLOWED, "This address takes only POST."))
}

/// A reply to something that was not a message.
pub fn plainly(reply: Reply) -> Response {
    respond(reply.status, &reply.into_message(Vec::new(), false), Encoding::Json)
}

fn respond(status: StatusCode, message: &Message, encoding: Encoding) -> Response {
    (status, [(header::CONTENT_TYPE, encoding.media_type())], encoding.write(message))
        .into_response()
}
