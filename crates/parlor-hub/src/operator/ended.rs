//! What `why` says of a task that has ended.

use parlor_board::words::{headline, span};
use parlor_board::{End, Key, Refusal, State, Task, TaskId, Timestamp};

use super::Operator;
use super::why::Link;
use crate::refusal;

impl Operator {
    pub(super) async fn ended(
        &self,
        task: &Task,
        end: &End,
        now: Timestamp,
    ) -> Result<Link, Refusal> {
        let verb = match end.state {
            State::Canceled => "was canceled",
            State::Rejected => "was rejected",
            state => state.as_str(),
        };
        let mut text = format!("{verb} {} ago", span(now.since(task.since)));
        if let Some(newer) = task.links.retried_as {
            return Ok(Link::to(Some(newer), format!("{text}, and was retried as"), text));
        }
        if end.state == State::Completed {
            let command = format!("parlor wait {}", task.id.short());
            return Ok(Link::last(text, "To see its result", command));
        }
        let why = end.fault.as_ref().map(|fault| &fault.message).or(end.message.as_ref());
        if let Some(cause) = self.failed_dependency(task, end).await? {
            return Ok(Link::to(Some(cause), format!("{text}, because it comes after"), text));
        }
        if let Some(cause) = self.failed_child(task, end).await? {
            // Its own error usually repeats the child's, but it may have had another.
            let own = why.filter(|_| task.lineage.is_none());
            let own = own.map(|why| format!(" (\"{}\")", headline(why, 100))).unwrap_or_default();
            return Ok(Link::to(Some(cause), format!("{text}{own}, after waiting for"), text));
        }
        match why {
            Some(why) => text += &format!(": {}", headline(why, 400)),
            None if end.state == State::Canceled => {
                let events = self.hub.0.reader.events(task.id, task.seq.saturating_sub(1), 1);
                let last = events.await.map_err(refusal)?.pop();
                text.extend(last.map(|event| format!(" by {}", event.by.actor)));
            }
            None => {}
        }

        let root = self.hub.task(task.root()).await?;
        let short = root.id.short();
        if root.check_retry().is_err() || root.state() == State::Completed {
            let advice = "To see what became of its tree";
            return Ok(Link::last(text, advice, format!("parlor why {short}")));
        }
        let what = if root.id == task.id { "it".to_owned() } else { root.label() };
        let mut advice = format!("To run {what} again, keeping its saved steps and answers");
        if end.fault.is_some() {
            advice = format!(
                "`parlor show {}` has the details. If you mend code or settings, run `parlor \
                 reload`. {advice}",
                task.id.short()
            );
        }
        Ok(Link::last(text, advice, format!("parlor retry {short}")))
    }

    /// What failed it, unless that has since been retried: then its own retry is what helps.
    async fn failed_dependency(&self, task: &Task, end: &End) -> Result<Option<TaskId>, Refusal> {
        if end.fault.as_ref().is_none_or(|fault| fault.code != "dependency") {
            return Ok(None);
        }
        let others = self.hub.records::<Task>(task.links.after.iter().copied().map(Key::Task));
        let is_cause = |other: &Task| {
            !other.is_live()
                && other.state() != State::Completed
                && other.links.retried_as.is_none()
        };
        Ok(others.await?.into_iter().flatten().find(is_cause).map(|other| other.id))
    }

    /// An unsuccessful child that woke the task for the turn in which it failed.
    async fn failed_child(&self, task: &Task, end: &End) -> Result<Option<TaskId>, Refusal> {
        let met_limit =
            end.fault.as_ref().is_some_and(|fault| matches!(&*fault.code, "deadline" | "budget"));
        if end.state != State::Failed || task.children.total == 0 || met_limit {
            return Ok(None);
        }
        let states = vec![State::Failed, State::Rejected, State::Canceled];
        let turn = task.attempts.turns.saturating_sub(1);
        let children = self.awaited_children(task, turn, states).await?;
        Ok(children.first().map(|child| child.id))
    }
}
