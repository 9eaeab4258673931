//! The questions that wait for an answer, oldest first.

use maud::html;
use parlor_wire::Question;

use crate::fields::Fields;
use crate::reply::Page;
use crate::session::Viewer;
use crate::view::question::{self, Setting};
use crate::view::shell::Shell;
use crate::view::{bits, icons};

const ON_A_PAGE: usize = 30;

pub async fn page(viewer: Viewer, query: Fields) -> Page {
    let (inbox, now) = (viewer.operator.inbox().await?, viewer.operator.now());
    let fitting = |kind: &str| -> Vec<&Question> {
        let fits = |it: &&Question| kind.is_empty() || it.approval == (kind == "approvals");
        inbox.iter().filter(fits).collect()
    };
    let kind = query.get("kind").unwrap_or_default();
    let all = fitting(kind);
    let skipped =
        query.get("skip").and_then(|it| it.parse().ok()).filter(|it| *it < all.len()).unwrap_or(0);
    let shown = &all[skipped..all.len().min(skipped + ON_A_PAGE)];
    let ids: Vec<String> = shown.iter().map(|question| question.task.clone()).collect();
    let tasks = viewer.operator.summaries(&ids).await?;

    let bar = html! {
        h1 { "Inbox" }
        nav.switch.push aria-label="Kind" {
            @for (name, label) in [("", "All"), ("approvals", "Approvals"), ("questions", "Questions")] {
                (bits::tab(&Fields::default().with("kind", name).at("console/inbox"), name == kind, label, Some(fitting(name).len() as u64)))
            }
        }
    };
    let content = html! {
        div.flow.narrow {
            @for asked in shown {
                @let task = tasks.iter().find(|task| task.id == asked.task);
                (question::card(asked, Setting { now, task, form: Some(question::form(&viewer, asked)) }))
            }
            @if shown.is_empty() {
                (bits::empty(icons::INBOX, "Nothing to answer", "When an agent asks a question or needs approval, it appears here."))
            } @else if skipped + shown.len() < all.len() {
                p.more { a.button href=(query.with("skip", &(skipped + ON_A_PAGE).to_string()).at("console/inbox")) { "Newer questions" (icons::CHEVRON) } }
            }
        }
    };
    Ok(Shell { section: "Inbox", title: "Inbox", bar, pace: 600 }
        .with_inbox(&viewer, &inbox, content))
}
