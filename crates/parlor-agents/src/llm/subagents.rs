//! Handing work to the agents in `calls`, and what becomes of their questions.

use parlor_openai::caller::Tool;
use parlor_wire::frames::{Reply, Report, Start, TaskResult};
use parlor_wire::{Content, Part, Question, State};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::actions::{Setback, read};
use super::consult::Consultation;
use super::{Run, window};

const LONGEST_RESULT: usize = 256 << 10;

#[derive(Deserialize)]
struct Handover {
    message: String,
    files: Option<Vec<String>>,
}

pub(super) fn tool(agent: &str, description: &str) -> Tool {
    let about = format!("Hand work to the agent `{agent}`, and get its result. {description}");
    let properties = json!({
        "message": {
            "type": "string",
            "description": "All that it needs to know: it sees nothing else, and forgets each call.",
        },
        "files": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The names of files in this conversation to send along.",
        },
    });
    Tool {
        name: format!("call_{agent}"),
        description: about.trim_end().to_owned(),
        schema: json!({"type": "object", "properties": properties, "required": ["message"]}),
    }
}

/// What another task gave, as the model reads it.
pub(super) fn results(result: &TaskResult) -> Vec<Part> {
    let mut parts: Vec<Part> = result.artifacts.iter().flat_map(|it| it.parts.clone()).collect();
    let last_words =
        result.message.as_deref().filter(|words| parts.is_empty() || *words != result.text);
    parts.extend(last_words.map(Part::text));
    for part in &mut parts {
        if let Content::Data(data) = &part.content {
            *part = Part::text(data.to_string());
        }
        if let Content::Text(text) = &mut part.content {
            window::cut(text, LONGEST_RESULT);
        }
    }
    parts
}

impl Run<'_> {
    pub(super) async fn hand_over(
        &self,
        agent: &str,
        key: &str,
        arguments: Map<String, Value>,
    ) -> Result<Vec<Part>, Setback> {
        let Handover { message, files } = read(arguments)?;
        let mut parts = vec![Part::text(&message)];
        for name in files.unwrap_or_default() {
            parts.push(self.conversation.file(&name)?.clone());
        }
        let answers = self.settings.answers.iter().any(|listed| listed == agent);
        let (key, agent) = (key.to_owned(), agent.to_owned());
        let start = Start { key: key.clone(), agent, parts, answers, ..Start::default() };
        self.request(Report::Start(start)).await?;
        loop {
            match self.request(Report::Wait { keys: vec![key.clone()] }).await? {
                Reply::Asked { questions } => {
                    for asked in questions {
                        self.answer_or_pass(&message, asked.question).await?;
                    }
                }
                Reply::Ended { results } => {
                    return Ok(outcome(results.first().ok_or(Report::Abandon)?)?);
                }
                _ => return Err(Report::Abandon.into()),
            }
        }
    }

    /// Anything but a fitting answer passes the question on, so that it is never left with nobody.
    async fn answer_or_pass(&self, message: &str, question: Question) -> Result<(), Setback> {
        let (aside, tools) = (put_to_model(message, &question), answering_tools());
        let asked =
            Consultation { aside: Some(&aside), tools: &tools, schema: None, streams: false };
        let thought =
            self.consult(&format!("question/{}", question.id), asked).await.unwrap_or_default();
        let call = thought.reply.calls.iter().find(|call| call.name == "answer");
        let answer = call.and_then(|call| call.parse().ok()?.remove("text"));
        if let Some(answer) = answer {
            let parts =
                vec![Part::text(answer.as_str().map_or_else(|| answer.to_string(), str::to_owned))];
            match self.request(Report::Answer { question: question.id.clone(), parts }).await {
                Err(Setback::Told(_)) => {}
                answered => return answered.map(drop),
            }
        }
        self.request(Report::Pass { question: question.id }).await.map(drop)
    }
}

fn outcome(result: &TaskResult) -> Result<Vec<Part>, String> {
    let verb = match result.state {
        State::Completed => return Ok(results(result)),
        State::Failed => "failed".to_owned(),
        other => format!("was {other}"),
    };
    let causes = result.message.iter().chain(result.error.as_ref().map(|fault| &fault.message));
    let causes: String = causes.map(|cause| format!(" {cause}")).collect();
    Err(format!("The task for `{}` {verb}.{causes}", result.agent))
}

fn put_to_model(message: &str, question: &Question) -> String {
    let form = match (&question.schema, &question.choices[..]) {
        (Some(schema), _) => format!("\nThe answer must be JSON that fits this schema: {schema}"),
        (None, []) => String::new(),
        (None, choices) => format!("\nThe answer must be one of: {}", json!(choices)),
    };
    format!(
        "[You handed on this work:]\n{message}\n\n[For it, the agent `{}` asks:]\n{}{form}\n\n\
         [If this conversation gives the answer, or it is yours to decide, call `answer`. \
         If only your own caller can know, call `pass`.]",
        question.agent, question.text
    )
}

fn answering_tools() -> [Tool; 2] {
    let tool = |name: &str, description: &str, schema| Tool {
        name: name.to_owned(),
        description: description.to_owned(),
        schema,
    };
    let text =
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]});
    [
        tool("answer", "Answer the question.", text),
        tool(
            "pass",
            "Put the question to your own caller.",
            json!({"type": "object", "properties": {}}),
        ),
    ]
}
