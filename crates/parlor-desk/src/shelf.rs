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
                    Err(error) => format!("[{} could not be saved: {error}]", file_name(part)),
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
        let path = folder.join(file_name(part));
        line.save(part, &path).await?;
        Ok(path)
    }
}

/// Its own name, or else one with the extension that programs know its type by.
pub fn file_name(part: &Part) -> String {
    let given = part.media_type.as_deref().and_then(|given| given.split(';').next());
    let media_type = given.unwrap_or_default().trim().to_ascii_lowercase();
    // These come in the order of the alphabet, so the first is seldom the usual one.
    let known = mime_guess::get_mime_extensions_str(&media_type).unwrap_or_default();
    let extension = match media_type.split_once('/') {
        Some((_, "jpeg")) => Some("jpg"),
        Some(("audio", "mpeg")) => Some("mp3"),
        Some((_, "plain")) => Some("txt"),
        Some((_, "octet-stream" | "*")) | None => None,
        Some((_, subtype)) if known.contains(&subtype) => Some(subtype),
        Some(_) => known.first().copied(),
    };
    part.file_name(&extension.map_or("file".to_owned(), |extension| format!("file.{extension}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_no_name_gets_the_usual_extension() {
        for (media_type, name) in [
            ("image/jpeg", "file.jpg"),
            ("Text/Plain; charset=utf-8", "file.txt"),
            ("text/html", "file.html"),
            ("image/svg+xml", "file.svg"),
            ("application/octet-stream", "file"),
        ] {
            let mut part = Part::new(Content::Bytes(Vec::new()));
            part.media_type = Some(media_type.to_owned());
            assert_eq!(file_name(&part), name);
        }
    }
}
