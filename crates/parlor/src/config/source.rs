//! The file's text, and errors that point into it.

use std::fmt;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use parlor_board::words::clip;
use toml::de::DeTable;
use unicode_width::UnicodeWidthStr;

use super::variables::{CURLY_QUOTES, Variables};

/// A whole message, ready to print.
#[derive(Debug)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct Source {
    /// The path as short as it can be shown.
    pub name: String,
    pub folder: PathBuf,
    text: String,
    variables: Variables,
}

/// None if there is no such file.
fn read_text(path: &Path) -> Result<Option<String>, Error> {
    let unreadable =
        |why: &dyn fmt::Display| Error(format!("Cannot read {}: {why}.", path.display()));
    match std::fs::read(path) {
        Ok(bytes) => parlor_net::text::decode(&bytes).map(Some).map_err(|why| unreadable(&why)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok(None)
        }
        Err(error) => Err(unreadable(&error)),
    }
}

/// What word processors, web pages and Windows leave in a line, where the parser's words hide it.
fn likely_slip(line: &str) -> Option<String> {
    let is_hidden = |letter: &char| {
        !letter.is_ascii() && (letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}'))
    };
    if line.contains(CURLY_QUOTES) {
        Some("Use straight quotes, not curly ones".to_owned())
    } else if let Some(letter) = line.chars().find(is_hidden) {
        Some(format!("Remove the invisible character U+{:04X}", u32::from(letter)))
    } else if line.contains('\\') && line.contains('"') {
        Some("Put text that has backslashes in single quotes".to_owned())
    } else {
        None
    }
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let here = std::env::current_dir().unwrap_or_default();
        let name = path.strip_prefix(&here).unwrap_or(path).display().to_string();
        let missing = || Error(format!("There is no file {name}. Run `parlor init` to write one."));
        let text = read_text(path)?.ok_or_else(missing)?;
        let folder = path.parent().unwrap_or(&here).to_owned();
        let dotenv = folder.join(".env");
        let variables = Variables::read(&read_text(&dotenv)?.unwrap_or_default())
            .map_err(|(line, why)| Error(format!("{}, line {line}: {why}.", dotenv.display())))?;
        Ok(Self { variables, name, folder, text })
    }

    pub fn parse(&self) -> Result<DeTable<'_>, Error> {
        let broken = |error: toml::de::Error| {
            let span = error.span().unwrap_or(0..0);
            let before = self.text.get(..span.start).unwrap_or_default();
            let line = self.text.split('\n').nth(before.matches('\n').count()).unwrap_or_default();
            let advice = likely_slip(line).map(|advice| format!(". {advice}")).unwrap_or_default();
            self.error(span, &format!("This is not TOML: {}{advice}", error.message()))
        };
        DeTable::parse(&self.text).map(toml::Spanned::into_inner).map_err(broken)
    }

    /// Shows the line as it was written, so never a variable's value.
    pub fn error(&self, span: Range<usize>, message: &str) -> Error {
        let before = self.text.get(..span.start).unwrap_or(&self.text);
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        let shown =
            |text: &str| text.lines().next().unwrap_or_default().replace(char::is_control, " ");
        let (line, number) = (shown(&self.text[line_start..]), before.matches('\n').count() + 1);
        let indent = " ".repeat(shown(&before[line_start..]).width().min(200));
        let marks =
            "^".repeat(shown(self.text.get(span).unwrap_or_default()).width().clamp(1, 200));
        let (margin, stop) = (
            " ".repeat(number.to_string().len()),
            if message.ends_with(['.', '?']) { "" } else { "." },
        );
        Error(format!(
            "{}, line {number}: {message}{stop}\n  {number} | {}\n  {margin} | {indent}{marks}",
            self.name,
            clip(&line, 400)
        ))
    }

    pub fn expand(&self, text: &str) -> Result<String, String> {
        self.variables.expand(text)
    }
}
