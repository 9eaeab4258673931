//! One exchange, whichever binding it came by.
//!
//! NLIP cannot ask after a task, so any message does that until the caller has heard the task's
//! question or result. It thus never starts a second task, or answers what it has not seen.

use std::time::Duration;

use parlor_hub::board::{
    Content, Extras, Message, Part, QuestionId, Refusal, RefusalKind, Status, TaskId,
};
use parlor_hub::{Conversation, Hub, Rejoin, Talk, Updates, View, Visit};

use super::ag2::Ag2;
use super::reply::Reply;
use super::tickets;
use super::tokens::Place;

/// How long a client that hung up may take to send its message again.
const REPEAT: Duration = Duration::from_secs(30);

pub struct Exchange<'a> {
    pub hub: &'a Hub,
    pub visit: &'a Visit,
    pub ag2: Option<&'a Ag2>,
}

impl Exchange<'_> {
    /// Moves `place` to where the caller will stand once it has the reply.
    pub async fn run(
        &self,
        place: &mut Option<Place>,
        mut parts: Vec<Part>,
        patience: Duration,
    ) -> Result<(Reply, TaskId, Updates), Refusal> {
        let mut rejoin = self.visit.rejoin(&(place.as_ref().map(|it| &it.thread), &parts), REPEAT);
        let plan = self.plan(place.as_ref(), &mut parts).await;
        // The task may have been erased, and its conversation must not wait for it for ever.
        if plan.as_ref().is_err_and(|refusal| refusal.kind == RefusalKind::NotFound) {
            place.iter_mut().for_each(|place| place.awaited = None);
        }
        let (conversation, passed_on) = match plan? {
            Plan::Say(talk) => (self.say(talk, place.as_ref(), parts, &mut rejoin).await?, true),
            Plan::Look(latest) => {
                // An empty message does nothing, however often it comes.
                if !parts.is_empty() {
                    rejoin.watch(latest.view.task).await?;
                }
                if let Some(ag2) = self.ag2 {
                    ag2.remember(&latest.view).await?;
                }
                (*latest, false)
            }
        };
        let Conversation { mut view, mut updates } = conversation;
        let thread = place.take().map_or_else(|| view.thread.clone(), |place| place.thread);
        let place = place.insert(Place { thread, awaited: Some(view.task) });

        let waited = tokio::time::timeout(patience, updates.settle(&mut view)).await;
        rejoin.replied().await;
        // The task is stored, so if anything else cuts the wait short, "still working" is true.
        if let Ok(Err(refusal @ Refusal { kind: RefusalKind::Forbidden, .. })) = waited {
            return Err(refusal);
        }
        let task = view.task;
        Ok((report(self.visit, view, place, passed_on).await?, task, updates))
    }

    async fn plan(&self, place: Option<&Place>, parts: &mut [Part]) -> Result<Plan, Refusal> {
        let task = match place {
            Some(Place { awaited: Some(task), .. }) => Some(*task),
            Some(place) => self.visit.latest(&place.thread).await?,
            None => None,
        };
        let (Some(task), Some(place)) = (task, place) else {
            if parts.is_empty() {
                let words = "The message is empty; put a request in `content`.";
                return Err(RefusalKind::Invalid.because(words));
            }
            let thread = place.map_or_else(Visit::new_thread_name, |place| place.thread.clone());
            return Ok(Plan::Say(Talk::Start { thread: Some(thread) }));
        };
        let latest = self.visit.follow(&task.to_string()).await?;
        let is_up_to_date = place.awaited.is_none() && latest.view.transcript.status.is_settled();
        if parts.is_empty() || !is_up_to_date {
            return Ok(Plan::Look(Box::new(latest)));
        }
        Ok(Plan::Say(match take_question(&latest.view, parts) {
            None => Talk::Continue { thread: place.thread.clone() },
            question => Talk::Answer { task: task.to_string(), question, thread: None },
        }))
    }

    async fn say(
        &self,
        talk: Talk,
        place: Option<&Place>,
        mut parts: Vec<Part>,
        rejoin: &mut Rejoin,
    ) -> Result<Conversation, Refusal> {
        let mut notes = tickets::collect(self.hub, self.visit, place, &mut parts).await?;
        let thread = match &talk {
            Talk::Start { thread } => thread.as_ref(),
            _ => place.map(|place| &place.thread),
        };
        notes.extend(self.ag2.zip(thread).and_then(|(ag2, thread)| ag2.note(thread)));
        let extras = Extras { notes, ..Extras::default() };
        rejoin.converse(talk, Message::new(parts), extras).await
    }
}

enum Plan {
    Say(Talk),
    Look(Box<Conversation>),
}

/// Tells how a task stands, and notes in `place` if the caller is then owed nothing more.
pub async fn report(
    visit: &Visit,
    View { task, mut transcript, .. }: View,
    place: &mut Place,
    passed_on: bool,
) -> Result<Reply, Refusal> {
    // Until the end, an artifact may be a draft.
    if !matches!(transcript.status, Status::Ended { .. }) {
        transcript.artifacts.clear();
    }
    visit.inline(transcript.artifacts.iter_mut().flat_map(|it| &mut it.parts).collect()).await?;
    if transcript.status.is_settled() {
        place.awaited = None;
    }
    Ok(Reply::about(task, transcript.status, transcript.artifacts, passed_on))
}

/// Takes a question's id off the front of an answer. A person in a chat has only text to name it in.
fn take_question(view: &View, parts: &mut [Part]) -> Option<String> {
    let Status::Asking(asking) = &view.transcript.status else { return None };
    let Content::Text(text) = &mut parts.first_mut()?.content else { return None };
    let word = text.split_whitespace().next()?;
    let id = QuestionId::parse(word).filter(|id| *id == asking.question || asking.open > 1)?;
    *text = text.trim_start().strip_prefix(word)?.trim_start().to_owned();
    Some(id.to_string())
}
