//! From a task to the root cause of where it is, and to the command that would help.

use parlor_board::words::{headline, span};
use parlor_board::{
    Actor, Addressee, End, Form, Hold, Key, Question, Reason, Refusal, State, Task, TaskId, Thread,
};
use parlor_store::TaskQuery;
use parlor_wire as wire;

use super::Operator;
use crate::refusal;
use crate::show::{self, Standings};

const LONGEST_CHAIN: usize = 32;
/// Live children among which the most telling one is looked for.
const CHILDREN_SEEN: usize = 200;

/// One task's part of the story.
struct Link {
    text: String,
    /// The task whose name follows the text.
    next: Option<TaskId>,
    /// Words that lead up to a command, and the command.
    help: Option<(String, String)>,
}

impl Link {
    fn to(next: Option<TaskId>, leading: String, alone: String) -> Self {
        Self { text: if next.is_some() { leading } else { alone }, next, help: None }
    }

    fn last(text: String, advice: impl Into<String>, command: String) -> Self {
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
            // A child that asks its parent leads back to it.
            if seen.contains(&id) || seen.len() == LONGEST_CHAIN {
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
        if !why.text.ends_with(['.', '?', '!']) {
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
                Some(end) => self.ended(task, end, standings).await,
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
                Link::to(self.telling_child(task).await?, leading, words)
            }
            Reason::Dependency => {
                Link::to(task.waits.dependencies.first().copied(), "comes after".to_owned(), words)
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
            Reason::Backoff => {
                Link::last(words, "To try again now", format!("parlor resume {short}"))
            }
            Reason::Silent => {
                let timeout = span(
                    task.turn().map_or(standings.now, |turn| turn.timeout_at).since(standings.now),
                );
                let advice = format!(
                    "Its turn times out in {timeout}, and is then tried again. To stop it now"
                );
                Link::last(words, advice, format!("parlor cancel {short}"))
            }
            Reason::Parked => {
                let advice = "No attempts are being spent, and one task is tried now and then. Once it is fixed, to try them all at once";
                Link::last(words, advice, format!("parlor resume --agent {agent}"))
            }
            Reason::NoWorker => match standings.fleet.roles.get(agent).map(|role| &role.log) {
                None => Link::last(
                    words,
                    format!("Put [agents.{agent}] back in the file, and then"),
                    "parlor reload".to_owned(),
                ),
                Some(Some(log)) => Link::last(
                    words,
                    "Parlor keeps starting its worker. To see why it stops",
                    format!("tail {log}"),
                ),
                Some(None) => Link::last(
                    words,
                    format!("Start a worker for {agent}. To see that it has joined"),
                    "parlor agents".to_owned(),
                ),
            },
            Reason::Capacity => {
                let advice = "Raise its `concurrency`, or add workers. To see what has the slots";
                Link::last(words, advice, format!("parlor board --agent {agent} --state running"))
            }
        })
    }

    /// The live child whose wait is least likely to end by itself.
    async fn telling_child(&self, parent: &Task) -> Result<Option<TaskId>, Refusal> {
        let states = State::ALL.into_iter().filter(|state| state.is_live()).collect();
        let query = TaskQuery {
            parent: Some(parent.id),
            states,
            oldest_first: true,
            limit: CHILDREN_SEEN,
            ..TaskQuery::default()
        };
        let found = self.hub.0.reader.tasks(query).await.map_err(refusal)?;
        let children: Vec<Task> = found.into_iter().map(|(_, child)| child).collect();
        let standings = self.hub.standings_for(&children).await?;
        let rank = |child: &&Task| match standings.reason(child).map(|(reason, _)| reason) {
            Some(
                Reason::Question
                | Reason::Paused
                | Reason::Parked
                | Reason::NoWorker
                | Reason::Silent,
            ) => 0,
            Some(Reason::Hold | Reason::Children | Reason::Dependency | Reason::Backoff) => 1,
            Some(Reason::Timer | Reason::ThreadBusy | Reason::Capacity) => 2,
            None => 3,
        };
        Ok(children.iter().min_by_key(rank).map(|child| child.id))
    }

    async fn ended(&self, task: &Task, end: &End, standings: &Standings) -> Result<Link, Refusal> {
        let verb = match end.state {
            State::Canceled => "was canceled",
            State::Rejected => "was rejected",
            state => state.as_str(),
        };
        let mut text = format!("{verb} {} ago", span(standings.now.since(task.since)));
        if let Some(newer) = task.links.retried_as {
            return Ok(Link::to(Some(newer), format!("{text}, and was retried as"), text));
        }
        if end.state == State::Completed {
            return Ok(Link::last(
                text,
                "To see its result",
                format!("parlor wait {}", task.id.short()),
            ));
        }
        if end.fault.as_ref().is_some_and(|fault| fault.code == "dependency") {
            let others =
                self.hub.records::<Task>(task.links.after.iter().copied().map(Key::Task)).await?;
            let is_cause = |other: &Task| !other.is_live() && other.state() != State::Completed;
            if let Some(cause) = others
                .into_iter()
                .flatten()
                .find(|other| is_cause(other) && other.links.retried_as.is_none())
            {
                return Ok(Link::to(
                    Some(cause.id),
                    format!("{text}, because it comes after"),
                    text,
                ));
            }
        }
        if let Some(why) = end.fault.as_ref().map(|fault| &fault.message).or(end.message.as_ref()) {
            text += &format!(": {}", headline(why, 400));
        }
        let root = task.root().short();
        Ok(match task.check_retry() {
            Ok(()) => Link::last(
                text,
                "To run it again, keeping its saved steps and answers",
                format!("parlor retry {root}"),
            ),
            Err(_) => {
                Link::last(text, "To see what became of its tree", format!("parlor why {root}"))
            }
        })
    }
}

fn running(task: &Task, standings: &Standings) -> Link {
    let runner = task.turn().map_or("a worker", |turn| &turn.runner.name);
    let mut text =
        format!("has been running on {runner} for {}", span(standings.now.since(task.since)));
    if let Some(progress) = &task.progress {
        text += &format!(", and last said \"{}\"", headline(progress, 120));
    }
    Link::last(text, "Nothing is wrong. To follow it", format!("parlor wait {}", task.id.short()))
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
            format!("It is for the caller, {name}. To answer in their place")
        }
        Addressee::Task(task) => {
            format!("It is for the task above it, {}. To answer in its place", task.short())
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
