//! Turns parts into what a model takes, and into a note where it takes nothing of the kind.

use parlor_hub::Hub;
use parlor_hub::board::words::count;
use parlor_hub::local::failed;
use parlor_net::media::{UNKNOWN, essence};
use parlor_openai::caller::{File, Medium, Message, Model, Piece};
use parlor_wire::frames::Report;
use parlor_wire::{Content, Part};

use super::conversation::Entry;

/// Of files in one request. The newest come first.
const FILE_BYTES: u64 = 32 << 20;
const LARGEST_TEXT_FILE: u64 = 4 << 20;

pub(super) struct Reader<'a> {
    model: &'a Model,
    hub: &'a Hub,
    room: u64,
}

impl<'a> Reader<'a> {
    pub fn new(model: &'a Model, hub: &'a Hub) -> Self {
        Self { model, hub, room: FILE_BYTES }
    }

    pub async fn groups(&mut self, groups: &[Vec<Entry>]) -> Result<Vec<Vec<Message>>, Report> {
        let mut read = Vec::new();
        for group in groups.iter().rev() {
            read.push(self.group(group).await?);
        }
        read.reverse();
        Ok(read)
    }

    async fn group(&mut self, entries: &[Entry]) -> Result<Vec<Message>, Report> {
        let (mut messages, mut files) = (Vec::new(), Vec::new());
        for entry in entries {
            messages.push(match entry {
                Entry::User(parts) => Message::User(self.pieces(parts).await?),
                Entry::Assistant(reply) => Message::Assistant(reply.clone()),
                Entry::Result { call, parts } => {
                    let mut texts = Vec::new();
                    for piece in self.pieces(parts).await? {
                        match piece {
                            Piece::Text(text) => texts.push(text),
                            Piece::File(file) => {
                                let label = format!("[{}, from the results above]", file.name);
                                files.extend([Piece::Text(label), Piece::File(file)]);
                            }
                        }
                    }
                    let text =
                        if texts.is_empty() { "[No output.]".into() } else { texts.join("\n") };
                    Message::Result { call: call.clone(), text }
                }
            });
        }
        // A result can hold only text, so its files follow in a message of their own.
        messages.extend((!files.is_empty()).then_some(Message::User(files)));
        Ok(messages)
    }

    pub async fn pieces(&mut self, parts: &[Part]) -> Result<Vec<Piece>, Report> {
        let mut pieces = Vec::new();
        for part in parts {
            match &part.content {
                Content::Text(text) if text.is_empty() => {}
                // A link stays text, or the model's server would fetch what a stranger names.
                Content::Text(text) | Content::Url(text) => pieces.push(Piece::Text(text.clone())),
                Content::Data(data) => pieces.push(Piece::Text(data.to_string())),
                Content::Bytes(bytes) => pieces.extend(self.file(part, bytes.len() as u64).await?),
                Content::Blob(blob) => pieces.extend(self.file(part, blob.size).await?),
            }
        }
        Ok(pieces)
    }

    async fn file(&mut self, part: &Part, size: u64) -> Result<Vec<Piece>, Report> {
        let name = part.file_name("file");
        let given = part.media_type.as_deref().map(essence).filter(|it| it != UNKNOWN);
        let guessed = || mime_guess::from_path(&name).first_raw().unwrap_or(UNKNOWN).to_lowercase();
        let media_type = given.unwrap_or_else(guessed);
        let label = |rest: &str| {
            Piece::Text(format!("[The file `{name}`: {media_type}, {}]{rest}", count(size, "byte")))
        };
        let unreadable = || vec![label(" You cannot read its kind, but you can pass it on.")];
        let medium = Medium::of(&media_type);
        if medium.is_some_and(|medium| !self.model.accepts.contains(&medium)) {
            return Ok(unreadable());
        }
        if size > self.room || medium.is_none() && size > LARGEST_TEXT_FILE {
            return Ok(vec![label(" It is too large to show, but you can pass it on.")]);
        }
        self.room -= size;
        let bytes = match &part.content {
            Content::Blob(blob) => self.hub.read_blob(&blob.id).await.map_err(failed)?,
            Content::Bytes(bytes) => bytes.clone(),
            _ => Vec::new(),
        };
        Ok(match medium {
            Some(medium) => vec![label(""), Piece::File(File { medium, media_type, name, bytes })],
            None => match parlor_net::text::decode(&bytes) {
                Ok(text) => vec![label(&format!("\n{text}\n[The end of `{name}`]"))],
                Err(_) => unreadable(),
            },
        })
    }
}
