//! `parlor key`.

use clap::{Args, Subcommand};

use super::Format;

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
    /// It may call this agent. Repeat it for more
    #[arg(long, value_name = "AGENT", value_delimiter = ',', group = "scope")]
    pub agent: Vec<String>,
    /// It may serve this agent as a worker. Repeat it for more
    #[arg(long, value_name = "AGENT", value_delimiter = ',', group = "scope")]
    pub worker: Vec<String>,
    /// It is a person's, who may see and do everything
    #[arg(long, group = "scope")]
    pub operator: bool,
    /// It may read /metrics, and nothing else
    #[arg(long, group = "scope")]
    pub metrics: bool,
    /// A duration such as 90d, or a time [default: never]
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
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    pub daily_cost: Option<f64>,
    #[command(flatten)]
    pub format: Format,
}

/// JSON would turn `nan` and `inf` into no limit at all.
fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite());
    amount.ok_or("write an amount, such as 2.50")
}
