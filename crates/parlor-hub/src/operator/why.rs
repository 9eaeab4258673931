//! From a task to the root cause of where it is, and to the command that would help.

use parlor_board::words::{headline, span};
use parlor_board::{
    Actor, Addressee, Form, Hold, Key, Memo, MemoBody, MemoKind, Question, Reason, Refusal, State,
    Task, TaskId, Thread,
};
use parlor_store::TaskQuery;
use parlor_wire as wire;

use super::Operator;
use crate::refusal;
use crate::show::{self, Standings};

const LONGEST_CHAIN: usize = 32;
/// Children among which the most telling one is looked for.
const CHILDREN_SEEN: usize = 200;

/// One task's part of the story.
pub(super) struct Link {
    text: String,
    /// The task whose name follows the text.
    next: Option<TaskId>,
    /// Words that lead up to a command, and the command.
    help: Option<(String, String)>,
}

impl Link {
    pub fn to(next: Option<TaskId>, leading: String, alone: String) -> Self {
        Self { text: if next.is_some() { leading } else { alone }, next, help: None }
    }

    pub fn last(text: String, advice: impl Into<String>, command: String) -> Self {
        Self { text, next: None, help: Some((advice.into(), command)) }
    }
}

impl Operator {
    pub async fn why(&self, id: &str) -> Result<wire::Why, Refusal> {
        self.why_of(self.task_id(id).await?).await
    }

    pub(super) async fn why_of(&self, first: TaskId) -> Result<wire::Why, Refusal> {
        let mut why = wire::Why::default();
        let (mut next, mut seen) = (Some(first), Vec::new());
        while let Some(id) = next {
            let task = self.hub.task(id).await?;
            why.text += &task.label();
            // The board may change while it is read, so even a loop is possible.
            if seen.contains(&id) || seen.len() == LONGEST_CHAIN {
                why.advice = Some("The chain goes on. To follow it".to_owned());
                why.command = Some(format!("parlor why {}", id.short()));
                break;
            }
            let standings = self.hub.standings_for(std::slice::from_ref(&task)).await?;
            let reason = standings.reason(&task);
            let link = self.link(&task, reason.clone(), &standings).await?;
            let (before, after) =
                (if seen.is_empty() { " " } else { ", which " }, link.next.map_or("", |_| " "));
            why.text += &format!("{before}{}{after}", link.text);
            why.chain.push(show::build!(wire::Cause {
                task: id.to_string(),
                state: show::state(task.state()),
                agent: task.agent,
                reason: reason.map(|(kind, _)| kind.as_str().to_owned()),
                text: link.text,
            }));
            (why.advice, why.command) = link.help.unzip();
            seen.push(id);
            next = link.next;
        }
        if !why.text.ends_with(['.', '?', '!', '…']) {
            why.text.push('.');
        }
        Ok(why)
    }

