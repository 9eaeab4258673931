//! An extractive summariser: it picks the sentences that carry most of a text's frequent words,
//! and lets a word count for less each time that a picked sentence has used it.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

const THEMES: usize = 40;
const MOST_SENTENCES: usize = 100;

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "about above after again against all also although among and another any are because been before being \
     between both but can could did does doing done down during each either even ever every few for from had has \
     have having her here hers him his how however into its itself just less like made make many may might more \
     most much must neither never nor not now off once one only other our out over own per same shall she should \
     since some still such than that the their theirs them then there these they this those though through thus \
     too two under until upon very was well were what when where whether which while who whom whose why will with \
     within without would yet you your"
        .split(' ')
        .collect()
});
const ABBREVIATIONS: &str =
    "mr mrs ms dr prof st vs no fig inc ltd e.g i.e cf jan feb mar apr aug sep sept oct nov dec";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Theme {
    pub word: String,
    count: u32,
}

/// How many sentences and words there are.
pub(crate) fn measure(text: &str) -> (u64, u64) {
    (sentences(text).len() as u64, text.split_whitespace().count() as u64)
}

/// The most frequent words that mean something, most frequent first.
pub(crate) fn themes(text: &str) -> Vec<Theme> {
    let mut counts: HashMap<String, (u32, usize)> = HashMap::new();
    for (at, word) in terms(text).enumerate() {
        counts.entry(word).or_insert((0, at)).0 += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|(_, (count, first))| (std::cmp::Reverse(*count), *first));
    counts.into_iter().take(THEMES).map(|(word, (count, _))| Theme { word, count }).collect()
}

/// How many sentences an answer such as "short", "a long one" or "5" asks for.
pub(crate) fn length(answer: &str, available: usize) -> usize {
    let answer = answer.to_lowercase();
    let wish = |word: &str| match word {
        "short" | "shorter" | "brief" | "s" => Some((available / 6).clamp(1, 3)),
        "long" | "longer" | "full" | "detailed" | "l" => Some((available / 3).clamp(2, 10)),
        number => number.parse::<usize>().ok(),
    };
    let wanted =
        answer.split(|letter: char| !letter.is_alphanumeric() && letter != '\'').find_map(wish);
    wanted.or(wish("short")).unwrap_or(1).clamp(1, MOST_SENTENCES)
}

/// The numbers of the `wanted` best sentences, in the order of the text.
pub(crate) fn pick(text: &str, themes: &[Theme], wanted: usize) -> Vec<usize> {
    let places: HashMap<&str, usize> =
        themes.iter().enumerate().map(|(at, theme)| (&*theme.word, at)).collect();
    let mut weights: Vec<f64> = themes.iter().map(|theme| f64::from(theme.count)).collect();
    let describe = |(number, sentence): (usize, &str)| {
        let mut used: Vec<usize> =
            terms(sentence).filter_map(|word| places.get(&*word).copied()).collect();
        used.sort_unstable();
        used.dedup();
        // A heading has no full stop, and an opening sentence tends to say what the text is about.
        let shape = if has_stop(sentence) { 1.0 } else { 0.3 };
        let lead = 1.0 + 0.5 / (1.0 + number as f64);
        let bulk = (sentence.split_whitespace().count().max(8) as f64).sqrt();
        (number, used, shape * lead / bulk)
    };
    let mut left: Vec<_> = sentences(text).into_iter().enumerate().map(describe).collect();
    let mut picked = Vec::new();
    while picked.len() < wanted {
        let score = |at: &usize| {
            left[*at].2 * (0.1 + left[*at].1.iter().map(|theme| weights[*theme]).sum::<f64>())
        };
        let Some(best) = (0..left.len()).max_by(|a, b| score(a).total_cmp(&score(b))) else {
            break;
        };
        let (number, used, _) = left.swap_remove(best);
        used.into_iter().for_each(|theme| weights[theme] /= 2.0);
        picked.push(number);
    }
    picked.sort_unstable();
    picked
}

pub(crate) fn write(text: &str, picked: &[usize]) -> String {
    let (sentences, mut summary) = (sentences(text), String::new());
    for sentence in picked.iter().filter_map(|number| sentences.get(*number)) {
        summary += &sentence.split_whitespace().collect::<Vec<_>>().join(" ");
        summary.push(if has_stop(sentence) { ' ' } else { '\n' });
    }
    summary.trim_end().to_owned()
}

