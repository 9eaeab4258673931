//! One prompt, from its sending to the harness's stop.

use std::time::Duration;

use agent_client_protocol_schema::v1::{
    CancelNotification, ContentBlock, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, SessionNotification, SessionUpdate, StopReason,
};
use parlor_hub::ScriptTurn;
use parlor_hub::local::{LocalTurn, retry};
use parlor_mcp::rpc::Message;
use parlor_wire::Usage;
use parlor_wire::frames::Report;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::link::{Link, Trouble, read};
use super::permits::Permits;
use super::session::{Session, Told};
use super::updates::Updates;

const PROMPT: &str = "session/prompt";
const PERMISSION: &str = "session/request_permission";
/// How long a harness has to wind up a cancelled prompt.
const WINDING_UP: Duration = Duration::from_secs(5);

pub(super) struct Exchange<'a> {
    pub link: Link,
    pub turn: &'a LocalTurn,
    /// The turn as the board's tools hold it.
    pub script: &'a ScriptTurn,
    pub session: Session,
    pub permits: Permits<'a>,
    pub updates: Updates<'a>,
}

/// How far the prompt has come.
struct Prompted {
    id: Value,
    /// Until the harness shows that it has taken the prompt in.
    unconfirmed: Option<Told>,
    /// A request for permission that has had no reply.
    request: Option<Value>,
    is_answered: bool,
}

impl Exchange<'_> {
    pub async fn run(
        mut self,
        prompt: Vec<ContentBlock>,
        told: Told,
    ) -> Result<(StopReason, Option<String>), Trouble> {
        let id = self.link.request(PROMPT, PromptRequest::new(self.session.id(), prompt)).await?;
        let mut prompted =
            Prompted { id, unconfirmed: Some(told), request: None, is_answered: false };
        let outcome = self.listen(&mut prompted).await;
        if matches!(outcome, Err(Trouble::Ending(_))) && !prompted.is_answered {
            // Whatever happens now, the turn's ending stands.
            let _ = timeout(WINDING_UP, self.wind_up(&mut prompted)).await;
        }
        let reply = self.updates.finish().await;
        match outcome? {
            _ if self.script.must_wait() => Err(Report::Suspend.into()),
            StopReason::EndTurn if reply.is_none() && !self.updates.has_called => {
                let words = "the harness stopped with nothing said or done; see the task's log";
                Err(retry("harness_empty", words).into())
            }
            reason => Ok((reason, reply)),
        }
    }

    async fn listen(&mut self, prompted: &mut Prompted) -> Result<StopReason, Trouble> {
        loop {
            let message = self.turn.stop.run_until_cancelled(self.link.next()).await;
            match message.ok_or(Report::Abandon)?? {
                Message::Request { id, method, params } if method == PERMISSION => {
                    prompted.request = Some(id);
                    self.confirm(prompted).await?;
                    let outcome = self.permit(read("a request for permission", params)?).await?;
                    self.reply(prompted, outcome).await?;
                }
                message => {
                    if let Some(reason) = self.hear(prompted, message).await? {
                        return Ok(reason);
                    }
                }
            }
            // A model that has been told to stop may not.
            if self.script.must_wait() && !self.updates.is_calling() {
                return Err(Report::Suspend.into());
            }
        }
    }

    async fn wind_up(&mut self, prompted: &mut Prompted) -> Result<(), Trouble> {
        let cancel = json!(CancelNotification::new(self.session.id()));
        self.link.send(Message::notification("session/cancel", cancel)).await?;
        while !prompted.is_answered {
            self.reply(prompted, RequestPermissionOutcome::Cancelled).await?;
            match self.link.next().await? {
                Message::Request { id, method, .. } if method == PERMISSION => {
                    prompted.request = Some(id);
                }
                message => drop(self.hear(prompted, message).await),
            }
        }
        Ok(())
    }

    /// Takes any message but a request for permission.
    async fn hear(
        &mut self,
        prompted: &mut Prompted,
        message: Message,
    ) -> Result<Option<StopReason>, Trouble> {
        match message {
            Message::Response { id, outcome } if id == prompted.id => {
                prompted.is_answered = true;
                let response = outcome.map_err(|error| Trouble::Refused(PROMPT, error))?;
                let response: PromptResponse = read("a prompt's result", response)?;
                self.spend(response.usage.map_or(0, |usage| usage.total_tokens), 0.0).await?;
                return Ok(Some(response.stop_reason));
            }
            Message::Request { id, method, .. } => self.link.decline(id, &method).await?,
            Message::Notification { method, params } if method == "session/update" => {
                // One of a kind that came after this release does not parse.
                match serde_json::from_value::<SessionNotification>(params) {
                    Ok(news) if news.session_id == self.session.id() => {
                        self.update(prompted, news.update).await?;
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(None)
    }

    async fn update(
        &mut self,
        prompted: &mut Prompted,
        update: SessionUpdate,
    ) -> Result<(), Trouble> {
        match &update {
            SessionUpdate::AgentMessageChunk(_) | SessionUpdate::ToolCall(_) => {
                self.confirm(prompted).await?;
            }
            SessionUpdate::UsageUpdate(usage) if prompted.unconfirmed.is_none() => {
                if let Some(cost) = usage.cost.as_ref().filter(|cost| cost.amount > 0.0) {
                    let cost = self.session.spent(cost.amount).await?;
                    self.spend(0, cost).await?;
                }
            }
            _ => {}
        }
        self.updates.take(update).await
    }

    async fn confirm(&self, prompted: &mut Prompted) -> Result<(), Report> {
        match prompted.unconfirmed.take() {
            Some(told) => self.session.remember(self.turn, told).await,
            None => Ok(()),
        }
    }

    async fn spend(&self, tokens: u64, cost: f64) -> Result<(), Report> {
        if tokens > 0 || cost > 0.0 {
            self.turn.request(Report::Usage(Usage::new(tokens, cost))).await?;
        }
        Ok(())
    }

    async fn permit(
        &mut self,
        request: RequestPermissionRequest,
    ) -> Result<RequestPermissionOutcome, Report> {
        // The task may be waiting for the very hold that covers this call.
        if self.script.must_wait() {
            return Err(Report::Suspend);
        }
        // Never "always", which would let later calls past unseen.
        let wanted = match self.permits.decide(&self.updates.whole(request.tool_call)).await? {
            true => PermissionOptionKind::AllowOnce,
            false => PermissionOptionKind::RejectOnce,
        };
        let option = request.options.into_iter().find(|option| option.kind == wanted);
        Ok(option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        }))
    }

    async fn reply(
        &self,
        prompted: &mut Prompted,
        outcome: RequestPermissionOutcome,
    ) -> Result<(), Trouble> {
        let Some(id) = prompted.request.take() else { return Ok(()) };
        let outcome = Ok(json!(RequestPermissionResponse::new(outcome)));
        self.link.send(Message::Response { id, outcome }).await
    }
}