    async fn link(
        &self,
        task: &Task,
        reason: Option<(Reason, String)>,
        standings: &Standings,
    ) -> Result<Link, Refusal> {
        let (short, agent) = (task.id.short(), &task.agent);
        let Some((reason, words)) = reason else {
            return match task.end() {
                Some(end) => self.ended(task, end, standings.now).await,
                None => Ok(running(task, standings)),
            };
        };
        Ok(match reason {
            Reason::Question => {
                let oldest = task.waits.questions.first().copied().map(Key::Question);
                let question = self.hub.records::<Question>(oldest).await?.pop().flatten();
                question.map_or(Link { text: words, next: None, help: None }, |question| {
                    asked(&question, standings)
                })
            }
            Reason::Children => {
                let leading = if task.waits.children == 1 {
                    "waits for".to_owned()
                } else {
                    format!("{words}, among them")
                };
                let live = State::ALL.into_iter().filter(|state| state.is_live()).collect();
                let awaited = self.awaited_children(task, task.attempts.turns, live).await?;
                Link::to(self.most_telling(&awaited).await?, leading, words)
            }
            Reason::Dependency => {
                let keys = task.waits.dependencies.iter().copied().map(Key::Task);
                let others: Vec<Task> =
                    self.hub.records(keys).await?.into_iter().flatten().collect();
                let leading = if others.len() == 1 {
                    "comes after".to_owned()
                } else {
                    format!("{words}, among them")
                };
                Link::to(self.most_telling(&others).await?, leading, words)
            }
            Reason::Hold => {
                let name = task.waits.holds.first().cloned().unwrap_or_default();
                let user = self
                    .hub
                    .record::<Hold>(Key::Hold(name.clone()))
                    .await?
                    .and_then(|hold| hold.user());
                Link::to(user, format!("waits for the hold `{name}`, held by"), words)
            }
            Reason::ThreadBusy => {
                let thread = self.hub.record::<Thread>(Key::Thread(task.thread)).await?;
                let ahead = thread.and_then(|thread| thread.running.or(thread.ready));
                Link::to(ahead, "waits in its thread behind".to_owned(), words)
            }
            Reason::Paused => match (&task.queue.pause, task.queue.kept_back) {
                (Some(_), _) => {
                    Link::last(words, "To let it go on", format!("parlor resume {short}"))
                }
                (None, Some(kept)) => {
                    Link::to(Some(kept.ancestor), "is held back by its ancestor".to_owned(), words)
                }
                (None, None) => Link::last(
                    words,
                    "To let the agent go on",
                    format!("parlor resume --agent {agent}"),
                ),
            },
            Reason::Timer => Link::last(
                words,
                "It wakes by itself. To end it instead",
                format!("parlor cancel {short}"),
            ),
            Reason::Remote => Link::last(
                words,
                "It goes on when the stranger does. To end it instead",
                format!("parlor cancel {short}"),
            ),
            Reason::Backoff => {
                let advice = match &task.attempts.last_fault {
                    Some(fault) if fault.code == "budget" => "Once it is raised, to go on now",
                    _ => "To try again now",
                };
                Link::last(words, advice, format!("parlor resume {short}"))
            }
            Reason::Silent => {
                let timeout_at = task.turn().map_or(standings.now, |turn| turn.timeout_at);
                let left = span(timeout_at.since(standings.now));
                let advice = format!("Its turn times out in {left}. To stop it now");
                Link::last(words, advice, format!("parlor cancel {short}"))
            }
            Reason::Parked => {
                let parked = standings.agents.get(agent).and_then(|of| of.state.parked.as_ref());
                let latest = parked.map_or(task.id, |parked| parked.latest).short();
                let advice = format!(
                    "Nothing is lost: one task is tried now and then, and all go on once that \
                     works, or after `parlor resume --agent {agent}`. To see the whole error"
                );
                Link::last(words, advice, format!("parlor show {latest}"))
            }
            Reason::NoWorker => match standings.fleet.roles.get(agent).map(|role| &role.log) {
                None => Link::last(
                    words,
                    format!("Cancel it, or put [agents.{agent}] back in the file and then run"),
                    "parlor reload".to_owned(),
                ),
                Some(Some(log)) => Link::last(
                    words,
                    "Parlor keeps starting its worker. To see why it stops",
                    format!("tail {}", shell_word(log)),
                ),
                Some(None) => Link::last(
                    words,
                    format!("Start a worker for {agent}. To see that it has joined"),
                    "parlor agents".to_owned(),
                ),
            },
            Reason::Capacity => {
                let advice = format!("{}. To see what has the slots", more_slots(agent, standings));
                Link::last(words, advice, format!("parlor board --agent {agent} --state running"))
            }
        })
    }

