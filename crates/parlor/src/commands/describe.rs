//! `schema` and `completions`: Parlor described for editors and shells.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::config;
use crate::exit::Failure;
use crate::ui::print_bytes;

pub fn schema() -> Result<(), Failure> {
    print_bytes(format!("{:#}\n", config::schema()).as_bytes())
}

pub fn completions(shell: Shell) -> Result<(), Failure> {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "parlor", &mut script);
    print_bytes(&script)
}
