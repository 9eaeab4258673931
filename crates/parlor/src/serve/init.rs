//! `parlor init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use super::{failed, say};
use crate::config::FILE_NAME;
use crate::exit::Failure;

pub(super) const TEMPLATE: &str = include_str!("template.toml");

pub fn init(config: Option<&Path>) -> Result<(), Failure> {
    let path = config.unwrap_or(Path::new(FILE_NAME));
    let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
    let cannot = |error| failed(format!("Cannot write {}: {error}.", path.display()));
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).map_err(cannot)?;
    let mut file = File::create_new(&path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            failed(format!("{} already exists. Edit it, or move it away first.", path.display()))
        }
        _ => cannot(error),
    })?;
    if let Err(error) = file.write_all(TEMPLATE.as_bytes()) {
        // Half a file would be in the way of the next try.
        let _ = std::fs::remove_file(&path);
        return Err(cannot(error));
    }
    let flag = config.map(|_| format!(" --config {}", path.display())).unwrap_or_default();
    say(format!("Wrote {}. Start the hub with `parlor up{flag}`.", path.display()));
    Ok(())
}
