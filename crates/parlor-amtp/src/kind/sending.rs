//! Delivering one mail. Each attempt is a saved step, and between attempts the task only waits.

use std::time::{Duration, Instant};

use parlor_hub::board::Work;
use parlor_hub::board::words::{count, span};
use parlor_hub::local::LocalTurn;
use parlor_wire::frames::Report;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Post;
use crate::error::QUESTION_CLOSED;
use crate::gateway::Failure;
use crate::mail::Mail;

const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(3_600);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Attempt {
    Over(Sent),
    Again { why: String, gap: Duration },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sent {
    Delivered,
    /// The gateway had the reply's payload at once.
    Replied(Value),
    Undeliverable(String),
}

pub(super) struct Sending<'a> {
    pub turn: &'a LocalTurn,
    pub mail: &'a Mail,
    /// Names its steps.
    pub key: &'a str,
    pub patience: Duration,
}

impl Sending<'_> {
    pub async fn run(&self) -> Result<Sent, Report> {
        let (mut number, mut waited) = (0, Duration::ZERO);
        loop {
            number += 1;
            let step = format!("{}-try-{number}", self.key);
            let (why, gap) = match self.turn.step(&step, self.attempt(&step, number)).await? {
                Attempt::Over(sent) => return Ok(sent),
                Attempt::Again { why, gap } => (why, gap.min(self.patience.saturating_sub(waited))),
            };
            if gap.is_zero() {
                let (tries, long) = (count(number.into(), "attempt"), span(self.patience));
                return Ok(Sent::Undeliverable(format!("{why}, after {tries} in {long}")));
            }
            waited += gap;
            let pause = format!("{}-pause-{number}", self.key);
            if !self.turn.frame.slept.contains(&pause) {
                let words = format!("{} to take its mail ({why})", self.mail.recipients[0].domain);
                self.turn.await_remote(&pause, &words, gap).await?;
            }
        }
    }

    async fn attempt(&self, step: &str, number: u32) -> Result<Attempt, Report> {
        let (began, to) = (Instant::now(), &self.mail.recipients[0]);
        let post = Post::of(&self.turn.hub);
        let deliver = async { post.gateway(&to.domain).await?.deliver(self.mail).await };
        let outcome = self.turn.stop.run_until_cancelled(deliver).await.ok_or(Report::Abandon)?;
        let output = outcome.as_ref().map_or_else(|failure| failure.why.as_str(), |_| "accepted");
        let work = Work {
            id: step.to_owned(),
            kind: "remote".to_owned(),
            name: to.to_string(),
            input: format!("message {}", self.mail.message_id.as_deref().unwrap_or_default()),
            output: Some(output.to_owned()),
            failed: outcome.is_err(),
            took_ms: began.elapsed().as_millis() as u64,
            ..Work::default()
        };
        self.turn.work(work).await;
        Ok(match outcome {
            Ok(reply) => Attempt::Over(reply.map_or(Sent::Delivered, Sent::Replied)),
            // Somebody over there answered first, and the work goes on.
            Err(failure) if failure.code == QUESTION_CLOSED => Attempt::Over(Sent::Delivered),
            Err(Failure { why, retry_after: None, .. }) => Attempt::Over(Sent::Undeliverable(why)),
            Err(Failure { why, retry_after: Some(least), .. }) => {
                let usual = FIRST_GAP.saturating_mul(2u32.saturating_pow(number - 1));
                let gap = usual.min(LONGEST_GAP).mul_f64(rand::random_range(0.75..1.25));
                Attempt::Again { why, gap: gap.max(least) }
            }
        })
    }
}
