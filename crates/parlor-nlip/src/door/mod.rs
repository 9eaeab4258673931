//! The door: each binding hands a message to [`Caller::answer`], and sends what comes back.

mod ag2;
mod amqp;
mod control;
mod conversation;
mod http;
mod presence;
mod reply;
mod socket;
mod tickets;
pub(crate) mod tokens;
mod upload;

use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use parlor_hub::board::{Part, Refusal, TaskId};
use parlor_hub::{API_KEY_HEADER, Hub, Updates, Visit};
use parlor_net::Arrival;

use self::ag2::Ag2;
pub use self::amqp::serve_amqp;
use self::conversation::Exchange;
use self::reply::Reply;
pub use self::socket::see_sockets_off;
use self::tokens::{Place, Tokens};
use crate::contents::Contents;
use crate::wire::{Message, Received};
use crate::{NAME, path};

/// The least patient of the known clients gives up after 30 seconds.
const PATIENCE: Duration = Duration::from_secs(25);

pub fn routes(hub: Hub) -> Router {
    let message = post(http::serve).fallback(http::wrong_method);
    let socket = get(socket::connect).fallback(socket::wrong_method);
    let upload = post(upload::receive).put(upload::receive).fallback(http::wrong_method);
    let named = path("{name}");
    let mut router = Router::new().route(&tickets::path("{name}", "{ticket}"), upload);
    for base in ["/nlip", &named] {
        router = router
            .route(base, message.clone())
            .route(&format!("{base}/ws"), socket.clone())
            .route(&format!("{base}/ws/text"), socket.clone());
    }
    router.with_state(hub)
}

/// Whoever sends a message, and to whom.
#[derive(Clone)]
struct Caller {
    hub: Hub,
    /// None for the front agent.
    agent: Option<String>,
    arrival: Arrival,
    binding: Binding,
    patience: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    Http,
    WebSocket,
    Amqp,
}

struct Answer {
    status: StatusCode,
    message: Message,
    /// Some if the caller was let in.
    visit: Option<Visit>,
    effect: Effect,
}

/// What a message means for a connection that can be pushed to.
enum Effect {
    None,
    Pushes(bool),
    /// The reply told how this task stands.
    Told(Box<Told>),
}

struct Told {
    task: TaskId,
    visit: Visit,
    updates: Updates,
    tokens: Tokens,
    /// `awaited` is set if more is to come.
    place: Place,
}

impl Caller {
    fn new(hub: Hub, agent: Option<String>, arrival: Arrival, binding: Binding) -> Self {
        let lists = arrival.headers.get_all("prefer").iter().filter_map(|list| list.to_str().ok());
        let patience = patience(lists);
        Self { hub, agent, arrival, binding, patience }
    }

    async fn answer(&self, received: Result<Received, Reply>) -> Answer {
        let contents = match received {
            Ok(received) => Contents::from(received),
            Err(reply) => return self.refuse(reply).await,
        };
        let Contents { is_control, has_control_flag, tokens, parts, .. } = contents;
        let mut tokens = Tokens::new(tokens);
        let arrival = self.adopt_key(&mut tokens).await;
        let admitted = self.hub.admit(NAME, self.agent.as_deref(), &arrival).await;
        let (visit, mut place) = (admitted.as_ref().ok().cloned(), tokens.place());
        let (reply, effect) = match (admitted, parts) {
            (Err(denied), _) => Ok((denied.into(), Effect::None)),
            (_, Err(fault)) => Ok((Reply::invalid(fault), Effect::None)),
            (Ok(visit), Ok(parts)) if is_control => {
                control::obey(self, &visit, &mut place, &parts).await
            }
            (Ok(visit), Ok(parts)) => self.converse(visit, &tokens, &mut place, parts).await,
        }
        .unwrap_or_else(|refusal| (refusal.into(), Effect::None));
        let status = reply.status;
        let message = reply.into_message(tokens.into_reply(place.as_ref()), has_control_flag);
        Answer { status, message, visit, effect }
    }

    /// What cannot be read still counts against the caller's rate. Its key may be inside it, so a
    /// refusal gives both causes.
    async fn refuse(&self, reply: Reply) -> Answer {
        let admitted = self.hub.admit(NAME, self.agent.as_deref(), &self.arrival).await;
        let (reply, visit) = match admitted {
            Ok(visit) => (reply, Some(visit)),
            Err(denied) => (reply.after(denied), None),
        };
        let (status, message) = (reply.status, reply.into_message(Vec::new(), false));
        Answer { status, message, visit, effect: Effect::None }
    }

    async fn converse(
        &self,
        visit: Visit,
        tokens: &Tokens,
        place: &mut Option<Place>,
        mut parts: Vec<Part>,
    ) -> Result<(Reply, Effect), Refusal> {
        let ag2 = match self.binding == Binding::Http && tokens.is_empty() {
            true => Ag2::recognise(&self.hub, &visit, &mut parts, place).await?,
            false => None,
        };
        let exchange = Exchange { hub: &self.hub, visit: &visit, ag2: ag2.as_ref() };
        let (mut reply, task, updates) = exchange.run(place, parts, self.patience).await?;
        let Some(place) = place.clone() else { return Ok((reply, Effect::None)) };
        if let Some(ag2) = ag2 {
            reply = reply.with(ag2.context(&place));
        }
        let told = Told { task, visit, updates, tokens: tokens.clone(), place };
        Ok((reply, Effect::Told(Box::new(told))))
    }

    /// One of this hub's keys may come as a token. Any other credential is not ours to judge.
    async fn adopt_key(&self, tokens: &mut Tokens) -> Arrival {
        for (index, key) in tokens.credentials() {
            let mut keyed = self.arrival.clone().with_token(key.trim_start_matches("Bearer "));
            keyed.headers.remove(API_KEY_HEADER);
            // Without the connection, whose certificate would vouch for any token.
            let alone = Arrival { headers: keyed.headers.clone(), ..Arrival::default() };
            if self.hub.authenticate(&alone).await.is_ok() {
                tokens.remove(index);
                return if has_key(&self.arrival.headers) { self.arrival.clone() } else { keyed };
            }
        }
        self.arrival.clone()
    }
}

fn has_key(headers: &HeaderMap) -> bool {
    headers.contains_key(header::AUTHORIZATION) || headers.contains_key(API_KEY_HEADER)
}

/// A client may ask for a shorter wait with `Prefer: wait=SECONDS` (RFC 7240).
fn patience<'a>(lists: impl Iterator<Item = &'a str>) -> Duration {
    let mut wishes = lists.flat_map(|list| list.split(',')).filter_map(|it| it.split_once('='));
    let wait = wishes.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    let seconds = wait.and_then(|(_, seconds)| seconds.trim().parse().ok());
    seconds.map_or(PATIENCE, Duration::from_secs).min(PATIENCE)
}
