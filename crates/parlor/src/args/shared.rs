//! Arguments that several commands take.

use std::path::PathBuf;

use clap::Args;

use super::values;

#[derive(Args)]
pub struct ConfigFile {
    /// The configuration [default: the nearest parlor.toml, here or above]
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