    /// Children in one of `states` that the parent's turn `turn` waited for, oldest first.
    pub(super) async fn awaited_children(
        &self,
        parent: &Task,
        turn: u32,
        states: Vec<State>,
    ) -> Result<Vec<Task>, Refusal> {
        let query = TaskQuery {
            parent: Some(parent.id),
            states,
            oldest_first: true,
            limit: CHILDREN_SEEN,
            ..TaskQuery::default()
        };
        let children = self.hub.0.reader.tasks(query).await.map_err(refusal)?;
        let call = |(_, child): &(_, Task)| {
            let key = child.lineage.as_ref().map(|lineage| lineage.call.clone());
            Key::Memo(parent.id, MemoKind::Call, key.unwrap_or_default())
        };
        let calls = self.hub.records::<Memo>(children.iter().map(call).collect::<Vec<_>>()).await?;
        let is_awaited = |memo: &Memo| matches!(memo.body, MemoBody::Call { awaited_in, .. } if awaited_in == Some(turn));
        let pairs = children.into_iter().zip(calls);
        Ok(pairs.filter_map(|((_, child), call)| call.filter(is_awaited).map(|_| child)).collect())
    }

    /// The task whose wait is least likely to end by itself.
    async fn most_telling(&self, tasks: &[Task]) -> Result<Option<TaskId>, Refusal> {
        let standings = self.hub.standings_for(tasks).await?;
        let rank = |task: &&Task| match standings.reason(task).map(|(reason, _)| reason) {
            Some(reason) if needs_person(reason) => 0,
            Some(Reason::Timer | Reason::ThreadBusy | Reason::Capacity) => 2,
            Some(_) => 1,
            None => 3,
        };
        Ok(tasks.iter().min_by_key(rank).map(|task| task.id))
    }
}

pub(super) fn needs_person(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::Question | Reason::Paused | Reason::Parked | Reason::NoWorker | Reason::Silent
    )
}

fn more_slots(agent: &str, standings: &Standings) -> String {
    let slots = standings.agents.get(agent).map_or(0, |standing| standing.slots());
    let limit = standings.fleet.rules.policy(agent).concurrency;
    let takes_workers = standings.fleet.roles.get(agent).is_some_and(|role| role.takes_workers);
    if takes_workers && limit.is_none_or(|limit| u64::from(limit) > slots) {
        format!("For more at once, start more workers for {agent}")
    } else {
        format!("For more at once, raise `concurrency` under [agents.{agent}]")
    }
}

fn shell_word(path: &str) -> String {
    if path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) {
        return path.to_owned();
    }
    format!("'{}'", path.replace('\'', r"'\''"))
}

fn running(task: &Task, standings: &Standings) -> Link {
    let runner = task.turn().map_or("a worker", |turn| &turn.runner.name);
    let mut text =
        format!("has been running on {runner} for {}", span(standings.now.since(task.since)));
    if let Some(progress) = &task.progress {
        text += &format!(", and last said \"{}\"", headline(progress, 120));
    }
    let short = task.id.short();
    if task.queue.pause.is_some() {
        let advice = "It is paused, so no turn will follow this one. To let it go on";
        return Link::last(text, advice, format!("parlor resume {short}"));
    }
    Link::last(text, "Parlor sees nothing wrong. To follow it", format!("parlor wait {short}"))
}

fn asked(question: &Question, standings: &Standings) -> Link {
    let (words, ago) =
        (headline(&question.prompt.text, 200), span(standings.now.since(question.asked_at)));
    let mut text = format!("asked \"{words}\" {ago} ago");
    if let Some(deadline) = question.deadline {
        text += &format!(" (the question expires in {})", span(deadline.since(standings.now)));
    }
    let advice = match &question.addressee {
        Addressee::Caller(Actor::Stranger(name)) => {
            format!("The question is for the caller, {name}. To answer in their place")
        }
        Addressee::Task(task) => {
            format!(
                "The question is for the task above it, {}. To answer in its place",
                task.short()
            )
        }
        _ => "To answer".to_owned(),
    };
    // The choices are the agent's text, so they never go into a command.
    let (advice, blank) = match &question.prompt.form {
        Form::Free => (advice, "ANSWER"),
        Form::Schema(_) => (format!("{advice}, with JSON that fits its schema"), "ANSWER"),
        form => (
            format!("{advice}, with one of {}", headline(&form.choices().join(", "), 200)),
            "CHOICE",
        ),
    };
    Link::last(text, advice, format!("parlor answer {} {blank}", question.id.short()))
}
