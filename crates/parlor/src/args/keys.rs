//! `parlor key`.

use clap::{Args, Subcommand};

use super::{Format, values};

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key, and print it. It cannot be shown again
    #[command(after_help = "With no scope, it may call every agent that has a door.

Examples:
  parlor key create acme --agent editor --expires 90d --daily-cost 5
  parlor key create gpu-box --worker painter
  parlor key create on-call --operator")]
    Create(NewKey),
    /// List the keys
    List(Format),
    /// Delete a key, and end the streams and connections that use it
    Revoke {
        /// The key's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Args)]
pub struct NewKey {
    /// Its holder's name on the board
    pub name: String,
    /// It may call this agent. May be repeated
    #[arg(long, value_name = "AGENT", value_delimiter = ',', group = "scope")]
    pub agent: Vec<String>,
    /// It may serve this agent as a worker. May be repeated
    #[arg(long, value_name = "AGENT", value_delimiter = ',', group = "scope")]
    pub worker: Vec<String>,
    /// It is a person's, who may see and do everything
    #[arg(long, group = "scope")]
    pub operator: bool,
    /// It may read /metrics, and nothing else
    #[arg(long, group = "scope")]
    pub metrics: bool,
    /// When it expires: a duration such as 90d, or an RFC 3339 time [default: never]
    #[arg(long, value_name = "WHEN")]
    pub expires: Option<String>,
    /// The most tasks that it may have open
    #[arg(long, value_name = "N")]
    pub open_tasks: Option<u64>,
    /// The most tasks that it may start in a day
    #[arg(long, value_name = "N")]
    pub daily_tasks: Option<u64>,
    /// The most tokens that its tasks may use in a day
    #[arg(long, value_name = "N")]
    pub daily_tokens: Option<u64>,
    /// The most that its tasks may cost in a day
    #[arg(long, value_name = "AMOUNT", value_parser = values::amount)]
    pub daily_cost: Option<f64>,
    #[command(flatten)]
    pub format: Format,
}
