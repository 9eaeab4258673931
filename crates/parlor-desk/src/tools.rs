//! The tools as a model sees them, and their arguments.

use parlor_mcp::server::Call;
use serde::Deserialize;
use serde_json::{Value, json};

/// An `acp` agent is given its task, and finishes it by replying.
pub const IN_TURN: &[&str] = &["report", "ask", "hand_off", "wait", "answer", "hold", "release"];
pub(crate) const IN_TERMINAL: &[&str] = &[
    "take", "start", "report", "ask", "hand_off", "wait", "answer", "hold", "release", "finish",
    "board",
];
/// A worker's key may neither submit a task nor see the others.
pub(crate) const OPERATORS_ONLY: &[&str] = &["start", "board"];

/// What can be done for the task in hand, wherever the harness runs.
#[derive(Deserialize)]
#[serde(tag = "tool", content = "with", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Act {
    Report { text: String },
    Ask { text: String, choices: Option<Vec<String>>, operator: Option<bool> },
    HandOff { agent: String, text: String, wait: Option<bool> },
    Wait {},
    Answer { question: String, text: Option<String> },
    Hold { name: String },
    Release { name: String },
}

impl Act {
    pub fn read(call: &Call) -> Result<Self, String> {
        serde_json::from_value(json!({"tool": call.name, "with": call.arguments}))
            .map_err(|error| format!("The arguments of `{}` do not fit: {error}.", call.name))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Take {
    pub seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Start {
    pub text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finish {
    pub text: String,
    pub outcome: Option<Outcome>,
    pub files: Option<Vec<String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Completed,
    Failed,
    Rejected,
}

pub(crate) fn listed(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| describe(name)).collect()
}

pub(crate) fn unknown(name: &str, names: &[&str]) -> parlor_mcp::server::Error {
    let name = parlor_board::words::clip(name, 60);
    let words = format!("There is no tool named `{name}`. Choose from: {}.", names.join(", "));
    parlor_mcp::server::Error::invalid_params(words)
}

fn describe(name: &str) -> Value {
    let text = |about: &str| json!({"type": "string", "description": about});
    let flag = |about: &str| json!({"type": "boolean", "description": about});
    let texts = |about| json!({"type": "array", "items": {"type": "string"}, "description": about});
    let hold = json!({"name": text("Matched exactly. For files, use `repo:` and their folder.")});
    let (description, properties, required): (&str, Value, &[&str]) = match name {
        "take" => (
            "Take your next task from the board: a new one, or one of yours whose wait is over. \
             With a task already in hand, show that one again.",
            json!({"seconds": {"type": "integer", "description": "How long to wait. 40 by default."}}),
            &[],
        ),
        "start" => (
            "Put work of your own on the board and take it, so that you can hold and hand off.",
            json!({"text": text("What you are about to do.")}),
            &["text"],
        ),
        "report" => (
            "Tell the task's caller how the work is going.",
            json!({"text": text("One or two sentences.")}),
            &["text"],
        ),
        "ask" => (
            "Ask the task's caller a question. The task waits until it is answered.",
            json!({
                "text": text("The question."),
                "choices": texts("The only answers to allow."),
                "operator": flag("Ask a person who runs the board, whoever the caller is."),
            }),
            &["text"],
        ),
        "hand_off" => (
            "Give work to another agent. The task waits, and comes back to you with the result.",
            json!({
                "agent": text("The agent's name."),
                "text": text("All that it needs to know. It cannot see your conversation."),
                "wait": flag("False lets you go on meanwhile. Call `wait` later."),
            }),
            &["agent", "text"],
        ),
        "wait" => ("Wait for all the work that you handed off without waiting.", json!({}), &[]),
        "answer" => (
            "Answer a question from an agent that you handed work to.",
            json!({
                "question": text("The question's id."),
                "text": text("Leave this out to pass the question on to your own caller."),
            }),
            &["question"],
        ),
        "hold" => (
            "Take a named lock before you change what others may be changing. If it is taken, the \
             task waits in line. It lasts until you release it or the task ends.",
            hold,
            &["name"],
        ),
        "release" => ("Let go of a hold.", hold, &["name"]),
        "finish" => (
            "End the task in hand, which frees its holds.",
            json!({
                "text": text("The result, or why there is none."),
                "outcome": {"type": "string", "enum": ["completed", "failed", "rejected"]},
                "files": texts("Paths of files to attach to a completed task."),
            }),
            &["text"],
        ),
        _ => ("See the agents, their live tasks, and who has which hold.", json!({}), &[]),
    };
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {
            "readOnlyHint": name == "board", "destructiveHint": false, "openWorldHint": false,
        },
    })
}
