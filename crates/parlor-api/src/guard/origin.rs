//! Which web pages may call the hub.
//!
//! A page can make a browser call a hub on loopback, directly or by pointing its own name at
//! 127.0.0.1. The first shows in `Origin`, and the second in `Host`.

use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use parlor_hub::Edge;
use parlor_hub::board::words::clip;
use parlor_net::Peer;
use url::{Host, Url};

use super::Audience;
use crate::problem::Problem;

/// Gives the origin of the calling page, if it is another site's that is allowed.
pub(super) fn check(
    edge: &Edge,
    audience: Audience,
    request: &mut Request,
) -> Result<Option<HeaderValue>, Problem> {
    let headers = request.headers();
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let public = edge.public_url.as_deref().and_then(|url| Url::parse(url).ok());
    let is_tls = request.extensions().get::<Peer>().is_some_and(|peer| peer.is_tls);
    // No browser leaves `Host` out.
    let host = text(header::HOST).unwrap_or("localhost".into());
    let is_plain =
        |url: &Url| url.username().is_empty() && url.path() == "/" && url.query().is_none();
    let scheme = if is_tls { "https" } else { "http" };
    let asked = Url::parse(&format!("{scheme}://{host}")).ok().filter(is_plain);
    let is_ours = match asked.as_ref().and_then(Url::host) {
        // A borrowed name has no certificate, and gains nothing where a credential is needed.
        Some(Host::Domain(_)) if is_tls || audience == Audience::Known => true,
        Some(Host::Domain(name)) => {
            name == "localhost" || public.as_ref().and_then(Url::domain) == Some(name)
        }
        Some(Host::Ipv4(_) | Host::Ipv6(_)) => true,
        None => false,
    };
    if !is_ours {
        let message = format!("This hub does not answer to the name `{}`.", clip(&host, 100));
        return Err(Problem::forbidden(message)
            .hint("Set `public_url` under [server] to the address that callers use."));
    }
    let Some(origin) = text(header::ORIGIN) else { return Ok(None) };
    // A proxy may have taken TLS off. Under the public name, only the public scheme is ours.
    let asked = asked.filter(|asked| {
        audience == Audience::Known
            || public
                .as_ref()
                .is_none_or(|url| url.host() != asked.host() || url.scheme() == scheme)
    });
    let is_same = |page: Url| {
        [asked, public].into_iter().flatten().any(|ours| ours.origin() == page.origin())
    };
    if Url::parse(&origin).is_ok_and(is_same) {
        return Ok(None);
    }
    if !edge.origins.iter().any(|allowed| *allowed == origin) {
        let message = format!("Pages from `{}` may not call this hub.", clip(&origin, 100));
        return Err(Problem::forbidden(message).hint("List it in `origins` under [server]."));
    }
    // The page may use a key that it has, and never its visitor's session.
    request.headers_mut().remove(header::COOKIE);
    Ok(request.headers().get(header::ORIGIN).cloned())
}

/// The answer, if this is a browser asking leave to make a request.
pub(super) fn preflight(request: &Request) -> Option<Response> {
    let headers = request.headers();
    let method = headers.get(header::ACCESS_CONTROL_REQUEST_METHOD)?;
    let wanted = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS);
    let leave = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, method.clone()),
        (header::ACCESS_CONTROL_MAX_AGE, 600.into()),
    ];
    let wanted = wanted.map(|names| [(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone())]);
    (request.method() == Method::OPTIONS)
        .then(|| (StatusCode::NO_CONTENT, leave, wanted, ()).into_response())
}

pub(super) fn share(response: &mut Response, edge: &Edge, page: Option<HeaderValue>) {
    let headers = response.headers_mut();
    if !edge.origins.is_empty() {
        headers.append(header::VARY, HeaderValue::from_static("origin"));
    }
    if let Some(page) = page {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, page);
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
}
