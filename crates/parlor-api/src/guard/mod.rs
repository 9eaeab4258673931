//! What every request meets first, at doors too.

pub(crate) mod asker;
mod origin;
mod paths;
mod timed;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use parlor_hub::board::RefusalKind;
use parlor_hub::board::words::span;
use parlor_hub::{API_KEY_HEADER, Edge, Hub};
use parlor_net::body;
use parlor_net::listen::Surplus;

use crate::problem::Problem;

const HEAD_BYTES: usize = 64 << 10;

/// Who may come to a listener.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// It has doors, which some callers may use with no credential.
    Anyone,
    Known,
}

/// Makes `routes` fit to serve.
pub fn guarded(hub: Hub, routes: Router, audience: Audience) -> Router {
    let routes = paths::lenient(hub.clone(), routes);
    routes.layer(middleware::from_fn_with_state((hub, audience), guard))
}

async fn guard(
    State((hub, audience)): State<(Hub, Audience)>,
    request: Request,
    next: Next,
) -> Response {
    let fleet = hub.fleet();
    let (edge, headers) = (&fleet.edge, request.headers());
    let had_token =
        headers.contains_key(header::AUTHORIZATION) || headers.contains_key(API_KEY_HEADER);
    let lateness = timed::Lateness::default();
    let mut request =
        request.map(|content| body::lingering(lateness.watch(content, edge.limits.patience)));
    let page = match check_room(edge, &request).and(origin::check(edge, audience, &mut request)) {
        Ok(page) => page,
        Err(problem) => return problem.into_response(),
    };
    let mut response = match page.as_ref().and_then(|_| origin::preflight(&request)) {
        Some(response) => response,
        None => next.run(request).await,
    };
    if lateness.is_late() {
        response = too_slow(edge).into_response();
    }
    advise(&mut response, edge, had_token);
    origin::share(&mut response, edge, page);
    response
}

fn check_room(edge: &Edge, request: &Request) -> Result<(), Problem> {
    if request.extensions().get::<Surplus>().is_some() {
        let most = edge.limits.connections;
        let message = format!("The hub has its limit of {most} connections; try again shortly.");
        return Err(RefusalKind::Unavailable.because(message).into());
    }
    let sizes = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    if target + sizes.sum::<usize>() > HEAD_BYTES {
        let most = body::size(HEAD_BYTES);
        let message = format!("The request's headers are larger than the limit of {most}.");
        return Err(Problem::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "limit", message));
    }
    Ok(())
}

fn too_slow(edge: &Edge) -> Problem {
    let (patience, least) = (span(edge.limits.patience), body::size(timed::LEAST_RATE));
    let message = format!(
        "The request came too slowly: the limit is to fall {patience} behind a pace of {least} a \
         second."
    );
    Problem::new(StatusCode::REQUEST_TIMEOUT, "limit", message)
}

/// Adds the headers that go with a refusal, so that no door has to.
fn advise(response: &mut Response, edge: &Edge, had_token: bool) {
    let challenge = if had_token { r#"Bearer error="invalid_token""# } else { "Bearer" };
    let (name, value) = match response.status() {
        StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge)),
        StatusCode::TOO_MANY_REQUESTS => {
            (header::RETRY_AFTER, 60_u32.div_ceil(edge.limits.rate.max(1)).into())
        }
        StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, 1.into()),
        _ => return,
    };
    response.headers_mut().entry(name).or_insert(value);
}
