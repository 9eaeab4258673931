//! Writes to stdout and stderr: laid out in a terminal, and plain anywhere else.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::termios::tcgetwinsize;
use serde::Serialize;

use super::text::is_unsafe;
use super::{Line, Table, Tone, harmless, words};
use crate::exit::Failure;

/// Longer lines of prose are hard to read, however wide the terminal.
const PROSE_WIDTH: usize = 100;

static STDOUT_CLOSED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Out => io::stdout().is_terminal(),
            Self::Err => io::stderr().is_terminal(),
        }
    }

    /// None unless it is a terminal.
    pub(super) fn width(self) -> Option<usize> {
        let size = match self {
            Self::Out => tcgetwinsize(io::stdout()),
            Self::Err => tcgetwinsize(io::stderr()),
        };
        size.ok().map(|size| if size.ws_col == 0 { 80 } else { size.ws_col.into() })
    }

    /// Whether it is a terminal that can redraw a line.
    pub(super) fn is_capable(self) -> bool {
        self.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    pub(super) fn has_colour(self) -> bool {
        self.is_capable() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
    }

    /// For a line that something else will print.
    pub fn paint(self, line: &Line) -> String {
        line.render(self.has_colour())
    }

    /// In a terminal, enough of an id to type. Anywhere else, all of it.
    pub fn id(self, id: &str) -> String {
        id.chars().take(if self.is_terminal() { 8 } else { usize::MAX }).collect()
    }

    /// In a terminal, how long ago or ahead. Anywhere else, the time itself.
    pub fn when(self, time: &str) -> String {
        if self.is_terminal() { words::relative(time) } else { time.to_owned() }
    }

    /// In a terminal, the local time of day. Anywhere else, the time itself.
    pub fn clock(self, time: &str) -> String {
        if self.is_terminal() { words::local(time, "%H:%M:%S") } else { time.to_owned() }
    }
}

/// Lines that are gathered and then printed at once.
pub struct Page {
    stream: Stream,
    width: Option<usize>,
    in_colour: bool,
    text: String,
}

impl Page {
    pub fn new(stream: Stream) -> Self {
        Self { stream, width: stream.width(), in_colour: stream.has_colour(), text: String::new() }
    }

    pub fn blank(&mut self) -> &mut Self {
        self.row(Line::default())
    }

    pub fn heading(&mut self, title: &str) -> &mut Self {
        self.blank().row(Tone::Strong.of(title))
    }

    pub fn say(&mut self, text: impl Into<Line>) -> &mut Self {
        self.item("", text)
    }

    /// Wraps `text` beside `label`.
    pub fn item(&mut self, label: impl Into<Line>, text: impl Into<Line>) -> &mut Self {
        let mut label = label.into();
        let indent = label.width();
        let room = |width: usize| width.saturating_sub(indent).clamp(10, PROSE_WIDTH);
        for line in text.into().wrap(self.width.map(room)) {
            self.row(std::mem::take(&mut label).pad(indent).then(line));
        }
        self
    }

    /// Something to type. It is never wrapped, so that it can be copied.
    pub fn command(&mut self, command: &str) -> &mut Self {
        self.row(Line::from("  ").add(Tone::Active, command).flatten())
    }

    pub fn table(&mut self, table: Table) -> &mut Self {
        for line in table.lay_out(self.width) {
            self.row(line);
        }
        self
    }

    /// A row that is cut short if the terminal is too narrow.
    pub fn cut_row(&mut self, line: Line) -> &mut Self {
        self.row(line.flatten().trim_end().clip(self.width.unwrap_or(usize::MAX)))
    }

    pub fn row(&mut self, line: Line) -> &mut Self {
        self.text += &line.trim_end().render(self.in_colour);
        self.text.push('\n');
        self
    }

    pub fn stream(&self) -> Stream {
        self.stream
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    pub fn print(&mut self) -> Result<(), Failure> {
        let text = self.take();
        match self.stream {
            Stream::Out => print_bytes(text.as_bytes())?,
            Stream::Err => write_stderr(&text),
        }
        Ok(())
    }
}

/// Prints a page on stderr.
pub fn note(fill: impl FnOnce(&mut Page) -> &mut Page) {
    write_stderr(&fill(&mut Page::new(Stream::Err)).text);
}

/// There is nowhere to report a failure of stderr.
pub(super) fn write_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints an agent's result: harmless in a terminal, and exactly as it is anywhere else.
pub fn print_result(text: &str) -> Result<(), Failure> {
    if text.is_empty() || !Stream::Out.is_terminal() {
        return print_bytes(text.as_bytes());
    }
    print_bytes(format!("{}\n", harmless(text).trim_end_matches('\n')).as_bytes())
}

/// Prints JSON on one line, with every unsafe character escaped.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    let json = serde_json::to_string(value)
        .map_err(|error| Failure::refused(format!("Cannot write JSON: {error}.")))?;
    let mut escaped = String::with_capacity(json.len() + 1);
    for letter in json.chars().chain(['\n']) {
        if is_unsafe(letter) {
            escaped += &format!("\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    print_bytes(escaped.as_bytes())
}

/// A reader that has seen enough, as `head` does, is not a failure.
pub fn print_bytes(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            STDOUT_CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        written => {
            written.map_err(|error| Failure::refused(format!("Cannot write to stdout: {error}.")))
        }
    }
}

pub fn stdout_is_closed() -> bool {
    STDOUT_CLOSED.load(Ordering::Relaxed)
}
