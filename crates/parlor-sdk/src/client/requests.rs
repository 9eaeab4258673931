//! Requests that have options.

use std::time::Duration;

use parlor_wire::{RetryOptions, Submit, Task};
use serde_json::Value;

use crate::{Boxed, Client, Error, Message};

/// A task that is about to be sent. See [`Client::send`].
#[derive(Debug)]
#[must_use = "nothing is sent until this is awaited"]
pub struct Submission {
    client: Client,
    request: Message,
    submit: Submit,
}

impl Submission {
    pub(super) fn new(client: Client, agent: &str, request: Message) -> Self {
        Self { client, request, submit: Submit { agent: agent.into(), ..Submit::default() } }
    }

    /// Adds an entry to the metadata that the agent sees.
    pub fn metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.submit.metadata.insert(name.into(), value.into());
        self
    }

    /// Continues a thread, given its id or a name of your own for it.
    pub fn thread(mut self, thread: impl Into<String>) -> Self {
        self.submit.thread = Some(thread.into());
        self
    }

    /// Adds a task that must complete first.
    pub fn after(mut self, task: impl Into<String>) -> Self {
        self.submit.after.push(task.into());
        self
    }

    /// Higher goes first. It is 0 by default.
    pub fn priority(mut self, priority: i32) -> Self {
        self.submit.priority = priority;
        self
    }

    /// Fails the task if it has not ended this long from now.
    pub fn deadline(mut self, from_now: Duration) -> Self {
        self.submit.deadline = Some(format!("{}ms", from_now.as_millis()));
        self
    }

    /// Sending the same key and content again gives the first task.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.submit.key = Some(key.into());
        self
    }
}

impl IntoFuture for Submission {
    type Output = Result<Task, Error>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let parts = self.request.into_parts(&self.client).await?;
            self.client.submit(Submit { parts, ..self.submit }).await
        })
    }
}

/// A retry that is about to be made. By default it keeps saved steps, answers and completed calls.
#[derive(Debug)]
#[must_use = "nothing is retried until this is awaited"]
pub struct Retry {
    client: Client,
    task: String,
    options: RetryOptions,
}

impl Retry {
    pub(super) fn new(client: Client, task: &str) -> Self {
        Self { client, task: task.into(), options: RetryOptions::default() }
    }

    /// Keeps nothing.
    pub fn fresh(mut self) -> Self {
        self.options.fresh = true;
        self
    }

    /// Keeps only what came before this step.
    pub fn from_step(mut self, key: impl Into<String>) -> Self {
        self.options.from_step = Some(key.into());
        self
    }
}

impl IntoFuture for Retry {
    type Output = Result<Task, Error>;
    type IntoFuture = Boxed<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.client.retry_with(&self.task, &self.options).await })
    }
}
