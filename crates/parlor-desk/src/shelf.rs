//! Putting messages into words, and their files where a harness can read them.

use std::path::PathBuf;

use parlor_board::Fingerprint;
use parlor_wire::{Content, Part};

use crate::Line;

pub struct Shelf {
    folder: PathBuf,
}

pub struct Shelved {
    pub path: PathBuf,
    pub media_type: Option<String>,
}

impl Shelf {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Adds each file that it names to `files`.
    pub async fn describe(
        &self,
        line: &dyn Line,
        parts: &[Part],
        files: &mut Vec<Shelved>,
    ) -> String {
        let mut lines = Vec::new();
        for part in parts {
            lines.push(match &part.content {
                Content::Text(text) | Content::Url(text) => text.clone(),
                Content::Data(data) => data.to_string(),
                Content::Bytes(_) | Content::Blob(_) => match self.put(line, part).await {
                    Ok(path) => {
                        let words = format!("[A file, saved as {}]", path.display());
                        files.push(Shelved { path, media_type: part.media_type.clone() });
                        words
                    }
                    Err(error) => format!("[{} could not be saved: {error}]", name(part)),
                },
            });
        }
        lines.join("\n")
    }

    /// The same file has the same path in every turn.
    async fn put(&self, line: &dyn Line, part: &Part) -> std::io::Result<PathBuf> {
        let content: String = Fingerprint::of(&part.content).to_string().chars().take(12).collect();
        let folder = self.folder.join(content);
        tokio::fs::create_dir_all(&folder).await?;
        let path = folder.join(name(part));
        line.save(part, &path).await?;
        Ok(path)
    }
}

fn name(part: &Part) -> String {
    let extensions = part.media_type.as_deref().and_then(mime_guess::get_mime_extensions_str);
    match extensions.and_then(|all| all.first()) {
        Some(extension) => part.file_name(&format!("file.{extension}")),
        None => part.file_name("file"),
    }
}
