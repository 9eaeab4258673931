//! `parlor chat`: one conversation with an agent on this board, or at a URL.

mod board;
mod editor;
mod reply;
mod stranger;

use std::path::{Path, PathBuf};

use parlor_board::words::{count, suggest};
use parlor_sdk::File;

use self::board::Board;
use self::editor::{Editor, Typed};
use self::reply::Reply;
use self::stranger::Stranger;
use super::follow::unless_interrupted;
use super::{input, results};
use crate::args::Chat;
use crate::exit::{Failure, Outcome, Status};
use crate::ui::{Line, Tone, note, stdout_is_closed};

const COMMANDS: [(&str, &str); 6] = [
    ("/attach", "Send a file with your next message"),
    ("/detach", "Take the attached files off again"),
    ("/cancel", "End the task that is asking, in place of an answer"),
    ("/new", "Begin a new conversation"),
    ("/help", "Show this list"),
    ("/quit", "Leave, as Ctrl-D does"),
];

const KEYS: &str = "Ctrl-C stops the work in hand. For a line break, press Alt-Enter or end the \
                    line with \\. Tab completes commands and paths, and Ctrl-R searches what you \
                    have typed. To begin a message with /, type //.";

enum Partner {
    Board(Box<Board>),
    Stranger(Box<Stranger>),
}

struct Session {
    partner: Partner,
    attached: Vec<File>,
    folder: PathBuf,
    is_asking: bool,
    has_failed: bool,
}

pub async fn chat(Chat { target, thread, out, reach }: Chat) -> Outcome {
    let partner = if !target.contains("://") {
        Partner::Board(Box::new(Board::open(&target, thread).await?))
    } else if thread.is_some() {
        return Err(Failure::usage("--thread is for an agent on this board, not for a URL."));
    } else {
        Partner::Stranger(Box::new(Stranger::open(reach.remote(&target)?).await?))
    };
    let attached = Vec::new();
    let mut session =
        Session { partner, attached, folder: out, is_asking: false, has_failed: false };
    let mut editor = Editor::new()?;
    let is_watched = editor.is_watched();
    if is_watched {
        session.greet();
    }
    let mut goes_on = session.turn(None).await;
    while (goes_on || is_watched) && !stdout_is_closed() {
        goes_on = match editor.read(session.is_asking).await? {
            Typed::End => break,
            Typed::Interrupt if is_watched => {
                note(|page| page.say(Tone::Faint.of("To leave, press Ctrl-D.")));
                true
            }
            Typed::Interrupt => false,
            Typed::Line(line) if ["/quit", "/exit"].contains(&line.trim()) => break,
            Typed::Line(line) => session.take(&line).await,
        };
    }
    if let (Partner::Board(board), true) = (&session.partner, is_watched || session.is_asking) {
        board.say_how_to_return();
    }
    Ok(match session {
        _ if !goes_on && !is_watched => Status::INTERRUPTED,
        Session { has_failed: true, .. } if !is_watched => Status::FAILED,
        Session { is_asking: true, .. } => Status::WAITING,
        _ => Status::DONE,
    })
}

impl Session {
    fn greet(&self) {
        let (name, about) = match &self.partner {
            Partner::Board(board) => board.introduce(),
            Partner::Stranger(stranger) => stranger.introduce(),
        };
        note(|page| {
            page.say(Tone::Strong.of(name).add(Tone::Faint, format!("  {about}")))
                .say(Tone::Faint.of("Type a message, or /help. Ctrl-D leaves."))
                .blank()
        });
    }

    /// False if Ctrl-C cut it short.
    async fn take(&mut self, line: &str) -> bool {
        let line = line.trim();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        // A message may well begin with a path.
        let name = word.strip_prefix('/').filter(|name| name.chars().all(char::is_alphabetic));
        if name.is_some() {
            let obeyed = unless_interrupted(self.obey(word, rest.trim())).await;
            obeyed.into_iter().filter_map(Result::err).for_each(|failure| self.complain(failure));
            return true;
        }
        let text = if line.starts_with("//") { &line[1..] } else { line };
        (text.is_empty() && self.attached.is_empty()) || self.turn(Some(text)).await
    }

