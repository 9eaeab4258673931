//! `board`.

use parlor_sdk::Client;
use parlor_wire::Task;

use super::paging::Newest;
use crate::args::{Filter, Format};
use crate::exit::{Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::Out;
use crate::ui::{Page, Table, Tone, note, print_json, words};

impl From<Filter> for parlor_wire::Filter {
    fn from(Filter { agent, state, reason, since }: Filter) -> Self {
        let joined = |list: Vec<String>| (!list.is_empty()).then(|| list.join(","));
        Self { agent, state: joined(state), reason: joined(reason), since, ..Self::default() }
    }
}

pub async fn board(filter: Filter, limit: Option<u32>, format: Format) -> Outcome {
    let client = Client::new()?;
    let is_filtered = filter != Filter::default();
    let filter = parlor_wire::Filter::from(filter);
    let page = async |size: u32, cursor: Option<String>| {
        let filter = parlor_wire::Filter { limit: Some(size), cursor, ..filter.clone() };
        client.list(&filter).await.map(|page| (page.tasks, page.next))
    };
    let newest = Newest::fetch(limit, format, page).await?;
    let tasks = &newest.rows;

    if format.json {
        print_json(tasks)?;
    } else if !tasks.is_empty() {
        Page::new(Out).table(task_table(tasks)).print()?;
        newest.mention_the_rest();
    } else if is_filtered {
        note(|page| page.say("No task fits that filter."));
    } else {
        let agents = client.agents().await?;
        let agent = agents.first().map_or("AGENT", |agent| &agent.name);
        let command = format!("parlor send {agent} \"Some text\"");
        note(|page| page.say("The board is empty. To start a task:").command(&command));
    }
    Ok(Status::DONE)
}

pub fn task_table(tasks: &[Task]) -> Table {
    let columns = [
        Whole("ID"),
        Whole("AGENT"),
        Whole("STATE"),
        Whole("REASON"),
        Whole("CREATED"),
        Cut("REQUEST"),
        Cut("LATEST"),
    ];
    let row = |task: &Task| {
        [
            Tone::Strong.of(Out.id(&task.id)),
            (&task.agent).into(),
            words::state(task.state),
            task.reason.as_ref().map_or("", |reason| &reason.kind).into(),
            Out.when(&task.created_at).into(),
            (&task.title).into(),
            Tone::Faint.of(latest(task)),
        ]
    };
    Table::new(columns, tasks.iter().map(row))
}

/// The most telling thing that is known of a task.
pub fn latest(task: &Task) -> String {
    let stall = task.reason.as_ref().map(|reason| &reason.text);
    let fault = task.error.as_ref().map(|fault| &fault.message);
    let known = if task.state.has_ended() {
        fault.or(task.message.as_ref())
    } else {
        stall.or(task.progress.as_ref())
    };
    parlor_board::words::headline(known.map_or("", String::as_str), 200)
}
