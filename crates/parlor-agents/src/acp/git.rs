//! Running git.

use std::path::Path;

use parlor_hub::board::words::headline;
use tokio_util::sync::CancellationToken;

use crate::process::{Exit, Launcher, Piped, Program, start_of};

pub(super) const LARGEST_OUTPUT: usize = 16 << 20;

pub(super) fn program(folder: &Path, arguments: &[&str]) -> Program {
    let argv = ["git"].iter().chain(arguments).map(ToString::to_string).collect();
    Program::new(argv, Default::default(), folder.to_owned())
}

pub(super) struct Git<'a> {
    pub launcher: &'a Launcher,
    pub folder: &'a Path,
    /// Git looks no higher than this for a repository.
    pub ceiling: Option<&'a Path>,
}

impl Git<'_> {
    pub async fn commit_of(&self, name: &str) -> Option<String> {
        self.text(&["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).await.ok()
    }

    pub async fn text(&self, arguments: &[&str]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.run(arguments).await?).trim_end_matches('\n').to_owned())
    }

    /// Gives the start of its output: just enough to tell that it is too large.
    pub async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>, String> {
        let env = self.ceiling.map(|folder| ("GIT_CEILING_DIRECTORIES", folder.into()));
        let piped = self.launcher.spawn_piped(&program(self.folder, arguments), env.as_slice());
        let Piped { child, stdin, stdout, stderr } = piped
            .map_err(|error| format!("git cannot start in {}: {error}", self.folder.display()))?;
        drop(stdin);
        let (output, said) =
            tokio::join!(start_of(stdout, LARGEST_OUTPUT + 1), start_of(stderr, 2_000));
        match child.wait(&CancellationToken::new()).await {
            Exit::Status(0) => Ok(output),
            exit => Err(format!("git {exit}: {}", headline(&String::from_utf8_lossy(&said), 400))),
        }
    }
}
