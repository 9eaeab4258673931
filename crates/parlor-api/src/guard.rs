//! What every request meets first, at doors too.
//!
//! A web page can make a browser call a hub on loopback, directly or by pointing its own name at
//! 127.0.0.1. The first shows in `Origin`, and the second in `Host`.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Uri, header};
use axum::middleware::Next;
use axum::response::Response;
use parlor_hub::board::words::clip;
use parlor_hub::{Edge, Hub};
use url::{Host, Url};

use crate::problem::Problem;

pub(crate) async fn check(
    State(hub): State<Hub>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let request = request.map(parlor_net::body::lingering);
    check_headers(&hub.fleet().edge, request.headers())?;
    Ok(next.run(request).await)
}

fn check_headers(edge: &Edge, headers: &HeaderMap) -> Result<(), Problem> {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let public = edge.public_url.as_deref().and_then(|url| Url::parse(url).ok());
    // No browser leaves `Host` out.
    let host = text(header::HOST).unwrap_or("localhost".into());
    let is_plain =
        |url: &Url| url.username().is_empty() && url.path() == "/" && url.query().is_none();
    let asked = Url::parse(&format!("http://{host}")).ok().filter(is_plain);
    let is_ours = match asked.as_ref().and_then(Url::host) {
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
    let Some(origin) = text(header::ORIGIN) else { return Ok(()) };
    // `Host` does not say its scheme. Under the public name, only the public scheme is ours.
    let asked = asked.filter(|asked| {
        public.as_ref().is_none_or(|url| url.host() != asked.host() || url.scheme() == "http")
    });
    let is_same = |page: Url| {
        [asked, public].into_iter().flatten().any(|ours| ours.origin() == page.origin())
    };
    if Url::parse(&origin).is_ok_and(is_same) {
        return Ok(());
    }
    Err(Problem::forbidden(format!("Pages from `{}` may not call this hub.", clip(&origin, 100))))
}

/// Lets every path work with or without a final slash. It must run before routing.
pub fn strip_trailing_slash(mut request: Request) -> Request {
    let uri = request.uri();
    if let Some(path) = uri.path().strip_suffix('/').filter(|path| !path.is_empty()) {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        if let Ok(stripped) = format!("{path}{query}").parse::<Uri>() {
            *request.uri_mut() = stripped;
        }
    }
    request
}
