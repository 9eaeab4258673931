//! The gRPC binding. Its paths name no agent, so a request's `tenant` does.

use std::convert::Infallible;
use std::pin::pin;

use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::BytesMut;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use parlor_hub::Hub;
use parlor_hub::board::words::clip;
use parlor_net::body;
use serde_json::Value;

use super::{Answer, Call};
use crate::wire::error::{Code, Error, invalid};
use crate::wire::grpc::{self, MEDIA_TYPE, PREFIX};
use crate::wire::method::Method;
use crate::wire::{Version, protobuf};

/// How much of a request is read before its caller has been let in.
const UNCHECKED_BYTES: usize = 64 << 10;

pub async fn serve(State(hub): State<Hub>, Path(name): Path<String>, request: Request) -> Response {
    let (head, content) = request.into_parts();
    let media_type = head.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    if !matches!(media_type, Some(MEDIA_TYPE | "application/grpc+proto")) {
        let words = format!("This path takes only {MEDIA_TYPE}.\n");
        return (StatusCode::UNSUPPORTED_MEDIA_TYPE, words).into_response();
    }
    let response = respond(hub, &name, &head, content).await;
    // An error that comes before any message goes in the headers.
    let response = response.unwrap_or_else(|error| grpc::trailers(Some(&error)).into_response());
    let headers = [("content-type", MEDIA_TYPE), ("grpc-accept-encoding", "identity")];
    (headers, response).into_response()
}

async fn respond(hub: Hub, name: &str, head: &Parts, content: Body) -> Result<Response, Error> {
    let method = Method::named(name, Version::Current).ok_or_else(|| {
        Code::MethodNotFound.because(format!("A2A has no method `{}`.", clip(name, 60)))
    })?;
    let (mut call, params) = receive(hub, head, content, method).await?;
    call.settle_version(head, &[Version::Current])?;
    let replies = match call.perform(method, params).await? {
        Answer::Now(result) => stream::iter([Ok(result)]).boxed(),
        Answer::Later(result) => stream::once(result).boxed(),
        Answer::Stream(events) => events.map_ok(|item| serde_json::json!(item.event)).boxed(),
    };
    let frames = stream::unfold(Some(replies), move |replies| async move {
        let mut replies = replies?;
        Some(match replies.next().await {
            Some(Ok(reply)) => (Frame::data(grpc::frame(method.response(), &reply)), Some(replies)),
            end => (Frame::trailers(grpc::trailers(end.and_then(Result::err).as_ref())), None),
        })
    });
    let body = Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)));
    Ok(call.sign_off(body.into_response()))
}

async fn receive(
    hub: Hub,
    head: &Parts,
    content: Body,
    method: Method,
) -> Result<(Call, Value), Error> {
    let limit = hub.fleet().edge.max_body;
    let (mut chunks, mut received) = (pin!(body::stream(content)), BytesMut::new());
    let mut admitted = None;
    let message = loop {
        if let Some(message) = grpc::unframe(&mut received, limit)? {
            break message;
        }
        // Encoders write fields in order, so a long request's tenant is at its start.
        if admitted.is_none() && received.len() > UNCHECKED_BYTES {
            let tenant = protobuf::leading_text(&received[PREFIX..]).filter(|it| !it.is_empty());
            admitted = Some(Call::admit(hub.clone(), tenant, head).await?);
        }
        let chunk = chunks.try_next().await?;
        received.extend_from_slice(&chunk.ok_or(body::BodyError::Cut)?);
    };
    let params = protobuf::decode(method.request(), &message)
        .map_err(|why| Code::Parse.because(format!("The request cannot be read: {why}.")))?;
    let tenant = params["tenant"].as_str().filter(|tenant| !tenant.is_empty());
    let call = match admitted {
        Some(call) if tenant.is_none_or(|tenant| tenant == call.visit.agent()) => call,
        Some(_) => return Err(invalid("In a long request, `tenant` must be the first field.")),
        None => Call::admit(hub, tenant, head).await?,
    };
    Ok((call, params))
}
