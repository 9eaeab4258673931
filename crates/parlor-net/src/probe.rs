//! What `parlor probe` finds out about a stranger, in one protocol.

use serde::Serialize;

/// The text may be a stranger's, so whoever shows it must make it safe.
#[derive(Debug, Default, Serialize)]
pub struct Findings {
    pub facts: Vec<Fact>,
    /// What breaks the protocol, or would stop a call.
    pub faults: Vec<String>,
    /// What works, but may trip some clients.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Fact {
    pub name: String,
    pub value: String,
}

impl Findings {
    pub fn fact(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.facts.push(Fact { name: name.into(), value: value.into() });
        self
    }

    pub fn fault(&mut self, sentence: impl Into<String>) -> &mut Self {
        self.faults.push(sentence.into());
        self
    }

    pub fn warning(&mut self, sentence: impl Into<String>) -> &mut Self {
        self.warnings.push(sentence.into());
        self
    }
}
