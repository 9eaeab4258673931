//! Reads what a person types, in a way that can be given up.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::sync::Arc;

use rustix::process::getpgrp;
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::sync::oneshot;

use super::page::write_stderr;
use super::{Stream, Tone};

pub struct Keyboard {
    terminal: Arc<File>,
    /// A read cannot be cancelled, so the next prompt takes over one that was given up.
    reading: Option<oneshot::Receiver<Option<String>>>,
}

impl Keyboard {
    /// None unless a person can see a prompt and type. Once stdin has served to carry a request,
    /// the keys are read from the terminal itself.
    pub fn open(stdin_is_spent: bool) -> Option<Self> {
        let terminal = if !Stream::Err.is_terminal() {
            return None;
        } else if io::stdin().is_terminal() {
            io::stdin().as_fd().try_clone_to_owned().ok()?.into()
        } else if stdin_is_spent {
            File::open("/dev/tty").ok()?
        } else {
            return None;
        };
        // A background job that read the terminal would be stopped.
        let in_background = tcgetpgrp(&terminal).is_ok_and(|group| group != getpgrp());
        (!in_background).then(|| Self { terminal: Arc::new(terminal), reading: None })
    }

    /// The next line, or None at the end of input.
    pub async fn prompt(&mut self) -> Option<String> {
        if let Some(reading) = &mut self.reading {
            // Whatever was typed since then was meant for the earlier question.
            if reading.try_recv().is_ok() {
                self.reading = None;
            }
            self.discard_typing();
        }
        write_stderr(&Tone::Active.of("> ").render(Stream::Err.has_colour()));
        let reading = self.reading.get_or_insert_with(|| {
            let (sender, receiver) = oneshot::channel();
            let terminal = Arc::clone(&self.terminal);
            std::thread::spawn(move || sender.send(read_line(&terminal)));
            receiver
        });
        let line = reading.await.ok().flatten();
        self.reading = None;
        line
    }

    /// Keeps a half-typed answer from reaching the next question, or the shell.
    pub fn discard_typing(&self) {
        let _ = tcflush(&*self.terminal, QueueSelector::IFlush);
    }
}

/// Unbuffered, so that it takes nothing that was typed for the shell.
fn read_line(mut terminal: &File) -> Option<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    loop {
        terminal.read_exact(&mut byte).ok()?;
        match byte {
            [b'\n'] => return Some(String::from_utf8_lossy(&line).trim().to_owned()),
            [other] => line.push(other),
        }
    }
}
