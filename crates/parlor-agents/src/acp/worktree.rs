//! A git worktree and a branch for each task. The branch outlives the task, and the folder does not.

use std::path::{Path, PathBuf};

use parlor_hub::board::Scope;
use parlor_hub::board::words::headline;
use parlor_hub::local::{LocalTurn, failed, retry};
use parlor_wire::frames::Report;
use parlor_wire::{Content, Part, text_of};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::git::{Git, LARGEST_OUTPUT};
use super::session::NOTES;
use crate::process::Launcher;

const WORKTREE: &str = "worktree";
/// The thread's note of its latest branch with changes.
const BRANCH: &str = "branch";
const DIFF: &str = "changes.diff";

#[derive(Serialize, Deserialize)]
pub(super) struct Worktree {
    /// The configured `cwd`, and where that is within its repository.
    origin: PathBuf,
    within: String,
    folder: PathBuf,
    branch: String,
    /// The commit that it began at.
    base: String,
    author: String,
    subject: String,
}

impl Worktree {
    pub async fn open(
        launcher: &Launcher,
        turn: &LocalTurn,
        origin: &Path,
    ) -> Result<Self, Report> {
        let notes = turn.hub.notes(&Scope::Task(turn.id.task), NOTES);
        let folder = launcher.folder.join("worktrees").join(&turn.frame.task);
        let worktree = match notes.get::<Self>(WORKTREE).await.map_err(failed)? {
            Some(made) if made.folder == folder && folder.join(".git").exists() => return Ok(made),
            Some(lost) => {
                let text =
                    "The worktree is not here, so it is made again from its branch.".to_owned();
                turn.tell(Report::Log { text }).await;
                Self { origin: origin.to_owned(), folder, ..lost }
            }
            None => Self::plan(launcher, turn, origin, folder).await?,
        };
        turn.on_end(json!(worktree)).await?;
        worktree.check_out(launcher).await.map_err(trouble)?;
        notes.put(WORKTREE, &worktree, None).await.map_err(failed)?;
        Ok(worktree)
    }

    async fn plan(
        launcher: &Launcher,
        turn: &LocalTurn,
        origin: &Path,
        folder: PathBuf,
    ) -> Result<Self, Report> {
        let earlier = turn.thread_notes(NOTES).get::<String>(BRANCH).await.map_err(failed)?;
        let git = Git { launcher, folder: origin, ceiling: None };
        let base = match git.commit_of(earlier.as_deref().unwrap_or("HEAD")).await {
            Some(base) => Some(base),
            None => git.commit_of("HEAD").await,
        };
        let within = git.text(&["rev-parse", "--show-prefix"]).await.map_err(trouble)?;
        let (task, request) = (&turn.frame.task, text_of(&turn.frame.parts));
        let subject = headline(&request, 60).replace(char::is_control, " ");
        Ok(Self {
            origin: origin.to_owned(),
            within,
            folder,
            branch: format!("parlor/{}", task.get(..12).unwrap_or(task)),
            base: base.ok_or_else(|| {
                trouble(format!(
                    "the repository at {} has no commit to start from",
                    origin.display()
                ))
            })?,
            author: turn.frame.agent.clone(),
            subject: format!("{subject}\n\nParlor-Task: {task}"),
        })
    }

    async fn check_out(&self, launcher: &Launcher) -> Result<(), String> {
        let git = self.outside(launcher);
        let start = git.commit_of(&self.branch).await.unwrap_or_else(|| self.base.clone());
        // A crash may have left half of one, which git takes for locked.
        let _ = tokio::fs::remove_dir_all(&self.folder).await;
        let folder = self.folder.to_string_lossy();
        git.run(&["update-ref", &self.reference(), &start]).await?;
        git.run(&["worktree", "add", "--force", "--force", &folder, &self.branch]).await?;
        tokio::fs::create_dir_all(self.cwd()).await.map_err(|error| error.to_string())
    }

    pub fn cwd(&self) -> PathBuf {
        self.folder.join(&self.within).components().collect()
    }

    /// Commits the work, and attaches its diff. Gives words that say where it is, if there is any.
    pub async fn deliver(
        &self,
        launcher: &Launcher,
        turn: &LocalTurn,
    ) -> Result<Option<String>, Report> {
        self.commit(launcher).await.map_err(trouble)?;
        let patch = ["diff-tree", "--patch", "--binary", "--find-renames", &self.base, "HEAD"];
        let diff = self.inside(launcher).run(&patch).await.map_err(trouble)?;
        if diff.is_empty() {
            return Ok(None);
        }
        turn.thread_notes(NOTES).put(BRANCH, &self.branch, None).await.map_err(failed)?;
        let place = format!("The changes are on the branch {}", self.branch);
        if diff.len() > LARGEST_OUTPUT {
            return Ok(Some(format!("{place}. They are too large to attach.")));
        }
        let mut part = Part::new(Content::Bytes(diff));
        (part.name, part.media_type) = (Some(DIFF.to_owned()), Some("text/x-diff".to_owned()));
        turn.request(Report::Artifact { name: DIFF.to_owned(), parts: vec![part] }).await?;
        Ok(Some(format!("{place}.")))
    }

    /// Work that was left unfinished is kept on the branch. A branch with none is deleted.
    pub async fn remove(&self, launcher: &Launcher) -> Result<(), String> {
        let git = self.outside(launcher);
        if self.folder.join(".git").exists() {
            self.commit(launcher).await?;
            let folder = self.folder.to_string_lossy();
            git.run(&["worktree", "remove", "--force", "--force", &folder]).await?;
        }
        if git.commit_of(&self.branch).await.as_ref() == Some(&self.base) {
            git.run(&["update-ref", "-d", &self.reference(), &self.base]).await?;
        }
        Ok(())
    }

    async fn commit(&self, launcher: &Launcher) -> Result<(), String> {
        let git = self.inside(launcher);
        git.run(&["add", "--all"]).await?;
        if !git.run(&["diff-index", "--cached", "--name-only", "HEAD"]).await?.is_empty() {
            let name = format!("user.name={}", self.author);
            let email = format!("user.email={}@parlor.invalid", self.author);
            // The harness may have edited the hooks, and nobody is there to unlock a signing key.
            let hooks = "core.hooksPath=/dev/null";
            let commit = ["commit", "--quiet", "--no-gpg-sign", "--message", &self.subject];
            git.run(&[&["-c", &name, "-c", &email, "-c", hooks][..], &commit].concat()).await?;
        }
        // It may have moved to a branch of its own.
        git.run(&["update-ref", &self.reference(), "HEAD"]).await.map(drop)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn outside<'a>(&'a self, launcher: &'a Launcher) -> Git<'a> {
        Git { launcher, folder: &self.origin, ceiling: None }
    }

    /// Worktrees may lie within the user's own checkout, which git must not find if one is damaged.
    fn inside<'a>(&'a self, launcher: &'a Launcher) -> Git<'a> {
        Git { launcher, folder: &self.folder, ceiling: self.folder.parent() }
    }
}

fn trouble(why: String) -> Report {
    retry("worktree", why)
}
