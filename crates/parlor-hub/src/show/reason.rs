//! Why a task is not advancing, in words that continue its name.

use std::collections::BTreeMap;
use std::sync::Arc;

use parlor_board::words::{count, headline, span};
use parlor_board::{AgentState, Key, Reason, Refusal, Serving, Task, Timestamp};

use crate::{Fleet, Hub, time};

/// How some agents stand at one moment, which their ready tasks' reasons depend on.
pub(crate) struct Standings {
    pub fleet: Arc<Fleet>,
    pub now: Timestamp,
    pub agents: BTreeMap<String, Standing>,
}

pub(crate) struct Standing {
    pub state: AgentState,
    pub runners: Vec<Serving>,
}

impl Standing {
    pub fn slots(&self) -> u64 {
        self.runners.iter().map(|runner| u64::from(runner.slots)).sum()
    }

    pub fn reason(&self) -> Reason {
        Reason::of_agent(&self.state, !self.runners.is_empty())
    }
}

impl Hub {
    pub(crate) async fn standings(&self, agents: Vec<String>) -> Result<Standings, Refusal> {
        let fleet = self.fleet();
        let states = self.records::<AgentState>(agents.iter().cloned().map(Key::Agent)).await?;
        let serving = if agents.is_empty() { Vec::new() } else { self.serving().await? };
        let standing = |(agent, state): (String, Option<AgentState>)| {
            let runners = serving.iter().filter(|runner| runner.agent == agent).cloned().collect();
            let standing = match fleet.roles.contains_key(&agent) {
                true => Standing { state: state.unwrap_or_default(), runners },
                false => Standing { state: AgentState::default(), runners: Vec::new() },
            };
            (agent, standing)
        };
        let agents = agents.into_iter().zip(states).map(standing).collect();
        Ok(Standings { fleet, now: time::now(), agents })
    }

    pub(crate) async fn standings_for(&self, tasks: &[Task]) -> Result<Standings, Refusal> {
        let ready = tasks.iter().filter(|task| task.queue.ready_since.is_some());
        let mut agents: Vec<String> = ready.map(|task| task.agent.clone()).collect();
        agents.sort_unstable();
        agents.dedup();
        self.standings(agents).await
    }
}

impl Standings {
    pub fn reason(&self, task: &Task) -> Option<(Reason, String)> {
        match task.own_reason() {
            Some(reason) => Some((reason, self.own_words(task, reason))),
            None => {
                let standing = task.queue.ready_since.and(self.agents.get(&task.agent))?;
                Some((standing.reason(), self.agent_words(&task.agent, standing)))
            }
        }
    }

    fn own_words(&self, task: &Task, reason: Reason) -> String {
        let waits = &task.waits;
        let until = |time: Option<Timestamp>| span(time.unwrap_or(self.now).since(self.now));
        match reason {
            Reason::Question => match waits.questions.len() {
                1 => "waits for an answer".to_owned(),
                several => format!("waits for {several} answers"),
            },
            Reason::Children if waits.children == 1 => "waits for a child".to_owned(),
            Reason::Children => format!("waits for {} children", waits.children),
            Reason::Dependency => {
                format!("comes after {}", count(waits.dependencies.len() as u64, "unfinished task"))
            }
            Reason::Hold => format!("waits for the hold `{}`", waits.holds.join("`, `")),
            Reason::Timer => format!("sleeps for another {}", until(waits.until)),
            Reason::Remote => {
                format!("waits for {}", waits.remote.as_ref().map_or("", |remote| &remote.words))
            }
            Reason::Backoff => {
                let why =
                    task.attempts.last_fault.as_ref().map(|fault| headline(&fault.message, 200));
                format!(
                    "tries again in {}, after this: {}",
                    until(task.queue.backoff_until),
                    why.unwrap_or_default()
                )
            }
            Reason::Paused => match &task.queue.pause {
                Some(pause) => {
                    format!("was paused by {} {} ago", pause.by, span(self.now.since(pause.at)))
                }
                None => "is held back by a paused ancestor".to_owned(),
            },
            Reason::Silent => {
                let quiet =
                    span(self.now.since(task.turn().map_or(self.now, |turn| turn.advanced_at)));
                format!("is alive, but has reported no progress for {quiet}")
            }
            _ => "waits for its turn in its thread".to_owned(),
        }
    }

    fn agent_words(&self, agent: &str, standing: &Standing) -> String {
        let (state, limit) = (&standing.state, self.fleet.rules.policy(agent).concurrency);
        if let Some(pause) = &state.pause {
            format!(
                "waits because {} paused {agent} {} ago",
                pause.by,
                span(self.now.since(pause.at))
            )
        } else if let Some(parked) = &state.parked {
            format!(
                "is parked, because {agent}'s turns keep dying: {}",
                headline(&parked.fault.message, 200)
            )
        } else if !self.fleet.roles.contains_key(agent) {
            format!("has no worker, because {agent} is no longer in the configuration")
        } else if standing.runners.is_empty() {
            "has no worker connected".to_owned()
        } else {
            let slots = standing.slots().min(limit.map_or(u64::MAX, u64::from));
            format!("waits for a free slot, of which {agent} has {slots}")
        }
    }
}
