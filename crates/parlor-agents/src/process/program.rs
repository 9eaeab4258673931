//! A program as the configuration gives it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

const SECRET_NAMES: &[&str] = &["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "CREDENTIAL", "DSN"];
/// A shorter value is taken for a setting, whatever its name.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where it starts, and what a relative path is relative to.
    pub folder: PathBuf,
    /// When each file that `argv` names was written. To a reload, edited code is a new program.
    written: Vec<SystemTime>,
}

impl Program {
    pub fn new(argv: Vec<String>, env: BTreeMap<String, String>, folder: PathBuf) -> Self {
        let files = argv.iter().filter_map(|word| fs::metadata(folder.join(word)).ok());
        let written = files.filter(Metadata::is_file).filter_map(|file| file.modified().ok());
        Self { written: written.collect(), argv, env, folder }
    }

    /// The `PATH` that it is looked for on.
    pub(super) fn search_path(&self) -> Option<OsString> {
        self.env.get("PATH").map(OsString::from).or_else(|| std::env::var_os("PATH"))
    }

    /// Blanks the values of its variables whose names suggest a secret.
    pub(crate) fn redact(&self, text: &str) -> String {
        let is_secret = |(name, value): &(&String, &String)| {
            let name = name.to_uppercase();
            value.len() >= SHORTEST_SECRET && SECRET_NAMES.iter().any(|word| name.contains(word))
        };
        let mut secrets: Vec<_> = self.env.iter().filter(is_secret).collect();
        // One may hold another, as a DSN holds a password.
        secrets.sort_by_key(|(_, value)| Reverse(value.len()));
        secrets
            .iter()
            .fold(text.to_owned(), |text, (name, value)| text.replace(*value, &format!("${name}")))
    }

    /// Says why it could not be started, and what to do.
    pub fn check(&self) -> Result<(), String> {
        let name = self.argv.first().map_or("", String::as_str);
        let search = self.search_path();
        let path = if name.contains('/') {
            Some(self.folder.join(name))
                .filter(|path| path.is_file())
                .ok_or(format!("there is no file `{name}`{}", split_hint(name)))?
        } else if name == "parlor" {
            return Ok(());
        } else {
            let folders = search.iter().flat_map(std::env::split_paths);
            folders
                .map(|folder| self.folder.join(folder).join(name))
                .find(|path| path.is_file())
                .ok_or_else(|| match self.folder.join(name).is_file() {
                    true => {
                        format!("`{name}` is not on the PATH; for the file here, write `./{name}`")
                    }
                    false => format!("`{name}` is not on the PATH{}", split_hint(name)),
                })?
        };
        if fs::metadata(&path).is_ok_and(|file| file.permissions().mode() & 0o111 == 0) {
            return Err(format!("`{name}` is not executable; run `chmod +x` on it"));
        }
        let mut start = Vec::new();
        let _ = File::open(&path)
            .and_then(|file| io::Read::read_to_end(&mut io::Read::take(file, 256), &mut start));
        let first_line = start.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if first_line.starts_with(b"\xef\xbb\xbf#!")
            || first_line.starts_with(b"\xff\xfe")
            || (first_line.starts_with(b"#!") && first_line.ends_with(b"\r"))
        {
            return Err(format!(
                "`{name}` was saved in a Windows format; save it as UTF-8 with LF line ends and no BOM"
            ));
        }
        let Some(interpreter) = first_line.strip_prefix(b"#!") else {
            // Every format of compiled program has zero bytes near its start.
            return match start.is_empty() || start.contains(&0) {
                true => Ok(()),
                false => Err(format!("`{name}` needs a first line such as `#!/bin/sh`")),
            };
        };
        match String::from_utf8_lossy(interpreter).split_whitespace().next() {
            Some(interpreter) if !self.folder.join(interpreter).is_file() => {
                Err(format!("the first line of `{name}` names `{interpreter}`, which is not there"))
            }
            _ => Ok(()),
        }
    }
}

fn split_hint(name: &str) -> &'static str {
    if name.contains(' ') { "; make each argument an item of the list" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_holds_another_is_blanked_whole() {
        let env = [("API_KEY", "sk-1234"), ("auth", "sk-1234.5678"), ("MODEL", "sk-1234-large")];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let program = Program::new(Vec::new(), env, PathBuf::new());
        assert_eq!(program.redact("sk-1234.5678 or sk-1234?"), "$auth or $API_KEY?");
    }
}
