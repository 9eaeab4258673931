//! What surrounds a page.

use axum::http::StatusCode;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};
use parlor_wire::Question;

use super::icons::{self, Icon};
use super::{bits, words};
use crate::assets;
use crate::reply::{Page, Problem};
use crate::session::Viewer;
use crate::site::Site;

/// As many as the hub lists.
pub const FULL_INBOX: usize = 1_000;

const SECTIONS: [(&str, &str, Icon); 5] = [
    ("Board", "", icons::BOARD),
    ("Inbox", "console/inbox", icons::INBOX),
    ("Fleet", "console/fleet", icons::FLEET),
    ("Chat", "console/chat", icons::CHAT),
    ("Audit", "console/audit", icons::AUDIT),
];

const KEYS: [(&str, &str); 11] = [
    ("g b", "Go to the board"),
    ("g i", "Go to the inbox"),
    ("g f", "Go to the fleet"),
    ("g c", "Go to the chat"),
    ("g a", "Go to the audit trail"),
    ("/", "Search tasks"),
    ("j", "Next in the list"),
    ("k", "Previous in the list"),
    ("x", "Select the task"),
    ("Esc", "Leave the field, or clear the selection"),
    ("?", "Show these keys"),
];

pub struct Shell<'a> {
    pub section: &'static str,
    pub title: &'a str,
    /// The bar at the top.
    pub bar: Markup,
    /// The least time between two refreshes, in milliseconds.
    pub pace: u32,
}

fn document(site: &Site, title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" data-theme=[site.theme] data-version=(assets::VERSION.as_str()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover";
                meta name="robots" content="noindex";
                title { (title) " · Parlor" }
                base href=(site.base);
                link rel="icon" href=(assets::path("icon.svg"));
                link rel="stylesheet" href=(assets::path("console.css"));
                script type="module" src=(assets::path("main.js")) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn brand() -> Markup {
    html! { span.brand { span.logo { (icons::LOGO) } "Parlor" } }
}

/// A page for someone who need not be signed in.
pub fn alone(site: &Site, title: &str, content: Markup) -> Html<String> {
    document(site, title, html! { main.alone { (brand()) (content) } })
}

pub fn trouble(site: &Site, problem: &Problem, here: &str) -> Html<String> {
    let title = match problem.status {
        StatusCode::UNAUTHORIZED => return sign_in(site, &problem.message, here),
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::SERVICE_UNAVAILABLE => "The hub is not ready",
        _ => "That did not work",
    };
    let content = html! {
        h1 { (title) }
        p { (words::prose(&problem.message)) }
        @if let Some(hint) = &problem.hint { p.muted { (words::prose(hint)) } }
        p { a.button href="./" { "Go to the board" } }
    };
    alone(site, title, content)
}

fn sign_in(site: &Site, why: &str, here: &str) -> Html<String> {
    let content = html! {
        h1 { "Sign in" }
        @if !why.is_empty() { p.callout.bad role="alert" { (words::prose(why)) } }
        p.muted { "Run this where the hub is, and open the link that it prints." }
        (bits::copyable("parlor console"))
        form.stack method="post" action="console/sign-in" data-plain {
            (bits::hidden("to", here))
            label.field {
                span.label { "Or use an operator’s key" }
                input type="password" name="key" required autocomplete="current-password";
            }
            button.button.primary { "Sign in" }
        }
    };
    alone(site, "Sign in", content)
}

impl Shell<'_> {
    pub async fn around(self, viewer: &Viewer, content: Markup) -> Page {
        Ok(self.with_inbox(viewer, &viewer.operator.inbox().await?, content))
    }

    pub fn with_inbox(self, viewer: &Viewer, inbox: &[Question], content: Markup) -> Html<String> {
        let (open, more) = (inbox.len(), if inbox.len() >= FULL_INBOX { "+" } else { "" });
        let body = html! {
            div #app data-pace=(self.pace) {
                a.skip href={(viewer.here) "#main"} { "Skip to the content" }
                nav.side aria-label="Main" {
                    (brand())
                    div.sections {
                        @for (name, path, icon) in SECTIONS {
                            a href={"./" (path)} data-go=(name[..1].to_lowercase()) aria-current=[(name == self.section).then_some("page")] {
                                (icon) span { (name) }
                                @if name == "Inbox" && open > 0 { span.badge { (open) (more) } }
                            }
                        }
                    }
                    div.roster {
                        p.side-title { "Agents" }
                        @for name in viewer.hub.fleet().roles.keys() { (bits::agent_link(name)) }
                    }
                    (account(viewer))
                }
                main #main tabindex="-1" {
                    header.bar { (self.bar) }
                    (content)
                }
            }
            (overlays())
        };
        let title =
            if open > 0 { format!("({open}{more}) {}", self.title) } else { self.title.to_owned() };
        document(&viewer.site, &title, body)
    }
}

fn account(viewer: &Viewer) -> Markup {
    html! {
        div.account {
            span.clip { (viewer.operator.actor().name()) }
            button.tool type="button" data-keys aria-label="Keyboard shortcuts" title="Keyboard shortcuts (?)" { (icons::KEYBOARD) }
            button.tool type="button" data-theme-switch aria-label="Switch theme" title="Switch theme" { (icons::THEME) }
            form method="post" action="console/sign-out" data-plain {
                (bits::proof(viewer))
                button.tool aria-label="Sign out" title="Sign out" { (icons::LEAVE) }
            }
        }
    }
}

/// What the script shows. A refresh leaves these alone.
fn overlays() -> Markup {
    html! {
        div.notices {
            p #offline .notice role="alert" hidden { (icons::ALERT) span {} }
            div #toasts role="status" {}
        }
        dialog #confirm aria-labelledby="confirm-text" {
            form.stack method="dialog" {
                p #confirm-text {}
                div.actions {
                    button.button value="" { "Go back" }
                    button.button.primary value="yes" { "Confirm" }
                }
            }
        }
        dialog #keys aria-labelledby="keys-title" {
            form.stack method="dialog" {
                h2 #keys-title { "Keyboard shortcuts" }
                dl.keys {
                    @for (keys, meaning) in KEYS {
                        dt { (meaning) }
                        dd { @for key in keys.split(' ') { kbd { (key) } } }
                    }
                }
                div.actions { button.button { "Close" } }
            }
        }
    }
}
