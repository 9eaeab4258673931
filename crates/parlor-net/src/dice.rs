//! Seeded inputs for the doors' property tests.

use serde_json::{Map, Value, json};

/// What formats give a meaning to, and what encodings get wrong.
const AWKWARD: [&str; 20] = [
    "a", "Zed", "7", " ", "\n", "\r\n", "\t", "\"", "\\", "/", "%2F", "?", "#", "](", "é", "海",
    "🦦", "\u{2028}", "\0", "data: ",
];

#[derive(Clone)]
pub struct Dice(u64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// Runs `check` with each of the first `seeds`, and names the seed if it fails.
    pub fn each(seeds: u64, check: impl Fn(&mut Self)) {
        for seed in 0..seeds {
            let _named = Seed(seed);
            check(&mut Self(seed));
        }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(27);
        (self.0 >> 8) as usize % bound
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// At least one, and at most `most`.
    pub fn some<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..=self.below(most)).map(|_| make(self)).collect()
    }

    /// From none to `most`.
    pub fn few<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    pub fn maybe<T>(&mut self, make: impl FnMut(&mut Self) -> T) -> Option<T> {
        self.few(1, make).pop()
    }

    pub fn text_or_blank(&mut self) -> String {
        self.few(3, |dice| dice.pick(&AWKWARD)).concat()
    }

    /// Never blank.
    pub fn text(&mut self) -> String {
        let mut pieces = self.some(6, |dice| dice.pick(&AWKWARD));
        pieces.insert(self.below(pieces.len() + 1), "x");
        pieces.concat()
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        (0..self.below(8)).map(|_| self.below(256) as u8).collect()
    }

    pub fn json(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 4 } else { 6 }) {
            0 => Value::Null,
            1 => self.flip().into(),
            2 if self.flip() => {
                self.pick(&[json!(-1), json!(2.0), json!(-1e300), json!(i64::MIN), json!(u64::MAX)])
            }
            2 => (self.below(2_000) as f64 / 7.0 - 100.0).into(),
            3 => self.text().into(),
            4 => self.few(3, |dice| dice.json(depth - 1)).into(),
            _ => self.object(depth - 1).into(),
        }
    }

    pub fn object(&mut self, depth: usize) -> Map<String, Value> {
        self.few(3, |dice| (dice.text(), dice.json(depth))).into_iter().collect()
    }
}

struct Seed(u64);

impl Drop for Seed {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The seed was {}.", self.0);
        }
    }
}
