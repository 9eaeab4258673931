//! The files that a command reads and writes during one turn.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use parlor_hub::Hub;
use parlor_hub::board::limits::check_name;
use parlor_hub::board::{RESULT, TurnId};
use parlor_wire::frames::{Reply, Report};
use parlor_wire::{Content, Part, text_of};
use serde_json::json;
use tokio::fs::{self, File};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;

use crate::process::Scratch;
use parlor_hub::local::LocalTurn;

pub(super) const IN: &str = "in";
pub(super) const OUT: &str = "out";
pub(super) const STDIN: &str = "stdin";
pub(super) const CONTEXT: &str = "context.json";
const STDOUT: &str = "stdout";

/// More output than this, or output that is not UTF-8, is the result as a file.
const TEXT_BYTES: u64 = 16 << 20;
const STDOUT_BYTES: u64 = 256 << 20;
const MOST_FILES: usize = 1_000;
/// File times advance in ticks, of at most this length on today's file systems.
const TICK: Duration = Duration::from_millis(10);

/// The command went past a limit, and would do so again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct PastLimit(String);

fn past_limit(message: String) -> io::Error {
    io::Error::other(PastLimit(message))
}

/// Tells one version of a file from the next. The time is the one that no program can set.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: SystemTime,
}

impl Stamp {
    /// Returns only once a further write would give another stamp.
    async fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path).await?;
        let since_epoch = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        let changed = SystemTime::UNIX_EPOCH + since_epoch;
        if let Some(rest) = TICK.checked_sub(changed.elapsed().unwrap_or(TICK * 2)) {
            tokio::time::sleep(rest).await;
        }
        Ok(Self { inode: file.ino(), size: file.len(), changed })
    }
}

pub(super) struct Workspace {
    hub: Hub,
    turn: TurnId,
    folder: Scratch,
    /// Each file in `OUT`, as the board has it.
    published: Mutex<HashMap<PathBuf, Stamp>>,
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
            "metadata": frame.metadata, "message_id": frame.message_id,
            "history": frame.history, "after": frame.after,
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
                write_part(hub, &workspace.path(IN).join(name), part).await?;
            }
        }
        if id.number > 1 || !frame.steps.is_empty() {
            workspace.restore().await?;
        }
        Ok(workspace)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.0.join(name)
    }

    /// Puts back the files of earlier turns, since the steps that wrote them will not run again.
    async fn restore(&self) -> io::Result<()> {
        let results = self.hub.results(&[self.turn.task]).await.map_err(io::Error::other)?;
        let mut restored = Vec::new();
        for artifact in results.iter().flat_map(|result| result.artifacts.iter().rev()) {
            let stays_inside = Path::new(&artifact.name)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            let path = self.path(OUT).join(&artifact.name);
            // One name may have been a file and then a folder. The newer use wins.
            let is_free =
                fs::metadata(&path).await.is_err_and(|why| why.kind() == io::ErrorKind::NotFound);
            if let ([part], true) = (&artifact.parts[..], stays_inside && is_free) {
                fs::create_dir_all(path.parent().unwrap_or(&path)).await?;
                write_part(&self.hub, &path, part).await?;
                restored.push(path);
            }
        }
        let mut published = self.published.lock().await;
        for path in restored {
            let stamp = Stamp::of(&path).await?;
            published.insert(path, stamp);
        }
        Ok(())
    }

    /// Makes an artifact of each file in `OUT` that is new or has changed.
    pub async fn publish(&self) -> io::Result<()> {
        let (out, mut published) = (self.path(OUT), self.published.lock().await);
        for path in list(&out).await? {
            let stamp = Stamp::of(&path).await?;
            if published.get(&path) == Some(&stamp) {
                continue;
            }
            let name = artifact_name(path.strip_prefix(&out).unwrap_or(&path))?;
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
        part.name = path.file_name().map(|name| printable(name.as_bytes()));
        part.media_type = Some(mime_guess::from_path(path).first_or_octet_stream().to_string());
        Ok(part)
    }

    pub async fn collect(&self, stdout: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut file = File::create(self.path(STDOUT)).await?;
        let mut stdout = BufReader::with_capacity(64 << 10, stdout.take(STDOUT_BYTES + 1));
        if tokio::io::copy_buf(&mut stdout, &mut file).await? > STDOUT_BYTES {
            let most = STDOUT_BYTES >> 20;
            return Err(past_limit(format!(
                "the command printed more than {most} MiB; write large results to $PARLOR_OUT"
            )));
        }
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

pub(crate) async fn write_part(hub: &Hub, path: &Path, part: &Part) -> io::Result<()> {
    let mut file = File::create(path).await?;
    match &part.content {
        Content::Text(text) | Content::Url(text) => file.write_all(text.as_bytes()).await?,
        Content::Data(data) => file.write_all(data.to_string().as_bytes()).await?,
        Content::Bytes(bytes) => file.write_all(bytes).await?,
        Content::Blob(blob) => {
            let (_, mut chunks) = hub.blob(&blob.id).await.map_err(io::Error::other)?;
            while let Some(chunk) = chunks.next().await {
                file.write_all(&chunk?).await?;
            }
        }
    }
    file.flush().await
}

fn artifact_name(path: &Path) -> io::Result<String> {
    let name = printable(path.as_os_str().as_bytes());
    check_name("path in $PARLOR_OUT", &name).map_err(|refusal| past_limit(refusal.message))?;
    Ok(if name == RESULT { format!("./{RESULT}") } else { name })
}

/// Writes control characters, and bytes that are not UTF-8, as `%0A`, so that names stay distinct.
fn printable(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter.is_control() {
                true => text += &format!("%{:02X}", u32::from(letter)),
                false => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

/// The files under `top`, in order. A link to a file counts, and a link to a folder does not.
async fn list(top: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        let mut entries = match fs::read_dir(folder).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            entries => entries?,
        };
        while let Some(entry) = entries.next_entry().await? {
            if entry.file_type().await?.is_dir() {
                folders.push(entry.path());
            } else if fs::metadata(entry.path()).await.is_ok_and(|target| target.is_file()) {
                files.push(entry.path());
            }
            if files.len() > MOST_FILES {
                return Err(past_limit(format!(
                    "$PARLOR_OUT holds more than {MOST_FILES} files; put them in an archive"
                )));
            }
        }
    }
    files.sort();
    Ok(files)
}
