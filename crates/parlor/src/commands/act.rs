//! `cancel`, `retry`, `pause`, `resume` and `reload`.

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::{Action, Bulk, RetryOptions, Task};

use super::board::task_table;
use super::paging::SCREENFUL;
use crate::args::{Filter, Format, Targets};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{Page, Stream, Tone, note, print_json};

/// What an action took, and what it could not.
#[derive(Default)]
struct Taken {
    tasks: Vec<Task>,
    refusals: Vec<Failure>,
}

/// The command's name, and what it has done.
fn verbs(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Cancel => ("cancel", "Canceled"),
        Action::Retry => ("retry", "Retried"),
        Action::Pause => ("pause", "Paused"),
        Action::Resume => ("resume", "Resumed"),
    }
}

pub async fn act(action: Action, targets: Targets, retry: RetryOptions) -> Outcome {
    let Targets { tasks: ids, filter, dry_run, format } = targets;
    let (verb, _) = verbs(action);
    if ids.is_empty() && filter == Filter::default() {
        let hint = "Give task ids, or a filter: --agent, --state, --reason or --since. \
            --dry-run shows what it takes.";
        return Err(Failure::usage(format!("Say which tasks to {verb}.")).hint(hint.to_owned()));
    }
    let client = Client::new()?;
    if let (Action::Pause | Action::Resume, Some(agent)) = (action, &filter.agent)
        && filter == (Filter { agent: Some(agent.clone()), ..Filter::default() })
    {
        return whole_agent(&client, action, agent, dry_run, format).await;
    }

    let bulk = Bulk { action, filter: filter.into(), retry, dry_run };
    let taken = match ids.is_empty() {
        true => by_filter(&client, &bulk).await?,
        false => by_id(&client, &bulk, &ids).await,
    };
    let printed = match (format.json, &taken.tasks[..]) {
        (true, [only]) if ids.len() == 1 => print_json(only),
        (_, []) if !taken.refusals.is_empty() && (ids.len() == 1 || !format.json) => Ok(()),
        (true, tasks) => print_json(&tasks),
        (false, tasks) => describe(&bulk, tasks),
    };
    let statuses = taken.refusals.into_iter().map(Failure::report);
    let status = statuses.max_by_key(|status| status.0).unwrap_or(Status::DONE);
    printed.map(|()| status)
}

async fn by_filter(client: &Client, bulk: &Bulk) -> Result<Taken, Failure> {
    let result = client.bulk(bulk).await.map_err(Failure::blame_input)?;
    let refusals = result.refused.into_iter().map(|refusal| {
        let message = format!("{}: {}", Stream::Err.id(&refusal.task), refusal.error.message);
        Failure::refused(message).hint(refusal.error.hint)
    });
    Ok(Taken { tasks: result.tasks, refusals: refusals.collect() })
}

/// One refusal does not stop the rest.
async fn by_id(client: &Client, bulk: &Bulk, ids: &[String]) -> Taken {
    let mut taken = Taken::default();
    for id in ids {
        match one(client, bulk, id).await {
            Ok(task) => taken.tasks.push(task),
            Err(failure) => taken.refusals.push(failure),
        }
        if taken.refusals.last().is_some_and(|failure| failure.status == Status::UNREACHABLE) {
            break;
        }
    }
    taken
}

async fn one(client: &Client, bulk: &Bulk, id: &str) -> Result<Task, Failure> {
    if bulk.dry_run {
        return rehearse(bulk.action, client.get(id).await?);
    }
    Ok(match bulk.action {
        Action::Cancel => client.cancel(id).await?,
        Action::Retry => client.retry_with(id, &bulk.retry).await?,
        Action::Pause => client.pause(id).await?,
        Action::Resume => client.resume(id).await?,
    })
}

