//! One `[tools.NAME]` table.

use std::time::Duration;

use parlor_net::outbound::Remote;

use crate::Program;

#[derive(Clone, Debug, PartialEq)]
pub struct ToolServer {
    pub name: String,
    /// Such as `tools.files`, for messages.
    pub table: String,
    pub transport: Transport,
    pub tools: Patterns,
    pub prompts: Patterns,
    pub resources: Patterns,
    /// The tools that are safe to call twice, in place of the server's own hints.
    pub idempotent: Option<Patterns>,
    /// How long a call may go without a result or any progress.
    pub timeout: Duration,
    /// Bytes of text kept from one result.
    pub max_output: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Transport {
    Stdio(Program),
    Http(Remote),
}

impl ToolServer {
    pub fn program(&self) -> Option<&Program> {
        match &self.transport {
            Transport::Stdio(program) => Some(program),
            Transport::Http(_) => None,
        }
    }

    pub(super) fn redact(&self, text: &str) -> String {
        match &self.transport {
            Transport::Stdio(program) => program.redact(text),
            Transport::Http(remote) => remote.redact(text),
        }
    }
}

/// Names in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns(pub Vec<String>);

impl Patterns {
    pub fn everything() -> Self {
        Self(vec!["*".to_owned()])
    }

    pub fn allow(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }

    /// A server may resolve `..`, and so leave the folder that a pattern names.
    pub(super) fn allow_uri(&self, uri: &str) -> bool {
        let plain = uri.to_ascii_lowercase().replace("%2e", ".").replace(char::is_control, "");
        self.0.iter().any(|pattern| pattern == "*" || pattern == uri)
            || (self.allow(uri) && !plain.contains(".."))
    }
}

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    let find = |left: &'_ str, piece: &str| left.find(piece).map(|at| at + piece.len());
    between.is_some_and(|between| {
        middle.split('*').try_fold(0, |at, piece| Some(at + find(&between[at..], piece)?)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("*", ""), ("read_*", "read_"), ("*a*b*", "xaybz"), ("a", "a")] {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("ab*ba", "aba"), ("*b*a*", "ab"), ("a", "ab"), ("a*", "ba")] {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_uri_cannot_climb_out_of_its_pattern() {
        let docs = Patterns(vec!["file:///docs/*".to_owned()]);
        assert!(docs.allow_uri("file:///docs/a.md"));
        assert!(!docs.allow_uri("file:///docs/../key"));
        assert!(!docs.allow_uri("file:///docs/%2E./key"));
    }
}
