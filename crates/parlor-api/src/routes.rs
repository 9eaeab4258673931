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

use crate::handlers::streams::{self, FollowQuery, WatchQuery};
use crate::handlers::tasks::{self, EventsQuery};
use crate::handlers::{blobs, fleet, keeping, keys, turn};
use crate::{Api, work};

pub(crate) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    pub method: &'static str,
    pub path: &'static str,
    /// The operation's id is made from it, so a change renames methods in generated clients.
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
        post("/tasks", tasks::submit, json::<Task>(), "Start a task").takes(json::<Submit>());
    vec![
        Route { creates: true, ..submit },
        get("/tasks", tasks::list, json::<TaskPage>(), "List tasks").query::<Filter>(),
        get("/tasks/{id}", tasks::read, json::<Task>(), "Read a task"),
        get("/tasks/{id}/events", tasks::events, json::<Vec<Event>>(), "List a task's events")
            .query::<EventsQuery>(),
        get("/tasks/{id}/stream", streams::follow, events(), "Follow a task")
            .query::<FollowQuery>(),
        get(
            "/tasks/{id}/questions",
            tasks::questions,
            json::<Vec<Question>>(),
            "List a task's questions",
        ),
        get("/tasks/{id}/tree", tasks::tree, json::<Vec<Task>>(), "List a task's tree"),
        get("/tasks/{id}/why", tasks::why, json::<Why>(), "Explain a task"),
        post("/tasks/{id}/cancel", tasks::cancel, json::<Task>(), "Cancel a task"),
        post("/tasks/{id}/pause", tasks::pause, json::<Task>(), "Pause a task"),
        post("/tasks/{id}/resume", tasks::resume, json::<Task>(), "Resume a task"),
        post("/tasks/{id}/retry", tasks::retry, json::<Task>(), "Retry a task")
            .takes(json::<RetryOptions>()),
        post("/bulk", tasks::bulk, json::<BulkResult>(), "Act on many tasks").takes(json::<Bulk>()),
        get("/questions", tasks::inbox, json::<Vec<Question>>(), "List open questions"),
        post("/answers", tasks::answer, json::<Question>(), "Answer a question")
            .takes(json::<SubmitAnswer>()),
        get("/why", tasks::stalls, json::<Vec<Stall>>(), "Explain all stalled work"),
        get("/stream", streams::watch, events(), "Follow the whole board").query::<WatchQuery>(),
        get("/agents", fleet::agents, json::<Vec<Agent>>(), "List agents"),
        post("/agents/{name}/pause", fleet::pause_agent, json::<Agent>(), "Pause an agent"),
        post("/agents/{name}/resume", fleet::resume_agent, json::<Agent>(), "Resume an agent"),
        get("/keys", keys::list, json::<Vec<Key>>(), "List keys"),
        post("/keys", keys::create, json::<Key>(), "Make a key").takes(json::<NewKey>()),
        post("/keys/{name}/revoke", keys::revoke, json::<Key>(), "Revoke a key"),
        post("/console-links", fleet::console_link, json::<ConsoleLink>(), "Make a console link"),
        post("/reload", fleet::reload, json::<Reloaded>(), "Reload the configuration"),
        get("/audit", keeping::audit, json::<AuditPage>(), "Read the audit trail")
            .query::<AuditFilter>(),
        post("/erasures", keeping::erase, json::<Erased>(), "Erase a thread or a caller")
            .takes(json::<Erase>()),
        post("/blobs", blobs::upload, json::<Blob>(), "Upload a blob").takes(Payload::Bytes),
        get("/blobs/{id}", blobs::download, Payload::Bytes, "Download a blob"),
        get("/work", work::connect, Payload::WebSocket, "Connect a worker"),
        post("/turn/reports", turn::report, json::<Reply>(), "Report from a script")
            .takes(json::<TurnRequest>()),
        post("/turn/steps", turn::begin_step, json::<StepLookup>(), "Begin a script's step")
            .takes(json::<BeginStep>()),
        get("/openapi.json", fleet::description, json::<serde_json::Value>(), "Describe the API"),
    ]
}
