//! Lets every path work with or without a final slash, and with or without the public prefix.

use axum::Router;
use axum::extract::Request;
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use parlor_hub::Hub;
use tower::ServiceExt;
use url::Url;

use crate::no_route;

pub(super) fn lenient(hub: Hub, routes: Router) -> Router {
    let plain = routes.clone().fallback(no_route);
    // Some proxies take the prefix off. It is tried last, since a route may begin the same way.
    let prefixed = async move |mut request: Request| -> Response {
        let public = hub.fleet().edge.public_url.as_deref().and_then(|url| Url::parse(url).ok());
        let rest = public.and_then(|url| request.uri().path().strip_prefix(url.path()));
        if let Some(rest) = rest.filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            *request.uri_mut() = with_path(request.uri(), if rest.is_empty() { "/" } else { rest });
        }
        plain.oneshot(request).await.into_response()
    };
    let routes = routes.fallback(prefixed);
    Router::new().fallback_service(routes.map_request(|mut request: Request| {
        if let Some(path) = request.uri().path().strip_suffix('/').filter(|it| !it.is_empty()) {
            *request.uri_mut() = with_path(request.uri(), path);
        }
        request
    }))
}

fn with_path(uri: &Uri, path: &str) -> Uri {
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    format!("{path}{query}").parse().unwrap_or_else(|_| uri.clone())
}
