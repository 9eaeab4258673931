//! Line drawings on a grid of 16.

use maud::{Markup, Render, html};

#[derive(Clone, Copy)]
pub struct Icon(&'static str);

macro_rules! ringed {
    ($inside:literal) => {
        Icon(concat!("M8 1.75a6.25 6.25 0 1 0 .01 0z", $inside))
    };
}

pub const LOGO: Icon = Icon("M3 14V7a5 5 0 0 1 10 0v7M1.5 14h13M9.8 9.3h.01");
pub const BOARD: Icon = Icon("M2.5 4h.01M2.5 8h.01M2.5 12h.01M5.5 4h8M5.5 8h8M5.5 12h8");
pub const INBOX: Icon = Icon("M2 9l2-6h8l2 6v4H2zM2 9h3.5l1 1.7h3l1-1.7H14");
pub const FLEET: Icon =
    Icon("M6 2h4v3.5H6zM1.5 10.5h4V14h-4zM10.5 10.5h4V14h-4zM8 5.5V8M3.5 10.5V8h9v2.5");
pub const CHAT: Icon = Icon(
    "M3.5 2.5h9A1.5 1.5 0 0 1 14 4v5.5A1.5 1.5 0 0 1 12.5 11H8l-3.5 3v-3h-1A1.5 1.5 0 0 1 2 9.5V4a1.5 1.5 0 0 1 1.5-1.5z",
);
pub const AUDIT: Icon =
    Icon("M8 1.8l5 1.7v4.3c0 3-2 5.2-5 6.4-3-1.2-5-3.4-5-6.4V3.5zM5.8 7.8l1.6 1.6 2.8-3.2");
pub const COLUMNS: Icon = Icon("M2 2.5h3v11H2zM6.5 2.5h3v7h-3zM11 2.5h3v9h-3z");
pub const SEARCH: Icon = Icon("M7 2.5a4.5 4.5 0 1 0 .01 0zM10.5 10.5L14 14");
pub const THEME: Icon = ringed!("M8 1.75v12.5M8 5l4.5-1M8 8.2l6-1.4M8 11.4l5.8-1.4");
pub const KEYBOARD: Icon = Icon("M1.5 4h13v8h-13zM4.5 6.8h.01M8 6.8h.01M11.5 6.8h.01M5.5 9.5h5");
pub const LEAVE: Icon = Icon("M6.5 2.5H3v11h3.5M7 8h7M11.5 5.5L14 8l-2.5 2.5");
pub const COPY: Icon = Icon("M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1");
pub const CLIP: Icon =
    Icon("M11.5 5v5.5a3.5 3.5 0 0 1-7 0V4a2.3 2.3 0 0 1 4.6 0v6.3a1.1 1.1 0 0 1-2.2 0V5.5");
pub const SEND: Icon = Icon("M8 13V3M3.5 7.5L8 3l4.5 4.5");
pub const PLUS: Icon = Icon("M8 3v10M3 8h10");
pub const FILE: Icon = Icon("M3.5 1.8H9l3.5 3.5v9h-9zM9 1.8v3.5h3.5");
pub const CHILD: Icon = Icon("M4 3v4.5A2.5 2.5 0 0 0 6.5 10H13M10.5 7.5L13 10l-2.5 2.5");
pub const CHEVRON: Icon = Icon("M6 4l4 4-4 4");
pub const PAUSE: Icon = Icon("M5.5 3.5v9M10.5 3.5v9");
pub const PLAY: Icon = Icon("M4.5 3v10l8-5z");
pub const RETRY: Icon = Icon("M13 8a5 5 0 1 1-1.7-3.75M12 1.8v3H9");
pub const CROSS: Icon = Icon("M4 4l8 8M12 4l-8 8");
pub const CHECK: Icon = Icon("M3 8.5l3.3 3.3L13 4.5");
pub const LOCK: Icon = Icon("M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2");
pub const MODEL: Icon = Icon("M8 2l1.6 4.4L14 8l-4.4 1.6L8 14 6.4 9.6 2 8l4.4-1.6z");
pub const TOOL: Icon = Icon("M3 4.5L6.5 8 3 11.5M8.5 12H13");
pub const REMOTE: Icon = ringed!("M1.75 8h12.5M8 1.75c-3.3 3.5-3.3 9 0 12.5 3.3-3.5 3.3-9 0-12.5");
pub const ALERT: Icon = Icon("M8 2l6.5 11.5h-13zM8 6.5v3.2M8 11.7h.01");
pub const ASKING: Icon = ringed!("M6.2 6.4A1.8 1.8 0 1 1 8 8.2v.7M8 11.2h.01");
pub const QUEUED: Icon = ringed!("");
pub const RUNNING: Icon = Icon("M8 1.75A6.25 6.25 0 1 1 1.75 8");
pub const WAITING: Icon = ringed!("M8 4.8V8l2.2 1.4");
pub const PAUSED: Icon = ringed!("M6.5 5.8v4.4M9.5 5.8v4.4");
pub const COMPLETED: Icon = ringed!("M5.3 8.2l1.9 1.9 3.5-4");
pub const FAILED: Icon = ringed!("M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2");
pub const DROPPED: Icon = ringed!("M5.3 8h5.4");

/// For a kind of `Work`.
pub fn of_work(kind: &str) -> Icon {
    match kind {
        "model" => MODEL,
        "remote" => REMOTE,
        _ => TOOL,
    }
}

impl Render for Icon {
    fn render(&self) -> Markup {
        html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(self.0) {} } }
    }
}
