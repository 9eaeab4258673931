//! Shows an agent's text as it is written.

use super::{Stream, harmless, print_bytes};

#[derive(Default)]
pub struct Typewriter {
    artifact: String,
    /// What the screen has of that artifact.
    shown: String,
    is_mid_line: bool,
}

impl Typewriter {
    /// None unless a person is watching, since a draft may be replaced and a pipe cannot forget.
    pub fn new() -> Option<Self> {
        Stream::Out.is_terminal().then(Self::default)
    }

    pub fn has_written(&self) -> bool {
        !self.shown.is_empty()
    }

    pub fn is_mid_line(&self) -> bool {
        self.is_mid_line
    }

    /// Unless `append` is set, `text` is a new draft, which often just repeats the last.
    pub fn write(&mut self, artifact: &str, text: &str, append: bool) {
        let is_same = artifact == self.artifact;
        let news = match text.strip_prefix(self.shown.trim_end()).filter(|_| !append) {
            _ if text.is_empty() => return,
            Some(rest) if self.has_written() && rest.trim().is_empty() => return,
            Some(rest) if is_same => rest,
            None if is_same && append => text,
            _ => {
                self.end_line();
                self.shown.clear();
                text
            }
        };
        artifact.clone_into(&mut self.artifact);
        self.shown.push_str(news);
        self.is_mid_line = !news.ends_with('\n');
        // Only a terminal is written to, and if that has gone there is nobody to tell.
        let _ = print_bytes(harmless(news).as_bytes());
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            let _ = print_bytes(b"\n");
        }
    }
}
