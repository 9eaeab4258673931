//! `audit` and `erase`.

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::{AuditEntry, AuditFilter, Erased};

use super::lists::{PAGE, SCREENFUL};
use crate::args::keeping::{Audit, Erase};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Table, Tone, note, print_json};

pub async fn audit(Audit { actor, action, task, since, limit, format }: Audit) -> Outcome {
    let client = Client::new()?;
    let by_default = if Out.is_terminal() && !format.json { SCREENFUL } else { usize::MAX };
    let limit = limit.map_or(by_default, |limit| limit as usize);
    let mut filter = AuditFilter { actor, action, task, since, ..AuditFilter::default() };
    let mut entries = Vec::new();
    while entries.len() < limit {
        filter.limit = Some((limit - entries.len()).min(PAGE) as u32);
        let page = client.audit(&filter).await.map_err(Failure::blame_input)?;
        entries.extend(page.entries);
        filter.cursor = page.next;
        if filter.cursor.is_none() {
            break;
        }
    }

    if format.json {
        print_json(&entries)?;
    } else if entries.is_empty() {
        note(|page| page.say("The audit trail has nothing that fits."));
    } else {
        Page::new(Out).table(table(&entries)).print()?;
        if filter.cursor.is_some() {
            let more = format!("These are the newest {}. Raise --limit for more.", entries.len());
            note(|page| page.say(Tone::Faint.of(more)));
        }
    }
    Ok(Status::DONE)
}

fn table(entries: &[AuditEntry]) -> Table {
    let columns = [
        Whole("WHEN"),
        Cut("WHO"),
        Whole("VIA"),
        Whole("ACTION"),
        Whole("AGENT"),
        Whole("TASK"),
        Cut("SUBJECT"),
    ];
    let cell = |text: &Option<String>| Line::from(text.as_deref().unwrap_or_default());
    let row = |entry: &AuditEntry| {
        [
            Out.when(&entry.at).into(),
            (&entry.actor.name).into(),
            cell(&entry.actor.via),
            Tone::Strong.of(&entry.action),
            cell(&entry.agent),
            cell(&entry.task.as_ref().map(|id| Out.id(id))),
            cell(&entry.subject),
        ]
    };
    Table::new(columns, entries.iter().map(row))
}

pub async fn erase(Erase { thread, caller, dry_run, format }: Erase) -> Outcome {
    let erased = Client::new()?.erase(&parlor_wire::Erase { thread, caller, dry_run }).await?;
    if format.json {
        print_json(&erased)?;
        return Ok(Status::DONE);
    }
    let Erased { threads, tasks, canceled, files } = erased;
    let mut words = format!("{} with {}", count(threads, "thread"), count(tasks, "task"));
    if canceled > 0 {
        words += &format!(" ({canceled} still at work)");
    }
    let line = match (threads, dry_run) {
        (0, _) => "That caller has no threads. `parlor audit` shows callers' names.".to_owned(),
        (_, true) => format!("Would erase {words}."),
        (_, false) => format!("Erased {words}, and {}.", count(files, "stored file")),
    };
    Page::new(Out).say(line).print()?;
    Ok(Status::DONE)
}
