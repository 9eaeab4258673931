//! The table of routes. Both the router and the OpenAPI description are made from it.

use axum::handler::Handler;
use axum::routing::{self, MethodRouter};
use parlor_wire::frames::{BeginStep, Reply, StepLookup, TurnRequest};
use parlor_wire::{
    Agent, AuditFilter, AuditPage, Blob, Bulk, BulkResult, ConsoleLink, Erase, Erased, Event,
    Filter, Key, NewKey, Question, Reloaded, RetryOptions, Stall, Submit, SubmitAnswer, Task,
    TaskPage, Why,
};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::handlers::{self, EventsQuery, FollowQuery, WatchQuery};
use crate::{Api, keeping, keys, work};

pub(crate) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    pub summary: &'static str,
    pub handler: MethodRouter<Api>,
    pub query: Option<SchemaOf>,
    pub takes: Option<Payload>,
    pub gives: Payload,
    /// It answers 201 when it has made something.
    pub creates: bool,
}

pub(crate) enum Payload {
    Json(SchemaOf),
    Bytes,
    /// Server-sent events, most of which carry this.
    Events(SchemaOf),
    WebSocket,
}

fn json<T: JsonSchema>() -> Payload {
    Payload::Json(SchemaGenerator::subschema_for::<T>)
}

fn get<T: 'static>(
    path: &'static str,
    handler: impl Handler<T, Api>,
    gives: Payload,
    summary: &'static str,
) -> Route {
    let handler = routing::get(handler);
    Route { method: "get", path, summary, handler, query: None, takes: None, gives, creates: false }
}

fn post<T: 'static>(
    path: &'static str,
    handler: impl Handler<T, Api>,
    gives: Payload,
    summary: &'static str,
) -> Route {
    Route {
        method: "post",
        handler: routing::post(handler.clone()),
        ..get(path, handler, gives, summary)
    }
}

impl Route {
    fn takes(self, payload: Payload) -> Self {
        Self { takes: Some(payload), ..self }
    }

    fn query<T: JsonSchema>(self) -> Self {
        Self { query: Some(T::json_schema), ..self }
    }
}

pub(crate) fn all() -> Vec<Route> {
    let events = || Payload::Events(SchemaGenerator::subschema_for::<Event>);
    let submit =
        post("/tasks", handlers::submit, json::<Task>(), "Start a task").takes(json::<Submit>());
    vec![
        Route { creates: true, ..submit },
        get("/tasks", handlers::tasks, json::<TaskPage>(), "List tasks").query::<Filter>(),
        get("/tasks/{id}", handlers::task, json::<Task>(), "Read a task"),
        get("/tasks/{id}/events", handlers::events, json::<Vec<Event>>(), "List a task's events")
            .query::<EventsQuery>(),
        get("/tasks/{id}/stream", handlers::follow, events(), "Follow a task")
            .query::<FollowQuery>(),
        get(
            "/tasks/{id}/questions",
            handlers::questions,
            json::<Vec<Question>>(),
            "List a task's questions",
        ),
        get("/tasks/{id}/tree", handlers::tree, json::<Vec<Task>>(), "List a task's tree"),
        get("/tasks/{id}/why", handlers::why, json::<Why>(), "Explain a task"),
        post("/tasks/{id}/cancel", handlers::cancel, json::<Task>(), "Cancel a task"),
        post("/tasks/{id}/pause", handlers::pause, json::<Task>(), "Pause a task"),
        post("/tasks/{id}/resume", handlers::resume, json::<Task>(), "Resume a task"),
        post("/tasks/{id}/retry", handlers::retry, json::<Task>(), "Retry a task")
            .takes(json::<RetryOptions>()),
        post("/bulk", handlers::bulk, json::<BulkResult>(), "Act on many tasks")
            .takes(json::<Bulk>()),
        get("/questions", handlers::inbox, json::<Vec<Question>>(), "List open questions"),
        post("/answers", handlers::answer, json::<Question>(), "Answer a question")
            .takes(json::<SubmitAnswer>()),
        get("/why", handlers::stalls, json::<Vec<Stall>>(), "Explain all stalled work"),
        get("/stream", handlers::watch, events(), "Follow the whole board").query::<WatchQuery>(),
        get("/agents", handlers::agents, json::<Vec<Agent>>(), "List agents"),
        post("/agents/{name}/pause", handlers::pause_agent, json::<Agent>(), "Pause an agent"),
        post("/agents/{name}/resume", handlers::resume_agent, json::<Agent>(), "Resume an agent"),
        get("/keys", keys::list, json::<Vec<Key>>(), "List keys"),
        post("/keys", keys::create, json::<Key>(), "Make a key").takes(json::<NewKey>()),
        post("/keys/{name}/revoke", keys::revoke, json::<Key>(), "Revoke a key"),
        post(
            "/console-links",
            handlers::console_link,
            json::<ConsoleLink>(),
            "Make a link that signs in to the console",
        ),
        post("/reload", handlers::reload, json::<Reloaded>(), "Reload the configuration"),
        get("/audit", keeping::audit, json::<AuditPage>(), "Read the audit trail")
            .query::<AuditFilter>(),
        post("/erasures", keeping::erase, json::<Erased>(), "Erase a thread, or a caller's data")
            .takes(json::<Erase>()),
        post("/blobs", handlers::upload, json::<Blob>(), "Upload a blob").takes(Payload::Bytes),
        get("/blobs/{id}", handlers::download, Payload::Bytes, "Download a blob"),
        get("/work", work::connect, Payload::WebSocket, "Connect a worker"),
        post("/turn/reports", handlers::report, json::<Reply>(), "Report from a script")
            .takes(json::<TurnRequest>()),
        post("/turn/steps", handlers::begin_step, json::<StepLookup>(), "Begin a script's step")
            .takes(json::<BeginStep>()),
        get(
            "/openapi.json",
            handlers::description,
            json::<serde_json::Value>(),
            "Describe the API",
        ),
    ]
}
