//! A task's artifacts as the text of one reply, which a stream can add to but never take back.

use std::collections::HashSet;

use parlor_hub::board::{Artifact, Chunk, append_parts, text_of};

pub const GAP: &str = "\n\n";

#[derive(Default)]
pub struct Drafts {
    pub artifacts: Vec<Artifact>,
    /// All that has been told.
    pub streamed: String,
    /// The artifacts that changed during this reply.
    touched: HashSet<String>,
    /// The artifact whose draft the stream ends with.
    writing: Option<String>,
}

impl Drafts {
    /// Takes a chunk and tells nothing, as for those that came before this reply.
    pub fn keep(&mut self, Chunk { name, parts, append, .. }: Chunk) {
        match self.artifacts.iter_mut().find(|artifact| artifact.name == name) {
            Some(artifact) if append => append_parts(&mut artifact.parts, parts),
            Some(artifact) => artifact.parts = parts,
            None => self.artifacts.push(Artifact { name, parts }),
        }
    }

    /// Takes a chunk, and gives what it adds to the stream.
    pub fn add(&mut self, chunk: Chunk) -> Option<String> {
        if chunk.append && chunk.parts.is_empty() {
            return None;
        }
        let (name, text) = (chunk.name.clone(), text_of(&chunk.parts));
        let is_first = self.touched.insert(name.clone());
        let more = match (is_first, chunk.append) {
            (true, _) => None,
            (false, true) => Some(text),
            // An agent that has streamed its result often gives it once more, whole.
            (false, false) => {
                text.strip_prefix(&self.text(|it| it.name == name)).map(str::to_owned)
            }
        };
        self.keep(chunk);
        if more.is_none() {
            self.writing.take_if(|writing| *writing == name);
        }
        let text = more.unwrap_or_else(|| self.text(|it| it.name == name));
        let told = self.tell(&text, self.writing.as_ref() != Some(&name))?;
        self.writing = Some(name);
        Some(told)
    }

    /// Gives what a paragraph of the door's own adds to the stream.
    pub fn say(&mut self, text: &str) -> Option<String> {
        self.tell(text, true)
    }

    fn tell(&mut self, text: &str, is_paragraph: bool) -> Option<String> {
        if text.is_empty() {
            return None;
        }
        let gap = if is_paragraph && !self.streamed.is_empty() { GAP } else { "" };
        self.streamed.extend([gap, text]);
        Some(format!("{gap}{text}"))
    }

    pub fn is_new(&self, artifact: &Artifact) -> bool {
        self.touched.contains(&artifact.name)
    }

    /// The latest drafts of the artifacts that are wanted.
    pub fn text(&self, is_wanted: impl Fn(&Artifact) -> bool) -> String {
        join(self.artifacts.iter().filter(|it| is_wanted(it)).map(|it| text_of(&it.parts)))
    }
}

pub fn join(paragraphs: impl IntoIterator<Item = String>) -> String {
    paragraphs.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(GAP)
}
