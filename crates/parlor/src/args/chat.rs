//! What `parlor chat` takes.

use std::path::PathBuf;

use clap::Args;

use super::probe::Reach;

#[derive(Args)]
#[command(after_help = "Examples:
  parlor chat summarizer
  parlor chat https://example.com/agents/facts/
  parlor chat wss://example.com/nlip/ws --api-key \"$KEY\"")]
pub struct Chat {
    /// An agent on this board, or the URL of an A2A or NLIP agent
    #[arg(value_name = "AGENT_OR_URL")]
    pub target: String,
    /// Continue a conversation: a thread's id, or a name of your own for one. Not for a URL
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
    /// Save the files that come back in this folder. Nothing is overwritten
    #[arg(long, value_name = "DIR", default_value = "parlor-files")]
    pub out: PathBuf,
    #[command(flatten, next_help_heading = "For a URL")]
    pub reach: Reach,
}
