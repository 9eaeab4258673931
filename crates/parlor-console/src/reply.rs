//! What handlers give, and how it becomes a page, a redirect or JSON for the script.

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use parlor_hub::board::{Refusal, RefusalKind};
use parlor_hub::{Denied, Hub, http_status};
use serde_json::json;

use crate::site::Site;
use crate::view::shell;

pub type Page = Result<Html<String>, Problem>;

/// Referrers stay on this origin and not nowhere, since with none a browser posts `Origin: null`.
const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
         media-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'self'; \
         frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

#[derive(Clone)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    pub hint: Option<String>,
}

/// A form has been acted on.
#[derive(Clone, Default)]
pub struct Done {
    pub message: Option<String>,
    /// Another page to show.
    pub go: Option<String>,
    /// The page that the form was on.
    pub back: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), hint: None }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.kind {
            RefusalKind::Unfit => StatusCode::BAD_REQUEST,
            kind => http_status(kind),
        };
        Self { status, message: refusal.message, hint: refusal.hint }
    }
}

impl From<Denied> for Problem {
    fn from(denied: Denied) -> Self {
        Self::new(denied.status, denied.message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub async fn finish(State(hub): State<Hub>, request: Request, next: Next) -> Response {
    let site = Site::of(&hub, request.headers());
    let is_script =
        request.headers().get(header::ACCEPT).is_some_and(|it| it == "application/json");
    let here = request.uri().path_and_query().map_or("", |path| path.as_str());
    let is_page = request.method() == Method::GET && !here.starts_with("/console/sign-in");
    let here = if is_page { here.trim_start_matches('/').to_owned() } else { String::new() };

    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = match is_script {
            true => Json(json!({"message": problem.message, "hint": problem.hint})).into_response(),
            false => shell::trouble(&site, &problem, &here).into_response(),
        };
        *response.status_mut() = problem.status;
    } else if let Some(Done { message, go, back }) = response.extensions_mut().remove() {
        let go = go.map(|page| site.path(&page));
        response = match is_script {
            true => Json(json!({"message": message, "go": go})).into_response(),
            false => Redirect::to(&go.unwrap_or_else(|| site.path(&back.unwrap_or_default())))
                .into_response(),
        };
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
