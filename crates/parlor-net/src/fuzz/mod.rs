//! What the fuzzer in `fuzz/` and the seeded tests share.
//!
//! A crate that decodes outside bytes lists its [`Target`]s, and has a test [`rehearse`] them.

mod damage;
mod targets;

pub use damage::reshape;
use serde::Serialize;
use serde_json::Value;
pub use targets::TARGETS;

use crate::dice::Dice;

pub struct Target {
    /// The crate's name without `parlor-`, a hyphen, and what is decoded.
    pub name: &'static str,
    /// Tells whether the decoder took the input, and panics if it broke a promise.
    pub check: fn(&[u8]) -> bool,
    /// Inputs that it takes.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Gives each target its seeds, and a few hundred damaged copies of them.
pub fn rehearse(targets: &[Target]) {
    for Target { name, check, seeds } in targets {
        let (seeds, mut dice) = (seeds(), Dice::new(0));
        for seed in &seeds {
            assert!(check(seed), "{name} refuses its seed \"{}\"", seed.escape_ascii());
        }
        for seed in seeds.iter().cycle().take(300) {
            let input =
                reshape(&mut dice, seed).unwrap_or_else(|| damage::scratch(&mut dice, seed));
            let outcome = std::panic::catch_unwind(|| check(&input));
            assert!(outcome.is_ok(), "{name} fails on \"{}\"", input.escape_ascii());
        }
    }
}

pub fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// A size of piece to feed a decoder, which follows from the input so that a finding replays.
pub fn piece_size(input: &[u8]) -> usize {
    input.len() % 13 + 1
}

/// Whatever a decoder lets in must read back unchanged from deep inside a stored record.
pub fn assert_storable(decoded: &impl Serialize) {
    const WRAPPING: usize = 32;
    let json = serde_json::to_string(decoded).unwrap_or_default();
    let stored = format!("{}{json}{}", "[".repeat(WRAPPING), "]".repeat(WRAPPING));
    let read = serde_json::from_str::<Value>(&stored).map(|value| value.to_string());
    assert!(!json.is_empty() && read.is_ok_and(|read| read == stored), "{json} cannot be stored");
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_decoders_bear_damage() {
        super::rehearse(super::TARGETS);
    }

    #[test]
    #[should_panic(expected = "cannot be stored")]
    fn what_would_read_back_changed_is_noticed() {
        super::assert_storable(&serde_json::json!({crate::json::RESERVED_KEY: "[]"}));
    }
}