/// Refuses what the hub plainly would.
fn rehearse(action: Action, task: Task) -> Result<Task, Failure> {
    let obstacle = match (action, task.state.has_ended()) {
        (Action::Retry, false) => "has not ended",
        (Action::Retry, true) if task.parent.is_some() => "is a child",
        (Action::Retry, true) if task.retried_as.is_some() => "was already retried",
        (Action::Retry, true) | (_, false) => return Ok(task),
        (_, true) => "has already ended",
    };
    let (id, (verb, _)) = (Stream::Err.id(&task.id), verbs(action));
    Err(Failure::refused(format!("Would not {verb} task {id}, which {obstacle}.")))
}

/// A pipe gets the ids alone, so that `new=$(parlor retry "$old")` works.
fn describe(bulk: &Bulk, tasks: &[Task]) -> Result<(), Failure> {
    let (verb, done) = verbs(bulk.action);
    if tasks.is_empty() {
        note(|page| {
            page.say(format!("There is nothing to {verb}: no such task fits that filter."))
        });
        return Ok(());
    }
    let mut page = Page::new(Stream::Out);
    let listed = if Stream::Out.is_terminal() { tasks.len().min(SCREENFUL) } else { tasks.len() };
    if Stream::Out.is_terminal() || bulk.dry_run {
        page.table(task_table(&tasks[..listed]));
    } else {
        tasks.iter().fold(&mut page, |page, task| page.row((&task.id).into()));
    }
    if listed < tasks.len() {
        page.say(Tone::Faint.of(format!("and {} more", tasks.len() - listed)));
    }
    page.print()?;

    let how_many = count(tasks.len() as u64, "task");
    note(|page| match (bulk.dry_run, bulk.action, tasks) {
        (true, ..) => page.say(format!("Would {verb} {how_many}. Nothing was changed.")),
        (false, Action::Retry, [new]) => page
            .say(Tone::Good.of(done).then(format!(" {how_many}. To follow the new one:")))
            .command(&format!("parlor wait {}", Stream::Err.id(&new.id))),
        (false, ..) => page.say(Tone::Good.of(done).then(format!(" {how_many}."))),
    });
    Ok(())
}

async fn whole_agent(
    client: &Client,
    action: Action,
    name: &str,
    dry_run: bool,
    format: Format,
) -> Outcome {
    let agent = if dry_run {
        let agents = client.agents().await?;
        let hint = parlor_board::words::suggest(name, agents.iter().map(|agent| &*agent.name));
        let unknown = Failure::refused(format!("There is no agent named `{name}`.")).hint(hint);
        agents.into_iter().find(|agent| agent.name == name).ok_or(unknown)?
    } else if action == Action::Pause {
        client.pause_agent(name).await?
    } else {
        client.resume_agent(name).await?
    };
    if format.json {
        print_json(&agent)?;
        return Ok(Status::DONE);
    }
    let (verb, done) = verbs(action);
    let live = count(agent.queued + agent.running + agent.waiting, "live task");
    let object = format!(" the agent {name}, which has {live}.");
    note(|page| match (dry_run, action) {
        (true, _) => page.say(format!("Would {verb}{object} Nothing was changed.")),
        (false, Action::Pause) => page
            .say(Tone::Good.of(done).then(object).then(" It starts no more turns until:"))
            .command(&format!("parlor resume --agent {name}")),
        (false, _) => page.say(Tone::Good.of(done).then(object)),
    });
    Ok(Status::DONE)
}

pub async fn reload(format: Format) -> Outcome {
    let reloaded = Client::new()?.reload().await.map_err(Failure::blame_input)?;
    if format.json {
        print_json(&reloaded)?;
        return Ok(Status::DONE);
    }
    let mut page = Page::new(Stream::Out);
    reloaded.changes.iter().fold(&mut page, |page, change| page.say(change)).print()?;
    let nothing = if reloaded.changes.is_empty() { " Nothing has changed." } else { "" };
    note(|page| page.say(Tone::Good.of("Reloaded").then(format!(" the configuration.{nothing}"))));
    Ok(Status::DONE)
}
