//! `kind = "acp"`.

use parlor_agents::{Harness, Kind, TOOL_KINDS};

use super::reader::Table;
use super::{Error, values};

pub(super) const KEYS: &[&str] = &["cwd", "worktree", "allow", "prompt"];

pub(super) fn read(table: &Table<'_>, _: &Table<'_>) -> Result<Kind, Error> {
    let program = values::program(table)?;
    let program = program.ok_or_else(|| table.missing("command", "[\"opencode\", \"acp\"]"))?;
    let cwd = program.folder.join(table.text("cwd")?.unwrap_or_default());
    let allow = table.list("allow", |kind| values::one_of("kind of tool", kind, TOOL_KINDS))?;
    Ok(Kind::Acp(Harness {
        // A harness compares paths with this one as text.
        cwd: cwd.canonicalize().unwrap_or(cwd),
        worktree: table.flag("worktree")?.unwrap_or(false),
        allow: allow.unwrap_or_default(),
        prompt: table.text("prompt")?,
        program,
    }))
}
