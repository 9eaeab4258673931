//! Exporting traces over OTLP/HTTP, each span at least once.
//!
//! The first node reads the board's events on from a bookmark. So nothing is added to a task's
//! path, and a span outlives a restart, a change of node or the collector's outage.

mod otlp;
mod spans;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use otlp::Span;
use parlor_hub::board::words::headline;
use parlor_hub::board::{Event, Refusal, Task, TaskId, What};
use parlor_hub::{Hub, Traces};
use parlor_net::outbound::{StatusCode, header};
use spans::Open;
use tokio::time::sleep;

use crate::metrics::{self, SPANS};

const BOOKMARK: &str = "traces";
const PERIOD: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(10);
const PAGE: usize = 1_000;

const SPANS_AT_ONCE: usize = 200;
/// Tasks whose open spans are remembered. The rest are worked out again from their events.
const REMEMBERED: usize = 20_000;

/// Exports whenever the configuration names a collector, until the hub closes.
pub async fn start(hub: &Hub) {
    let mut exporter = Exporter { hub: hub.clone(), open: HashMap::new(), cursor: None };
    if hub.fleet().traces.is_some() {
        // Before any task can come. If the store is away, the loop tries again.
        let _ = exporter.bookmark().await;
    }
    let hub = hub.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = exporter.run() => {}
            () = hub.closed() => {}
        }
    });
}

struct Exporter {
    hub: Hub,
    open: HashMap<TaskId, Open>,
    /// None until this node has read the bookmark.
    cursor: Option<u64>,
}

impl Exporter {
    async fn run(&mut self) {
        loop {
            let traces = self.hub.fleet().traces.clone().filter(|_| self.hub.is_first_node());
            // The commit loop says what is wrong with the store.
            let has_more = match traces {
                Some(traces) => self.export_page(&traces).await.ok(),
                None => None,
            };
            if has_more.is_none() {
                (self.cursor, self.open) = Default::default();
            }
            if has_more != Some(true) {
                sleep(PERIOD).await;
            }
        }
    }

    /// On a board that has never been traced, it is placed at the present.
    async fn bookmark(&mut self) -> Result<u64, Refusal> {
        if let Some(cursor) = self.cursor {
            return Ok(cursor);
        }
        let (cursor, _) = self.hub.events_after(self.hub.bookmark(BOOKMARK).await?).await?;
        self.advance(cursor).await;
        Ok(cursor)
    }

    async fn advance(&mut self, cursor: u64) {
        self.cursor = Some(cursor);
        self.hub.set_bookmark(BOOKMARK, cursor).await;
    }

    /// Says whether more events are likely to be waiting.
    async fn export_page(&mut self, traces: &Traces) -> Result<bool, Refusal> {
        let after = self.bookmark().await?;
        let page = self.hub.stored_feed(after, PAGE).await?;
        let Some((end, _)) = page.last() else { return Ok(false) };
        let ids: HashSet<TaskId> = page.iter().map(|(_, event)| event.task).collect();
        let tasks = self.hub.stored_tasks(ids.into_iter().collect()).await?;
        let sampled = tasks.iter().filter(|task| task.trace.is_none_or(|it| it.is_sampled));
        let tasks: HashMap<TaskId, &Task> = sampled.map(|task| (task.id, task)).collect();
        if self.open.len() > REMEMBERED {
            self.open.clear();
        }
        let mut spans = Vec::new();
        for (_, event) in &page {
            if let Some(task) = tasks.get(&event.task) {
                spans.extend(self.fold(task, event, traces.has_content).await?);
            }
        }
        for some in spans.chunks(SPANS_AT_ONCE) {
            if !self.deliver(traces, some).await {
                self.cursor = None;
                return Ok(false);
            }
        }
        self.advance(*end).await;
        Ok(page.len() == PAGE)
    }

    async fn fold(
        &mut self,
        task: &Task,
        event: &Event,
        has_content: bool,
    ) -> Result<Vec<Span>, Refusal> {
        let mut open =
            self.open.remove(&task.id).filter(|it| it.seq < event.seq).unwrap_or_default();
        while open.seq + 1 < event.seq {
            let mut earlier = self.hub.stored_events(task.id, open.seq).await?;
            earlier.retain(|it| it.seq < event.seq);
            if earlier.is_empty() {
                break;
            }
            earlier.iter().for_each(|it| drop(open.fold(task, it, false)));
        }
        let spans = open.fold(task, event, has_content);
        if !matches!(event.what, What::Ended(_)) {
            self.open.insert(task.id, open);
        }
        Ok(spans)
    }

    /// Keeps trying, unless the job has passed to another node or another collector.
    async fn deliver(&self, traces: &Traces, spans: &[Span]) -> bool {
        let mut pause = PERIOD;
        while let Err((why, wait)) = send(traces, spans).await {
            metrics::count(&SPANS, &["failed"], spans.len() as f64);
            if pause == PERIOD {
                tracing::warn!("Traces cannot be sent, and will wait on the board: {why}.");
            }
            sleep(wait.unwrap_or_default().clamp(pause, LONGEST_PAUSE)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            if self.hub.fleet().traces.as_ref() != Some(traces) || !self.hub.is_first_node() {
                return false;
            }
        }
        true
    }
}

/// An error says why to try again, and perhaps when.
async fn send(traces: &Traces, spans: &[Span]) -> Result<(), (String, Option<Duration>)> {
    let Traces { collector, service, .. } = traces;
    let url = match collector.url().path().trim_end_matches('/').ends_with("/traces") {
        true => collector.url().clone(),
        false => collector.join("v1/traces"),
    };
    let request = collector.post(url).header(header::CONTENT_TYPE, "application/x-protobuf");
    let sent = request.body(otlp::request(service, spans)).timeout(PATIENCE).send().await;
    let response = sent.map_err(|error| (error.to_string(), None))?;
    let outcome = match response.status() {
        status if status.is_success() => "accepted",
        // These spans will never do. Any other refusal is about the address or the key.
        status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE) => {
            let why = headline(&response.excerpt().await.replace(char::is_control, " "), 200);
            tracing::warn!("The collector refused {} spans with {status}: {why}", spans.len());
            "refused"
        }
        status => return Err((format!("the collector answered {status}"), response.retry_after())),
    };
    metrics::count(&SPANS, &[outcome], spans.len() as f64);
    Ok(())
}
