use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Fingerprint, Task, TaskId};

/// A span and its trace, as a W3C `traceparent` names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    pub id: u128,
    pub span: u64,
    pub is_sampled: bool,
}

impl Trace {
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().split('-');
        let mut hex = |digits: usize| {
            let is_hex = |it: &&str| it.bytes().all(|byte| b"0123456789abcdef".contains(&byte));
            let field = fields.next().filter(|field| field.len() == digits).filter(is_hex)?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, id, span, flags) = (hex(2)?, hex(32)?, hex(16)? as u64, hex(2)?);
        // A later version may add fields.
        let is_whole = version != 0xff && (version != 0 || fields.next().is_none());
        (is_whole && id != 0 && span != 0).then_some(Self { id, span, is_sampled: flags & 1 == 1 })
    }

    /// A span's id follows from what it covers, so every node gives it the same one.
    #[must_use]
    pub fn at(self, task: TaskId, part: &str) -> Self {
        Self { span: Fingerprint::of(&(task, part)).bits() as u64 | 1, ..self }
    }

    #[must_use]
    pub fn at_task(self, task: TaskId) -> Self {
        self.at(task, "task")
    }

    #[must_use]
    pub fn at_turn(self, task: TaskId, turn: u32) -> Self {
        self.at(task, &format!("turn {turn}"))
    }
}

impl Task {
    /// Its own span. A trace's id goes to strangers, so it must not give the root's id away.
    pub fn span(&self) -> Trace {
        let own = || {
            let id = Fingerprint::of(&(self.root(), "trace")).bits() | 1 << 127;
            Trace { id, span: 0, is_sampled: true }
        };
        self.trace.unwrap_or_else(own).at_task(self.id)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.id, self.span, u8::from(self.is_sampled))
    }
}

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::parse(&text).ok_or_else(|| de::Error::custom(format!("`{text}` is no traceparent")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_traceparent_is_taken() {
        let good = format!("00-{}-{}-01", "a1".repeat(16), "0b".repeat(8));
        assert_eq!(Trace::parse(&good).unwrap().to_string(), good);
        assert!(Trace::parse(&format!("01{}-more", &good[2..])).is_some());
        let bad = [
            format!("{good}-more"),
            format!("ff{}", &good[2..]),
            good.to_uppercase(),
            good.replace("a1", "00"),
            good.replace("0b", "00"),
            good.replacen("a1", "+1", 1),
            good[..40].to_owned(),
        ];
        for text in bad {
            assert_eq!(Trace::parse(&text), None, "{text}");
        }
    }
}
