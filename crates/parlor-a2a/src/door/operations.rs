//! What each operation does, whichever binding and version it came by.

use futures_util::{StreamExt, stream};
use parlor_hub::board::{Refusal, RefusalKind, Status, Timestamp, Transcript};
use parlor_hub::{Conversation, Listed, Listing, Updates, View, Visit};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::card::Card;
use super::{Answer, Call, Streamed, show};
use crate::wire::error::{Code, Error, invalid};
use crate::wire::method::Method;
use crate::wire::model::{self, Event, State};
use crate::wire::{Version, protojson};

const USUAL_PAGE: i32 = 50;
const LARGEST_PAGE: i32 = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lookup {
    id: String,
    history_length: History,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Search {
    context_id: Option<String>,
    status: State,
    page_size: Option<i32>,
    page_token: Option<String>,
    history_length: History,
    status_timestamp_after: Option<jiff::Timestamp>,
    include_artifacts: bool,
}

/// How many of the latest messages to give back, if not all.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct History(Option<usize>);

impl History {
    fn trim(self, transcript: &mut Transcript) {
        let said = &mut transcript.history;
        said.drain(..said.len().saturating_sub(self.0.unwrap_or(usize::MAX)));
    }

    pub async fn present(self, visit: &Visit, mut view: View) -> Result<model::Task, Refusal> {
        self.trim(&mut view.transcript);
        show::task(visit, view).await
    }
}

pub fn typed<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    model::typed(params).map_err(|why| invalid(format!("{why}.")))
}

impl Call {
    pub(super) async fn perform(&self, method: Method, params: Value) -> Result<Answer, Error> {
        if matches!(
            method,
            Method::SetPush | Method::GetPush | Method::ListPush | Method::DeletePush
        ) {
            self.check_push()?;
        }
        let params = protojson::read(method.request(), params);
        let params = params.map_err(|misfit| invalid(format!("{misfit}.")))?;
        if let Some(path) = protojson::missing(method.request(), &params).first() {
            return Err(invalid(format!("`{path}` is required.")));
        }
        Ok(Answer::Now(match method {
            Method::Send => return self.send(typed(params)?).await,
            Method::Stream => return self.stream(typed(params)?).await,
            Method::Subscribe => return self.subscribe(typed(params)?).await,
            Method::Get => self.get(typed(params)?).await?,
            Method::Cancel => self.cancel(typed(params)?).await?,
            Method::List => self.list(typed(params)?).await?,
            Method::SetPush => self.set_push(typed(params)?).await?,
            Method::GetPush => self.get_push(typed(params)?).await?,
            Method::ListPush => self.list_push(typed(params)?).await?,
            Method::DeletePush => self.delete_push(typed(params)?).await?,
            Method::ExtendedCard => self.extended_card().await?,
        }))
    }

    async fn get(&self, Lookup { id, history_length }: Lookup) -> Result<Value, Error> {
        Ok(json!(history_length.present(&self.visit, self.visit.view(&id).await?).await?))
    }

    async fn cancel(&self, Lookup { id, .. }: Lookup) -> Result<Value, Error> {
        let view = self.visit.cancel(&id).await.map_err(|refusal| match refusal.kind {
            RefusalKind::Ended => Code::TaskNotCancelable.because(refusal.message),
            _ => refusal.into(),
        })?;
        Ok(json!(show::task(&self.visit, view).await?))
    }

    /// A subscriber stays through questions, since somebody else may answer them.
    async fn subscribe(&self, Lookup { id, history_length }: Lookup) -> Result<Answer, Error> {
        let has_ended = |status: &Status| matches!(status, Status::Ended { .. });
        let conversation = self.visit.follow(&id).await?;
        if has_ended(&conversation.view.transcript.status) {
            let message = format!("Task {id} has ended, so there is nothing to follow; get it.");
            return Err(Code::UnsupportedOperation.because(message));
        }
        self.follow(conversation, history_length, has_ended).await
    }

    /// The task, and then each change up to the status that the stream `closes_at`.
    pub(super) async fn follow(
        &self,
        Conversation { view, updates }: Conversation,
        history: History,
        closes_at: fn(&Status) -> bool,
    ) -> Result<Answer, Error> {
        let (task, is_last) = (view.task, closes_at(&view.transcript.status));
        let lost = move |refusal| Error::while_following(task, refusal);
        let ids = show::Ids::of(&view);
        let first = Event::Task(history.present(&self.visit, view).await.map_err(lost)?);
        let feed = (!is_last).then(|| Feed { visit: self.visit.clone(), ids, updates, closes_at });
        let rest = stream::unfold(feed, move |feed| async move {
            let mut feed = feed?;
            let item = feed.next().await.map_err(lost);
            let goes_on = item.as_ref().is_ok_and(|item| !item.is_last);
            Some((item, goes_on.then_some(feed)))
        });
        let first = Streamed { event: first, is_last };
        Ok(Answer::Stream(stream::iter([Ok(first)]).chain(rest).boxed()))
    }

    async fn list(&self, search: Search) -> Result<Value, Error> {
        let size = search.page_size.unwrap_or(USUAL_PAGE);
        if !(1..=LARGEST_PAGE).contains(&size) {
            return Err(invalid(format!("`pageSize` must be from 1 to {LARGEST_PAGE}.")));
        }
        // The board counts in milliseconds, and nothing earlier than was asked for may come.
        let rounded_up = |time: jiff::Timestamp| (time.as_nanosecond() + 999_999) / 1_000_000;
        let listing = Listing {
            thread: search.context_id,
            stage: search.status.stage(),
            since: search.status_timestamp_after.map(|time| Timestamp(rounded_up(time) as i64)),
            after: search.page_token,
            limit: size as usize,
        };
        let trim = |transcript: &mut Transcript| {
            search.history_length.trim(transcript);
            transcript.artifacts.retain(|_| search.include_artifacts);
        };
        let Listed { views, next, total } = self.visit.list(listing, trim).await?;
        let tasks = show::tasks(&self.visit, views).await?.into_iter().map(|task| {
            let mut shown = json!(task);
            if search.include_artifacts && task.artifacts.is_empty() {
                shown["artifacts"] = json!([]);
            }
            shown
        });
        Ok(json!({
            "tasks": Value::from_iter(tasks),
            "nextPageToken": next.unwrap_or_default(),
            "pageSize": size,
            "totalSize": total,
        }))
    }

    async fn extended_card(&self) -> Result<Value, Error> {
        let Some(extended) = &self.offer().extended else {
            return Err(Code::UnsupportedOperation.because("This agent has no extended card."));
        };
        if self.visit.is_anonymous() {
            let words = "The extended card needs a key, sent as `Authorization: Bearer KEY`.";
            return Err(Code::Unauthenticated.because(words));
        }
        let card = Card::new(&self.hub, &self.role, &self.headers, Some(extended)).await?;
        Ok(card.finish(self.version == Version::Legacy))
    }
}

struct Feed {
    visit: Visit,
    ids: show::Ids,
    updates: Updates,
    closes_at: fn(&Status) -> bool,
}

impl Feed {
    async fn next(&mut self) -> Result<Streamed, Refusal> {
        let update = self.updates.next().await?;
        let is_last = show::status_in(&update).is_some_and(self.closes_at);
        let event = show::update(&self.visit, &self.ids, update).await?;
        Ok(Streamed { event, is_last })
    }
}
