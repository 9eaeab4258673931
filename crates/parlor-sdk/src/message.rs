use parlor_wire::{Content, Part};
use serde_json::Value;

use crate::{Client, Error, File};

/// How many bytes of files travel inside one message. The rest are uploaded first.
const INLINE_BYTES: u64 = 32 * 1024;

/// Text, JSON and files, in order: a request, an answer, a result or an artifact.
///
/// Wherever a message is taken, so is a string, a [`Value`], a [`File`], a `Vec` of files or `()`.
///
/// ```
/// # use parlor_sdk::{File, Message};
/// let request = Message::from("Check these figures.")
///     .data(serde_json::json!({"year": 2026}))
///     .file(File::new("sales.csv", "month,total\n"));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Message(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Ready(Part),
    File(File),
    Reply(String),
}

impl Message {
    /// A handler's result that is only words: the task's last message, with no artifact.
    pub fn reply(text: impl Into<String>) -> Self {
        Self::default().with(Piece::Reply(text.into()))
    }

    /// Takes out the words that [`Message::reply`] was given.
    pub(crate) fn take_reply(&mut self) -> Option<String> {
        let Some(Piece::Reply(text)) = self.0.first_mut() else { return None };
        let text = std::mem::take(text);
        self.0.remove(0);
        Some(text)
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.with(Piece::Ready(Part::text(text)))
    }

    /// Adds JSON.
    pub fn data(self, data: impl Into<Value>) -> Self {
        self.with(Piece::Ready(Part::new(Content::Data(data.into()))))
    }

    /// Adds a file.
    pub fn file(self, file: File) -> Self {
        self.with(Piece::File(file))
    }

    fn with(mut self, piece: Piece) -> Self {
        self.0.push(piece);
        self
    }

    /// Uploads the large files.
    #[doc(hidden)]
    pub async fn into_parts(self, client: &Client) -> Result<Vec<Part>, Error> {
        let (mut parts, mut room) = (Vec::new(), INLINE_BYTES);
        for piece in self.0 {
            parts.push(match piece {
                Piece::Ready(part) => part,
                Piece::Reply(text) => Part::text(text),
                Piece::File(file) => file.into_part(client, &mut room).await?,
            });
        }
        Ok(parts)
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr;)*) => {$(
        impl From<$from> for Message {
            fn from(value: $from) -> Self {
                let convert: fn(Self, $from) -> Self = $convert;
                convert(Self::default(), value)
            }
        }
    )*};
}

conversions! {
    () => |empty, ()| empty;
    &str => |empty, text| empty.text(text);
    &String => |empty, text| empty.text(text);
    String => Self::text;
    Value => Self::data;
    File => Self::file;
    Vec<File> => |empty, files| files.into_iter().fold(empty, Self::file);
    Vec<Part> => |empty, parts| parts.into_iter().map(Piece::Ready).fold(empty, Self::with);
}
