//! The board: what needs a person, and then every task.

use futures_util::future::try_join_all;
use maud::{Markup, html};
use parlor_hub::Search;
use parlor_hub::board::{ID_LENGTH, Reason, Refusal};
use parlor_wire::{Agent, Filter, TaskPage};

use super::{attention, board_views};
use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::view::shell::Shell;
use crate::view::{bits, icons, words};

const ROWS: u32 = 50;
const CARDS: u32 = 20;
const LIVE: &str = "queued,running,waiting";
pub const FILTERS: [&str; 6] = ["agent", "state", "reason", "since", "thread", "parent"];
const COLUMNS: [(&str, &str); 4] = [
    ("Queued", "queued"),
    ("Running", "running"),
    ("Waiting", "waiting"),
    ("Ended", "completed,failed,canceled,rejected"),
];

/// The same fields as the command line's filter.
pub fn filter(fields: &Fields) -> Filter {
    let [agent, state, reason, since, thread, parent] = FILTERS.map(|name| fields.owned(name));
    Filter { agent, state, reason, since, thread, parent, ..Filter::default() }
}

/// How many tasks are in any of `states`, if all of those are live.
fn live_count(agents: &[Agent], query: &Fields, states: &str) -> Option<u64> {
    let narrowed = ["reason", "since", "thread", "parent", "q", "roots"];
    if narrowed.iter().any(|name| query.get(name).is_some()) {
        return None;
    }
    let agents =
        || agents.iter().filter(|it| query.get("agent").is_none_or(|name| name == it.name));
    let of = |state: &str| match state {
        "queued" => Some(agents().map(|agent| agent.queued).sum::<u64>()),
        "running" => Some(agents().map(|agent| agent.running).sum()),
        "waiting" => Some(agents().map(|agent| agent.waiting).sum()),
        _ => None,
    };
    states.split(',').map(of).sum()
}

async fn find(viewer: &Viewer, query: &Fields, limit: u32) -> Result<TaskPage, Refusal> {
    let filter = Filter { limit: Some(limit), cursor: query.owned("cursor"), ..filter(query) };
    let text = query.get("q").unwrap_or_default().trim();
    let search = Search { text: text.to_owned(), roots_only: query.get("roots").is_some() };
    let mut page = viewer.operator.search(&filter, &search).await?;
    if (6..=ID_LENGTH).contains(&text.len())
        && let Ok(named) = viewer.operator.summary(text).await
        && filter.state.is_none_or(|states| states.contains(&named.state.to_string()))
        && page.tasks.iter().all(|task| task.id != named.id)
    {
        page.tasks.insert(0, named);
    }
    Ok(page)
}

pub async fn page(viewer: Viewer, query: Fields) -> Page {
    let (operator, is_columns) = (&viewer.operator, query.get("view") == Some("columns"));
    let lists = match is_columns {
        true => COLUMNS.map(|(_, states)| (query.with("state", states), CARDS)).to_vec(),
        false => vec![(query.clone(), ROWS)],
    };
    let (agents, inbox, attention, pages) = tokio::try_join!(
        operator.agents(),
        operator.inbox(),
        attention::read(operator),
        try_join_all(lists.iter().map(|(query, limit)| find(&viewer, query, *limit))),
    )?;
    let query = query.with("cursor", "");
    let list = html! {
        @if is_columns {
            div.columns {
                @for ((name, states), page) in COLUMNS.into_iter().zip(&pages) {
                    @let more = query.with("view", "").with("state", states).at("./");
                    (board_views::column(&viewer, name, live_count(&agents, &query, states), page, &more))
                }
            }
        } @else {
            @for page in &pages { (board_views::table(&viewer, &query, page, nothing(&query, &agents, page))) }
        }
    };
    let bar = html! {
        h1 { "Board" }
        nav.switch.push aria-label="Layout" {
            (bits::tab(&query.with("view", "").at("./"), !is_columns, html! { (icons::BOARD) "List" }, None))
            (bits::tab(&query.with("view", "columns").with("state", "").at("./"), is_columns, html! { (icons::COLUMNS) "Columns" }, None))
        }
    };
    let content = html! { (attention::show(&viewer, &attention, &inbox)) (toolbar(&query, &agents, is_columns)) (list) };
    Ok(Shell { section: "Board", title: "Board", bar, pace: 600 }
        .with_inbox(&viewer, &inbox, content))
}

