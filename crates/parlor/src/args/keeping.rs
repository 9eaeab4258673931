//! The audit trail, erasing and backups.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::{ConfigFile, Format};

#[derive(Args)]
pub struct Audit {
    /// Only what this person, caller or schedule did
    #[arg(long, value_name = "NAME")]
    pub actor: Option<String>,
    /// Only these actions, with commas between, such as approved,denied
    #[arg(long)]
    pub action: Option<String>,
    /// Only what was done to this task
    #[arg(long)]
    pub task: Option<String>,
    /// Only since: a duration ago such as 2h, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// The most to list [default: 30 in a terminal, 1,000 in a pipe, all with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).multiple(true))]
pub struct Erase {
    /// A thread's id, or its caller's own name for it
    #[arg(long, value_name = "ID", group = "what")]
    pub thread: Option<String>,
    /// A caller's name: all of its threads, unless --thread names one
    #[arg(long, value_name = "NAME", group = "what")]
    pub caller: Option<String>,
    /// Only say what would be erased
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct BackupFile {
    /// The backup, which is a tar file
    pub file: PathBuf,
    #[command(flatten)]
    pub config: ConfigFile,
}
