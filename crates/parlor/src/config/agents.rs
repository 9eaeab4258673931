//! `[agents.NAME]`.

use std::time::Duration;

use parlor_agents::Kind;
use parlor_board::{Budget, DailyCap, Policy};
use parlor_hub::{Role, Settings, Skill};

use super::kinds::KINDS;
use super::reader::Table;
use super::{Agent, Error, STATE_FOLDER, values};
use crate::serve::DOORS;

const COMMON: &[&str] = &[
    "kind",
    "description",
    "skills",
    "doors",
    "versions",
    "card",
    "anonymous",
    "show_work",
    "calls",
    "concurrency",
    "queue",
    "attempts",
    "timeout",
    "stall_after",
    "question_timeout",
    "dedupe",
    "budget",
    "daily",
];
const MOMENT: Duration = Duration::from_millis(1);

/// `top` is the whole file, for kinds that name other tables.
pub(super) fn read(
    name: &str,
    table: &Table<'_>,
    top: &Table<'_>,
    agents: &[&str],
) -> Result<Agent, Error> {
    let names: Vec<&str> = KINDS.iter().map(|kind| kind.name).collect();
    let given = table.parsed("kind", |kind| values::one_of("kind", kind, &names))?;
    let spec = KINDS.iter().find(|kind| given.as_deref() == Some(kind.name));
    let possible = KINDS.iter().filter(|kind| spec.is_none_or(|spec| spec.name == kind.name));
    let own_keys = possible.flat_map(|kind| kind.keys.iter().copied().flatten());
    table.only(&COMMON.iter().chain(own_keys).copied().collect::<Vec<_>>())?;
    let spec = spec.ok_or_else(|| table.missing("kind", "\"command\""))?;
    let kind = (spec.read)(table, top)?;
    let role = role(name, spec.name.to_owned(), &kind, table)?;
    Ok(Agent { role, policy: policy(table, agents)?, kind })
}

fn role(name: &str, kind_name: String, kind: &Kind, table: &Table<'_>) -> Result<Role, Error> {
    let door_names: Vec<&str> = DOORS.iter().map(|door| door.name).collect();
    let doors =
        table.list("doors", |door| values::one_of("door", door, &door_names))?.unwrap_or_default();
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
    table.only(&["name", "description", "tags", "examples"])?;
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
        attempts: table
            .number("attempts", 1..=1_000_000)?
            .map_or(usual.attempts, |attempts| attempts as u32),
        timeout: table.duration("timeout", MOMENT)?.unwrap_or(usual.timeout),
        stall_after: table.duration("stall_after", MOMENT)?.unwrap_or(usual.stall_after),
        question_timeout: table.duration("question_timeout", MOMENT)?,
        dedupe: table.duration("dedupe", Duration::ZERO)?.unwrap_or(usual.dedupe),
        concurrency: table.number("concurrency", 1..=10_000)?.map(|concurrency| concurrency as u32),
        queue: table.number("queue", 1..=u64::MAX)?,
        calls: table
            .list("calls", |name| values::one_of("agent", name, agents))?
            .unwrap_or_default(),
        budget: budget(&table.table("budget")?)?,
        daily: daily(&table.table("daily")?)?,
    })
}

fn budget(table: &Table<'_>) -> Result<Budget, Error> {
    table.only(&["tasks", "depth", "turns", "tokens", "cost", "time"])?;
    let usual = Budget::default();
    Ok(Budget {
        tasks: table.number("tasks", 1..=u64::MAX)?.unwrap_or(usual.tasks),
        depth: table.number("depth", 0..=1_000)?.unwrap_or(usual.depth),
        turns: table.number("turns", 1..=u64::MAX)?.unwrap_or(usual.turns),
        tokens: table.number("tokens", 0..=u64::MAX)?,
        cost: table.cost("cost")?,
        time: table.duration("time", MOMENT)?,
    })
}

pub(super) fn daily(table: &Table<'_>) -> Result<DailyCap, Error> {
    table.only(&["tasks", "tokens", "cost"])?;
    Ok(DailyCap {
        tasks: table.number("tasks", 0..=u64::MAX)?,
        tokens: table.number("tokens", 0..=u64::MAX)?,
        cost: table.cost("cost")?,
    })
}
