//! `agents`.

use parlor_sdk::Client;
use parlor_wire::Agent;

use crate::args::Format;
use crate::exit::{Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Table, Tone, note, print_json};

pub async fn agents(format: Format) -> Outcome {
    let agents = Client::new()?.agents().await?;
    if format.json {
        print_json(&agents)?;
    } else if agents.is_empty() {
        let advice = "There are no agents. Add an [agents.NAME] table to parlor.toml, and run:";
        note(|page| page.say(advice).command("parlor reload"));
    } else {
        let mut page = Page::new(Out);
        page.table(agent_table(&agents));
        doors(&mut page, &agents);
        for table in [worker_table(&agents), schedule_table(&agents)] {
            if !table.is_empty() {
                page.blank().table(table);
            }
        }
        page.print()?;
    }
    Ok(Status::DONE)
}

fn agent_table(agents: &[Agent]) -> Table {
    let columns = [
        Whole("AGENT"),
        Whole("KIND"),
        Whole("STATUS"),
        Whole("QUEUED"),
        Whole("RUNNING"),
        Whole("WAITING"),
        Cut("DESCRIPTION"),
        Cut("CALLS"),
    ];
    let tally =
        |count: u64| if count == 0 { Tone::Faint } else { Tone::Plain }.of(count.to_string());
    let row = |agent: &Agent| {
        [
            Tone::Strong.of(&agent.name),
            (&agent.kind).into(),
            if agent.status == "ready" { Tone::Good } else { Tone::Alert }.of(&agent.status),
            tally(agent.queued),
            tally(agent.running),
            tally(agent.waiting),
            (&agent.description).into(),
            agent.calls.join(",").into(),
        ]
    };
    Table::new(columns, agents.iter().map(row))
}

/// Not a table, since a URL that is cut short is of no use.
fn doors(page: &mut Page, agents: &[Agent]) {
    let doors = agents.iter().flat_map(|agent| agent.doors.iter().map(move |door| (agent, door)));
    let doors: Vec<_> = doors.collect();
    let Some(widest) = doors.iter().map(|(agent, _)| agent.name.len().max(5) + 2).max() else {
        return;
    };
    page.blank().row(Tone::Faint.of(format!("{:widest$}{:8}URL", "AGENT", "DOOR")));
    for (agent, door) in doors {
        page.row(format!("{:widest$}{:8}{}", agent.name, door.name, door.url).into());
    }
}

fn worker_table(agents: &[Agent]) -> Table {
    let rows = agents.iter().flat_map(|agent| {
        agent.workers.iter().map(|worker| {
            let version = worker.version.clone().unwrap_or_default();
            let busy = format!("{}/{}", worker.busy, worker.slots);
            [&agent.name, &worker.name, &version, &busy].map(Line::from)
        })
    });
    Table::new([Whole("AGENT"), Cut("WORKER"), Cut("VERSION"), Whole("BUSY")], rows)
}

fn schedule_table(agents: &[Agent]) -> Table {
    let rows = agents.iter().flat_map(|agent| {
        agent.schedules.iter().map(|schedule| {
            let next = schedule.next_at.as_deref().map(|time| Out.when(time)).unwrap_or_default();
            let last = Out.id(schedule.last_task.as_deref().unwrap_or_default());
            let skipped = schedule.skipped.clone().unwrap_or_default();
            [&agent.name, &schedule.name, &schedule.cron, &next, &last, &skipped].map(Line::from)
        })
    });
    let columns = [
        Whole("AGENT"),
        Whole("SCHEDULE"),
        Whole("CRON"),
        Whole("NEXT"),
        Whole("LAST"),
        Cut("SKIPPED"),
    ];
    Table::new(columns, rows)
}
