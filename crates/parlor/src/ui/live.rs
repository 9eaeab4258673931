//! One line on stderr that is redrawn while work goes on.

use std::time::Instant;

use super::page::write_stderr;
use super::{Line, Stream, Tone, words};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

/// It is wiped when dropped.
pub struct LiveLine {
    began: Instant,
    /// How many columns it covers now.
    drawn: usize,
}

impl LiveLine {
    /// None unless stderr is a terminal that can redraw.
    pub fn new() -> Option<Self> {
        Stream::Err.is_capable().then(|| Self { began: Instant::now(), drawn: 0 })
    }

    pub fn draw(&mut self, text: Line) {
        let elapsed = self.began.elapsed();
        let spinner = SPINNER[elapsed.subsec_millis() as usize / 100];
        let clock = Tone::Faint.of(format!(" {}", words::brief(elapsed.as_secs())));
        let line = Tone::Active.of(spinner).then(" ").then(text).flatten();
        let line = line.clip(room().saturating_sub(clock.width())).then(clock);
        let covered = std::mem::replace(&mut self.drawn, line.width()).min(room());
        write_stderr(&format!("\r{}", line.pad(covered).render(Stream::Err.has_colour())));
    }

    pub fn wipe(&mut self) {
        if std::mem::take(&mut self.drawn) > 0 {
            // The whole row, since the terminal may have echoed keys after the text.
            write_stderr(&format!("\r{}\r", " ".repeat(room())));
        }
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        self.wipe();
    }
}

/// A full row would wrap on some terminals, as would a `^C` echoed after it.
fn room() -> usize {
    Stream::Err.width().unwrap_or(0).saturating_sub(3)
}
