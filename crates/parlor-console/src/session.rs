//! Signing in, and knowing who is looking.

use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use parlor_hub::board::{Fingerprint, Scope};
use parlor_hub::{Hub, Notes, Operator, Principal, new_token};
use parlor_net::Arrival;

use crate::fields::Fields;
use crate::reply::{Done, Problem};
use crate::site::{Site, cookies};

const VIA: &str = "console";
const LIFETIME: Duration = Duration::from_secs(14 * 86_400);
/// Cookies ignore ports, so each credential's has its own name and hubs on one host keep theirs.
const COOKIE: &str = "parlor_session_";
const COOKIES_TRIED: usize = 50;

/// An operator who is signed in.
pub struct Viewer {
    pub hub: Hub,
    pub operator: Operator,
    pub site: Site,
    /// The page that was asked for, with its query.
    pub here: String,
    /// None for a request that has a key in a header, which a browser never adds by itself.
    session: Option<Session>,
}

struct Session {
    cookie: String,
    secret: String,
}

/// A form that one of our own pages sent.
pub struct Posted(pub Viewer, pub Fields);

/// Each is kept under the hash of its secret, and holds the warrant of whoever signed in.
fn sessions(hub: &Hub) -> Notes {
    hub.notes(&Scope::Hub, "console-session")
}

fn hash(secret: &str) -> String {
    Fingerprint::of(&secret).to_string()
}

async fn resume(hub: &Hub, headers: &HeaderMap) -> Result<Option<(Operator, Session)>, Problem> {
    let ours: Vec<_> = cookies(headers).filter(|(name, _)| name.starts_with(COOKIE)).collect();
    // Browsers list the oldest first.
    for (cookie, secret) in ours.into_iter().rev().take(COOKIES_TRIED) {
        let Some(warrant) = sessions(hub).get::<String>(&hash(secret)).await? else { continue };
        match hub.operator_for(&warrant, VIA).await {
            Ok(operator) => {
                let session = Session { cookie: cookie.to_owned(), secret: secret.to_owned() };
                return Ok(Some((operator, session)));
            }
            Err(denied) if denied.status == StatusCode::UNAUTHORIZED => {}
            Err(denied) => return Err(denied.into()),
        }
    }
    Ok(None)
}

async fn holder_of_key(hub: &Hub, arrival: &Arrival) -> Result<Operator, Problem> {
    match hub.authenticate(arrival).await? {
        Principal::Operator(operator) => Ok(hub.operator_for(&operator.warrant(), VIA).await?),
        _ => Err(Problem::new(StatusCode::FORBIDDEN, "The console needs an operator's key.")),
    }
}

impl FromRequestParts<Hub> for Viewer {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, hub: &Hub) -> Result<Self, Problem> {
        let (operator, session) = match resume(hub, &head.headers).await? {
            Some((operator, session)) => (operator, Some(session)),
            None if head.headers.contains_key(header::AUTHORIZATION) => {
                (holder_of_key(hub, &Arrival::of(head)).await?, None)
            }
            None => return Err(Problem::new(StatusCode::UNAUTHORIZED, "")),
        };
        let here = head.uri.path_and_query().map_or("", |path| path.as_str());
        let (site, here) = (Site::of(hub, &head.headers), here.trim_start_matches('/').to_owned());
        Ok(Self { hub: hub.clone(), operator, site, here, session })
    }
}

fn forged() -> Problem {
    let message = "That did not come from this session's pages. Reload the page and try again.";
    Problem::new(StatusCode::FORBIDDEN, message)
}

fn check_site(headers: &HeaderMap) -> Result<(), Problem> {
    let site = headers.get("sec-fetch-site");
    site.is_none_or(|site| site == "same-origin").then_some(()).ok_or_else(forged)
}

impl Viewer {
    /// What every form carries. Another site cannot read it, and it does not reveal the cookie.
    pub fn csrf(&self) -> String {
        let token = |session: &Session| Fingerprint::of(&("csrf", &session.secret)).to_string();
        self.session.as_ref().map(token).unwrap_or_default()
    }

