//! The command that `why` recommends, as the button that does the same.

use maud::{Markup, html};
use parlor_hub::board::ID_LENGTH;

use super::{bits, icons};
use crate::session::Viewer;

/// `tasks` are the whole ids among which the command's short one may be.
pub fn button(viewer: &Viewer, command: &str, tasks: &[&str], is_primary: bool) -> Markup {
    let whole = |short: &str| {
        tasks.iter().copied().find(|id| id.len() == ID_LENGTH && id.starts_with(short))
    };
    let link = |href: String, label: &str| {
        html! { a.button.primary[is_primary] href=(href) { (label) (icons::CHEVRON) } }
    };
    let act = |id: &str, verb: &str, label: &str| match whole(id) {
        Some(id) => {
            bits::task_form(viewer, id, bits::verb(verb, label, is_primary && verb != "cancel"))
        }
        None => link(format!("tasks/{id}"), "Open the task"),
    };
    let words: Vec<&str> = command.split(' ').collect();
    match words[..] {
        ["parlor", "resume", "--agent", agent] => bits::agent_form(
            viewer,
            agent,
            bits::verb("resume", &format!("Resume {agent}"), is_primary),
        ),
        ["parlor", "resume", "--agent", agent, "--reason", reason] => html! {
            form.actions method="post" action="console/act" {
                (bits::proof(viewer)) (bits::hidden("everything", "1"))
                (bits::hidden("agent", agent)) (bits::hidden("reason", reason))
                (bits::verb("resume", "Resume all", is_primary))
            }
        },
        ["parlor", "resume", id] => act(id, "resume", "Resume"),
        ["parlor", "retry", id] => act(id, "retry", "Retry"),
        ["parlor", "cancel", id] => act(id, "cancel", "Cancel the task"),
        ["parlor", "show", id] => link(format!("tasks/{id}?tab=events"), "See the error"),
        ["parlor", "why" | "wait", id] => link(format!("tasks/{id}"), "Open the task"),
        ["parlor", "inbox" | "answer", ..] => link("console/inbox".to_owned(), "Answer"),
        ["parlor", "agents"] => link("console/fleet".to_owned(), "See the workers"),
        ["parlor", "board", "--agent", agent, flag, value] => link(
            format!("?agent={agent}&{}={value}", flag.trim_start_matches('-')),
            "See the tasks",
        ),
        _ => bits::copyable(command),
    }
}
