//! A harness's requests for permission, as approvals.
//!
//! An open request does not outlive the process, and a task that waits has none. So the call is
//! cancelled while a person decides, and their "yes" is spent on the same call when it comes again.

use std::collections::BTreeMap;

use agent_client_protocol_schema::v1::{ToolCall, ToolKind};
use parlor_hub::board::Fingerprint;
use parlor_hub::board::words::clip;
use parlor_hub::local::LocalTurn;
use parlor_wire::frames::{Ask, Reply, Report};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const TOOL_KINDS: &[&str] =
    &["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "other"];
/// Characters of a call that a person is shown. A longer call is refused, not approved unseen.
const LONGEST_CALL: usize = 200_000;

pub(super) struct Permits<'a> {
    turn: &'a LocalTurn,
    allow: &'a [String],
    /// Those that are decided, and not spent.
    decided: BTreeMap<u32, (Permit, Verdict)>,
    last: u32,
}

#[derive(Serialize, Deserialize)]
struct Permit {
    call: Fingerprint,
    words: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Yes,
    No,
    Expired,
}

impl<'a> Permits<'a> {
    /// Ends the turn if an approval is still open.
    pub async fn gather(turn: &'a LocalTurn, allow: &'a [String]) -> Result<Self, Report> {
        let mut permits = Self { turn, allow, decided: BTreeMap::new(), last: 0 };
        while let Some(saved) = turn.frame.steps.get(&step(permits.last + 1)) {
            permits.last += 1;
            let number = permits.last;
            if let (Ok(permit), false) =
                (Permit::deserialize(saved), turn.frame.steps.contains_key(&spent(number)))
            {
                let verdict = permits.ask(number, &permit).await?;
                permits.decided.insert(number, (permit, verdict));
            }
        }
        Ok(permits)
    }

    /// Words for the model.
    pub fn verdicts(&self) -> BTreeMap<u32, String> {
        let tell = |(number, (permit, verdict)): (&u32, &(Permit, Verdict))| {
            let news = match verdict {
                Verdict::Yes => "A person has approved this call. Make it again, exactly as before",
                Verdict::No => "A person has refused this call. Do not make it, or work round that",
                Verdict::Expired => "Nobody decided on this call in time, so it cannot be made",
            };
            (*number, format!("{news}:\n{}", clip(&permit.words, 2_000)))
        };
        self.decided.iter().map(tell).collect()
    }

    /// Whether the call may be made. Ends the turn if a person has to say.
    pub async fn decide(&mut self, call: &ToolCall) -> Result<bool, Report> {
        let kind = json!(call.kind).as_str().unwrap_or_default().to_owned();
        if self.allow.contains(&kind) || is_board_tool(call) {
            return Ok(true);
        }
        let input = call.raw_input.clone().unwrap_or_else(|| json!(call.content));
        let permit = Permit {
            call: Fingerprint::of(&(&kind, &call.title, sorted(input.clone()))),
            words: format!("{kind}: {}\n{}", call.title, spell_out(&input)).trim_end().to_owned(),
        };
        let known = self.decided.iter().find(|(_, (known, _))| known.call == permit.call);
        let (number, verdict) = match known {
            Some((number, (_, verdict))) => (*number, *verdict),
            None if permit.words.chars().count() > LONGEST_CALL => {
                let text =
                    format!("A call was refused: an approval shows {LONGEST_CALL} characters.");
                self.turn.tell(Report::Log { text }).await;
                return Ok(false);
            }
            None => {
                self.last += 1;
                self.turn
                    .request(Report::Step { key: step(self.last), value: json!(permit) })
                    .await?;
                (self.last, self.ask(self.last, &permit).await?)
            }
        };
        if verdict == Verdict::Yes {
            self.turn.request(Report::Step { key: spent(number), value: json!(true) }).await?;
            self.decided.remove(&number);
        }
        Ok(verdict == Verdict::Yes)
    }

    async fn ask(&self, number: u32, permit: &Permit) -> Result<Verdict, Report> {
        let (key, text) = (format!("allow-{number}"), format!("Allow this? {}", permit.words));
        let ask = Ask { key, text, approval: true, ..Ask::default() };
        Ok(match self.turn.request(Report::Ask(ask)).await? {
            Reply::Answered { answer } if answer.text == "yes" => Verdict::Yes,
            Reply::Answered { .. } => Verdict::No,
            _ => Verdict::Expired,
        })
    }
}

fn step(number: u32) -> String {
    format!("permit-{number}")
}

fn spent(number: u32) -> String {
    format!("permit-{number}-spent")
}

/// By the names that harnesses give to an MCP server's tools. The board checks these calls itself.
fn is_board_tool(call: &ToolCall) -> bool {
    let tool = ["parlor_", "mcp__parlor__"].iter().find_map(|name| call.title.strip_prefix(name));
    call.kind == ToolKind::Other
        && tool.is_some_and(|tool| parlor_desk::TOOLS_IN_TURN.contains(&tool))
}

fn sorted(mut value: Value) -> Value {
    value.sort_all_objects();
    value
}

/// Lets a diff or a script be read as one. Its lines are indented, so that none can pass for a field.
fn spell_out(input: &Value) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::String(text) if text.contains('\n') => {
            format!("{}:\n  {}", name.escape_debug(), text.trim_end().replace('\n', "\n  "))
        }
        Value::String(text) => format!("{}: {text}", name.escape_debug()),
        value => format!("{}: {value}", name.escape_debug()),
    };
    match input {
        Value::Object(fields) => fields.iter().map(field).collect::<Vec<_>>().join("\n"),
        Value::Array(items) => items.iter().map(spell_out).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
