//! The two files that hold the owner's token.

use std::io::{self, Write};
use std::path::Path;

use parlor_wire::HubFile;

const TOKEN: &str = "token";
const HUB_FILE: &str = "hub.json";

/// The same from one start to the next, so that workers that were given it can reconnect.
pub(super) fn owner_token(folder: &Path) -> io::Result<String> {
    match std::fs::read_to_string(folder.join(TOKEN)) {
        Ok(token) if !token.trim().is_empty() => return Ok(token.trim().to_owned()),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let token = parlor_hub::new_token();
    write_private(folder, ".gitignore", "*")?;
    write_private(folder, TOKEN, &token)?;
    Ok(token)
}

pub(super) fn announce(folder: &Path, hub: &HubFile) -> io::Result<()> {
    write_private(folder, HUB_FILE, &serde_json::to_string(hub)?)
}

/// Left in place, the file would send the token to whatever next listens on that port.
pub(super) fn withdraw(folder: &Path) {
    let _ = std::fs::remove_file(folder.join(HUB_FILE));
}

/// Readers see all of it or nothing. A temporary file starts with mode 0600.
pub(super) fn write_private(folder: &Path, name: &str, line: &str) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}
