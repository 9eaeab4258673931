//! One run: a task from where the client has it, until it ends or asks.

use parlor_hub::board::{Change, Chunk, Refusal, State, Status, TaskId};
use parlor_hub::{Backstage, Conversation, Visit, unsuccessful};
use serde_json::{Value, json};

use crate::VERSION;
use crate::artifacts::Artifacts;
use crate::input::Input;
use crate::intake::Intake;
use crate::interrupts::interrupt;
use crate::screen::{Owner, Screen};
use crate::work::Stage;

pub struct Run {
    pub visit: Visit,
    pub input: Input,
    pub screen: Screen,
    pub door_url: String,
}

/// How a run ends.
enum Ending {
    Finished(Value),
    Error { code: &'static str, message: String },
}

impl Run {
    pub async fn play(mut self, Intake { conversation, remarks }: Intake) {
        let mut started = self.frame("RUN_STARTED");
        started["protocolVersion"] = VERSION.into();
        if let Some(parent) = &self.input.parent_run_id {
            started["parentRunId"] = parent.as_str().into();
        }
        let task = conversation.as_ref().map(|it| json!({"task": it.view.task.to_string()}));
        if let Some(task) = &task {
            started["metadata"] = task.clone();
        }
        self.screen.send(None, started).await;
        let id = format!("{}-remark", self.input.run_id);
        self.screen.say(None, &id, &remarks.join("\n\n")).await;

        let ending = match conversation {
            Some(conversation) => self.follow(conversation).await,
            None => Ok(Ending::Finished(json!({"type": "success"}))),
        };
        self.screen.end_all().await;
        let event = match ending {
            Ok(Ending::Finished(outcome)) => {
                let mut finished = self.frame("RUN_FINISHED");
                if let Some(task) = task.filter(|_| outcome["type"] == "success") {
                    finished["result"] = task;
                }
                finished["outcome"] = outcome;
                finished
            }
            Ok(Ending::Error { code, message }) => error(code, &message),
            Err(refusal) => error(refusal.kind.as_str(), &refusal.message),
        };
        self.screen.send(None, event).await;
    }

    fn frame(&self, kind: &str) -> Value {
        json!({"type": kind, "threadId": self.input.thread_id, "runId": self.input.run_id})
    }

    async fn follow(&mut self, conversation: Conversation) -> Result<Ending, Refusal> {
        let Conversation { view, mut updates } = conversation;
        let task = view.task;
        let mut backstage = self.visit.backstage(task).await?;
        let mut stage = Stage::new(task);
        let mut artifacts = Artifacts::new(self.visit.clone(), task, &self.door_url);
        let drafts = view.transcript.artifacts.into_iter().map(|artifact| {
            let (name, parts) = (artifact.name, artifact.parts);
            Change::Artifact(Chunk { name, parts, append: false, last: false })
        });
        let mut present = drafts.chain([Change::Status(view.transcript.status)]);
        loop {
            let change = match present.next() {
                Some(change) => change,
                None => tokio::select! {
                    biased;
                    update = updates.next() => update?.change,
                    glimpse = backstage.next() => {
                        stage.show(&mut self.screen, glimpse?).await;
                        continue;
                    }
                },
            };
            if !matches!(&change, Change::Artifact(chunk) if chunk.append) {
                self.catch_up(&mut backstage, &mut stage).await?;
            }
            match change {
                Change::Artifact(chunk) => artifacts.show(&mut self.screen, chunk).await?,
                Change::Status(Status::Working(Some(text))) => {
                    progress(&self.screen, None, task, &text).await;
                }
                Change::Status(Status::Asking(_)) => {
                    if let Some(interrupts) = self.ask(task).await? {
                        stage.suspend(&self.screen).await;
                        let outcome = json!({"type": "interrupt", "interrupts": interrupts});
                        return Ok(Ending::Finished(outcome));
                    }
                }
                Change::Status(Status::Ended { state, message }) => {
                    stage.close(&mut self.screen).await;
                    return Ok(self.conclude(task, state, message).await);
                }
                Change::Status(_) => {}
            }
        }
    }

    async fn catch_up(
        &mut self,
        backstage: &mut Backstage,
        stage: &mut Stage,
    ) -> Result<(), Refusal> {
        backstage.mark().await?;
        while let Some(glimpse) = backstage.next_marked().await? {
            stage.show(&mut self.screen, glimpse).await;
        }
        Ok(())
    }

    /// None if somebody else has answered already.
    async fn ask(&mut self, task: TaskId) -> Result<Option<Vec<Value>>, Refusal> {
        let open = self.visit.open_questions(task).await?;
        self.screen.end_all().await;
        for asked in &open {
            self.screen.say(None, &asked.id.to_string(), &asked.prompt.text).await;
        }
        Ok((!open.is_empty()).then(|| open.iter().map(interrupt).collect()))
    }

    async fn conclude(&mut self, task: TaskId, state: State, message: Option<String>) -> Ending {
        self.screen.end_all().await;
        match state {
            State::Completed => {
                self.screen.say(None, &format!("{task}-end"), &message.unwrap_or_default()).await;
                Ending::Finished(json!({"type": "success"}))
            }
            State::Canceled => Ending::Finished(json!({"type": "cancelled"})),
            _ => {
                let message = message.unwrap_or_else(|| ending_words(state));
                Ending::Error { code: state.as_str(), message }
            }
        }
    }
}

pub async fn progress(screen: &Screen, owner: Owner, task: TaskId, text: &str) {
    screen.activity(owner, &format!("{task}-progress"), "progress", json!({"text": text})).await;
}

pub fn ending_words(state: State) -> String {
    format!("The task {}.", unsuccessful(state).map_or("completed", |(_, words)| words))
}

pub fn error(code: &str, message: &str) -> Value {
    json!({"type": "RUN_ERROR", "code": code, "message": message})
}
