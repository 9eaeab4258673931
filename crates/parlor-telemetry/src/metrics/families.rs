//! Every metric. No label takes a value that a caller or a model chooses.

use super::registry::Family;
use super::registry::Kind::{Counter, Gauge, Histogram};

const QUICK: &[f64] = &[0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0];
const SLOW: &[f64] =
    &[0.01, 0.1, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 21_600.0, 86_400.0];

macro_rules! families {
    ($($id:ident = $name:literal, $kind:expr, $labels:expr, $help:literal;)*) => {$(
        pub(crate) static $id: Family =
            Family { name: concat!("parlor_", $name), kind: $kind, labels: &$labels, help: $help };
    )*};
}

families! {
    STARTED = "tasks_started_total", Counter, ["agent", "via"], "Tasks accepted.";
    ENDED = "tasks_ended_total", Counter, ["agent", "state"], "Tasks that ended.";
    DURATION = "task_duration_seconds", Histogram(SLOW), ["agent"], "From acceptance to the end.";
    QUEUED = "task_queue_seconds", Histogram(SLOW), ["agent"], "From acceptance to the first turn.";
    TURNS = "turns_started_total", Counter, ["agent"], "Turns begun.";
    CRASHES = "turns_crashed_total", Counter, ["agent"], "Turns that died.";
    TOKENS = "tokens_total", Counter, ["agent"], "Tokens used.";
    COST = "cost_total", Counter, ["agent"], "Money spent, in the budgets' currency.";
    CALLS = "call_duration_seconds", Histogram(SLOW), ["agent", "kind", "outcome"],
        "Calls to models, tools and strangers.";
    COMMITS = "commit_duration_seconds", Histogram(QUICK), [], "Commits that added events.";
    REQUESTS = "http_requests_total", Counter, ["door", "status"], "Requests answered.";
    RESPONSES = "http_response_seconds", Histogram(QUICK), ["door"], "Until a response began.";
    SPANS = "spans_total", Counter, ["outcome"], "Spans sent, by what the collector did with them.";
    LOG_LINES_DROPPED = "log_lines_dropped_total", Counter, [], "Lines lost to a slow reader.";

    TASKS = "tasks", Gauge, ["agent", "state"], "Live tasks on the board.";
    STALLED = "tasks_stalled", Gauge, ["agent", "reason"], "Live tasks that are not advancing.";
    STALLED_SINCE = "stalled_since_timestamp_seconds", Gauge, ["agent", "reason"],
        "When the oldest of them stalled.";
    STATUS = "agent_status", Gauge, ["agent", "status"], "1 for how each agent stands.";
    SLOTS = "agent_slots", Gauge, ["agent"], "Turns that its runners could hold, on all nodes.";
    READY = "ready", Gauge, [], "1 if this node can read and write the board.";
    CERTIFICATE = "certificate_expiry_timestamp_seconds", Gauge, [], "When TLS would stop working.";
    BUILD = "build_info", Gauge, ["version"], "Always 1.";
}
