//! Folding one task's events into spans, named by OpenTelemetry's conventions for generative AI.

use parlor_hub::board::{
    Closure, End, Event, Fault, QuestionId, Runner, State, Task, Timestamp, Trace, What, Work,
};
use serde_json::json;

use super::otlp::Attribute::{Amount, Count};
use super::otlp::{Kind, Span};

/// What has begun in a task, and not yet ended.
#[derive(Default)]
pub(super) struct Open {
    /// The last event that was folded in.
    pub seq: u64,
    turn: Option<(Timestamp, Runner)>,
    questions: Vec<(QuestionId, Timestamp)>,
}

impl Open {
    /// Gives the spans that the event ends.
    pub fn fold(&mut self, task: &Task, event: &Event, has_content: bool) -> Vec<Span> {
        self.seq = event.seq;
        let (at, mut spans) = (Moment { task, event, has_content }, Vec::new());
        if matches!(
            event.what,
            What::Suspended | What::Crashed { .. } | What::Interrupted(_) | What::Ended(_)
        ) {
            spans.extend(self.turn.take().map(|(start, runner)| at.turn(start, &runner)));
        }
        match &event.what {
            What::TurnStarted(runner) => self.turn = Some((event.at, runner.clone())),
            // A root also records the questions of its descendants, which have spans of their own.
            What::Asked { question, agent, .. } if self.turn.is_some() && *agent == task.agent => {
                self.questions.push((*question, event.at));
            }
            What::Closed { question, closure, .. } => {
                let asked = self.questions.extract_if(.., |(id, _)| id == question);
                spans.extend(asked.map(|(id, start)| at.question(id, start, closure)));
            }
            What::Work(work) if work.output.is_some() => spans.push(at.call(work)),
            What::Ended(end) => spans.push(at.whole(end)),
            _ => {}
        }
        spans
    }
}

struct Moment<'a> {
    task: &'a Task,
    event: &'a Event,
    has_content: bool,
}

impl Moment<'_> {
    /// A span within the task's own, which ends now.
    fn span(&self, own: Trace, name: String, start: Timestamp) -> Span {
        let (parent, end) = (Some(self.task.span().span), self.event.at);
        let (kind, attributes) = (Kind::Internal, Vec::new());
        Span { own, parent, name, kind, start, end, attributes, error: None }
            .with("gen_ai.agent.name", &*self.task.agent)
            .with("gen_ai.conversation.id", &*self.task.thread.to_string())
            .with("parlor.task.id", &*self.task.id.to_string())
    }

    fn part(&self, name: &str) -> Trace {
        self.task.span().at(self.task.id, name)
    }

    fn content<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.has_content.then_some(text)
    }

    fn failed(&self, span: Span, code: &str, words: &str) -> Span {
        let error = Some(self.content(words).unwrap_or_default().to_owned());
        Span { error, ..span.with("error.type", code) }
    }

    fn whole(&self, end: &End) -> Span {
        let task = self.task;
        let mut span = self
            .span(task.span(), format!("invoke_agent {}", task.agent), task.created_at)
            .with("gen_ai.operation.name", "invoke_agent")
            .with("gen_ai.provider.name", "parlor")
            .with("parlor.task.state", end.state.as_str())
            .with("parlor.caller", task.caller.actor.name())
            .with_some("parlor.door", task.caller.via.as_deref())
            .with("parlor.tokens", Count(task.used.spend.tokens))
            .with("parlor.cost", Amount(task.used.spend.cost as f64 / 1e6));
        (span.kind, span.parent) = match task.parent() {
            Some(parent) => (Kind::Internal, Some(task.span().at_task(parent).span)),
            None => (Kind::Server, task.trace.map(|callers| callers.span)),
        };
        match (&end.fault, end.state) {
            (Some(Fault { code, message, .. }), _) => self.failed(span, code, message),
            (None, State::Failed) => {
                self.failed(span, "failed", end.message.as_deref().unwrap_or_default())
            }
            (None, _) => span,
        }
    }

    fn own_turn(&self) -> Trace {
        self.task.span().at_turn(self.task.id, self.event.turn)
    }

    fn turn(&self, start: Timestamp, runner: &Runner) -> Span {
        let span = self
            .span(self.own_turn(), format!("turn {}", self.task.agent), start)
            .with("parlor.turn", Count(self.event.turn.into()))
            .with("parlor.worker", &*runner.name)
            .with_some("gen_ai.agent.version", runner.version.as_deref());
        match &self.event.what {
            What::Crashed { fault, .. } => self.failed(span, &fault.code, &fault.message),
            _ => span,
        }
    }

    fn question(&self, id: QuestionId, start: Timestamp, closure: &Closure) -> Span {
        let (outcome, answerer) = match closure {
            Closure::Answered(answer) => ("answered", Some(answer.by.actor.name())),
            Closure::Expired => ("expired", None),
            Closure::Withdrawn => ("withdrawn", None),
        };
        self.span(self.part(&format!("question {id}")), "question".to_owned(), start)
            .with("parlor.question.state", outcome)
            .with_some("parlor.question.answered_by", answerer)
    }

    fn call(&self, work: &Work) -> Span {
        let (own, name) = (self.part(&format!("call {}", self.event.seq)), work.name.as_str());
        let start = Timestamp(self.event.at.0.saturating_sub_unsigned(work.took_ms));
        let begin = |operation: &str, kind| {
            let span = self.span(own, format!("{operation} {name}"), start);
            let parent = Some(self.own_turn().span);
            Span { kind, parent, ..span.with("gen_ai.operation.name", operation) }
        };
        let output = work.output.as_deref().unwrap_or_default();
        let messages = |role: &str, text: &str| {
            let said = |text| json!([{"role": role, "parts": [{"type": "text", "content": text}]}]);
            self.content(text).map(|text| said(text).to_string())
        };
        let with_messages = |span: Span| {
            span.with_some("gen_ai.input.messages", messages("user", &work.input).as_deref())
                .with_some("gen_ai.output.messages", messages("assistant", output).as_deref())
        };
        let span = match work.kind.as_str() {
            "model" => with_messages(begin("chat", Kind::Client))
                // The conventions name the API that is spoken, whoever serves it.
                .with("gen_ai.provider.name", "openai")
                .with("gen_ai.request.model", name)
                .with("gen_ai.usage.input_tokens", Count(work.input_tokens))
                .with("gen_ai.usage.output_tokens", Count(work.output_tokens)),
            "tool" => begin("execute_tool", Kind::Internal)
                .with("gen_ai.tool.name", name)
                .with("gen_ai.tool.call.id", &*work.id)
                .with_some("gen_ai.tool.call.arguments", self.content(&work.input))
                .with_some("gen_ai.tool.call.result", self.content(output)),
            _ => with_messages(begin("invoke_agent", Kind::Client)),
        };
        if work.failed { self.failed(span, "_OTHER", output) } else { span }
    }
}
