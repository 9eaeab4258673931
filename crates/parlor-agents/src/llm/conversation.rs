//! All that has been said, before it is cut to fit a model.

use parlor_openai::caller::Reply;
use parlor_wire::Part;

pub(super) enum Entry {
    User(Vec<Part>),
    Assistant(Reply),
    Result { call: String, parts: Vec<Part> },
}

#[derive(Default)]
pub(super) struct Conversation {
    pub system: String,
    pub documents: Vec<Part>,
    /// The thread's earlier exchanges, oldest first.
    pub history: Vec<Vec<Entry>>,
    pub request: Vec<Part>,
    pub rounds: Vec<Vec<Entry>>,
    /// A reply's author, and the tokens that it turned out to take.
    pub room: Option<(String, u64)>,
    /// The model passes a file on by its name, so no two have the same.
    files: Vec<Part>,
}

impl Conversation {
    pub fn add_round(&mut self, reply: Reply, mut after: Vec<Entry>) {
        for entry in &mut after {
            if let Entry::Result { parts, .. } = entry {
                self.name_files(parts);
            }
        }
        after.insert(0, Entry::Assistant(reply));
        self.rounds.push(after);
    }

    pub fn name_files(&mut self, parts: &mut [Part]) {
        for part in parts.iter_mut().filter(|part| part.is_file()) {
            let wanted = parlor_desk::file_name(part);
            let (stem, extension) = wanted.split_at(wanted.rfind('.').unwrap_or(wanted.len()));
            let is_taken = self.file(&wanted).is_ok();
            // No file has a number as high as this one's, unless its sender chose that.
            let numbered =
                (self.files.len() + 1..).map(|number| format!("{stem}-{number}{extension}"));
            let mut free = numbered.filter(|name| self.file(name).is_err());
            part.name = if is_taken { free.next() } else { Some(wanted.clone()) };
            self.files.push(part.clone());
        }
    }

    /// The error is worded for the model.
    pub fn file(&self, name: &str) -> Result<&Part, String> {
        let found = self.files.iter().find(|file| file.name.as_deref() == Some(name));
        found.ok_or_else(|| format!("This conversation has no file named `{name}`."))
    }
}
