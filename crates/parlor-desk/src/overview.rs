//! The board at a glance, in words.

use parlor_board::words::headline;
use parlor_sdk::{Client, Error};
use parlor_wire::{Agent, Filter, Task};

const MOST_TASKS: u32 = 50;

pub(crate) async fn overview(client: &Client, me: &str) -> Result<String, Error> {
    let state = Some("queued,running,waiting".to_owned());
    let live = Filter { state, limit: Some(MOST_TASKS), ..Filter::default() };
    let (agents, page) = tokio::try_join!(client.agents(), client.list(&live))?;
    let calls = agents.iter().find(|agent| agent.name == me).map_or(&[][..], |me| &me.calls);
    let introduce = |agent: &Agent| {
        let standing = match &agent.name {
            name if name == me => " (you)",
            name if calls.contains(name) => " (you may hand off to it)",
            _ => "",
        };
        format!("- {}{standing} {}", agent.name, headline(&agent.description, 200))
    };
    let mut lines = vec!["Agents:".to_owned()];
    lines.extend(agents.iter().map(introduce));
    lines.push(if page.tasks.is_empty() { "No task is live." } else { "Live tasks:" }.to_owned());
    lines.extend(page.tasks.iter().map(summarise));
    lines.extend(page.next.map(|_| format!("These are the newest {MOST_TASKS}.")));
    Ok(lines.join("\n"))
}

fn summarise(task: &Task) -> String {
    let standing =
        task.reason.as_ref().map_or(format!("is {}", task.state), |why| why.text.clone());
    let mut line = format!("- {} {} \"{}\" {standing}.", task.agent, task.id, task.title);
    if !task.holds.is_empty() {
        line += &format!(" Has or awaits: {}.", task.holds.join(", "));
    }
    line
}
