//! Large files, in and out.

use std::io;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use parlor_hub::Principal;
use parlor_wire::Blob;

use super::Answer;
use crate::Api;
use crate::extract::{Known, Name};
use crate::problem::Problem;

pub(crate) async fn upload(
    Known(principal): Known,
    State(api): State<Api>,
    request: Request,
) -> Answer<Blob> {
    let declared = request.body().size_hint().lower().try_into().unwrap_or(usize::MAX);
    api.hub.check_upload(declared).map_err(Problem::too_large)?;
    let bytes = parlor_net::body::stream(request.into_body()).map_err(io::Error::other).boxed();
    let stored = match principal {
        Principal::Caller(caller) => caller.put_blob(bytes).await,
        _ => api.hub.put_blob(bytes).await,
    };
    Ok(Json(stored.map_err(Problem::too_large)?))
}

pub(crate) async fn download(
    Known(principal): Known,
    State(api): State<Api>,
    Name(id): Name,
) -> Result<Response, Problem> {
    let (size, bytes) = match principal {
        Principal::Caller(caller) => caller.blob(&id).await?,
        _ => api.hub.blob(&id).await?,
    };
    let headers = [
        (header::CONTENT_TYPE, parlor_net::media::UNKNOWN.to_owned()),
        (header::CONTENT_LENGTH, size.to_string()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".to_owned()),
    ];
    Ok((headers, axum::body::Body::from_stream(bytes)).into_response())
}
