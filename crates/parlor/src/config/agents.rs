//! `[agents.NAME]`.

use std::time::Duration;

use parlor_agents::Kind;
use parlor_board::{Budget, DailyCap, Policy};
use parlor_hub::{Role, Settings, Skill};

use super::keys::{Key, declare};
use super::kinds::KINDS;
use super::reader::Table;
use super::{Agent, Error, STATE_FOLDER, values};
use crate::serve::DOORS;

const MOMENT: Duration = Duration::from_millis(1);

/// Those that every kind takes.
pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// What runs its turns.
        kind: Choice("kind", KINDS.iter().map(|kind| kind.name).collect()) => Required,
        /// What it does, for its card and for agents that call it.
        description: Text,
        /// What it is good at, for its card. A name alone is short for a table.
        skills: TextsOrKeys(skill_keys()),
        /// How strangers reach it. With none it is private.
        doors: Choices("door", DOORS.iter().map(|door| door.name).collect()),
        /// Its doors take callers with no key, from anywhere.
        anonymous: Flag => false,
        /// Its callers may see its tool calls and children.
        show_work: Flag => false,
        /// The agents to which it may hand work.
        calls: Texts,
        /// Turns at once. By default 4 for `acp`, 8 for `command`, 32 for `llm`, 1,024 for `demo`
        /// and `human`, and the workers' slots for `worker`.
        concurrency: Whole(1..=10_000),
        /// Tasks that may await their first turn. By default 100,000, and only strangers are
        /// refused.
        queue: Whole(1..=u64::MAX),
        /// Turns in a row that may die before the task fails.
        attempts: Whole(1..=1_000_000) => 3,
        /// The longest that one turn may run. A turn that overruns spends an attempt.
        timeout: Span => "1h",
        /// A turn that reports nothing for this long shows as `silent`. It is not stopped.
        stall_after: Span => "5m",
        /// When a question that sets no time of its own expires. By default, never.
        question_timeout: Span,
        /// How long a repeated submit or answer gives the first outcome. `0s` turns that off.
        dedupe: Span => "7d",
        /// What a task of this agent and all its descendants may spend together.
        budget: Keys(budget_keys()),
        /// What it may spend in a day, in UTC.
        daily: Keys(daily_keys()),
        ..super::a2a::offer_keys(),
    }
}

pub(super) fn skill_keys() -> Vec<Key> {
    declare! {
        /// Such as `Proofreading`.
        name: Text => Required,
        /// What it is.
        description: Text,
        /// Words to find it by.
        tags: Texts,
        /// Requests that would use it.
        examples: Texts,
    }
}

fn budget_keys() -> Vec<Key> {
    declare! {
        /// Tasks in the tree, the root included.
        tasks: Whole(1..=u64::MAX) => 200,
        /// Levels below the root.
        depth: Whole(0..=1_000) => 8,
        /// Turns, except those lost to a restart of the hub or to parking.
        turns: Whole(1..=u64::MAX) => 500,
        /// Tokens that agents report as their usage.
        tokens: Whole(0..=u64::MAX),
        /// The cost that agents report, in your own currency.
        cost: Amount,
        /// Time since the root was sent, which leaves out waiting for people.
        time: Span,
    }
}

pub(super) fn daily_keys() -> Vec<Key> {
    declare! {
        /// Tasks started.
        tasks: Whole(0..=u64::MAX),
        /// Tokens used.
        tokens: Whole(0..=u64::MAX),
        /// Cost, in your own currency.
        cost: Amount,
    }
}

/// `top` is the whole file, for kinds that name other tables.
pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    top: &Table<'_>,
    agents: &[&str],
) -> Result<Agent, Error> {
    let given = table.text("kind")?;
    let spec = KINDS.iter().find(|kind| given.as_deref() == Some(kind.name));
    let spec = spec.ok_or_else(|| table.missing("kind", "\"command\""))?;
    let kind = (spec.read)(table, top)?;
    let role = role(name, spec.name.to_owned(), &kind, table)?;
    Ok(Agent { role, policy: policy(table, agents)?, kind })
}