    async fn obey(&mut self, command: &str, argument: &str) -> Result<(), Failure> {
        let done = match command {
            "/attach" if argument.is_empty() => {
                return Err(Failure::usage("Name a file, as in `/attach report.pdf`."));
            }
            "/attach" => {
                let file = input::file(&path(argument)).await?;
                let line =
                    Tone::Good.of("Attached ").then(file.name()).then(results::particulars(&file));
                self.attached.push(file);
                line.add(Tone::Faint, ". It goes with your next message.")
            }
            "/detach" => {
                let files = count(std::mem::take(&mut self.attached).len() as u64, "file");
                Tone::Faint.of(format!("Took off {files}."))
            }
            "/cancel" if !self.is_asking => Tone::Faint.of("There is nothing to cancel."),
            "/cancel" => self.cancel().await?,
            "/new" => {
                if self.is_asking {
                    self.cancel().await?;
                }
                match &mut self.partner {
                    Partner::Board(board) => board.forget(),
                    Partner::Stranger(stranger) => stranger.forget().await?,
                }
                Tone::Faint.of("This is a new conversation.")
            }
            "/help" | "/" => {
                for (name, what) in COMMANDS {
                    note(|page| page.item(Tone::Active.of(name).pad(10), what));
                }
                Tone::Faint.of(KEYS)
            }
            _ => {
                let hint = suggest(command, COMMANDS.map(|(name, _)| name));
                let hint = hint.unwrap_or_else(|| "/help lists them.".to_owned());
                return Err(Failure::usage(format!("There is no command {command}.")).hint(hint));
            }
        };
        note(|page| page.say(done));
        Ok(())
    }

    /// Says `text` or, with none, picks up what the thread has in hand. False after Ctrl-C.
    async fn turn(&mut self, text: Option<&str>) -> bool {
        let files = self.attached.clone();
        let work = async {
            let reply = match (&mut self.partner, text) {
                (Partner::Board(board), None) => board.pick_up().await?,
                (Partner::Board(board), Some(text)) => Some(board.say(text, files).await?),
                (Partner::Stranger(stranger), Some(text)) => Some(stranger.say(text, files).await?),
                (Partner::Stranger(_), None) => None,
            };
            let Some(reply) = reply else { return Ok(()) };
            // Until here the files are kept, so that a message that failed can be sent again.
            self.attached.clear();
            self.is_asking = matches!(reply, Reply::Question { .. });
            reply.show(&self.folder).await
        };
        let outcome = unless_interrupted(work).await;
        let was_finished = outcome.is_some();
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => {
                self.attached.clear();
                let canceled = unless_interrupted(self.cancel()).await.transpose();
                canceled.map(|done| note(|page| page.say(done.unwrap_or_default())))
            }
        };
        if let Err(failure) = outcome {
            self.complain(failure);
        }
        was_finished
    }

    async fn cancel(&mut self) -> Result<Line, Failure> {
        self.is_asking = false;
        let was_canceled = match &mut self.partner {
            Partner::Board(board) => board.cancel().await?,
            Partner::Stranger(stranger) => stranger.cancel().await?,
        };
        Ok(Tone::Alert.of(match was_canceled {
            true => "Canceled.",
            false => "Stopped waiting. The agent may go on with it.",
        }))
    }

    fn complain(&mut self, failure: Failure) {
        self.has_failed = true;
        failure.report();
    }
}

/// A path as it is typed, completed, or dropped onto a terminal.
fn path(typed: &str) -> PathBuf {
    if Path::new(typed).exists() {
        return typed.into();
    }
    let quoted = ['"', '\''].iter().find_map(|mark| typed.strip_prefix(*mark));
    let plain = match quoted {
        Some(inner) => inner.strip_suffix(['"', '\'']).unwrap_or(inner).into(),
        None => rustyline::completion::unescape(typed, Some('\\')),
    };
    match (plain.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(&*plain),
    }
}
