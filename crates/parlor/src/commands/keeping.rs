//! `audit` and `erase`.

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::{AuditEntry, AuditFilter, Erased};

use super::paging::Newest;
use crate::args::{Audit, Erase};
use crate::exit::{Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Table, Tone, note, print_json};

pub async fn audit(Audit { actor, action, task, since, limit, format }: Audit) -> Outcome {
    let client = Client::new()?;
    let action = action.map(|action| action.to_lowercase());
    let filter = AuditFilter { actor, action, task, since, ..AuditFilter::default() };
    let page = async |size: u32, cursor: Option<String>| {
        let filter = AuditFilter { limit: Some(size), cursor, ..filter.clone() };
        client.audit(&filter).await.map(|page| (page.entries, page.next))
    };
    let newest = Newest::fetch(limit, format, page).await?;
    let entries = &newest.rows;

    if format.json {
        print_json(entries)?;
    } else if entries.is_empty() {
        note(|page| page.say("The audit trail has nothing that fits."));
    } else {
        Page::new(Out).table(table(entries)).print()?;
        newest.mention_the_rest();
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