fn nothing(query: &Fields, agents: &[Agent], page: &TaskPage) -> Markup {
    if page.next.is_some() {
        return bits::empty(
            icons::SEARCH,
            "Nothing among these tasks",
            "There are older ones to look through.",
        );
    }
    if FILTERS.iter().chain(&["q", "roots"]).any(|name| query.get(name).is_some()) {
        return bits::empty(
            icons::SEARCH,
            "No task fits",
            html! { a.button href="./" { "Clear the filters" } },
        );
    }
    let more = html! {
        @if let Some(agent) = agents.first() {
            p { "Start one from the chat, or from a terminal." }
            (bits::copyable(&format!("parlor send {} \"Hello\"", agent.name)))
            a.button.primary href={"console/chat/" (agent.name)} { "Chat with " (agent.name) }
        } @else {
            p { "Add an agent to " code { "parlor.toml" } ", and run " code { "parlor reload" } "." }
        }
    };
    bits::empty(icons::BOARD, "No tasks yet", more)
}

fn choice(query: &Fields, name: &str, any: &str, mut options: Vec<(String, String)>) -> Markup {
    let chosen = query.get(name);
    let unlisted = chosen.filter(|chosen| options.iter().all(|(value, _)| value != chosen));
    options.extend(unlisted.map(|value| (value.to_owned(), value.to_owned())));
    html! {
        select.set[chosen.is_some()] name=(name) aria-label=(words::sentence_case(name)) {
            option value="" { (any) }
            @for (value, label) in &options { option value=(value) selected[chosen == Some(value.as_str())] { (label) } }
        }
    }
}

fn toolbar(query: &Fields, agents: &[Agent], is_columns: bool) -> Markup {
    let states = [
        ("All", ""),
        ("Live", LIVE),
        ("Running", "running"),
        ("Waiting", "waiting"),
        ("Queued", "queued"),
        ("Completed", "completed"),
        ("Failed", "failed,rejected"),
        ("Canceled", "canceled"),
    ];
    let names = agents.iter().map(|agent| (agent.name.clone(), agent.name.clone()));
    let reasons = Reason::ALL.map(|it| (it.as_str().to_owned(), words::sentence_case(it.as_str())));
    let spans = [("1h", "Last hour"), ("24h", "Last 24 hours"), ("7d", "Last 7 days")];
    let state = query.get("state").unwrap_or_default();
    html! {
        div.toolbar #toolbar {
            @if !is_columns {
                nav.tabs aria-label="State" {
                    @for (label, states) in states {
                        @let is_current = state == states || (state, label) == ("failed", "Failed");
                        (bits::tab(&query.with("state", states).at("./"), is_current, label, live_count(agents, query, states)))
                    }
                }
            }
            form.filters #filters action="./" role="search" data-filter {
                label.search {
                    (icons::SEARCH)
                    input #search type="search" name="q" value=[query.get("q")] aria-label="Search tasks" placeholder="Title or id" autocomplete="off";
                    kbd aria-hidden="true" { "/" }
                }
                (choice(query, "agent", "Any agent", names.collect()))
                (choice(query, "reason", "Any reason", reasons.to_vec()))
                (choice(query, "since", "Any time", spans.map(|(a, b)| (a.to_owned(), b.to_owned())).to_vec()))
                label.option { input type="checkbox" name="roots" value="1" checked[query.get("roots").is_some()]; "Hide children" }
                @for (name, words) in [("parent", "Children of"), ("thread", "Thread")] {
                    @if let Some(id) = query.get(name) {
                        a.button href=(query.with(name, "").at("./")) title="Remove this filter" { (words) " " (words::short(id)) (icons::CROSS) }
                    }
                }
                @for name in ["state", "view", "parent", "thread"] {
                    @if let Some(value) = query.get(name) { (bits::hidden(name, value)) }
                }
            }
        }
    }
}
