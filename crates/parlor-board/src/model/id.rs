use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

/// Crockford's base 32, which has no letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
/// Characters in a whole id: 120 bits.
pub const ID_LENGTH: usize = 24;
const SHORT_LENGTH: usize = 8;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u128);

        impl $name {
            pub fn from_bits(bits: u128) -> Self {
                Self(bits & ((1 << (5 * ID_LENGTH)) - 1))
            }

            pub fn bits(self) -> u128 {
                self.0
            }

            pub fn parse(text: &str) -> Option<Self> {
                decode(text).map(Self)
            }

            /// Enough of the id to type.
            pub fn short(self) -> String {
                encode(self.0, &mut [0; ID_LENGTH])[..SHORT_LENGTH].to_owned()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(encode(self.0, &mut [0; ID_LENGTH]))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.short())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(encode(self.0, &mut [0; ID_LENGTH]))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = String::deserialize(deserializer)?;
                Self::parse(&text).ok_or_else(|| de::Error::custom(format!("`{text}` is not an id")))
            }
        }
    };
}

id!(TaskId);
id!(ThreadId);
id!(QuestionId);
id!(
    /// A hash that stands for some content.
    Fingerprint
);

impl Fingerprint {
    pub fn of(content: &impl Serialize) -> Self {
        // Our types serialise without fail: every map has string keys.
        let hash = Sha256::digest(serde_json::to_vec(content).unwrap_or_default());
        Self::from_bits(hash.iter().take(16).fold(0, |bits, byte| bits << 8 | u128::from(*byte)))
    }
}

fn encode(mut bits: u128, letters: &mut [u8; ID_LENGTH]) -> &str {
    for letter in letters.iter_mut().rev() {
        *letter = ALPHABET[bits as usize & 31];
        bits >>= 5;
    }
    str::from_utf8(letters).unwrap_or_default()
}

fn decode(text: &str) -> Option<u128> {
    if text.len() != ID_LENGTH {
        return None;
    }
    text.bytes()
        .try_fold(0, |bits, letter| Some(bits << 5 | ALPHABET.binary_search(&letter).ok()? as u128))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_back() {
        for bits in [0, 1, 0x1234_5678_9abc_def0_1234, u128::MAX] {
            let id = TaskId::from_bits(bits);
            assert_eq!(TaskId::parse(&id.to_string()), Some(id));
        }
        assert_eq!(TaskId::parse("too-short"), None);
        assert_eq!(TaskId::parse(&"é".repeat(12)), None);
    }
}
