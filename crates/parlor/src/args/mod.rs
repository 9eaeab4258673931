//! What can be typed. The comments here are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Styles};
use clap::{ArgGroup, Args, Parser, Subcommand};
use serde_json::Value;

mod chat;
pub mod keeping;
mod keys;
mod probe;
mod values;

pub use chat::Chat;

pub use keys::{KeyCommand, NewKey};
pub use probe::Probe;

const STYLES: Styles = Styles::styled()
    .header(AnsiColor::Green.on_default().bold())
    .usage(AnsiColor::Green.on_default().bold())
    .literal(AnsiColor::Cyan.on_default().bold())
    .placeholder(AnsiColor::Cyan.on_default());

const EPILOGUE: &str = "\
New here? Run `parlor demo`.

Commands find the hub by PARLOR_URL and PARLOR_TOKEN, or else by .parlor/hub.json in this folder or \
one above it. The first few characters of an id are enough.

Exit status:
  0  done
  1  failed, canceled, rejected or refused
  2  bad usage or configuration
  3  waiting for an answer
  4  the hub cannot be reached";

/// Runs a fleet of AI agents on one durable board.
#[derive(Parser)]
#[command(name = "parlor", version, styles = STYLES, max_term_width = 100, after_help = EPILOGUE)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Take the tour: watch an agent summarise a document. It needs no setup
    Demo {
        /// A text file to use in place of the sample
        file: Option<PathBuf>,
    },
    /// Write a parlor.toml that runs as it is
    Init(ConfigFile),
    /// Check parlor.toml, and test what it points to
    Check(ConfigFile),
    /// Move the SQLite board into the PostgreSQL database that parlor.toml names
    Migrate(ConfigFile),
    /// Save the board and its files, as they are at one instant. The hub may be running
    Backup(keeping::BackupFile),
    /// Fill an empty board from a backup
    Restore(keeping::BackupFile),
    /// Run the hub
    Up {
        #[command(flatten)]
        file: ConfigFile,
        /// Where to listen, such as 127.0.0.1:7410. Port 0 picks a free one
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
    },
    /// Serve MCP on stdin and stdout: the hub's agents as tools or, with --as, a place on the board
    Mcp {
        /// The agent that the harness will be. Its kind must be `worker`
        #[arg(long = "as", value_name = "AGENT")]
        agent: Option<String>,
    },
    /// Report what a stranger speaks, and what it gets wrong. It needs no hub
    Probe(Probe),
    #[command(flatten)]
    Operator(OperatorCommand),
    #[command(flatten)]
    Script(ScriptCommand),
}

/// What people do with a running hub.
#[derive(Subcommand)]
pub enum OperatorCommand {
    /// Make the running hub read parlor.toml again
    Reload(Format),
    /// Start a task and follow it
    #[command(after_help = "Examples:
  parlor send summarizer --file report.txt
  git diff | parlor send critic
  draft=$(parlor send writer \"A haiku about rain\" --detach)
  parlor send editor \"Tidy it up\" --after \"$draft\"")]
    Send(Send),
    /// Talk to an agent on this board, or to any at an A2A or NLIP URL
    Chat(Chat),
    /// Answer a question
    Answer {
        /// A question's id, or that of a task with one question open
        #[arg(value_name = "TASK_OR_QUESTION")]
        to: String,
        /// Words, a choice or its number, or JSON. `-` reads it from stdin
        #[arg(allow_hyphen_values = true, value_parser = values::text)]
        text: String,
        #[command(flatten)]
        format: Format,
    },
    /// Follow a task until it ends or asks
    Wait {
        /// The task's id
        task: String,
        #[command(flatten)]
        delivery: Delivery,
    },
    /// List tasks, newest first
    Board {
        #[command(flatten)]
        filter: Filter,
        /// The most to list [default: 30 in a terminal, otherwise all]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        limit: Option<u32>,
        #[command(flatten)]
        format: Format,
    },
    /// Show a task with its tree, questions, result and timeline
    Show {
        /// The task's id
        task: String,
        #[command(flatten)]
        format: Format,
    },
    /// Explain why work has stalled, and what would help
    Why {
        /// The task's id. With none, all stalled work is grouped by cause
        task: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List the questions that wait for an answer
    Inbox(Format),
    /// List the agents, with their work, doors and schedules
    Agents(Format),
    /// Print everything that happens on the board, as it happens
    Watch(Format),
    /// Print a link that signs you in to the web console
    Console(Format),
    /// Cancel tasks, and all the work that they handed on
    Cancel(Targets),
    /// Run ended tasks again, keeping their saved steps and answers
    ///
    /// A filter takes failed tasks that have not been retried, unless it names other states.
    Retry {
        #[command(flatten)]
        targets: Targets,
        /// Keep nothing
        #[arg(long, conflicts_with = "from_step")]
        fresh: bool,
        /// Keep only what came before this step
        #[arg(long, value_name = "KEY")]
        from_step: Option<String>,
    },
    /// Pause tasks, or a whole agent
    ///
    /// Running turns finish, and no new one starts. With --agent and no other filter, it pauses
    /// the agent itself, and so its future tasks too.
    Pause(Targets),
    /// Resume tasks, or a whole agent
    ///
    /// With --agent and no other filter, it resumes the agent itself, and ends its parking.
    Resume(Targets),
    /// Make, list and revoke keys for callers, workers and people
    #[command(subcommand)]
    Key(KeyCommand),
    /// List who started, answered, approved, cancelled or changed what, newest first
    Audit(keeping::Audit),
    /// Delete a thread, or all of a caller's data, for good. Live tasks are cancelled first
    Erase(keeping::Erase),
}

