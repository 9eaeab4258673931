//! `kind = "acp"`.

use parlor_agents::{Harness, Kind, TOOL_KINDS};

use super::keys::{Key, declare};
use super::reader::Table;
use super::{Error, values};

pub(super) fn keys() -> Vec<Key> {
    declare! {
        /// A program that speaks the Agent Client Protocol, and its arguments.
        command: Texts => Required,
        /// Where it works. By default, the configuration's folder.
        cwd: Text,
        /// Each task gets a git worktree of the repository that `cwd` is in.
        worktree: Flag => false,
        /// Kinds of call that need no approval.
        allow: Choices("kind of tool", TOOL_KINDS.into()),
        /// Text that opens each new conversation.
        prompt: Text,
        ..values::env_key(),
    }
}

pub(super) fn read(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    let program = values::program(table)?;
    let program = program.ok_or_else(|| table.missing("command", "[\"opencode\", \"acp\"]"))?;
    let cwd = program.folder.join(table.text("cwd")?.unwrap_or_default());
    Ok(Kind::Acp(Harness {
        // A harness compares paths with this one as text.
        cwd: cwd.canonicalize().unwrap_or(cwd),
        worktree: table.flag("worktree")?.unwrap_or(false),
        allow: table.texts("allow")?.unwrap_or_default(),
        prompt: table.text("prompt")?,
        program,
    }))
}
