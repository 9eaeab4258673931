//! The commands for a `command` agent, during its turn.

use std::ffi::OsString;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand};
use parlor_hub::time::duration;
use serde_json::Value;

use super::{Delivery, Request, values};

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
        #[arg(value_parser = duration)]
        duration: Duration,
    },
    /// In an agent's script: count spending against the budget
    #[command(group = ArgGroup::new("spent").required(true).multiple(true))]
    Usage {
        /// Tokens spent since the last report
        #[arg(long, value_name = "N", group = "spent")]
        tokens: Option<u64>,
        /// Money spent since the last report, in the budget's currency
        #[arg(long, value_name = "AMOUNT", group = "spent", value_parser = values::amount)]
        cost: Option<f64>,
    },
}

#[derive(Args)]
pub struct Ask {
    /// The question's name within the task
    pub key: String,
    /// The question
    #[arg(allow_hyphen_values = true, value_parser = values::text)]
    pub text: String,
    /// An answer that may be given. May be repeated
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
    #[arg(long, value_name = "DURATION", value_parser = duration)]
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
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Only start the child. The same call without this waits for it
    #[arg(long)]
    pub detach: bool,
    #[command(flatten)]
    pub delivery: Delivery,
}
