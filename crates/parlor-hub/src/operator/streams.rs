//! Following one task, or the whole board.

use futures_util::{Stream, StreamExt, stream};
use parlor_board::{Refusal, State, Task, What};
use parlor_wire as wire;

use super::{Operator, find};
use crate::feeds::Follower;
use crate::show;

pub enum TaskItem {
    Event(Box<wire::Event>),
    /// The last item. A stream that ends without it was cut.
    Task(Box<wire::Task>),
}

struct Following {
    operator: Operator,
    follower: Follower,
    until_question: bool,
    /// The task as last read. The stream ends once its events up to then have all been given.
    task: Task,
}

impl Following {
    fn is_over(&self) -> bool {
        let has_stopped = !self.task.is_live() || (self.until_question && self.task.is_asking());
        has_stopped && self.follower.seen() >= self.task.seq
    }

    async fn next(&mut self) -> Result<TaskItem, Refusal> {
        if self.is_over() {
            return Ok(TaskItem::Task(self.operator.whole(self.task.clone()).await?.into()));
        }
        let event = self.operator.pass.during(self.follower.next()).await?;
        let may_ask = event.state == State::Waiting
            && matches!(event.what, What::Suspended | What::Asked { .. });
        if event.seq > self.task.seq && (!event.state.is_live() || (may_ask && self.until_question))
        {
            self.task = self.operator.hub.task(event.task).await?;
        }
        Ok(TaskItem::Event(show::event(&event).into()))
    }
}

impl Operator {
    pub async fn follow(
        &self,
        id: &str,
        after: u64,
        until_question: bool,
    ) -> Result<impl Stream<Item = TaskItem> + use<>, Refusal> {
        let task = self.hub.task(self.task_id(id).await?).await?;
        let follower = Follower::new(&self.hub, task.id, after.min(task.seq));
        let following = Following { operator: self.clone(), follower, until_question, task };
        Ok(stream::unfold(Some(following), async |following| {
            let mut following = following?;
            let item = following.next().await.ok()?;
            let goes_on = matches!(item, TaskItem::Event(_));
            Some((item, goes_on.then_some(following)))
        }))
    }

    /// Every event after `cursor`, or from now, each with its own cursor. Also gives where it begins.
    pub async fn watch(
        &self,
        cursor: Option<&str>,
    ) -> Result<(u64, impl Stream<Item = (u64, wire::Event)> + use<>), Refusal> {
        let (start, events) = self.hub.events_after(cursor.map(find::cursor).transpose()?).await?;
        let pass = self.pass.clone();
        Ok((start, events.take_until(async move { pass.lapsed().await })))
    }
}
