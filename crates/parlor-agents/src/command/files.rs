//! The files that a command reads and writes during one turn.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use futures_util::StreamExt;
use parlor_hub::Hub;
use parlor_hub::board::{RESULT, TurnId};
use parlor_wire::frames::{Reply, Report};
use parlor_wire::{Content, Part, text_of};
use serde_json::json;
use tokio::fs::{self, File};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;

use crate::driver::LocalTurn;
use crate::process::Scratch;

pub(super) const IN: &str = "in";
pub(super) const OUT: &str = "out";
pub(super) const STDIN: &str = "stdin";
pub(super) const CONTEXT: &str = "context.json";
const STDOUT: &str = "stdout";

/// More output than this, or output that is not UTF-8, is the result as a file.
const TEXT_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 1_000;

pub(super) struct Workspace {
    hub: Hub,
    turn: TurnId,
    folder: Scratch,
    /// The size and time of each file in `OUT` when it was last published.
    published: Mutex<HashMap<PathBuf, (u64, SystemTime)>>,
}

impl Workspace {
    pub async fn lay_out(
        scratch: &Path,
        LocalTurn { hub, id, frame, .. }: &LocalTurn,
    ) -> io::Result<Self> {
        let folder = Scratch(scratch.join(format!("{}-{}", id.task, id.number)));
        let workspace = Self { hub: hub.clone(), turn: *id, folder, published: Mutex::default() };
        fs::create_dir_all(workspace.path(IN)).await?;
        fs::create_dir_all(workspace.path(OUT)).await?;
        fs::write(workspace.path(STDIN), text_of(&frame.parts)).await?;
        let context = json!({
            "thread": frame.thread, "attempt": frame.attempt, "caller": frame.caller,
            "metadata": frame.metadata, "history": frame.history, "after": frame.after,
        });
        fs::write(workspace.path(CONTEXT), context.to_string()).await?;

        let mut taken = HashSet::new();
        for part in frame.parts.iter().filter(|part| part.as_text().is_none()) {
            let name = part.file_name(match part.content {
                Content::Data(_) => "data.json",
                Content::Url(_) => "url.txt",
                _ => "file",
            });
            // Some file systems ignore letter case.
            let names =
                std::iter::once(name.clone()).chain((2..).map(|number| format!("{number}-{name}")));
            if let Some(name) = { names }.find(|name| taken.insert(name.to_lowercase())) {
                workspace.write(&workspace.path(IN).join(name), part).await?;
            }
        }
        if id.number > 1 {
            workspace.restore().await?;
        }
        Ok(workspace)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.0.join(name)
    }

    async fn write(&self, path: &Path, part: &Part) -> io::Result<()> {
        let mut file = File::create(path).await?;
        match &part.content {
            Content::Text(text) | Content::Url(text) => file.write_all(text.as_bytes()).await?,
            Content::Data(data) => file.write_all(data.to_string().as_bytes()).await?,
            Content::Bytes(bytes) => file.write_all(bytes).await?,
            Content::Blob(blob) => {
                let (_, mut chunks) = self.hub.blob(&blob.id).await.map_err(io::Error::other)?;
                while let Some(chunk) = chunks.next().await {
                    file.write_all(&chunk?).await?;
                }
            }
        }
        file.flush().await
    }

    /// Puts back the files of earlier turns, since the steps that wrote them will not run again.
    async fn restore(&self) -> io::Result<()> {
        let results = self.hub.results(&[self.turn.task]).await.map_err(io::Error::other)?;
        for artifact in results.iter().flat_map(|result| &result.artifacts) {
            let stays_inside = Path::new(&artifact.name)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            if let ([part], true) = (&artifact.parts[..], stays_inside) {
                let path = self.path(OUT).join(&artifact.name);
                fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
                self.write(&path, part).await?;
            }
        }
        Ok(())
    }

    /// Makes an artifact of each file in `OUT` that is new or has changed.
    pub async fn publish(&self) -> io::Result<()> {
        let (out, mut published) = (self.path(OUT), self.published.lock().await);
        for path in list(&out).await? {
            let file = fs::metadata(&path).await?;
            let stamp = (file.len(), file.modified()?);
            if published.get(&path) == Some(&stamp) {
                continue;
            }
            let name = path
                .strip_prefix(&out)
                .unwrap_or(&path)
                .to_string_lossy()
                .replace(char::is_control, "_");
            let name = if name == RESULT { format!("./{RESULT}") } else { name };
            let report = Report::Artifact { name, parts: vec![self.upload(&path).await?] };
            if let Reply::Refused { error } = self.hub.report(self.turn, None, report).await.await {
                return Err(io::Error::other(error.message));
            }
            published.insert(path, stamp);
        }
        Ok(())
    }

    async fn upload(&self, path: &Path) -> io::Result<Part> {
        let bytes = ReaderStream::with_capacity(File::open(path).await?, 64 << 10).boxed();
        let mut part =
            Part::new(Content::Blob(self.hub.put_blob(bytes).await.map_err(io::Error::other)?));
        part.name = path.file_name().map(|name| name.to_string_lossy().into_owned());
        part.media_type = Some(mime_guess::from_path(path).first_or_octet_stream().to_string());
        Ok(part)
    }

    pub async fn collect(&self, mut stdout: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut file = File::create(self.path(STDOUT)).await?;
        tokio::io::copy(&mut stdout, &mut file).await?;
        file.flush().await
    }

    pub async fn result(&self) -> io::Result<Vec<Part>> {
        let path = self.path(STDOUT);
        let text = match fs::metadata(&path).await?.len() {
            0 => return Ok(Vec::new()),
            1..=TEXT_BYTES => String::from_utf8(fs::read(&path).await?).ok(),
            _ => None,
        };
        Ok(vec![match text {
            Some(text) => Part::text(text),
            None => self.upload(&path).await?,
        }])
    }
}

/// The files under `top`, in order. A link to a file counts, and a link to a folder does not.
async fn list(top: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        let mut entries = fs::read_dir(folder).await?;
        while let Some(entry) = entries.next_entry().await? {
            if entry.file_type().await?.is_dir() {
                folders.push(entry.path());
            } else if fs::metadata(entry.path()).await.is_ok_and(|target| target.is_file()) {
                files.push(entry.path());
            }
            if files.len() > MOST_FILES {
                return Err(io::Error::other(format!(
                    "$PARLOR_OUT holds more than {MOST_FILES} files; put them in an archive"
                )));
            }
        }
    }
    files.sort();
    Ok(files)
}