/// What a `command` agent does during its turn.
#[derive(Subcommand)]
pub enum ScriptCommand {
    /// In an agent's script: ask a question, and print the answer
    #[command(after_help = "Until there is an answer it exits with 3, so that the turn can end:
  length=$(parlor ask length \"Short or long?\" --choice short --choice long) || exit")]
    Ask(Ask),
    /// In an agent's script: run a command once, and remember what it printed
    #[command(after_help = "Later turns print the saved output and do not run the command. One \
that dies before it is saved runs again with the same PARLOR_STEP_KEY.
  page=$(parlor step fetch -- curl -fsS \"$url\") || exit")]
    Step {
        /// The step's name within the task
        key: String,
        /// The program and its arguments
        #[arg(last = true, required = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// In an agent's script: tell the caller how the work is going
    Progress {
        /// One line
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// In an agent's script: hand work to another agent, and print its result
    #[command(after_help = "Until the child ends it exits with 3, so that the turn can end:
  notes=$(parlor call review critic \"$draft\") || exit")]
    Call(Call),
    /// In an agent's script: take a named lock
    #[command(
        after_help = "While another task has it, this exits with 3, so that the turn can end:
  parlor hold repo:docs || exit"
    )]
    Hold {
        /// Any name, such as repo:src/auth
        name: String,
        /// Give it up now, rather than when the task ends
        #[arg(long)]
        release: bool,
    },
    /// In an agent's script: wait for a while with no process running
    #[command(after_help = "Until the time is up it exits with 3, so that the turn can end:
  parlor sleep cool-off 2h || exit")]
    Sleep {
        /// The sleep's name within the task
        key: String,
        /// Such as 30s, 2h or 1d
        #[arg(value_parser = values::duration)]
        duration: Duration,
    },
    /// In an agent's script: count spending against the budget
    #[command(group = ArgGroup::new("spent").required(true).multiple(true))]
    Usage {
        /// Tokens spent since the last report
        #[arg(long, value_name = "N", group = "spent")]
        tokens: Option<u64>,
        /// Money spent since the last report, in the budget's currency
        #[arg(long, value_name = "AMOUNT", group = "spent", value_parser = values::cost)]
        cost: Option<f64>,
    },
}

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration file [default: parlor.toml]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Delivery {
    /// Save the files that come back in this folder. Nothing is overwritten
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Request {
    /// The agent's name
    pub agent: String,
    /// What to do. It is read from stdin for `-`, or when there is no --file either
    #[arg(allow_hyphen_values = true, value_parser = values::text)]
    pub text: Option<String>,
    /// Attach a file. May be repeated
    #[arg(long = "file", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Higher goes first
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i32>,
}

#[derive(Args)]
pub struct Send {
    #[command(flatten)]
    pub request: Request,
    /// Continue a conversation: a thread's id, or a name of your own for one
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
    /// Start only once this task has completed. May be repeated
    #[arg(long, value_name = "TASK")]
    pub after: Vec<String>,
    /// Fail if it has not ended by then: a duration such as 2h, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub deadline: Option<String>,
    /// Sending the same key and content again gives the first task
    #[arg(long)]
    pub key: Option<String>,
    /// Print the task's id and return
    #[arg(long, conflicts_with = "out")]
    pub detach: bool,
    #[command(flatten)]
    pub delivery: Delivery,
}

#[derive(Args, Default, PartialEq)]
pub struct Filter {
    /// Only this agent's tasks
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// Only in these states, with commas between: queued, running, waiting, completed, failed,
    /// canceled, rejected
    #[arg(long)]
    pub state: Vec<String>,
    /// Only those stalled for these reasons, such as question,parked
    #[arg(long)]
    pub reason: Vec<String>,
    /// Only those created since: a duration ago such as 2h, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
}

#[derive(Args)]
pub struct Targets {
    /// The tasks' ids. Give these or a filter
    #[arg(value_name = "TASK", conflicts_with = "Filter")]
    pub tasks: Vec<String>,
    #[command(flatten)]
    pub filter: Filter,
    /// Only say what would be done
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Ask {
    /// The question's name within the task
    pub key: String,
    /// The question
    #[arg(allow_hyphen_values = true, value_parser = values::text)]
    pub text: String,
    /// An answer that may be given. Repeat it for each
    #[arg(long = "choice", value_name = "TEXT", group = "form", allow_negative_numbers = true)]
    pub choices: Vec<String>,
    /// A JSON Schema that the answer must fit
    #[arg(long, value_name = "JSON", group = "form", value_parser = values::json)]
    pub schema: Option<Value>,
    /// Ask a person, never a stranger, for yes or no
    #[arg(long, group = "form")]
    pub approval: bool,
    /// Ask a person, whoever the caller is
    #[arg(long)]
    pub operator: bool,
    /// Mark it as a request to sign in or grant access elsewhere
    #[arg(long)]
    pub auth: bool,
    /// Let the question expire after this long, and then exit with 1
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub delivery: Delivery,
}

#[derive(Args)]
pub struct Call {
    /// The call's name within the task
    pub key: String,
    #[command(flatten)]
    pub request: Request,
    /// Fail the child if it has not ended after this long
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    pub timeout: Option<Duration>,
    /// Only start the child. The same call without this waits for it
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub delivery: Delivery,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
