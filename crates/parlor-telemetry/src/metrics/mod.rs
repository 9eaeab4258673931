//! Prometheus metrics. Counters are this node's own, and gauges are read from the board.

mod families;
mod registry;

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, UNIX_EPOCH};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
pub(crate) use families::*;
use parlor_hub::board::{self, Event, Task, What};
use parlor_hub::{Hub, Principal};
use parlor_net::Arrival;
use parlor_wire::{Agent, Stall};
use registry::{Family, Registry};

/// Shorter than Prometheus's own limit, so that a store that hangs costs only the gauges.
const BOARD_PATIENCE: Duration = Duration::from_secs(8);

static COUNTERS: Mutex<Registry> = Mutex::new(Registry::new());

fn counters() -> MutexGuard<'static, Registry> {
    COUNTERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn count(family: &'static Family, labels: &[&str], value: f64) {
    counters().add(family, labels, value);
}

pub(crate) fn count_commit(took: Duration, events: &[(&Task, &Event)]) {
    let mut counters = counters();
    counters.add(&COMMITS, &[], took.as_secs_f64());
    for (task, event) in events {
        let (agent, age) = (task.agent.as_str(), event.at.since(task.created_at).as_secs_f64());
        match &event.what {
            What::Submitted(_) => {
                let via = event.by.via.as_deref().unwrap_or(event.by.actor.kind());
                counters.add(&STARTED, &[agent, via], 1.0);
            }
            What::TurnStarted(_) => {
                counters.add(&TURNS, &[agent], 1.0);
                if event.turn == 1 {
                    counters.add(&QUEUED, &[agent], age);
                }
            }
            What::Crashed { .. } => counters.add(&CRASHES, &[agent], 1.0),
            What::Usage(spend) => {
                counters.add(&TOKENS, &[agent], spend.tokens as f64);
                counters.add(&COST, &[agent], spend.cost as f64 / 1e6);
            }
            What::Work(work) if work.output.is_some() => {
                let outcome = if work.failed { "failed" } else { "ok" };
                counters.add(&CALLS, &[agent, &work.kind, outcome], work.took_ms as f64 / 1e3);
            }
            What::Ended(end) => {
                counters.add(&ENDED, &[agent, end.state.as_str()], 1.0);
                counters.add(&DURATION, &[agent], age);
            }
            _ => {}
        }
    }
}

/// The same routes, with their requests counted under the name `door`.
pub fn counted(door: &'static str, routes: Router) -> Router {
    routes.layer(middleware::from_fn(move |request: Request, next: Next| async move {
        let began = Instant::now();
        let response = next.run(request).await;
        count(&REQUESTS, &[door, response.status().as_str()], 1.0);
        count(&RESPONSES, &[door], began.elapsed().as_secs_f64());
        response
    }))
}

pub fn routes(hub: Hub) -> Router {
    Router::new().route("/metrics", get(scrape)).with_state(hub)
}

async fn scrape(State(hub): State<Hub>, arrival: Arrival) -> Response {
    let monitor = match hub.authenticate(&arrival).await {
        Ok(Principal::Monitor(monitor)) => monitor,
        Ok(Principal::Operator(operator)) => operator.into(),
        Ok(_) => {
            let advice = "This needs a key from `parlor key create NAME --metrics`.\n";
            return (StatusCode::FORBIDDEN, advice).into_response();
        }
        Err(denied) => return (denied.status, denied.message + "\n").into_response(),
    };
    let standing = tokio::time::timeout(BOARD_PATIENCE, monitor.standing()).await;
    let standing = standing.ok().and_then(Result::ok);
    let mut all = counters().clone();
    all.add(&BUILD, &[env!("CARGO_PKG_VERSION")], 1.0);
    all.add(&READY, &[], f64::from(hub.is_ready() && standing.is_some()));
    if let Some(time) = hub.fleet().edge.tls.as_ref().and_then(|tls| tls.expires_at()) {
        all.add(
            &CERTIFICATE,
            &[],
            time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64(),
        );
    }
    if let Some((agents, stalls)) = standing {
        agents.iter().for_each(|agent| gauge_agent(&mut all, agent));
        gauge_stalls(&mut all, &stalls);
    }
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    (kind, all.to_string()).into_response()
}

fn gauge_agent(all: &mut Registry, agent: &Agent) {
    let name = agent.name.as_str();
    for (state, number) in
        [("queued", agent.queued), ("running", agent.running), ("waiting", agent.waiting)]
    {
        all.add(&TASKS, &[name, state], number as f64);
    }
    all.add(&STATUS, &[name, &agent.status], 1.0);
    all.add(&SLOTS, &[name], agent.workers.iter().fold(0.0, |sum, it| sum + f64::from(it.slots)));
    // A counter that first appears as 1 shows no increase, so the first failure would be missed.
    all.add(&CRASHES, &[name], 0.0);
    for state in board::State::ALL.into_iter().filter(|state| !state.is_live()) {
        all.add(&ENDED, &[name, state.as_str()], 0.0);
    }
}

fn gauge_stalls(all: &mut Registry, stalls: &[Stall]) {
    let mut oldest = BTreeMap::new();
    for Stall { agent, reason, count, since, .. } in stalls {
        all.add(&STALLED, &[agent, reason], *count as f64);
        if let Ok(since) = since.parse::<jiff::Timestamp>() {
            let known = oldest.entry([agent.as_str(), reason]).or_insert(since);
            *known = since.min(*known);
        }
    }
    for (labels, since) in oldest {
        all.add(&STALLED_SINCE, &labels, since.as_second() as f64);
    }
}
