//! `key create`, `key list` and `key revoke`.

use parlor_board::words::count;
use parlor_sdk::Client;
use parlor_wire::{Key, KeyLimits};

use crate::args::{Format, KeyCommand, NewKey};
use crate::exit::{Failure, Outcome, Status};
use crate::ui::Column::{Cut, Whole};
use crate::ui::Stream::{self, Out};
use crate::ui::{Line, Page, Table, Tone, note, print_json};

pub async fn key(command: KeyCommand) -> Outcome {
    let client = Client::new()?;
    match command {
        KeyCommand::Create(args) => create(&client, args).await?,
        KeyCommand::List(format) => list(&client.keys().await?, format)?,
        KeyCommand::Revoke { name, format } => {
            let key = client.revoke_key(&name).await?;
            match format.json {
                true => print_json(&key)?,
                false => note(|page| page.say(format!("Revoked the key `{}`.", key.name))),
            }
        }
    }
    Ok(Status::DONE)
}

async fn create(client: &Client, args: NewKey) -> Result<(), Failure> {
    let NewKey { open_tasks, daily_tasks, daily_tokens, daily_cost, .. } = args;
    let request = parlor_wire::NewKey {
        name: args.name,
        agents: args.agent,
        workers: args.worker,
        operator: args.operator,
        metrics: args.metrics,
        expires: args.expires,
        limits: KeyLimits { open_tasks, daily_tasks, daily_tokens, daily_cost },
    };
    let key = client.create_key(&request).await.map_err(Failure::blame_input)?;
    if args.format.json {
        return print_json(&key);
    }
    Page::new(Out).row(key.token.as_deref().unwrap_or_default().into()).print()?;
    if Stream::Err.is_terminal() {
        let words = format!("`{}` may {}. The key cannot be shown again.", key.name, may(&key));
        note(|page| page.say(Tone::Faint.of(words)));
    }
    Ok(())
}

fn list(keys: &[Key], format: Format) -> Result<(), Failure> {
    if format.json {
        return print_json(&keys);
    }
    if keys.is_empty() {
        note(|page| page.say("There are no keys. To make one:").command("parlor key create NAME"));
        return Ok(());
    }
    let row = |key: &Key| {
        let expiry = key.expires_at.as_deref().map(|time| Out.when(time)).unwrap_or_default();
        [&key.name, &may(key), &Out.when(&key.created_at), &expiry, &limits(&key.limits)]
            .map(Line::from)
    };
    let columns = [Whole("NAME"), Cut("MAY"), Whole("CREATED"), Whole("EXPIRES"), Cut("LIMITS")];
    Page::new(Out).table(Table::new(columns, keys.iter().map(row))).print()
}

fn may(key: &Key) -> String {
    match (key.kind.as_str(), key.agents.join(", ")) {
        ("operator", _) => "do everything".to_owned(),
        ("metrics", _) => "read metrics".to_owned(),
        ("worker", agents) => format!("serve {agents}"),
        (_, agents) if agents.is_empty() => "call any agent with a door".to_owned(),
        (_, agents) => format!("call {agents}"),
    }
}

fn limits(limits: &KeyLimits) -> String {
    let daily = |limit: Option<u64>, noun| limit.map(|it| format!("{} a day", count(it, noun)));
    let all = [
        limits.open_tasks.map(|limit| count(limit, "open task")),
        daily(limits.daily_tasks, "task"),
        daily(limits.daily_tokens, "token"),
        limits.daily_cost.map(|cost| format!("a cost of {cost} a day")),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
