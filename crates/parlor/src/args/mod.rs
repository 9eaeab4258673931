//! What can be typed. The comments here are the text of `--help`.

mod chat;
mod keeping;
mod keys;
mod operator;
mod probe;
mod script;
mod shared;
mod values;

use std::path::PathBuf;

use clap::builder::styling::{AnsiColor, Styles};
use clap::{Parser, Subcommand};
use clap_complete::Shell;

pub use self::chat::Chat;
pub use self::keeping::{Audit, BackupFile, Erase};
pub use self::keys::{KeyCommand, NewKey};
pub use self::operator::{Filter, OperatorCommand, Send, Targets};
pub use self::probe::Probe;
pub use self::script::{Ask, Call, ScriptCommand};
pub use self::shared::{ConfigFile, Delivery, Format, Request};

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
    Init {
        /// Where to write it [default: parlor.toml]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Check parlor.toml, and test what it points to
    Check(ConfigFile),
    /// Run the hub
    Up {
        #[command(flatten)]
        file: ConfigFile,
        /// Where to listen, such as 127.0.0.1:7410. Port 0 picks a free one
        #[arg(long, value_name = "ADDR")]
        listen: Option<String>,
    },
    #[command(flatten)]
    Operator(OperatorCommand),
    /// Serve MCP on stdin and stdout: the hub's agents as tools or, with --as, a place on the board
    Mcp {
        /// The agent that the harness will be. Its kind must be `worker`
        #[arg(long = "as", value_name = "AGENT")]
        agent: Option<String>,
    },
    /// Report what a stranger speaks, and what it gets wrong. It needs no hub
    Probe(Probe),
    /// Move the SQLite board into the PostgreSQL database that parlor.toml names
    Migrate(ConfigFile),
    /// Save the board and its files, as they are at one instant. The hub may be running
    Backup(BackupFile),
    /// Fill an empty board from a backup
    Restore(BackupFile),
    /// Print the JSON Schema of parlor.toml, for an editor
    #[command(after_help = "Save it beside the file, and name it on the file's first line:
  parlor schema > parlor.schema.json
  #:schema ./parlor.schema.json")]
    Schema,
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Examples:
  parlor completions bash > ~/.local/share/bash-completion/completions/parlor
  parlor completions zsh > \"${fpath[1]}/_parlor\"
  parlor completions fish > ~/.config/fish/completions/parlor.fish")]
    Completions {
        /// The shell
        shell: Shell,
    },
    #[command(flatten)]
    Script(ScriptCommand),
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
