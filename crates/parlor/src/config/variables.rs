//! `${NAME}`, and the `.env` file.
//!
//! The usual parsers read `pa$word` as `pa`, and so damage a secret in silence. Here, as in
//! `parlor.toml`, only `${NAME}` is special. No error quotes a value.

use std::collections::HashMap;

pub(super) const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

#[derive(Default)]
pub(super) struct Variables(HashMap<String, String>);

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

impl Variables {
    /// An error comes with its line's number.
    pub fn read(dotenv: &str) -> Result<Self, (usize, String)> {
        let (mut variables, mut rest) = (Self::default(), dotenv.trim_start());
        while !rest.is_empty() {
            let line = || dotenv[..dotenv.len() - rest.len()].matches('\n').count() + 1;
            rest = variables.read_entry(rest).map_err(|why| (line(), why))?.trim_start();
        }
        Ok(variables)
    }

    /// Gives the text that follows the entry.
    fn read_entry<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        let (line, later) = first_line(text);
        if line.starts_with('#') {
            return Ok(later);
        }
        let (left, right) = line.split_once('=').unwrap_or_default();
        // Files that were joined together each bring their byte order mark.
        let name = left.trim_start_matches('\u{feff}');
        let exported = name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t']));
        let name = exported.unwrap_or(name).trim();
        if name.is_empty() || name.contains(char::is_whitespace) {
            return Err("Write NAME=value".to_owned());
        }
        let (value, later) = match right.trim_start().chars().next() {
            Some(quote @ ('\'' | '"')) => {
                let (value, after) = unquote(&text[left.len() + 1..].trim_start()[1..], quote)?;
                let (tail, later) = first_line(after);
                if !uncommented(tail).is_empty() {
                    return Err("Only a comment may follow the closing quote".to_owned());
                }
                (if quote == '"' { self.expand(&value)? } else { value }, later)
            }
            Some(quote) if CURLY_QUOTES.contains(&quote) => {
                return Err("Use straight quotes, not curly ones".to_owned());
            }
            _ => (self.expand(uncommented(right))?, later),
        };
        self.0.insert(name.to_owned(), value);
        Ok(later)
    }

    /// Replaces each `${NAME}`. `$${` stands for `${`.
    pub fn expand(&self, mut rest: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            rest = after;
            if before.ends_with('$') {
                expanded.push('{');
                continue;
            }
            let Some((name, after)) = rest.split_once('}').filter(|(name, _)| is_name(name)) else {
                return Err("`${` must begin a variable such as `${API_KEY}`; write `$${` to mean just those characters".to_owned());
            };
            let value = std::env::var(name).ok().or_else(|| self.0.get(name).cloned());
            expanded += &value.ok_or_else(|| self.unset(name))?;
            rest = after;
        }
        Ok(expanded + rest)
    }

    fn unset(&self, name: &str) -> String {
        let advice = match self.0.keys().filter(|known| known.eq_ignore_ascii_case(name)).min() {
            Some(known) => format!("Did you mean `{known}`?"),
            None => format!(
                "Set it in the environment or in .env, or write `$${{{name}}}` to leave it to a shell"
            ),
        };
        format!("The variable `{name}` is not set. {advice}")
    }
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// A `#` begins a comment only after a space.
fn uncommented(text: &str) -> &str {
    let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with([' ', '\t']));
    comment.map_or(text, |(at, _)| &text[..at]).trim()
}

/// Takes the text after an opening quote, and gives the value and the text after the closing one.
fn unquote(text: &str, quote: char) -> Result<(String, &str), String> {
    let (mut value, mut letters) = (String::new(), text.chars());
    while let Some(letter) = letters.next() {
        match (letter, letters.clone().next()) {
            _ if letter == quote => return Ok((value, letters.as_str())),
            ('\\', Some(escaped @ ('n' | '"' | '\\'))) if quote == '"' => {
                value.push(if escaped == 'n' { '\n' } else { escaped });
                letters.next();
            }
            _ => value.push(letter),
        }
    }
    Err("The quote is never closed".to_owned())
}