fn role(name: &str, kind_name: String, kind: &Kind, table: &Table<'_>) -> Result<Role, Error> {
    let doors = table.texts("doors")?.unwrap_or_default();
    if parlor_mcp::OWN_TOOLS.contains(&name) && doors.iter().any(|door| door == parlor_mcp::NAME) {
        let message = format!("The MCP door has its own tool named `{name}`; rename the agent");
        return Err(table.error("doors", &message));
    }
    let doors = DOORS.iter().filter(|door| doors.iter().any(|listed| listed == door.name));
    let (description, media): (&str, &[&str]) = match kind {
        Kind::Demo { .. } => {
            ("Summarises a document, after asking how long the summary should be.", &["text/plain"])
        }
        _ => ("", &["text/plain", "application/json", "*/*"]),
    };
    let media: Vec<String> = media.iter().map(ToString::to_string).collect();
    let log = table.source.folder.join(STATE_FOLDER).join(parlor_agents::log_path(name));
    let mut settings = Settings::default();
    settings.insert(super::a2a::offer(table)?);
    Ok(Role {
        name: name.to_owned(),
        kind: kind_name,
        description: table.text("description")?.unwrap_or(description.to_owned()),
        skills: skills(table)?,
        accepts: media.clone(),
        produces: media,
        doors: doors.map(|door| (door.name.to_owned(), (door.path)(name))).collect(),
        anonymous: table.flag("anonymous")?.unwrap_or(false),
        show_work: table.flag("show_work")?.unwrap_or(false),
        settings,
        takes_workers: matches!(kind, Kind::Worker(_)),
        log: matches!(kind, Kind::Worker(Some(_))).then(|| log.display().to_string()),
    })
}

pub(super) fn skills(table: &Table<'_>) -> Result<Vec<Skill>, Error> {
    table.tables_or_texts("skills", skill, |name| Skill {
        name: name.to_owned(),
        ..Skill::default()
    })
}

fn skill(table: &Table<'_>) -> Result<Skill, Error> {
    Ok(Skill {
        name: table.text("name")?.ok_or_else(|| table.missing("name", "\"Proofreading\""))?,
        description: table.text("description")?.unwrap_or_default(),
        tags: table.texts("tags")?.unwrap_or_default(),
        examples: table.texts("examples")?.unwrap_or_default(),
    })
}

fn policy(table: &Table<'_>, agents: &[&str]) -> Result<Policy, Error> {
    let usual = Policy::default();
    Ok(Policy {
        attempts: table.number("attempts")?.map_or(usual.attempts, |attempts| attempts as u32),
        timeout: table.duration("timeout", MOMENT)?.unwrap_or(usual.timeout),
        stall_after: table.duration("stall_after", MOMENT)?.unwrap_or(usual.stall_after),
        question_timeout: table.duration("question_timeout", MOMENT)?,
        dedupe: table.duration("dedupe", Duration::ZERO)?.unwrap_or(usual.dedupe),
        concurrency: table.number("concurrency")?.map(|concurrency| concurrency as u32),
        queue: table.number("queue")?,
        calls: table
            .list("calls", |name| values::one_of("agent", name, agents))?
            .unwrap_or_default(),
        budget: budget(&table.table("budget")?)?,
        daily: daily(&table.table("daily")?)?,
    })
}

fn budget(table: &Table<'_>) -> Result<Budget, Error> {
    let usual = Budget::default();
    Ok(Budget {
        tasks: table.number("tasks")?.unwrap_or(usual.tasks),
        depth: table.number("depth")?.unwrap_or(usual.depth),
        turns: table.number("turns")?.unwrap_or(usual.turns),
        tokens: table.number("tokens")?,
        cost: table.cost("cost")?,
        time: table.duration("time", MOMENT)?,
    })
}

pub(super) fn daily(table: &Table<'_>) -> Result<DailyCap, Error> {
    Ok(DailyCap {
        tasks: table.number("tasks")?,
        tokens: table.number("tokens")?,
        cost: table.cost("cost")?,
    })
}
