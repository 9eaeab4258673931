//! Reads messages: with line editing from a person, and a line each from anything else.

use std::borrow::Cow;
use std::io::{self, BufRead, IsTerminal};

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{
    Behavior, Cmd, CompletionType, Config, Context, Helper, KeyCode, KeyEvent, Modifiers,
};
use tokio::task::spawn_blocking;

use super::COMMANDS;
use crate::commands::follow::unless_interrupted;
use crate::exit::Failure;
use crate::ui::{Stream, Tone, harmless};

type Terminal = rustyline::Editor<Assistant, DefaultHistory>;

pub enum Typed {
    Line(String),
    Interrupt,
    End,
}

/// What was typed is remembered for this run only, since it may be private.
pub struct Editor(Option<Box<Terminal>>);

impl Editor {
    pub fn new() -> Result<Self, Failure> {
        if !io::stdin().is_terminal() {
            return Ok(Self(None));
        }
        // The prompt goes to the terminal even when the replies go to a file.
        let config = Config::builder().behavior(Behavior::PreferTerm);
        let config = config.completion_type(CompletionType::List).auto_add_history(true);
        let mut terminal = Terminal::with_config(config.build()).map_err(unreadable)?;
        terminal.set_helper(Some(Assistant(FilenameCompleter::new())));
        terminal.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        Ok(Self(Some(Box::new(terminal))))
    }

    pub fn is_watched(&self) -> bool {
        self.0.is_some()
    }

    pub async fn read(&mut self, is_answer: bool) -> Result<Typed, Failure> {
        let Some(mut terminal) = self.0.take() else {
            let line = unless_interrupted(spawn_blocking(plain_line)).await;
            return line.map_or(Ok(Typed::Interrupt), |line| line.map_err(unreadable)?);
        };
        let (mark, tone) = if is_answer { ("? ", Tone::Alert) } else { ("> ", Tone::Active) };
        let prompt = (mark, Stream::Err.paint(&tone.of(mark)));
        let reading = spawn_blocking(move || (terminal.readline(&prompt), terminal));
        let (typed, terminal) = reading.await.map_err(unreadable)?;
        self.0 = Some(terminal);
        match typed {
            Ok(line) => Ok(Typed::Line(line.replace("\\\n", "\n"))),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
            Err(ReadlineError::Eof) => Ok(Typed::End),
            Err(error) => Err(unreadable(error)),
        }
    }
}

fn plain_line() -> Result<Typed, Failure> {
    let mut line = Vec::new();
    if io::stdin().lock().read_until(b'\n', &mut line).map_err(unreadable)? == 0 {
        return Ok(Typed::End);
    }
    parlor_net::text::decode(&line).map(Typed::Line).map_err(unreadable)
}

fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::usage(format!("Cannot read what is typed: {why}."))
}

struct Assistant(FilenameCompleter);

fn commands_like(typed: &str) -> impl Iterator<Item = &'static str> {
    let names = COMMANDS.into_iter().map(|(name, _)| name);
    names.filter(move |name| !typed.is_empty() && name.starts_with(typed))
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        if line[..at].starts_with("/attach ") {
            let (start, mut paths) = self.0.complete_path(line, at)?;
            paths.retain(|path| harmless(&path.display) == path.display);
            return Ok((start, paths));
        }
        let pair = |name: &str| Pair { display: name.to_owned(), replacement: format!("{name} ") };
        Ok((0, commands_like(&line[..at]).map(pair).collect()))
    }
}

impl Hinter for Assistant {
    type Hint = String;

    fn hint(&self, line: &str, at: usize, _: &Context) -> Option<String> {
        let name = commands_like(line).next().filter(|_| at == line.len() && at > 1)?;
        Some(name[at..].to_owned())
    }
}

impl Highlighter for Assistant {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        Stream::Err.paint(&Tone::Faint.of(hint)).into()
    }
}

impl Validator for Assistant {
    fn validate(&self, typed: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let goes_on = typed.input().ends_with('\\');
        Ok(if goes_on { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Helper for Assistant {}