fn has_stop(sentence: &str) -> bool {
    sentence.trim_end_matches(CLOSERS).ends_with(STOPS)
}

fn terms(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphabetic())
        .filter(|word| (3..=40).contains(&word.chars().count()))
        .map(str::to_lowercase)
        .filter(|word| !COMMON.contains(word.as_str()))
}

const STOPS: [char; 6] = ['.', '!', '?', '。', '！', '？'];
const CLOSERS: [char; 7] = ['"', '\'', '”', '’', ')', ']', '*'];
const MARKS: [char; 6] = ['#', '-', '*', '•', '>', '\u{feff}'];

/// Those outside Markdown's tables and code, if there are any.
fn sentences(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut end, mut is_code) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        let is_fence = line.trim_start().starts_with("```");
        if is_code || is_fence || line.starts_with('|') {
            found.extend(split(&text[start..end]));
            start = end + line.len();
        }
        is_code ^= is_fence;
        end += line.len();
    }
    found.extend(split(&text[start..]));
    if found.is_empty() { split(text) } else { found }
}

fn split(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut end) = (Vec::new(), 0, 0);
    let pieces =
        text.split_inclusive(|letter: char| letter.is_whitespace() || STOPS[3..].contains(&letter));
    for piece in pieces {
        end += piece.len();
        if end == text.len() || is_break(piece, &text[end..]) {
            let sentence = text[start..end].trim().trim_start_matches(MARKS).trim_start();
            found.extend(Some(sentence).filter(|sentence| !sentence.is_empty()));
            start = end;
        }
    }
    found
}

/// Whether a sentence ends between `piece`, which is one word and a space, and `rest`.
fn is_break(piece: &str, rest: &str) -> bool {
    let next_line = || rest.trim_start_matches([' ', '\t', '\r']);
    if piece.ends_with('\n')
        && (next_line().starts_with(['\n', '#', '•'])
            || ["- ", "* "].iter().any(|mark| next_line().starts_with(mark)))
    {
        return true;
    }
    let word = piece.trim_end().trim_end_matches(CLOSERS);
    let Some(stem) = word.strip_suffix(STOPS) else { return false };
    let stem = stem.trim_start_matches(['(', '"', '“']);
    let is_shortened = word.ends_with('.')
        && (stem.chars().count() == 1
            || ABBREVIATIONS.split(' ').any(|known| known.eq_ignore_ascii_case(stem)));
    !is_shortened && !rest.trim_start().starts_with(char::is_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_prose_headings_and_lists() {
        let text = "# Tides\r\n\r\nDr. Moon pulls\r\nthe sea, e.g. by 1.5 m. or so. \"Why?\" Ask.\n- one\n- two\n\n海。月。";
        let expected = [
            "Tides",
            "Dr. Moon pulls\r\nthe sea, e.g. by 1.5 m. or so.",
            "\"Why?\"",
            "Ask.",
            "one",
            "two",
            "海。",
            "月。",
        ];
        assert_eq!(sentences(text), expected);
    }

    #[test]
    fn picks_the_central_sentence_and_then_something_new() {
        let text = "It rained. Bees turn nectar into honey. Bees store honey and nectar. \
                    Wax combs line the hive. Bees love honey. The hive has wax combs.";
        let summary = |wanted| write(text, &pick(text, &themes(text), wanted));
        assert_eq!(summary(1), "Bees turn nectar into honey.");
        assert_eq!(summary(2), "Bees turn nectar into honey. Wax combs line the hive.");
        assert_eq!(pick(text, &themes(text), 50).len(), 6);
    }

    #[test]
    fn notes_keep_their_dates_and_lines_and_lose_their_tables() {
        let text = "- Launch is on Jan. 12\n- Budget holds\n| a | One. Two. |\n```\nls\n```\nDone.";
        assert_eq!(write(text, &[0, 1, 2, 3]), "Launch is on Jan. 12\nBudget holds\nDone.");
        assert_eq!(sentences("| a | b |"), ["| a | b |"]);
    }

    #[test]
    fn reads_the_wish_in_an_answer() {
        let lengths =
            ["short", "A LONG one, please", "5 sentences", "short 12345678", "it's up to you"]
                .map(|answer| length(answer, 30));
        assert_eq!(lengths, [3, 10, 5, 3, 3]);
    }
}
