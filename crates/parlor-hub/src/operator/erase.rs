//! Erasing a thread, or all that a caller has on the board.

use std::time::Duration;

use parlor_board::words::{clip, count};
use parlor_board::{
    Actor, Command, Key, Record, Refusal, RefusalKind, Scope, Task, Thread, ThreadId,
};
use parlor_store::{Shelf, TaskQuery};
use parlor_wire::{Erase, Erased};
use tokio::time::{Instant, sleep};

use super::Operator;
use crate::upkeep::{Activity, PAGE, Pages};
use crate::{refusal, shutting_down};

/// Anything shorter is only ever a thread's name.
const ID_PREFIX: usize = 8;
/// How long a cancelled task's clean-up and subscribers are waited for.
const LAST_DELIVERIES: Duration = Duration::from_secs(10);
const WINDING_DOWN: Duration = Duration::from_secs(120);
/// Longer than another node takes to hear that a turn of its own was cancelled.
const NEWS: Duration = Duration::from_millis(1_500);

impl Operator {
    /// It goes on to its end even if whoever asked hangs up.
    pub async fn erase(&self, request: Erase) -> Result<Erased, Refusal> {
        let operator = self.clone();
        let work = tokio::spawn(async move { operator.erase_now(&request).await });
        work.await.unwrap_or_else(|_| Err(shutting_down()))
    }

    async fn erase_now(&self, request: &Erase) -> Result<Erased, Refusal> {
        let (hub, threads) = (&self.hub, self.threads_to_erase(request).await?);
        let mut erased = Erased { threads: threads.len() as u64, ..Erased::default() };
        if !request.dry_run {
            // First, so that an erasure that is cut short is on record too.
            let (action, subject) = match (&request.thread, &threads[..]) {
                (Some(_), [thread]) => ("thread_erased", thread.to_string()),
                _ => ("caller_erased", request.caller.clone().unwrap_or_default()),
            };
            self.audit(action, &subject, Vec::new()).await?;
        }
        for threads in threads.chunks(PAGE) {
            let mut roots = Vec::new();
            for thread in threads {
                let mut pages = Pages(TaskQuery { thread: Some(*thread), ..TaskQuery::default() });
                while let Some(tasks) = pages.next(hub).await? {
                    roots.extend(tasks);
                }
            }
            erased.canceled += roots.iter().filter(|root| root.is_live()).count() as u64;
            if !request.dry_run {
                self.wind_down(&mut roots).await?;
                hub.delete_trees(&roots).await?;
            }
            erased.tasks += roots.iter().map(|root| 1 + root.tree.descendants).sum::<u64>();
        }
        if request.dry_run {
            return Ok(erased);
        }
        if let (Some(name), None) = (&request.caller, &request.thread) {
            for actor in [Actor::Person(name.clone()), Actor::Stranger(name.clone())] {
                hub.delete_notes(&Scope::Caller(actor).prefix(), "").await?;
            }
        }
        hub.delete_leftovers(Shelf::Notes).await?;
        hub.delete_leftovers(Shelf::Receipts).await?;
        erased.files = hub.delete_loose_blobs().await?;
        hub.0.reader.scrub().await.map_err(refusal)?;
        Ok(erased)
    }

    /// Cancels what is live, and waits until that has reached the whole of each tree.
    async fn wind_down(&self, roots: &mut [Task]) -> Result<(), Refusal> {
        let (hub, began, mut was_live) = (&self.hub, Instant::now(), false);
        for root in roots.iter().filter(|root| root.is_live()) {
            was_live = true;
            match hub.decide(Command::Cancel { task: root.id, by: self.by.clone() }).await {
                Err(refusal) if refusal.kind != RefusalKind::Ended => return Err(refusal),
                _ => {}
            }
        }
        for root in roots {
            while let Some(now) = hub.record::<Task>(Key::Task(root.id)).await? {
                *root = now;
                match hub.activity(root).await? {
                    Activity::None => break,
                    Activity::Delivering if began.elapsed() > LAST_DELIVERIES => break,
                    _ if began.elapsed() > WINDING_DOWN => {
                        let words = format!("Task {} is still winding down.", root.id.short());
                        let hint = "Erase it again shortly.".to_owned();
                        return Err(RefusalKind::Conflict.because(words).hint(hint));
                    }
                    _ => sleep(Duration::from_millis(25)).await,
                }
            }
        }
        if was_live && hub.node().is_some() {
            sleep(NEWS).await;
        }
        Ok(())
    }

    async fn threads_to_erase(&self, request: &Erase) -> Result<Vec<ThreadId>, Refusal> {
        let is_callers = |thread: &Thread| {
            request.caller.as_ref().is_none_or(|name| {
                matches!(&thread.caller, Actor::Person(own) | Actor::Stranger(own) if own == name)
            })
        };
        let Some(typed) = &request.thread else {
            if request.caller.is_none() {
                return Err(RefusalKind::Invalid.because("Name a `thread` or a `caller` to erase."));
            }
            let found = self.find_threads(|_, thread| is_callers(thread)).await?;
            return Ok(found.into_iter().map(|(id, _)| id).collect());
        };
        let is_named = |id: &str, thread: &Thread| {
            let is_its_id = typed.len() >= ID_PREFIX && id.starts_with(typed);
            (is_its_id || thread.name.as_ref() == Some(typed)) && is_callers(thread)
        };
        // A caller may name a thread of its own after another's id, which must not shield that one.
        let mut found = self.find_threads(is_named).await?;
        if let Some(exact) = found.iter().position(|(id, _)| id.to_string() == *typed) {
            found = vec![found.swap_remove(exact)];
        }
        let shown = clip(typed, 60);
        match &found[..] {
            [] => Err(RefusalKind::NotFound
                .because(format!("There is no thread `{shown}`."))
                .hint("`parlor show TASK` names a task's thread.".to_owned())),
            [(_, Thread { caller: Actor::Agent(agent), .. })] => Err(RefusalKind::Conflict
                .because(format!("Thread `{shown}` is work that {agent} handed on."))
                .hint("Erase the thread of the task at the root of its tree.".to_owned())),
            [(id, _)] => Ok(vec![*id]),
            several => {
                let listed = several.iter().take(5).map(|(id, Thread { caller, agent, .. })| {
                    format!("{id} ({caller} with {agent})")
                });
                let listed = listed.collect::<Vec<_>>().join(", ");
                let threads = count(several.len() as u64, "thread");
                Err(RefusalKind::Ambiguous
                    .because(format!("`{shown}` names {threads}, such as {listed}."))
                    .hint("Give the id, or name the caller too.".to_owned()))
            }
        }
    }

    async fn find_threads(
        &self,
        fits: impl Fn(&str, &Thread) -> bool,
    ) -> Result<Vec<(ThreadId, Thread)>, Refusal> {
        let (mut found, mut after) = (Vec::new(), String::new());
        while let page @ [_, ..] = &self.hub.browse(Shelf::Threads, &mut after).await?[..] {
            for shelved in page {
                if let (Key::Thread(id), Record::Thread(thread)) = (&shelved.key, &shelved.record)
                    && fits(&shelved.name, thread)
                {
                    found.push((*id, Thread::clone(thread)));
                }
            }
        }
        Ok(found)
    }
}
