//! A turn in the hub, as the board's tools see one.

use std::io;
use std::path::Path;

use async_trait::async_trait;
use futures_util::FutureExt;
use parlor_desk::{Error, Journal, Line, Shelf, Story};
use parlor_hub::ScriptTurn;
use parlor_hub::local::LocalTurn;
use parlor_wire::Part;
use parlor_wire::frames::{Reply, Report};

use crate::command::write_part;
use crate::give_up;

pub(super) struct Board<'a>(pub &'a LocalTurn);

impl Board<'_> {
    /// What has come of the things that earlier turns did. Ends the turn if there is more to wait for.
    pub async fn story(&self, shelf: &Shelf) -> Result<Story, Report> {
        let journal = Journal::read(&self.0.frame.steps);
        Story::gather(&journal, self, shelf).await.map_err(ending)?.ok_or(Report::Suspend)
    }

    /// Completing would cancel live children, so a harness that stops before they do is made to
    /// wait, and the questions that it left are passed on.
    pub async fn await_hand_offs(&self, shelf: &Shelf) -> Result<(), Report> {
        let reader = ScriptTurn::new(self.0.id, || async { Ok(()) }.boxed());
        let step = |key| async {
            let step = self.0.hub.script_step(&reader, key).await;
            step.map_err(|refusal| parlor_hub::wire_error(&refusal).into())
        };
        let mut journal = Journal::fetch(step).await.map_err(ending)?;
        if journal.await_the_rest(self).await.map_err(ending)? {
            return Err(Report::Suspend);
        }
        let story = Story::gather(&journal, self, shelf).await.map_err(ending)?;
        let questions = story.ok_or(Report::Suspend)?.questions;
        for question in &questions {
            self.0.request(Report::Pass { question: question.id.clone() }).await?;
        }
        if questions.is_empty() { Ok(()) } else { Err(Report::Suspend) }
    }
}

fn ending(error: Error) -> Report {
    match error {
        Error::Refused(why) => give_up("refused", why),
        Error::Over | Error::Unavailable(_) => Report::Abandon,
    }
}

#[async_trait]
impl Line for Board<'_> {
    async fn report(&self, report: Report) -> Result<Reply, Error> {
        match self.0.hub.report(self.0.id, None, report).await.await {
            Reply::Refused { error } => Err(error.into()),
            reply => Ok(reply),
        }
    }

    async fn save(&self, part: &Part, path: &Path) -> io::Result<()> {
        write_part(&self.0.hub, path, part).await
    }
}