    pub fn check_post(&self, headers: &HeaderMap, csrf: Option<&str>) -> Result<(), Problem> {
        check_site(headers)?;
        let is_ours = self.session.is_none() || csrf.map(hash) == Some(hash(&self.csrf()));
        is_ours.then_some(()).ok_or_else(forged)
    }
}

impl FromRequest<Hub> for Posted {
    type Rejection = Problem;

    async fn from_request(request: Request, hub: &Hub) -> Result<Self, Problem> {
        let (mut head, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut head, hub).await?;
        let fields = Fields::read(hub, body).await?;
        viewer.check_post(&head.headers, fields.get("csrf"))?;
        Ok(Self(viewer, fields))
    }
}

impl Posted {
    pub fn done(&self, message: impl Into<Option<String>>) -> Done {
        Done { message: message.into(), go: None, back: self.1.owned("back") }
    }
}

fn redirect(site: &Site, to: &str, cookie: &str, secret: &str, lifetime: Duration) -> Response {
    let (path, seconds) = (&site.base, lifetime.as_secs());
    let secure = if site.is_https { "; Secure" } else { "" };
    let cookie = format!(
        "{cookie}={secret}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(&site.path(to))).into_response()
}

async fn begin(
    hub: &Hub,
    headers: &HeaderMap,
    operator: &Operator,
    fields: &Fields,
) -> Result<Response, Problem> {
    if let Some((_, former)) = resume(hub, headers).await? {
        sessions(hub).remove(&hash(&former.secret)).await?;
    }
    let (secret, warrant) = (new_token(), operator.warrant());
    let session = sessions(hub).change(&hash(&secret), &warrant, Some(LIFETIME));
    operator.audit("signed_in", VIA, vec![session]).await?;
    let cookie = format!("{COOKIE}{}", Fingerprint::of(&warrant).short());
    let to = fields.get("to").unwrap_or_default();
    Ok(redirect(&Site::of(hub, headers), to, &cookie, &secret, LIFETIME))
}

pub async fn by_link(
    State(hub): State<Hub>,
    method: Method,
    headers: HeaderMap,
    query: Fields,
) -> Result<Response, Problem> {
    let token = query.get("token").filter(|_| method == Method::GET);
    if let Some(token) = token
        && let Some(warrant) = hub.spend_console_link(token).await?
    {
        return begin(&hub, &headers, &hub.operator_for(&warrant, VIA).await?, &query).await;
    }
    if resume(&hub, &headers).await?.is_some() {
        let to = Site::of(&hub, &headers).path(query.get("to").unwrap_or_default());
        return Ok(Redirect::to(&to).into_response());
    }
    let why = token.map_or("", |_| "That link has been used already, or has expired.");
    Err(Problem::new(StatusCode::UNAUTHORIZED, why))
}

pub async fn by_key(State(hub): State<Hub>, request: Request) -> Result<Response, Problem> {
    let (head, body) = request.into_parts();
    check_site(&head.headers)?;
    let fields = Fields::read(&hub, body).await?;
    let arrival = Arrival::of(&head).with_token(fields.required("key")?.trim());
    let operator = holder_of_key(&hub, &arrival).await.map_err(|problem| match problem.status {
        StatusCode::FORBIDDEN => Problem { status: StatusCode::UNAUTHORIZED, ..problem },
        _ => problem,
    })?;
    begin(&hub, &head.headers, &operator, &fields).await
}

pub async fn sign_out(Posted(viewer, _): Posted) -> Result<Response, Problem> {
    let Some(session) = &viewer.session else { return Ok(Done::default().into_response()) };
    sessions(&viewer.hub).remove(&hash(&session.secret)).await?;
    Ok(redirect(&viewer.site, "", &session.cookie, "", Duration::ZERO))
}
