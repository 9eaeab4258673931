//! `board`, `inbox` and `agents`.

use parlor_sdk::Client;
use parlor_wire::{Agent, Question, Task};

use super::question;
use crate::args::{Filter, Format};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::Out;
use crate::ui::{Line, Page, Table, Tone, note, print_json, words};

/// How many tasks a terminal is shown unless it asks for more.
pub const SCREENFUL: usize = 30;
/// The most that the hub lists at once.
pub const PAGE: usize = 1_000;

impl From<Filter> for parlor_wire::Filter {
    fn from(Filter { agent, state, reason, since }: Filter) -> Self {
        let joined = |list: Vec<String>| (!list.is_empty()).then(|| list.join(","));
        Self { agent, state: joined(state), reason: joined(reason), since, ..Self::default() }
    }
}

pub async fn board(filter: Filter, limit: Option<u32>, format: Format) -> Outcome {
    let client = Client::new()?;
    let is_filtered = filter != Filter::default();
    let by_default = if Out.is_terminal() && !format.json { SCREENFUL } else { usize::MAX };
    let limit = limit.map_or(by_default, |limit| limit as usize);
    let (mut filter, mut tasks) = (parlor_wire::Filter::from(filter), Vec::new());
    while tasks.len() < limit {
        filter.limit = Some((limit - tasks.len()).min(PAGE) as u32);
        let page = client.list(&filter).await.map_err(Failure::blame_input)?;
        tasks.extend(page.tasks);
        filter.cursor = page.next;
        if filter.cursor.is_none() {
            break;
        }
    }

    if format.json {
        print_json(&tasks)?;
    } else if !tasks.is_empty() {
        Page::new(Out).table(task_table(&tasks)).print()?;
        if filter.cursor.is_some() {
            let more = format!("These are the newest {}. Raise --limit for more.", tasks.len());
            note(|page| page.say(Tone::Faint.of(more)));
        }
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

pub async fn inbox(format: Format) -> Outcome {
    let questions = Client::new()?.inbox().await?;
    if format.json {
        print_json(&questions)?;
    } else if let Some(oldest) = questions.first() {
        let mut page = Page::new(Out);
        if Out.is_terminal() {
            questions.iter().for_each(|question| letter(&mut page, question));
            page.say("To answer the oldest:");
            page.command(&question::answer_command(&Out.id(&oldest.id), oldest));
        } else {
            page.table(question_table(&questions));
        }
        page.print()?;
    } else {
        note(|page| page.say("No question is waiting for an answer."));
    }
    if questions.len() >= PAGE {
        note(|page| page.say(format!("Only the oldest {PAGE} questions are listed.")));
    }
    Ok(Status::DONE)
}

/// A question in full, since nobody should answer one that was cut short.
fn letter(page: &mut Page, question: &Question) {
    let (task, asked) = (Out.id(&question.task), Out.when(&question.asked_at));
    let about = format!(" asked {} {asked}, in task {task}", question.to);
    let heading = Line::from(&question.agent).add(Tone::Faint, about);
    page.item(Tone::Strong.of(Out.id(&question.id)).then("  "), heading);
    page.item("  ", Tone::Alert.of(&question.text));
    question::terms(page, question, "  ").blank();
}

fn question_table(questions: &[Question]) -> Table {
    let row = |question: &Question| {
        let Question { id, task, agent, to, asked_at, text, choices, .. } = question;
        [id, task, agent, to, asked_at, text, &choices.join(" | ")].map(Line::from)
    };
    let titles = ["ID", "TASK", "AGENT", "FOR", "ASKED", "QUESTION", "CHOICES"];
    Table::new(titles.map(Whole), questions.iter().map(row))
}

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
