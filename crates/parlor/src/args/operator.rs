//! The commands for people at a running hub.

use clap::{Args, Subcommand};

use super::{Audit, Chat, Delivery, Erase, Format, KeyCommand, Request, values};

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
        /// The most to list [default: 30 in a terminal, 1,000 in a pipe, all with --json]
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
    /// List who started, answered, approved, canceled or changed what, newest first
    Audit(Audit),
    /// Delete a thread, or all of a caller's data, for good. Live tasks are canceled first
    Erase(Erase),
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
    #[arg(long, value_name = "AGENT")]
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
